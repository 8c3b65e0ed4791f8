"""The part of GitHub that devrag calls, on loopback and over a bare repository, and what people do on it."""

import hashlib
import itertools
import json
import re
import time
import traceback
from urllib.parse import parse_qsl, unquote, urlsplit

from github_description import Operation, shaped
from project import git, serve

PAGE = 2
ROUTES = []


def route(method, template):
    def register(handler):
        ROUTES.append((method, template, handler))
        return handler

    return register


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def account(login):
    return shaped("simple-user", login=login)


class Github:
    kind, variable, token, repo = "github", "GH_TOKEN", "a-token-of-robots-2f81", "ada/app"

    def __init__(self, folder):
        self.remote = self.owners_remote = str(folder / "app.git")
        self.desk = folder / "desk"
        git(folder, "init", "-q", "--bare", "-b", "main", self.remote)
        git(folder, "clone", "-q", self.remote, self.desk)
        git(self.desk, "commit", "-q", "--allow-empty", "-m", "Start")
        git(self.desk, "push", "-q", "origin", "HEAD:main")
        self.routes = [(Operation(method, template), handler) for method, template, handler in ROUTES]
        self.ids, self.items, self.statuses, self.runs = itertools.count(1), {}, {}, {}
        self.needs_approval, self.faults, self.answers, self.refusal = False, [], [], None
        self.name, self.forbids_merges = self.repo, False
        self.server = serve(self.answer)
        self.url = self.server.url

    def answer(self, method, target, headers, data):
        try:
            status, sent, body = self.dispatch(method, urlsplit(target), headers, json.loads(data) if data else None)
        except Exception:  # noqa: BLE001 - the test fails on it at its end
            self.faults.append(f"{method} {target}\n{traceback.format_exc()[-3000:]}")
            status, sent, body = 400, {}, b""
        self.answers.append(status)
        return status, sent, body

    def dispatch(self, method, url, headers, body):
        if url.path.startswith("/blobs/"):
            assert "Authorization" not in headers
            return 200, {}, self.runs[int(url.path.removeprefix("/blobs/"))]["log"].encode()
        assert headers["X-GitHub-Api-Version"] and headers["User-Agent"].startswith("devrag")
        if self.refusal or headers["Authorization"] != f"Bearer {self.token}":
            return self.refusal or (401, {}, b'{"message":"Bad credentials"}')
        path, query = url.path.removeprefix(f"/api/v3/repos/{self.repo}"), dict(parse_qsl(url.query))
        operation, handler = next(it for it in self.routes if it[0].method == method and it[0].pattern.fullmatch(path))
        operation.check_request(query, body)
        page, _ = int(query.pop("page", 1)), query.pop("per_page", None)
        words = [int(word) if word.isdigit() else unquote(word) for word in operation.pattern.fullmatch(path).groups()]
        status, reply = handler(self, *words, **query, **(body or {}))
        sent = {"Location": reply} if status == 302 else {}
        if isinstance(reply, list):
            sent = {"Link": f'<{self.url}{url.path}?page={page + 1}>; rel="next"'} if len(reply) > page * PAGE else {}
            reply = reply[(page - 1) * PAGE : page * PAGE]
        data = json.dumps(operation.reply(status, reply), sort_keys=True).encode()
        sent["ETag"] = f'W/"{hashlib.sha256(data).hexdigest()}"'
        return (304, sent, b"") if headers.get("If-None-Match") == sent["ETag"] else (status, sent, data)

    def add(self, user, **fields):
        number = len(self.items) + 1
        self.items[number] = {
            "number": number, "html_url": f"{self.url}/{self.repo}/issues/{number}", "state": "open", "user": account(user),
            "updated_at": now(), "labels": [], "timeline": [], "reviews": [], "inline": [], **fields,
        }
        return number

    def as_request(self, item):
        if item["state"] == "open":
            item["sha"] = git(self.remote, "rev-parse", item["branch"])
        approved = any(review["state"] == "APPROVED" for review in item["reviews"])
        shown = {name: item.get(name) for name in ["number", "html_url", "state", "title", "body", "merged_at", "merge_commit_sha"]}
        sides = {"head": {"ref": item["branch"], "sha": item["sha"]}, "base": {"ref": "main"}}
        return {**shown, **sides, "mergeable_state": "blocked" if self.needs_approval and not approved else "clean"}

    def as_issue(self, item):
        shown = {name: item[name] for name in ["number", "html_url", "state", "title", "body", "user", "updated_at", "labels"]}
        return shown | ({"pull_request": {}} if "branch" in item else {})

    @route("GET", "")
    def get_repository(self):
        return 200, {"full_name": self.name, "allow_squash_merge": True}

    @route("GET", "/collaborators/{username}/permission")
    def get_permission(self, login):
        return 200, {"permission": {"ada": "admin", "robot": "write"}.get(login, "read")}

    @route("GET", "/pulls")
    def list_requests(self, state, head):
        found = [it for it in self.requests() if f"ada:{it['head']['ref']}" == head and state in ("all", it["state"])]
        return 200, [{name: value for name, value in it.items() if name != "mergeable_state"} for it in found]

    @route("POST", "/pulls")
    def create_request(self, head, base, title, body):
        assert base == "main"
        return 201, self.as_request(self.items[self.add("robot", title=title, body=body, branch=head)])

    @route("GET", "/pulls/{pull_number}")
    def get_request(self, number):
        return 200, self.as_request(self.items[number])

    @route("PATCH", "/pulls/{pull_number}")
    def update_request(self, number, **fields):
        self.edit("robot", number, **fields)
        return self.get_request(number)

    @route("GET", "/pulls/{pull_number}/reviews")
    def list_reviews(self, number):
        return 200, self.items[number]["reviews"]

    @route("GET", "/pulls/{pull_number}/comments")
    def list_inline_comments(self, number):
        return 200, self.items[number]["inline"]

    @route("PUT", "/pulls/{pull_number}/merge")
    def merge_request(self, number, merge_method, sha, commit_title, commit_message):
        request = self.as_request(self.items[number])
        if self.forbids_merges:
            return 403, {"message": "Only maintainers may merge"}
        if request["state"] != "open" or request["mergeable_state"] != "clean":
            return 405, {"message": "Pull Request is not mergeable"}
        if request["head"]["sha"] != sha:
            return 409, {"message": "Head branch was modified"}
        self.merge(number, merge_method, f"{commit_title}\n\n{commit_message}")
        return 200, {"merged": True}

    @route("POST", "/statuses/{sha}")
    def create_status(self, commit, **status):
        self.statuses.setdefault(commit, {})[status["context"]] = status
        return 201, status

    @route("GET", "/commits/{ref}/status")
    def get_statuses(self, commit):
        return 200, {"statuses": list(self.statuses.get(commit, {}).values())}

    @route("GET", "/commits/{ref}/check-runs")
    def list_check_runs(self, commit):
        return 200, {"check_runs": [it["run"] for it in self.runs.values() if it["run"]["head_sha"] == commit]}

    @route("GET", "/actions/jobs/{job_id}/logs")
    def get_log(self, job):
        return 302, f"{self.url}/blobs/{job}"

    @route("GET", "/issues")
    def list_issues(self, state, labels):
        return 200, [self.as_issue(it) for it in reversed(self.items.values()) if it["state"] == state and {"name": labels} in it["labels"]]

    @route("GET", "/issues/{issue_number}")
    def get_issue(self, number):
        return 200, self.as_issue(self.items[number])

    @route("GET", "/issues/{issue_number}/timeline")
    def get_timeline(self, number):
        return 200, self.items[number]["timeline"]

    @route("POST", "/issues/{issue_number}/comments")
    def create_comment(self, number, body):
        self.comment("robot", number, body)
        return 201, {"body": body}

    def happen(self, user, number, shape, **fields):
        self.items[number]["timeline"].append(shaped(shape, actor=account(user), created_at=now(), **fields))
        self.items[number]["updated_at"] = now()

    def open_issue(self, user, title, body):
        return self.add(user, title=title, body=body)

    def label(self, number):
        self.items[number]["labels"] = [{"name": "for agents"}]
        self.happen("ada", number, "labeled-issue-event", event="labeled", label={"name": "for agents"})

    def edit(self, _user, number, **fields):
        self.items[number].update(fields, updated_at=now())

    def issue(self, number):
        return self.items[number]

    def comment(self, user, number, text):
        self.happen(user, number, "timeline-comment-event", event="commented", body=text)

    def comments(self, number):
        return [it["body"] for it in self.items[number]["timeline"] if it["actor"]["login"] == "robot"]

    def requests(self):
        return [self.as_request(item) for item in list(self.items.values()) if "branch" in item]

    def review(self, user, number, text, inline, state="CHANGES_REQUESTED"):
        item, review = self.items[number], {"id": next(self.ids), "user": account(user), "body": text, "state": state}
        item["reviews"].append(review)
        for path, said in inline.items():
            place = {"path": path, "line": 1, "pull_request_review_id": review["id"]}
            item["inline"].append({"id": next(self.ids), "user": account(user), "body": said, **place})

    def require_approval(self):
        self.needs_approval = True

    def approve(self, number):
        self.review("ada", number, "", {}, "APPROVED")

    def fail_check(self, commit, name, detail):
        job, app = next(self.ids), {"slug": "github-actions", "owner": account("github")}
        run = {"id": job, "name": name, "head_sha": commit, "status": "completed", "conclusion": "failure", "app": app}
        self.runs[job] = {"run": run, "log": f"{now()} {detail}\n{now()} ##[error]Exit code 1\n"}

    def verdicts(self, commit):
        return {name: status["state"] for name, status in self.statuses[commit].items()}

    def merge(self, number, method, message="Merged"):
        item = self.items[number]
        git(self.desk, "fetch", "-q")
        git(self.desk, "checkout", "-q", "--detach", self.as_request(item)["head"]["sha"] if method == "rebase" else "origin/main")
        if method == "rebase":
            git(self.desk, "rebase", "-q", "--force-rebase", "origin/main")
        else:
            git(self.desk, "merge", "--squash" if method == "squash" else "--no-ff", "--no-commit", self.as_request(item)["head"]["sha"])
            git(self.desk, "commit", "-q", "-m", message)
        git(self.desk, "push", "-q", "origin", "HEAD:main")
        item.update(state="closed", merged_at=now(), merge_commit_sha=git(self.desk, "rev-parse", "HEAD"))
        for closed in re.findall(r"(?i)(?:closes|fixes) #(\d+)", item["body"]):
            self.edit("ada", int(closed), state="closed")
