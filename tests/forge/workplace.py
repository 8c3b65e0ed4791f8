"""A clone with a daemon of its own, and a scripted worker."""

import json
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

BINARIES = Path(os.environ.get("DEVRAG_BIN") or Path(__file__).parents[2] / "target/debug")
IDENTITY = {f"GIT_{who}_{what}": "ada@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **IDENTITY}
WORKER = """
launch=$NOTES/$(ls $NOTES | wc -l)
cat > $launch; ls >> $launch; env >> $launch
if grep -q 'Ask first' $launch && ! grep -q answered $launch; then
    echo '{"outcome":"needs_human","message":"Which colour, @ada?"}'; exit
fi
if grep -q Conflicts $launch; then echo resolved > $DEVRAG_TASK; else echo $launch >> $DEVRAG_TASK; fi
echo '{"outcome":"done","message":"Adds a file. Fixes #1 for @ada.","cost_usd":0.25}'
"""


def until(condition, secs=40):
    deadline = time.monotonic() + secs
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.1)
    return result


def git(folder, *words):
    return subprocess.check_output(["git", *words], cwd=folder, env=GIT, text=True).strip()


def serve(answer):
    """`answer` gets the method, target, headers and body. It gives the status, headers and body, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            reply = answer(self.command, self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if reply:
                status, headers, body = reply
                self.send_response_only(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_PATCH = respond

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    return server


class Clone:
    def __init__(self, folder, forge):
        self.path, self.notes, self.forge = folder / "clone", folder / "notes", forge
        self.notes.mkdir(parents=True)
        (folder / "worker.sh").write_text(WORKER)
        places = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "NOTES": str(self.notes)}
        self.env = {**GIT, **places, forge.variable: forge.token}
        git(folder, "clone", "-q", forge.remote, self.path)
        self.call("init")
        self.set({"agent.worker": f"sh {folder}/worker.sh", "test.command": f'test -z "${forge.variable}"', "review.by": "gates"})
        self.set({"deliver.by": "pull-request", "forge.kind": forge.kind, "forge.url": forge.url, "forge.repo": forge.repo})

    def start(self, *words):
        command = [BINARIES / "devrag", "--json", *map(str, words)]
        return subprocess.Popen(command, cwd=self.path, env=self.env, stdout=subprocess.PIPE, text=True)

    def call(self, *words, code=0):
        process = self.start(*words)
        reply = json.loads(process.communicate(timeout=90)[0])
        assert code in (None, process.returncode), reply
        return reply.get("data") or reply["error"]

    def set(self, values):
        for key, value in values.items():
            self.call("config", "set", key, value)

    def task(self, task="T-1"):
        return self.call("task", "show", task)["task"]

    def tasks(self):
        return self.call("task", "list")["tasks"]

    def launches(self):
        return [path.read_text() for path in sorted(self.notes.iterdir())]

    def deliver(self, task="T-1"):
        """Runs, and returns the task's request once the forge has noticed the last push."""
        self.call("run", code=3)
        number = self.task(task)["pull_request"]["number"]

        def current():
            request = next(it for it in self.forge.requests() if it["number"] == number)
            return git(self.path, "ls-remote", "origin", request["head"]["ref"]).startswith(request["head"]["sha"]) and request

        return until(current)

    def files(self, branch):
        git(self.path, "fetch", "-q", "origin", branch)
        return set(git(self.path, "ls-tree", "--name-only", "FETCH_HEAD").split()) - {"README.md"}


class Colleague:
    def __init__(self, folder, forge):
        self.path = folder / "colleague"
        git(folder, "clone", "-q", forge.owners_remote, self.path)

    def push(self, branch, name, text="A colleague's\n"):
        git(self.path, "fetch", "-q")
        git(self.path, "checkout", "-q", "--detach", f"origin/{branch}")
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        git(self.path, "add", name)
        git(self.path, "commit", "-q", "-m", f"Write {name}")
        git(self.path, "push", "-q", "origin", f"HEAD:{branch}")
        return git(self.path, "rev-parse", "HEAD")
