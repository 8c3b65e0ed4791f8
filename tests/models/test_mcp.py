import json
import sys

import mcp_peer
import pytest
from model_server import DONE, WRITE, call
from project import serve, until

COMMAND = {"mcp.peer.command": f"{sys.executable} {mcp_peer.__file__}"}
GET_KEY = call("peer__env_get", name="ANTHROPIC_API_KEY")


def test_each_role_gets_only_its_list_and_the_server_no_key(project, model):
    worker = model([GET_KEY, call("peer__die"), WRITE, DONE])
    manager = model([GET_KEY, call("report", outcome="approve")], "google", "manager")
    project.set({**COMMAND, "mcp.peer.worker": "env.*", "review.by": "agent"})
    project.call("run")
    assert "it has 0 letters" in worker.requests[1] and "there is no tool" in worker.requests[2]
    assert "peer__" not in manager.requests[0] and (project.notes / "mcp").read_text().count("tools/call") == 1


def test_a_hang_is_cancelled_and_a_death_is_uncertain(project, model):
    server = model([call("peer__hang"), call("peer__die"), GET_KEY, WRITE, DONE])
    project.set({**COMMAND, "mcp.peer.timeout_secs": 3})
    project.call("run")
    assert server.requests[2].count("Unknown outcome") == 2 and "its server is gone" in server.requests[3]
    assert "notifications/cancelled" in (project.notes / "mcp").read_text()


def test_a_stop_cancels_the_call(project, model):
    model([call("peer__hang")])
    project.set(COMMAND)
    project.call("run", "--detach")
    until(lambda: (project.notes / "mcp").exists() and "hang" in (project.notes / "mcp").read_text())
    project.call("stop")
    assert "notifications/cancelled" in (project.notes / "mcp").read_text()


def test_a_server_over_http_gets_its_token(project, model):
    def answer(method, _target, headers, body):
        if headers["Authorization"] != "Bearer made-up-token-1":
            return 401, {"WWW-Authenticate": "Bearer"}, b""
        reply = method == "POST" and mcp_peer.reply_to(json.loads(body))
        return (200, {"Content-Type": "application/json"}, reply.encode()) if reply else (202 if method == "POST" else 405, {}, b"")

    server = model([GET_KEY, call("shell", command="echo [$PEER]"), WRITE, DONE])
    project.set({"mcp.peer.url": serve(answer).url})
    project.call("run", code=3)
    project.set({"mcp.peer.token_env": "PEER"})
    project.env["PEER"] = "made-up-token-1"
    project.call("run")
    assert "letters" in server.requests[1] and '"[]"' in server.requests[2]


@pytest.mark.parametrize("key", ["command", "url"])
def test_a_server_that_does_not_start_halts_the_run_before_any_call(project, model, key):
    server = model([DONE])
    project.set({f"mcp.peer.{key}": "exit 1" if key == "command" else serve(lambda *_: (404, {}, b"")).url})
    assert "mcp.peer" in project.call("run", code=3)["run"]["end"]["reason"]
    assert not server.requests and project.task()["failed_attempts"] == 0
