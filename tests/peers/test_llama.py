"""llama-server in its three dialects. Its model cannot do a task, so these tests prove only the wire."""

import os
import re
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from project import free_port, serving, wait_until


@pytest.fixture(scope="module")
def server():
    def loaded():
        try:
            return urlopen(f"{url}/health")
        except HTTPError:
            return False

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    flags = f"--offline --no-ui --metrics --alias smol --port {port} --ctx-size 4096 --parallel 1 --threads 1 --temp 0"
    files = ["--model", os.environ["MODEL_GGUF"], "--chat-template-file", Path(__file__).with_name("chatml.jinja")]
    with serving(["llama-server", *files, *flags.split()], port):
        wait_until(loaded)
        yield url


@pytest.fixture(autouse=True, params=["openai-chat", "openai", "anthropic"])
def dialect(request, project, server):
    project.env |= {"OPENAI_BASE_URL": f"{server}/v1", "OPENAI_API_KEY": "dummy"}
    project.env |= {"ANTHROPIC_BASE_URL": server, "ANTHROPIC_API_KEY": "dummy"}
    project.configure({"agent.worker": f"{request.param}:smol", "agent.max_turns": 2, "model.smol.max_output_tokens": 96})


def generated(server):
    """The server's own count of the tokens that it has produced."""
    metrics = urlopen(f"{server}/metrics").read().decode()
    return int(re.search(r"^llamacpp:tokens_predicted_total (\d+)", metrics, re.MULTILINE)[1])


def test_a_reply_and_a_follow_up_are_answered_and_counted(project, server):
    project.configure({"model.smol.max_output_tokens": 8})
    before = generated(server)
    project.call("devrag", "run", "--no-wait")
    usage = project.task()["usage"]
    assert usage["output_tokens"] == generated(server) - before == 16
    assert usage["input_tokens"] > 1000


def test_a_reply_that_is_cut_off_is_not_done(project):
    project.configure({"model.smol.max_output_tokens": 8})
    project.run(code=5)
    assert "Your reply was stopped" in project.logs()


@pytest.mark.parametrize(("title", "calls"), [("Read the note", 1), ("Read the note twice", 2)], ids=["one_call", "two_calls"])
def test_calls_and_their_results_go_round(project, title, calls):
    # The template leads from the title to `read`, and from the note's text to `report`.
    project.devrag("task", "update", "T-1", "--title", title)
    project.run(code=3)
    assert project.task()["reason"] == "I read it"
    assert project.logs().count("first line") == calls


def test_an_overlong_prompt_fails_clearly(project):
    project.devrag("task", "update", "T-1", "--body", "1 2 3 4 5 " * 1000)
    project.run(code=5)
    assert "does not fit the model's context" in project.task()["reason"]


def test_doctor_passes_a_model_that_calls_a_tool(project):
    assert re.search(r"^ok +worker +\S+:smol", project.devrag("doctor"), re.MULTILINE)


def test_doctor_fails_a_server_that_is_down(project):
    project.env |= dict.fromkeys(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"], f"http://127.0.0.1:{free_port()}")
    assert re.search(r"^failed +worker .*connect", project.devrag("doctor", code=3), re.MULTILINE | re.IGNORECASE)
