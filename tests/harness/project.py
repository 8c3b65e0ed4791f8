"""For the tests in Python: a repository with a daemon of its own, and servers on loopback."""

import json
import os
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

BINARIES = Path(os.environ.get("DEVRAG_BIN") or Path(__file__).parents[2] / "target/debug")
IDENTITY = {f"GIT_{who}_{what}": "ada@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **IDENTITY}


def until(condition, secs=40):
    deadline = time.monotonic() + secs
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.1)
    return result


def git(folder, *words):
    return subprocess.check_output(["git", *words], cwd=folder, env=GIT, text=True).strip()


def serve(answer, kind=HTTPServer):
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

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    server = kind(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    return server


class Project:
    def __init__(self, folder, remote=None, env=()):
        self.folder, self.path, self.notes = folder, folder / "clone", folder / "notes"
        self.notes.mkdir(parents=True)
        self.env = {**GIT, "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "NOTES": str(self.notes), **dict(env)}
        if remote:
            git(folder, "clone", "-q", remote, self.path)
        else:
            git(folder, "init", "-q", "-b", "main", self.path)
            self.commit({"README": "hello\n"})
        self.call("init")

    def commit(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        git(self.path, "add", "-A")
        git(self.path, "commit", "-q", "-m", "Add files")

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

    def events(self, kind, task="T-1"):
        return [event for event in self.call("task", "show", task)["changelog"] if event["type"] == kind]

    def logs(self, task="T-1"):
        return subprocess.check_output([BINARIES / "devrag", "logs", task], cwd=self.path, env=self.env, text=True)

    def kill_daemon(self):
        os.kill(self.call("daemon", "status")["pid"], signal.SIGKILL)

    def close(self):
        self.start("daemon", "stop").communicate()
