"""Crashes, lost replies, outages and limits."""

import http.client
import os
import re
import signal
import time

import pytest
from project import serve, until


class Relay:
    """Stands between devrag and the forge. `meddle` is asked before and after each call, and may have it dropped."""

    def __init__(self, clone, meddle):
        self.meddle, self.host = meddle, clone.forge.url.removeprefix("http://")
        clone.set({"forge.url": serve(self.answer).url, "forge.label": "for agents", "repo.poll_secs": 1})

    def answer(self, method, target, headers, body):
        call = (method, re.sub(r"\b[0-9a-f]{40}\b|\?.*", "", target))
        if self.meddle(call, "before"):
            return None
        forge = http.client.HTTPConnection(self.host)
        forge.request(method, target, body, dict(headers))
        reply = forge.getresponse()
        kept = {name: value for name, value in reply.getheaders() if name.lower() in ("link", "etag", "location")}
        data = reply.read()
        forge.close()
        return None if self.meddle(call, "after") else (reply.status, kept, data)


def whole_way(clone, forge, run_until):
    forge.require_approval()
    clone.set({"forge.merge": "true"})
    issue = forge.open_issue("ada", "Ask first", "")
    forge.label(issue)
    run_until(lambda: len(forge.comments(issue)) > 1)
    forge.comment("ada", issue, "Green")
    run_until(lambda: "pull_request" in clone.task())
    number = forge.requests()[0]["number"]
    forge.review("ada", number, "Once more", {"T-1": "Here"})
    run_until(lambda: len(clone.launches()) > 2 and "pull request is open" in clone.task()["reason"])
    time.sleep(1)
    forge.approve(number)
    run_until(lambda: clone.task()["status"] == "done")
    assert (len(forge.requests()), len(forge.comments(issue)), len(clone.tasks()), len(clone.launches())) == (1, 2, 1, 3)
    assert clone.task()["failed_attempts"] == 1 and clone.files("main") == {"T-1"}


def test_a_kill_before_and_after_each_call_repeats_nothing(clone, forge):
    met, daemon = set(), []

    def kill(call, moment):
        is_new = (call, moment) not in met
        met.add((call, moment))
        if is_new:
            os.kill(daemon[-1], signal.SIGKILL)
        return is_new

    def run_until(condition):
        def run():
            clone.call("task", "list")
            daemon.append(clone.call("daemon", "status")["pid"])
            # Detached, so that no client starts a daemon whose id is not known here.
            kills = len(met)
            clone.call("run", "--detach")
            until(lambda: len(met) > kills or clone.call("status", code=None).get("state") != "running")
            return condition()

        until(run, 180)

    Relay(clone, kill)
    whole_way(clone, forge, run_until)
    assert {method for (method, _), _ in met} >= {"GET", "POST", "PATCH"} and len(met) > 25


def test_a_lost_reply_to_each_write_repeats_nothing_and_costs_nothing(clone, forge):
    lost = set()

    def lose(call, moment):
        is_new = moment == "after" and call[0] != "GET" and call not in lost
        lost.update([call] * is_new)
        return is_new

    Relay(clone, lose)
    clone.call("run", "--watch", "--detach")
    whole_way(clone, forge, until)
    assert len(lost) == 5


@pytest.mark.parametrize("forge", ["github"], indirect=True)
@pytest.mark.parametrize("status", [403, 429])
def test_what_is_unchanged_is_asked_for_conditionally_and_a_limit_is_kept_to(clone, forge, status):
    clone.call("task", "create", "Waits")
    clone.deliver()
    forge.answers.clear()
    clone.call("sync")
    assert set(forge.answers) == {304}

    reset = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": int(time.time()) + 2}
    forge.answers, forge.refusal = [], (status, reset if status == 403 else {"Retry-After": "3"}, b"{}")
    assert "rate limit" in clone.call("sync", code=1)["message"]
    clone.call("run", "--no-wait", code=3)
    assert forge.answers == [status]
    forge.refusal = None
    until(lambda: "base" in clone.call("sync", code=None))


@pytest.mark.parametrize("forge", ["github"], indirect=True)
def test_a_renamed_repository_is_named_and_a_moved_issue_is_not_taken_for_another(clone, forge):
    clone.set({"forge.label": "for agents"})
    forge.label(forge.open_issue("ada", "Moves away", ""))
    clone.call("sync")
    forge.items[1].update(labels=[], html_url=f"{forge.url}/ada/other/issues/1")
    assert clone.call("sync")["tasks"][0]["status"] == "cancelled"
    forge.name = "ada/newer"
    assert "ada/newer" in str(clone.call("doctor", code=3))
