"""`executor.command`, with a runner on this machine that has another home. `tests/clusters` has the real ones."""

import base64
import json
import os
import signal
import sys
from pathlib import Path

import pytest
from project import BINARIES, Project, git, until

WORK = "echo work > $DEVRAG_TASK"


@pytest.fixture
def project(folder):
    project = Project(folder)
    (folder / "far").mkdir()
    (folder / "path").write_text(f"{BINARIES.resolve()}:{os.environ['PATH']}")
    link = f"{sys.executable} {Path(__file__).with_name('far_link.py')} {folder}"
    project.set({"executor.kind": "command", "executor.command": link, "executor.env": "NOTES"})
    project.set({"agent.worker": WORK, "test.command": "true", "review.by": "gates", "run.max_attempts": 1})
    project.call("task", "create", "Work")
    yield project
    project.close()


def links(project):
    return [[int(pid) for pid in line.split()] for line in (project.folder / "links").read_text().splitlines()]


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


def hanging(project, before=WORK):
    """The first worker does its work and hangs. The next only notes what it finds. Returns the run and the first's pid."""
    first = f"{before}; echo $$ > $NOTES/new; mv $NOTES/new $NOTES/pid; echo at work; sleep 600"
    project.set({"agent.worker": f"if [ -e $NOTES/pid ]; then ls > found; else {first}; fi"})
    run = project.start("run")
    return run, int(until(lambda: (project.notes / "pid").exists() and (project.notes / "pid").read_text()))


def is_saved_back(project):
    return any((project.folder / ".local").rglob("work/1/T-1"))


def test_only_the_named_variables_leave_and_runners_and_set_up_are_reused(project):
    project.commit({".gitignore": "cache\n.env\n", ".worktreeinclude": ".env\n", ".env": "KEY=made-up-in-a-file\n"})
    project.env.update(PASSED="made-up-passed", KEPT="made-up-kept")
    project.set({"executor.env": "NOTES, PASSED", "worktree.setup": "mkdir cache; touch cache/x", "test.command": "test -e cache/x"})
    project.set({"agent.worker": 'echo "$PASSED$KEPT $(ls -a | grep -c ^.env) $(stat -c %y cache/x) $PWD" > $DEVRAG_TASK'})
    project.call("task", "create", "More")
    project.call("run")
    assert (project.path / "T-1").read_text().startswith("made-up-passed 0 ") and "/far/" in (project.path / "T-1").read_text()
    assert (project.path / "T-1").read_text() == (project.path / "T-2").read_text()
    sent = (project.folder / "sent").read_text()
    assert "made-up-kept" not in sent and "made-up-in-a-file" not in sent
    assert len(links(project)) == 2 and not any(is_alive(pid) for link in links(project) for pid in link)


def test_only_missing_objects_are_sent_with_tags_and_submodules(project):
    library = Project(project.folder / "library")
    library.close()
    git(project.path, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "lib")
    project.commit({"large": os.urandom(300_000).hex()})
    git(project.path, "tag", "-a", "-m", "One", "v1")
    git(project.path, "commit", "-q", "--allow-empty", "-m", "Later")
    project.set({"test.command": "test -e lib/README && git describe | grep v1- && git rev-parse main"})
    project.call("run")
    project.call("task", "create", "More")
    project.call("run")
    assert 300_000 < (project.folder / "sent").stat().st_size < 600_000


def test_every_kind_of_change_comes_back(project):
    project.commit({"gone": "x", "to-folder": "x", "to-link/file": "x", "back": "as it was", "script": "x"})
    first = "rm gone to-folder; rm -r to-link; mkdir to-folder; echo y > to-folder/é; ln -s README to-link; chmod +x script"
    second = "echo z > back; touch brief; devrag task check $DEVRAG_TASK; git checkout back; rm brief"
    project.set({"agent.worker": f"{first}; {second}"})
    project.call("run")
    files = {line.split("\t")[1]: line[:6] for line in git(project.path, "-c", "core.quotePath=false", "ls-tree", "-r", "HEAD").splitlines()}
    assert files == {"README": "100644", "back": "100644", "script": "100755", "to-folder/é": "100644", "to-link": "120000"}
    assert (project.path / "back").read_text() == "as it was"


def test_an_agent_that_checks_out_another_commit_reverts_nothing(project):
    project.commit({"newer": "x"})
    project.set({"agent.worker": f"git checkout -q HEAD~1; {WORK}"})
    project.call("run")
    assert (project.path / "newer").exists() and (project.path / "T-1").exists()


