"""opencode and Copilot CLI over ACP, against a scripted model."""

import json

import pytest
from project import wait_until

AGENTS = {"opencode": "acp:opencode acp", "copilot": "acp:copilot --acp"}
DONE = 'I added a line.\n{"outcome":"done","message":"Added a line"}'
APPROVE = 'It is fine.\n{"outcome":"approve"}'
APPEND = "echo second line >> note"


@pytest.fixture(params=AGENTS)
def program(request, project, model):
    """Makes the program the worker and the manager, and points it at the scripted model."""
    options = {"baseURL": model.url, "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
    project.env |= {
        "OPENCODE_CONFIG_CONTENT": json.dumps({"model": "local/scripted", "provider": {"local": provider}}),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": model.url,
        "COPILOT_MODEL": "scripted",
    }
    project.configure({"agent.worker": AGENTS[request.param]})
    return request.param


def shell(program, command):
    if program == "opencode":
        return "shell", {"command": command}
    return "bash", {"command": command, "description": "Run a command"}


def test_it_works_and_approves(project, model, program):
    model.script = [shell(program, APPEND), DONE, APPROVE]
    project.run()
    assert project.note() == "first line\nsecond line\n"
    assert project.git("diff --name-only main^ main") == "note\n"
    assert "+second line" in json.dumps(model.requests[2])
    assert "I added a line." in project.logs()


def test_the_log_shows_a_command_once(project, model, program):
    model.script = [shell(program, APPEND), DONE, APPROVE]
    project.run()
    assert project.logs().count(APPEND) == 1


def test_a_missing_report_is_asked_for_and_tokens_count_once(project, model, program):
    # Copilot gives the session's total after each prompt, and opencode that prompt's share.
    model.script = [shell(program, APPEND), "I added a line.", DONE, APPROVE]
    project.run()
    usage = project.task()["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (400, 40)


@pytest.mark.parametrize("program", ["opencode"], indirect=True)
def test_it_reports_through_mcp(project, model, program):
    def report_once_offered():
        # opencode connects to MCP servers in the background, and announces their tools in a later message.
        if "tools.devrag.report" not in json.dumps(model.requests[-1]):
            model.script.insert(0, report_once_offered)
            return shell(program, "true")
        return "execute", {"code": 'return await tools.devrag.report({outcome: "needs_human", message: "Which note?"})'}

    model.script = [report_once_offered, "I asked."]
    project.run(code=3)
    assert project.task()["reason"] == "Which note?"


def test_a_manager_that_tries_to_edit_changes_nothing(project, model, program):
    project.configure({"agent.worker": APPEND, "agent.manager": AGENTS[program]})
    model.script = [shell(program, "echo by the manager >> note"), APPROVE]
    project.run()
    assert project.note() == "first line\nsecond line\n"


def test_a_manager_that_asks_to_run_a_command_is_refused(project, model, program):
    # opencode asks for no permission unless its settings say so.
    settings = json.loads(project.env["OPENCODE_CONFIG_CONTENT"]) | {"permission": {"*": "ask"}}
    project.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
    project.configure({"agent.worker": APPEND, "agent.manager": AGENTS[program]})
    model.script = [shell(program, f"touch {project.home}/by-manager"), APPROVE]
    project.run()
    assert "refused" in project.logs()
    assert not (project.home / "by-manager").exists()


def test_a_bad_key_is_not_done(project, model, program):
    project.configure({"review.by": "gates"})
    model.script = [shell(program, APPEND), 401]
    project.run(code=3)
    assert project.note() == "first line\n"
    assert "key or login" in project.task()["reason"]
    assert project.task()["failed_attempts"] == 0


def test_stop_ends_the_agent_and_its_command(project, model, program):
    model.script = [shell(program, "sleep 1000")]
    project.devrag("run", "--detach")
    wait_until(lambda: "sleep" in project.processes())
    project.devrag("stop")
    assert project.processes() <= {"devragd"}
    assert (project.task()["ready"], project.task()["failed_attempts"]) == (True, 0)
