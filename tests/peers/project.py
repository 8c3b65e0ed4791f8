"""A scratch repository with one task, and ways to wait."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

WAIT_SECS = 90


def wait_until(condition):
    deadline = time.monotonic() + WAIT_SECS
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port):
    """Runs a server, from when it accepts connections on `port` until the block ends."""

    def listening():
        assert server.poll() is None, f"{command} exited"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as server:
        try:
            wait_until(listening)
            yield
        finally:
            server.kill()


class Project:
    def __init__(self, home):
        self.home, self.dir = home, home / "repo"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "XDG_RUNTIME_DIR": str(home), "SHELL": "/bin/bash"}
        (home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
        self.dir.mkdir()
        (self.dir / "note").write_text("first line\n")
        for command in ("init -qb main", "add -A", "commit -qm Start"):
            self.git(command)
        self.devrag("init")
        self.devrag("task", "create", "Add to the note")
        self.configure({"test.command": "test -s note", "run.max_attempts": 1, "run.timeout_secs": WAIT_SECS})

    def call(self, *command):
        return subprocess.run(command, cwd=self.dir, env=self.env, capture_output=True, text=True, check=False)

    def git(self, command):
        return subprocess.check_output(["git", *command.split()], cwd=self.dir, env=self.env, text=True)

    def devrag(self, *words, code=0):
        done = self.call("devrag", *words)
        assert done.returncode == code, done.stdout + done.stderr + self.logs()
        return done.stdout

    def configure(self, settings):
        for key, value in settings.items():
            self.devrag("config", "set", key, str(value))

    def run(self, code=0):
        return self.devrag("run", "--no-wait", code=code)

    def task(self):
        return json.loads(self.devrag("--json", "task", "show", "T-1"))["data"]["task"]

    def logs(self):
        return self.call("devrag", "logs", "T-1").stdout

    def note(self):
        """The note as the base branch has it."""
        return self.git("show main:note")

    def processes(self):
        """The names of the live processes that have this project's HOME."""
        names = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has ended, or is another user's.
                if f"HOME={self.home}".encode() in (process / "environ").read_bytes().split(b"\0"):
                    names.add((process / "comm").read_text().strip())
        return names
