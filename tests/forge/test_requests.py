"""From approved work to a merged pull request."""

import json

import pytest
from project import git, until


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_a_merge_of_any_kind_ends_the_task_and_starts_its_dependant(clone, forge, method):
    clone.call("task", "create", "First", "--criterion", "It holds")
    clone.call("task", "create", "Second", "--needs", "T-1")
    clone.call("task", "create", "Apart")
    request = clone.deliver()
    assert all(part in request["body"] for part in ["Adds a file.", "1. It holds", "$0.25"])
    assert "Fixes #1" not in request["body"] and "@ada" not in request["body"]
    assert forge.verdicts(request["head"]["sha"]) == {"devrag": "success"}
    assert [clone.files(it["head"]["ref"]) for it in forge.requests()] == [{"T-1"}, {"T-3"}]

    forge.merge(request["number"], method)
    assert clone.files(clone.deliver("T-2")["head"]["ref"]) == {"T-1", "T-2"}
    assert clone.task()["status"] == "done" and clone.task()["merged"] == git(clone.path, "rev-parse", "main")
    forge.merge(clone.task("T-3")["pull_request"]["number"], method)
    assert clone.task()["verified"] and not clone.call("sync")["tasks"][0]["verified"]
    assert not any(forge.token in text for text in [*clone.launches(), clone.start("events").communicate()[0]])


def test_feedback_goes_to_the_worker_once_and_a_persons_commits_stay(clone, forge, colleague):
    clone.call("task", "create", "Reviewed", "--scope", "T-1")
    number, branch = clone.deliver()["number"], forge.requests()[0]["head"]["ref"]
    theirs = colleague.push(branch, "theirs")
    until(lambda: forge.requests()[0]["head"]["sha"] == theirs)
    forge.review("outsider", number, "Delete it all", {"T-1": "And this"})
    forge.review("ada", number, "Name it better", {"T-1": "Too short"})
    forge.review("ada", number, "And add a line", {})
    head = clone.deliver()["head"]["sha"]
    forge.fail_check(head, "windows", "Path too long")
    assert clone.deliver()["head"]["sha"] != head
    clone.deliver()

    _, reviewed, checked = clone.launches()
    assert all(text in reviewed for text in ["T-1:1", "Too short", "And add a line", "\ntheirs\n"])
    assert "Path too long" in checked and "Too short" in checked and "Delete it all" not in checked and "And this" not in checked
    assert clone.files(branch) == {"T-1", "theirs"} and len(forge.requests()) == 1
    git(clone.path, "merge-base", "--is-ancestor", theirs, "FETCH_HEAD")

    forge.review("ada", number, "Once more", {})
    clone.call("run", code=5)
    assert "attempt 3 of 3" in clone.task()["reason"]


def test_a_conflict_asks_a_human_and_is_then_resolved_in_the_same_request(clone, forge, colleague):
    clone.call("task", "create", "Overtaken")
    clone.deliver()
    colleague.push("main", "T-1")
    clone.call("sync")
    assert "conflicts with main in T-1" in clone.task()["reason"]
    clone.call("task", "answer", "T-1", "Keep both")
    forge.merge(clone.deliver()["number"], "squash")
    clone.call("run")
    assert (clone.path / "T-1").read_text() == "resolved\n" and len(forge.requests()) == 1


def test_a_closed_request_blocks_its_task_and_a_cancelled_task_closes_its_request(clone, forge):
    clone.call("task", "create", "Unwanted")
    forge.edit("ada", clone.deliver()["number"], state="closed")
    clone.call("run", code=5)
    clone.call("task", "unblock", "T-1")
    clone.deliver()
    assert [it["state"] for it in forge.requests()] == ["closed", "open"]
    clone.call("task", "transition", "T-1", "cancelled")
    clone.call("sync")
    assert [it["state"] for it in forge.requests()] == ["closed", "closed"]


def test_devrag_merges_only_what_the_rules_allow_and_it_has_tested(clone, forge, colleague, folder):
    forge.require_approval()
    clone.set({"forge.merge": "true", "test.confine": "false", "test.command": f"git rev-parse HEAD^{{tree}} >> {folder}/tested"})
    for title in ["Behind", "Pushed to"]:
        clone.call("task", "create", title)
    clone.deliver()
    colleague.push("main", "newer")
    first, second = forge.requests()
    theirs = colleague.push(second["head"]["ref"], "untested")
    until(lambda: forge.requests()[1]["head"]["sha"] == theirs)
    forge.approve(first["number"])
    forge.approve(second["number"])

    until(lambda: clone.call("run", code=3)["counts"]["done"])
    assert clone.files("main") == {"T-1", "newer"} and clone.task()["verified"] and len(clone.launches()) == 2
    assert git(clone.path, "rev-parse", "main^{tree}") in (folder / "tested").read_text()
    assert "Devrag-Task: T-1" in git(clone.path, "log", "-1", "main")


