import base64
import io
import json
import tarfile
from http.server import ThreadingHTTPServer

import pytest
from project import serve, until


def patch(path="a.txt"):
    return {"text": f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+made\n", "mediaType": "text/x-diff"}


class Peer:
    """Each task is in `state`, and has `parts` as its artifact."""

    def __init__(self, project, parts, state="COMPLETED", role="worker"):
        self.parts, self.state, self.messages, self.tasks, self.cancelled = parts, state, [], {}, []
        self.loses = None
        self.server = serve(self.answer, ThreadingHTTPServer)
        self.endpoint = f"{self.server.url}/rpc"
        project.set({f"agent.{role}": f"a2a:{self.server.url}"})

    def task(self, task):
        status = {"state": f"TASK_STATE_{self.state}", "message": {"parts": [{"text": "Which colour?"}]}}
        return {"id": task, "contextId": self.tasks[task], "status": status, "artifacts": [{"parts": self.parts}]}

    def answer(self, method, _target, headers, body):
        if method == "GET":
            interface = {"url": self.endpoint, "protocolBinding": "JSONRPC", "protocolVersion": headers["A2A-Version"]}
            return 200, {}, json.dumps({"name": "Peer", "supportedInterfaces": [interface]}).encode()
        request = json.loads(body)
        params = request["params"]
        if request["method"] == "SendMessage":
            self.messages.append(message := params["message"])
            task = message.get("taskId", f"t{len(self.messages)}")
            if self.loses != "request":
                self.tasks[task] = message["contextId"]
            if self.loses:
                return None
            result = {"task": self.task(task)}
        elif request["method"] == "ListTasks":
            result = {"tasks": [self.task(task) for task, context in self.tasks.items() if context == params["contextId"]]}
        else:
            self.cancelled += [params["id"]] * (request["method"] == "CancelTask")
            result = self.task(params["id"])
        return 200, {}, json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()

    def source(self):
        return tarfile.open(fileobj=io.BytesIO(base64.b64decode(self.messages[-1]["parts"][1]["raw"]))).getnames()


def test_a_patch_and_a_verdict_land_a_task_and_ignored_files_stay_here(project):
    project.commit({".gitignore": ".env\n", ".worktreeinclude": ".env\n", ".env": "A=b\n"})
    worker = Peer(project, [patch(), {"data": {"outcome": "done", "cost_usd": 0.5}}])
    manager = Peer(project, [patch("b.txt"), {"text": 'Fine.\n{"outcome":"approve"}'}], role="manager")
    project.set({"review.by": "agent"})
    project.call("run")
    assert (project.path / "a.txt").exists() and not (project.path / "b.txt").exists()
    assert worker.source() == [".gitignore", ".worktreeinclude", "README"] and "a.txt" in manager.source()
    assert "Make a file" in worker.messages[0]["parts"][0]["text"] and project.task()["usage"]["cost_usd"] == 0.5


@pytest.mark.parametrize(
    "parts, state", [([patch("../out")], "COMPLETED"), ([patch(".git/x")], "COMPLETED"), ([], "COMPLETED"), ([patch()], "FAILED")]
)
def test_a_bad_result_is_a_failed_attempt(project, parts, state):
    Peer(project, parts, state)
    project.call("run", code=5)
    assert project.task()["failed_attempts"] == 1 and not list(project.folder.rglob("out"))


def test_it_is_reached_only_at_its_cards_origin(project):
    calls = []
    elsewhere = serve(lambda *request: calls.append(request)).url
    peer = Peer(project, [{"url": elsewhere, "mediaType": "text/x-diff"}])
    own, peer.endpoint = peer.endpoint, elsewhere
    assert "origin" in project.call("run", code=3)["run"]["end"]["reason"]
    peer.endpoint = own
    project.call("run", code=5)
    assert "origin" in project.task()["reason"] and not calls


def test_a_send_whose_reply_is_lost_is_found_and_not_repeated(project):
    peer = Peer(project, [patch()])
    peer.loses = "reply"
    project.call("run")
    assert len(peer.messages) == 1


def test_a_send_that_cannot_be_found_is_repeated_only_by_a_human(project):
    peer = Peer(project, [patch()])
    peer.loses = "request"
    project.call("run", code=3)
    assert len(peer.messages) == 1 and project.task()["status"] == "devreview"
    peer.loses = None
    project.call("task", "answer", "T-1", "Send it again")
    project.call("run")


def test_input_required_is_a_question_whose_answer_goes_to_the_same_task(project):
    peer = Peer(project, [patch()], "INPUT_REQUIRED")
    project.call("run", code=3)
    assert project.task()["reason"] == "Which colour?"
    project.call("task", "answer", "T-1", "Ultramarine")
    peer.state = "COMPLETED"
    project.call("run")
    assert peer.messages[1]["taskId"] == "t1" and "Ultramarine" in peer.messages[1]["parts"][0]["text"]


def test_a_restart_picks_the_task_up_and_a_stop_cancels_it(project):
    peer = Peer(project, [patch()], "WORKING")
    project.call("run", "--detach")
    until(lambda: "working" in project.logs())
    project.kill_daemon()
    project.call("run", "--detach")
    until(lambda: "picking up" in project.logs())
    assert len(peer.messages) == 1 and not peer.cancelled
    project.call("stop")
    assert peer.cancelled == ["t1"]
    peer.state = "COMPLETED"
    project.call("run")
    assert len(peer.messages) == 2


def test_words_beside_a_patch_are_no_part_of_it(project):
    unended = {"text": patch()["text"].rstrip()}
    peer = Peer(project, [unended, {"text": json.dumps({"outcome": "needs_human", "message": "Right?"}, indent=2)}])
    project.call("run", code=3)
    project.call("task", "answer", "T-1", "Add b too")
    peer.parts = [{"text": patch("b.txt")["text"].rstrip()}, {"text": "I added it."}]
    project.call("run")
    assert [(project.path / name).read_text() for name in ("a.txt", "b.txt")] == ["made\n"] * 2
