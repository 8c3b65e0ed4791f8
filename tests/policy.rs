//! What a run does about edits, takeovers, red checks, budgets and limits that come while it works.

use crate::harness::*;

#[test]
fn work_that_was_begun_before_an_edit_is_checked_against_the_new_text() {
    let repo = Shell::crew("echo x >> $task; await go", "true", 1);
    let mut run = repo.start("run");
    wait_for("the agent", || !repo.launches().is_empty());
    repo.ok("task update 1 --add-criterion 'It sorts zebras'");
    repo.cue("go");
    assert_eq!(run.exit_code(), Some(0));
    assert_eq!(repo.launches(), ["T-1 work 1", "T-1 work 1"]);
    assert_has(repo.note("prompt-T-1-work"), "zebras");
}

#[test]
fn a_check_that_is_red_on_the_base_costs_no_attempt() {
    let repo = Shell::crew("touch $task.py", "true", 2);
    repo.set("check.lint.command", "test -e fixed");
    repo.exits(3, "run");
    assert!(repo.launches().is_empty());

    // One with paths shows only once a change calls for it.
    repo.set("check.lint.paths", "*.py");
    assert_has(repo.exits(3, "run")["attention"][0]["reason"].as_str().unwrap(), "does not pass as it is");
    repo.commit(&[("fixed", "")]);
    repo.ok("run");
    assert_eq!(repo.launches(), ["T-1 work 1", "T-2 work 1"]);
}

#[test]
fn what_an_agent_spent_before_its_timeout_counts_and_an_unknown_cost_ends_the_run() {
    let repo = Shell::crew(r#"touch $task; echo '{"cost_usd":2}'; await never"#, "true", 2);
    repo.set("run.timeout_secs", "1");
    assert_eq!(repo.exits(4, "run --budget-usd 1")["run"]["usage"]["cost_usd"], 2.0);
    repo.ok("stop");
    repo.agent("worker", "touch more; await never");
    repo.refused("BudgetError", "run --budget-usd 100");
    assert_has(repo.exits(3, "status")["attention"].to_string(), "devrag run --budget-attempts N");
    assert_eq!(repo.launches().len(), 2);
}

#[test]
fn a_task_is_taken_over_only_with_all_that_its_agent_left() {
    let repo =
        Shell::crew("trap 'touch late' TERM; touch early $NOTES/at; while :; do sleep 0.02 || :; done", "true", 1);
    let mut run = repo.start("run");
    wait_for("the agent", || repo.outside("notes/at").exists());
    repo.ok("task assign 1 me");
    repo.ok("task transition 1 todo --reason Mine");
    wait_for("the claim", || repo.call("--actor me task claim 1 --worktree").code == 0);
    assert_eq!(repo.at(repo.task("1")["worktree"].as_str().unwrap()).sh("git status -s; ls"), "README\nearly\nlate");
    assert_eq!(run.exit_code(), Some(0));
}

#[test]
fn a_merge_goes_on_by_itself_once_the_store_can_be_written_again() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let seen = tempfile::tempdir_in("/tmp").unwrap();
    let test = "[ ! -e T-1 ] || { touch $SEEN/at; until [ -e $SEEN/go ]; do sleep 0.02; done; }";
    let repo = Shell::crew("touch $task", test, 1).with("SEEN", seen.path().display());
    repo.set("test.quick_command", "true");
    let mut run = repo.start("run");
    wait_for("the queue's test", || seen.path().join("at").exists());
    let daemon = Pid::from_raw(repo.daemon_pid().unwrap());
    let limit_files = |bytes| prlimit(daemon, Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
    limit_files(Some(0));
    repo.write(seen.path().join("go"), "");
    wait_for("the test's end", || repo.exits(6, "status")["tests"] == json!([]));
    repo.refused("StoreError", "task comment 1 Hello");
    limit_files(None);
    assert_eq!((run.exit_code(), repo.launches().len()), (Some(0), 1));
    assert_eq!(repo.task("1")["status"], "done");
}

#[test]
fn a_push_that_is_no_longer_wanted_is_not_recorded_as_done() {
    let repo = Shell::crew("touch $task", "true", 1);
    repo.set("merge.push", "true").sh("git init -q --bare ../remote; git remote add origin ../remote");
    repo.script("../remote/hooks/pre-receive", "exit 1");
    repo.exits(3, "run");
    repo.set("merge.push", "false").ok("run");
    let pushes = repo.events().into_iter().filter(|event| event["type"].as_str().unwrap().starts_with("push_"));
    let pushes: Vec<_> = pushes.map(|event| json!([event["type"], event["error"].is_string()])).collect();
    assert_eq!(pushes, [json!(["push_finished", true]), json!(["push_dropped", false])]);
}

#[test]
fn a_crash_does_not_hide_what_an_agent_has_spent() {
    let repo = Shell::crew(r#"echo '{"cost_usd":5}'; await never"#, "true", 1);
    repo.ok("run --budget-usd 1 --detach");
    wait_for("its cost", || repo.events().iter().any(|event| event["type"] == "attempt_spent"));
    repo.kill_daemon();
    assert_eq!(repo.exits(4, "run --budget-usd 1")["run"]["usage"]["cost_usd"], 5.0);
    assert_eq!(repo.launches().len(), 1);
}

#[test]
fn work_that_was_begun_on_a_red_check_is_judged_again_once_that_is_fixed() {
    let repo = Shell::crew("touch a.py; await go", "true", 1);
    repo.set("check.lint.command", "test -e fixed").set("check.lint.paths", "*.py");
    let mut run = repo.start("run");
    wait_for("the agent", || !repo.launches().is_empty());
    repo.commit(&[("fixed", "")]);
    repo.cue("go");
    assert_eq!((run.exit_code(), repo.launches().len()), (Some(0), 1));
}
