from datetime import datetime

import pytest
from model_server import DONE, KEY, PROVIDERS, THOUGHT, WRITE, call

PRICES = {"model.coder-4.5-max.input_usd": 10, "model.coder-4.5-max.cached_input_usd": 2.5, "model.coder-4.5-max.output_usd": 100}
OVERLOADED = {"status": 529, "headers": {"retry-after": "0"}}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_task_lands_with_reasoning_carried_and_usage_priced(project, model, provider):
    server = model([{"text": "Let me see."}, call("shell", command="echo sum-$((6 * 7))"), WRITE, DONE], provider)
    project.set(PRICES)
    project.call("run")
    assert (project.path / "a.txt").read_text() == "made\n"
    assert "sum-42" in server.requests[2] and server.requests[3].count(THOUGHT) == 3
    assert provider == "google" or server.request(0)["model"] == "coder-4.5-max"
    assert not server.request(0).get("reasoning") and "reasoning_effort" not in server.request(0)
    assert project.task()["usage"] == {"input_tokens": 4000, "output_tokens": 200, "cost_usd": 0.048}


def test_the_cache_is_asked_for_and_schemas_are_strict(project, model):
    worker = model([WRITE, call("read", path="a.txt"), DONE])
    manager = model([call("read", path="a.txt"), call("report", outcome="approve")], "openai", "manager")
    project.set({"review.by": "agent"})
    project.call("run")
    assert ["cache_control" in str(message) for message in worker.request(2)["messages"]] == [False, False, True, False, True]
    assert manager.request(0)["prompt_cache_key"] == manager.request(1)["prompt_cache_key"]
    read = next(tool for tool in manager.request(0)["tools"] if tool["name"] == "read")
    assert read["strict"] and not read["parameters"]["additionalProperties"]
    assert sorted(read["parameters"]["required"]) == ["limit", "offset", "path"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_call_in_a_stream_that_is_cut_off_is_not_made(project, model, provider):
    model([{**call("write", path="cut.txt", content="x"), "cut": True}, WRITE, DONE], provider)
    project.call("run")
    assert not (project.path / "cut.txt").exists() and "uncertain" in project.logs()


def test_a_lost_reply_and_a_hang_are_uncertain_and_count_as_turns(project, model):
    server = model([{"drop": True}, {**WRITE, "hold": True}, WRITE, DONE])
    project.set({"agent.reply_secs": 1, "agent.max_turns": 3})
    project.call("run", code=5)
    assert len(server.requests) == 3 and project.logs().count("uncertain") == 2
    assert "agent.max_turns" in project.task()["reason"]


def test_a_refusal_is_retried_and_costs_no_turn(project, model):
    model([OVERLOADED, {"status": 429, "body": {"message": "Please try again in 20ms."}}, WRITE, DONE])
    project.set({"agent.max_turns": 2})
    project.call("run")


@pytest.mark.parametrize(
    "step, code",
    [(OVERLOADED, 4), ({"status": 429, "headers": {"retry-after": "3000"}}, 4), ({"status": 401}, 3), ({"status": 307}, 3)],
)
def test_trouble_at_the_provider_costs_no_attempt(project, model, step, code):
    server = model([WRITE, step])
    project.call("run", "--no-wait", code=code)
    assert (project.task()["status"], project.task()["failed_attempts"]) == ("todo", 0)
    assert len(server.requests) == (6 if step is OVERLOADED else 2)


def test_the_fallback_goes_on_from_the_files_and_takes_later_tasks(project, model):
    limited = model([WRITE, {"status": 429, "headers": {"retry-after": "3000"}}])
    model([call("write", path="b.txt", content="b"), DONE, call("write", path="c.txt", content="c"), DONE], "google", "fallback")
    project.call("task", "create", "Another")
    project.call("run", "--no-wait")
    assert all((project.path / f"{name}.txt").exists() for name in "abc") and len(limited.requests) == 2
    assert [event.get("fallback") for event in project.events("attempt_started")] == [None, True]


def test_with_the_fallback_at_its_limit_too_the_run_waits_for_the_first_reset(project, model):
    own = model([{"status": 429, "headers": {"retry-after": "100"}}])
    other = model([{"status": 429, "headers": {"retry-after": "90000"}}], "google", "fallback")
    project.call("run", "--no-wait", code=4)
    run = project.call("status", code=4)["run"]
    assert (len(own.requests), len(other.requests)) == (1, 1)
    assert (datetime.fromisoformat(run["limited_until"]) - datetime.fromisoformat(run["started_at"])).total_seconds() < 200


def test_doctor_tries_the_key_the_model_and_tool_calling(project, model):
    def finding():
        return next(check for check in project.call("doctor", code=None)["checks"] if check["name"] == "worker")

    model([DONE, {"text": "No."}, {"status": 404, "body": {"message": "no such model"}}])
    assert finding()["health"] == "ok"
    assert "calls no tool" in finding()["message"]
    assert "no such model" in finding()["message"]
    project.env["ANTHROPIC_API_KEY"] = KEY + "x"
    assert "key or login is refused" in finding()["message"]
    del project.env["ANTHROPIC_API_KEY"]
    assert "needs ANTHROPIC_API_KEY" in project.call("run", code=1)["message"]


def test_reasoning_that_the_provider_no_longer_takes_is_dropped(project, model):
    server = model([WRITE, {"status": 400, "body": {"message": "Invalid `signature` in `thinking` block"}}, DONE])
    project.call("run")
    assert THOUGHT not in server.requests[2] and "write a.txt" in server.requests[2]


def test_in_chat_completions_the_roles_alternate(project, model):
    server = model([WRITE, {"status": 401}, DONE], "openai-chat")
    project.call("run", code=3)
    project.call("task", "comment", "T-1", "Go on")
    project.call("run")
    assert [message["role"] for message in server.request(2)["messages"]] == ["system", "user", "assistant", "tool", "assistant", "user"]


def test_a_fallback_keeps_its_transcript_past_another_try_of_the_first_agent(project, model):
    model([{"status": 429, "headers": {"retry-after": "3000"}}])
    fallback = model([WRITE, {"status": 401}, DONE], "google", "fallback")
    project.call("run", code=3)
    project.call("run")
    assert "Wrote 5 bytes" in fallback.requests[2] and project.task()["usage"]["input_tokens"] == 2000
