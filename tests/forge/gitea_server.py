"""A real Gitea on loopback, and what people do on it."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from project import until

ACCOUNTS = ["ada", "robot", "outsider"]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        # It does not run as root.
        account = "nobody" if os.geteuid() == 0 else self.folder.owner()
        sections = {
            "server": f"HTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL={self.url}\nDISABLE_SSH=true\nOFFLINE_MODE=true",
            "database": "DB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL",
            "security": "INSTALL_LOCK=true",
            "cron.update_checker": "ENABLED=false",
            # So that every list has several pages.
            "api": "MAX_RESPONSE_ITEMS=2",
        }
        config = self.folder / "app.ini"
        config.write_text(f"RUN_USER={account}\n" + "".join(f"[{name}]\n{keys}\n" for name, keys in sections.items()))
        shutil.chown(self.folder, account)
        shutil.chown(config, account)
        gitea = [shutil.which("gitea"), "--work-path", self.folder, "--config", config]
        place = {"user": account, "cwd": self.folder, "env": {"HOME": self.folder, "USER": account, "PATH": os.defpath}}
        subprocess.run([*gitea, "migrate"], check=True, capture_output=True, **place)
        self.tokens = {}
        for name in ACCOUNTS:
            create = f"admin user create --username {name} --email {name}@example.invalid --random-password"
            flags = "--must-change-password=false --access-token --access-token-scopes all"
            printed = subprocess.check_output([*gitea, *create.split(), *flags.split()], text=True, **place)
            self.tokens[name] = printed.split("... ")[-1].split()[0]
        self.process = subprocess.Popen([*gitea, "web"], stdout=subprocess.DEVNULL, **place)
        until(lambda: attempt(self.call, "ada", "GET", "/version"))

    def call(self, user, method, path, body=None):
        headers = {"Authorization": f"token {self.tokens[user]}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/api/v1{path}", body and json.dumps(body).encode(), headers, method=method)
        with DIRECT.open(request) as reply:
            return json.loads(reply.read() or "true")

    def stop(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


def attempt(call, *arguments):
    try:
        return call(*arguments)
    except urllib.error.URLError:
        return None


class Gitea:
    """One repository of ada's, with a protected main. robot may write to it."""

    kind, variable = "gitea", "GITEA_TOKEN"

    def __init__(self, server, name):
        self.server, self.url, self.repo, self.token = server, server.url, f"ada/{name}", server.tokens["robot"]
        self.remote = f"{server.url.replace('//', f'//robot:{self.token}@')}/{self.repo}.git"
        server.call("ada", "POST", "/user/repos", {"name": name, "auto_init": True, "default_branch": "main"})
        self.call("ada", "PUT", "/collaborators/robot", permission="write")
        self.call("ada", "POST", "/branch_protections", rule_name="main", enable_push=True, enable_push_whitelist=True,
                  push_whitelist_usernames=["ada"])
        self.owners_remote = f"{server.url.replace('//', '//ada:' + server.tokens['ada'] + '@')}/{self.repo}.git"
        self.label_id = self.call("ada", "POST", "/labels", name="for agents", color="#336699")["id"]

    def call(self, user, method, path, **body):
        return self.server.call(user, method, f"/repos/{self.repo}{path}", body or None)

    def open_issue(self, user, title, body):
        return self.call(user, "POST", "/issues", title=title, body=body)["number"]

    def label(self, number):
        self.call("ada", "DELETE", f"/issues/{number}/labels")
        self.call("ada", "POST", f"/issues/{number}/labels", labels=[self.label_id])

    def edit(self, user, number, **fields):
        self.call(user, "PATCH", f"/issues/{number}", **fields)

    def issue(self, number):
        return self.call("ada", "GET", f"/issues/{number}")

    def comment(self, user, number, text):
        self.call(user, "POST", f"/issues/{number}/comments", body=text)

    def comments(self, number):
        return [it["body"] for it in self.call("ada", "GET", f"/issues/{number}/comments") if it["user"]["login"] == "robot"]

    def requests(self):
        pages = (self.call("ada", "GET", f"/pulls?state=all&page={page}") for page in (1, 2, 3))
        return sorted((request for page in pages for request in page), key=lambda request: request["number"])

    def review(self, user, number, text, inline):
        comments = [{"path": path, "new_position": 1, "body": said} for path, said in inline.items()]
        self.call(user, "POST", f"/pulls/{number}/reviews", event="REQUEST_CHANGES", body=text, comments=comments)

    def require_approval(self):
        self.call("ada", "PATCH", "/branch_protections/main", required_approvals=1)

    def approve(self, number):
        self.call("ada", "POST", f"/pulls/{number}/reviews", event="APPROVED")

    def fail_check(self, commit, name, detail):
        self.call("ada", "POST", f"/statuses/{commit}", state="failure", context=name, description=detail)

    def fail_job(self, log):
        """Acts as a runner of Actions, and fails the next job."""

        def rpc(method, body, runner=None):
            identity = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]} if runner else {}
            url, headers = f"{self.url}/api/actions/runner.v1.RunnerService/{method}", {"Content-Type": "application/json", **identity}
            with DIRECT.open(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
                return json.load(reply)

        token = self.call("ada", "POST", "/actions/runners/registration-token")["token"]
        runner = rpc("Register", {"name": "scripted", "token": token, "labels": ["any"]})["runner"]
        task = until(lambda: rpc("FetchTask", {}, runner).get("task"))["id"]
        rpc("UpdateLog", {"taskId": task, "rows": [{"time": "2027-01-01T00:00:00Z", "content": log}], "noMore": True}, runner)
        rpc("UpdateTask", {"state": {"id": task, "result": "RESULT_FAILURE", "stoppedAt": "2027-01-01T00:00:01Z"}}, runner)

    def verdicts(self, commit):
        return {it["context"]: it["status"] for it in self.call("ada", "GET", f"/statuses/{commit}")}

    def merge(self, number, method):
        until(lambda: attempt(lambda: self.call("ada", "POST", f"/pulls/{number}/merge", Do=method)))