def test_an_agent_there_has_its_role_and_no_more(project):
    project.call("task", "create", "Another", "--needs", "T-1")
    refused = ["--as human task approve T-1", "config set test.command false", "task update T-2 --title Mine", "daemon stop"]
    tries = "; ".join(f"devrag {words} && exit 1" for words in refused)
    check = "devrag task check T-1 --json | grep -q '\"verdict\":\"pass\"' || exit 1"
    project.set({"agent.worker": f"{WORK}; {check}; {tries}; devrag task comment T-1 'From afar'"})
    project.set({"agent.manager": """test -e T-1 && echo '{"outcome":"approve"}'""", "review.by": "agent"})
    project.call("run", "--only", "T-1")
    assert [event["actor"] for event in project.events("task_commented")] == ["run-worker-1"]


@pytest.mark.parametrize("runs, there", [("agents", [True, False]), ("tests", [False, True])])
def test_agents_or_tests_can_stay_here(project, runs, there):
    project.set({"executor.runs": runs, "test.confine": "false"})
    project.set({"agent.worker": f"{WORK}; pwd > $NOTES/agent", "test.command": "pwd > $NOTES/test"})
    project.call("run")
    assert ["/far/" in (project.notes / name).read_text() for name in ("agent", "test")] == there


def test_hooks_run_here_and_set_up_only_if_that_is_allowed(project):
    (project.path / ".git/hooks/pre-commit").write_text("#!/bin/sh\ntest -e tool && pwd > $NOTES/hook\n")
    (project.path / ".git/hooks/pre-commit").chmod(0o755)
    project.set({"worktree.setup": "touch tool"})
    assert "executor.setup_here" in json.dumps(project.call("doctor", "--trial", code=None))
    project.set({"executor.setup_here": "true"})
    project.call("run")
    assert "/far/" not in (project.notes / "hook").read_text() and not (project.path / "tool").exists()


def test_a_secret_of_the_far_side_is_masked_and_not_committed(project):
    project.set({"agent.worker": "echo it is $FAR_TOKEN; echo $FAR_TOKEN > leak"})
    project.call("run", code=5)
    assert "leak: it holds a secret" in project.task()["reason"] and "it is [secret]" in project.logs()


def test_work_that_is_withheld_is_kept_and_no_older_save_of_it_lands(project):
    project.set({"agent.worker": "echo v1 > a; echo fine > b; devrag task check $DEVRAG_TASK; echo $FAR_TOKEN > a"})
    project.call("run", code=5)
    shelf = project.task()["reason"].split("kept in ")[1].split(" on the executor")[0]
    assert "secret" in (Path(shelf) / "a").read_text()
    assert {"a", "b"} & set(git(project.path, "ls-tree", "--name-only", project.task()["branch"]).split()) == {"b"}


def test_a_large_file_that_is_gone_by_the_end_does_no_harm(project):
    project.set({"agent.worker": f"{WORK}; truncate -s 300M big; devrag task check $DEVRAG_TASK; rm big"})
    project.call("run")
    assert project.task()["status"] == "done"


def test_a_file_with_a_filter_is_not_filtered_twice(project):
    git(project.path, "config", "filter.code.clean", "base64")
    git(project.path, "config", "filter.code.smudge", "base64 -d")
    (project.path / ".gitattributes").write_text("*.enc filter=code\n")
    (project.path / "a.enc").write_text("plain\n")
    git(project.path, "add", "-A")
    git(project.path, "commit", "-qm", "Encode")
    project.set({"agent.worker": "git mv a.enc b.enc && git commit -qm Move"})
    project.call("run", code=3)
    assert "b.enc: it has a Git filter" in project.task()["reason"]


def test_an_agent_there_is_shown_both_sides_of_a_conflict(project):
    resolve = "git checkout --theirs logo && cp logo $NOTES/theirs && echo both > logo"
    first = "printf 'mine\\0' > logo; touch $NOTES/begun; until [ -e $NOTES/go ]; do sleep 0.05; done"
    project.set({"agent.worker": f"if [ -e $NOTES/go ]; then {resolve}; else {first}; fi", "merge.resolve_conflicts": "true"})
    project.call("run", "--detach")
    until(lambda: (project.notes / "begun").exists())
    (project.path / "logo").write_bytes(b"theirs\0")
    git(project.path, "add", "-A")
    git(project.path, "commit", "-qm", "Logo")
    (project.notes / "go").touch()
    until(lambda: project.task()["status"] == "done")
    assert (project.notes / "theirs").read_bytes() == b"theirs\0"