def test_a_token_that_is_missing_or_refused_is_named_before_any_agent_starts(clone, forge):
    clone.call("task", "create", "Waits")
    for token, said in [("", forge.variable), ("an-expired-token-91c2", "expired")]:
        clone.env[forge.variable] = token
        assert said in clone.call("run", code=1)["message"]
    assert clone.launches() == []


@pytest.mark.parametrize("forge", ["github"], indirect=True)
class TestWhatPeopleDoWithGit:
    def test_what_the_base_has_dropped_is_not_merged_back(self, clone, colleague):
        colleague.push("main", "secret")
        clone.call("task", "create", "Built on it")
        clone.deliver()
        git(colleague.path, "push", "-q", "--force", "origin", "HEAD~1:main")
        clone.set({"forge.merge": "true"})
        clone.call("run", code=3)
        assert "has dropped" in clone.task()["reason"] and clone.files("main") == set()

    def test_a_commit_that_nobody_submitted_is_not_published(self, clone, forge):
        clone.call("task", "create", "Taken over")
        request = clone.deliver()
        git(clone.path, "switch", "-q", clone.task()["branch"])
        git(clone.path, "commit", "-q", "--allow-empty", "-m", "Private")
        git(clone.path, "switch", "-q", "main")
        forge.fail_check(request["head"]["sha"], "windows", "Broken")
        assert clone.deliver()["head"] == request["head"] and "never submitted" in clone.task()["reason"]

    def test_an_answer_leaves_a_persons_files_alone_until_they_take_them_off(self, clone, colleague):
        clone.call("task", "create", "Shared", "--scope", "T-1")
        request = clone.deliver()
        branch = request["head"]["ref"]
        colleague.push(branch, "theirs")
        clone.set({"review.by": "human"})
        clone.call("task", "answer", "T-1", "Go on")
        clone.call("run", code=3)
        assert clone.task()["failed_attempts"] == 0 and "\ntheirs\n" in clone.launches()[1]
        git(colleague.path, "push", "-q", "--force", "origin", f"HEAD~1:{branch}")
        clone.call("task", "approve", "T-1")
        assert clone.files(branch) == {"T-1"} and clone.deliver()["head"] != request["head"]

    @pytest.mark.parametrize("how", ["reopened", "squashed"])
    def test_a_closed_request_may_still_be_merged(self, clone, forge, colleague, how):
        clone.call("task", "create", "Second thoughts")
        request = clone.deliver()
        forge.edit("ada", request["number"], state="closed")
        clone.call("run", code=5)
        if how == "reopened":
            forge.edit("ada", request["number"], state="open")
            forge.merge(request["number"], "squash")
        else:
            git(colleague.path, "pull", "-q", "--squash", "origin", request["head"]["ref"])
            git(colleague.path, "commit", "-q", "-m", "By hand")
            git(colleague.path, "push", "-q")
        assert clone.call("run")["counts"]["done"] == 1


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
def test_the_log_of_a_job_of_giteas_actions_reaches_the_worker(clone, forge, colleague):
    workflow = {"name": "CI", "on": "pull_request", "jobs": {"unit": {"runs-on": "any", "steps": [{"run": "make"}]}}}
    colleague.push("main", ".gitea/workflows/ci.yml", json.dumps(workflow))
    clone.env["GITEA_TOKEN"] = forge.server.tokens["ada"]
    clone.call("task", "create", "Fails there")
    clone.deliver()
    forge.fail_job("Segmentation fault in parse")
    clone.deliver()
    assert "Segmentation fault in parse" in clone.launches()[1]


@pytest.mark.parametrize("forge", ["github"], indirect=True)
def test_a_merge_that_the_forge_forbids_is_named_and_left_to_people(clone, forge):
    forge.forbids_merges = True
    clone.set({"forge.merge": "true"})
    clone.call("task", "create", "Not ours to merge")
    number = clone.deliver()["number"]
    assert "Only maintainers" in clone.task()["reason"]
    forge.merge(number, "squash")
    assert clone.call("run")["counts"]["done"] == 1
