import json
import sys
from pathlib import Path

import pytest
from project import until

EDIT = {"ask": "edit", "path": "a.txt"}
DONE = {"say": ["Done.\n```json\n", '{"outcome":"do', 'ne","message":"', "Error: messages now name their file", '"}\n```', "Info: this session has used one request"]}


def staff(project, turns, role="worker"):
    (project.folder / role).write_text(json.dumps(turns))
    project.set({f"agent.{role}": f"acp:{sys.executable} {Path(__file__).parent}/acp_peer.py {project.folder / role}"})


def test_permissions_follow_the_role(project):
    staff(project, [{"ask": "edit", "path": str(project.notes / "outside")}, {**EDIT, **DONE}])
    wrong, right = ({"say": [json.dumps({"outcome": outcome})]} for outcome in ("done", "approve"))
    staff(project, [{"ask": "execute", "path": str(project.notes / "run")}, wrong, right], "manager")
    project.set({"review.by": "agent"})
    project.call("run")
    assert (project.path / "a.txt").exists() and [path.name for path in project.notes.iterdir()] == ["acp"]
    assert "a manager reports approve" in (project.notes / "acp").read_text()
    assert project.task()["usage"] == {"cost_usd": 0.5, "input_tokens": 300, "output_tokens": 30}


@pytest.mark.parametrize(
    "turn, code, failures",
    [
        ({"say": ["All is well."]}, 5, 1),
        ({**DONE, "stop": "max_tokens"}, 5, 1),
        ({**DONE, "exit": True}, 5, 1),
        ({**DONE, "error": {"code": -32603, "message": "Broken"}}, 5, 1),
        ({"say": ["Error: Authentication failed with the provider (HTTP 401)"]}, 3, 0),
        ({"error": {"code": -32000, "message": "Log in"}}, 3, 0),
        ({"error": {"code": -32603, "message": "Rate limit reached."}}, 4, 0),
    ],
)
def test_a_turn_that_ends_on_an_error_is_not_done(project, turn, code, failures):
    staff(project, [{**EDIT, **turn}])
    project.call("run", "--no-wait", code=code)
    assert not (project.path / "a.txt").exists() and project.task()["failed_attempts"] == failures


def test_a_stop_cancels_the_turn_and_keeps_the_work(project):
    staff(project, [{**EDIT, "say": ["At work"], "hang": True}])
    project.call("run", "--detach")
    until(lambda: [agent for agent in project.call("status", code=None)["active"] if agent["doing"] == "At work"])
    project.call("stop")
    assert "session/cancel" in (project.notes / "acp").read_text()
    staff(project, [DONE])
    project.call("run")
    assert (project.path / "a.txt").exists()


def test_a_program_that_speaks_no_acp_halts_the_run(project):
    project.set({"agent.worker": "acp:echo hello"})
    assert "did not start" in project.call("run", code=3)["run"]["end"]["reason"]
    assert not project.call("doctor", code=None)["healthy"]