def test_a_runner_that_is_told_to_leave_saves_first(project):
    leave = f"{WORK}; kill $(tail -1 {project.folder}/links | cut -d' ' -f2); sleep 60"
    project.set({"agent.worker": f"[ -e $DEVRAG_TASK ] || {{ {leave}; }}; echo more > more"})
    project.call("run")
    assert len(project.events("attempt_started")) == 2 and (project.path / "T-1").exists()


def test_a_task_that_keeps_losing_its_runner_goes_to_a_human_and_the_rest_go_on(project):
    project.call("task", "create", "Healthy")
    lose = f"kill -9 $(tail -1 {project.folder}/links | cut -d' ' -f2); sleep 60"
    project.set({"agent.worker": f"[ $DEVRAG_TASK = T-2 ] || {{ {lose}; }}; {WORK}", "executor.runs": "agents"})
    project.call("run", code=3)
    assert project.task()["status"] == "devreview" and (project.path / "T-2").exists()


def test_a_lost_runner_costs_no_attempt_and_little_work(project):
    project.set({"executor.save_secs": 1})
    run, agent = hanging(project)
    until(lambda: is_saved_back(project) and "at work" in project.logs())
    os.kill(links(project)[-1][1], signal.SIGKILL)
    assert run.wait(60) == 0 and "T-1" in (project.path / "found").read_text() and not is_alive(agent)


def test_in_a_partition_both_sides_give_up_and_the_late_result_is_refused(project):
    project.set({"executor.silence_secs": 2})
    run, agent = hanging(project)
    (project.folder / "cut").touch()
    until(lambda: not is_alive(agent) and "No route" in project.call("status", code=None).get("executor_wait", ""))
    (project.folder / "cut").unlink()
    assert run.wait(60) == 0 and project.task()["failed_attempts"] == 0 and not (project.path / "T-1").exists()


def test_a_stop_brings_the_work_back_and_a_crash_ends_the_agent(project):
    run, agent = hanging(project)
    project.call("stop")
    run.communicate()
    assert not is_alive(agent) and "T-1" in project.call("task", "diff", "T-1")["text"]
    (project.notes / "pid").unlink()
    run, agent = hanging(project)
    project.kill_daemon()
    until(lambda: not is_alive(agent))
    assert run.wait(60) == 0


@pytest.mark.parametrize("path", ["../../../outside", ".git/hooks/outside", "link/outside"])
def test_a_file_that_comes_back_stays_in_the_checkout(project, path):
    def file(name, state, content):
        return [{"File": [base64.b64encode(name.encode()).decode(), state]}, {"Chunk": base64.b64encode(content.encode()).decode()}]

    saved = {"Saved": {"visit": None, "left_out": None}}
    replies = [*file("link", "Link", str(project.notes)), saved, *file(path, "Plain", "x"), saved]
    (project.folder / "extra").write_text("".join(f"{json.dumps(reply)}\n" for reply in replies))
    project.call("run", code=0 if path.startswith("link") else 5)
    assert all(found.parent.name == "link" and not found.parent.is_symlink() for found in project.folder.rglob("outside"))
    assert not (project.notes / "outside").exists()


@pytest.mark.parametrize(
    "prefix, cause",
    [
        ("echo devrag-runner 9.9.9; cat > /dev/null; :", "executor's is 9.9.9"),
        ("env PATH=/nowhere", "devragd"),
    ],
)
def test_an_executor_that_cannot_work_is_named_before_any_attempt(project, prefix, cause):
    project.set({"executor.command": prefix})
    assert cause in json.dumps(project.call("run", code=1)) and not project.events("attempt_started")
    assert cause in project.call("doctor", "--trial", code=None)["checks"][-1]["message"]


def test_the_trial_tries_the_agent_there(project):
    assert project.call("doctor", "--trial")["healthy"]
    assert not any(is_alive(link) for link, _ in links(project))
    project.set({"agent.worker": "anthropic:model"})
    project.env["ANTHROPIC_API_KEY"] = "made-up-key-123456789"
    assert "on the executor, `anthropic:model` needs ANTHROPIC_API_KEY" in project.call("doctor", "--trial", code=None)["checks"][-1]["message"]
