//! A base that others push to. The tests of the forges are in `forge/`.

use crate::harness::*;

const HELD: &str = "touch $task $NOTES/at; until [ -e $NOTES/go ]; do sleep 0.02; done";

fn pushing(worker: &str, test: &str, tasks: usize) -> Shell {
    let repo = Shell::crew(worker, test, tasks);
    repo.sh("git clone -q --bare . ../remote; git clone -q ../remote ../theirs; git remote add origin ../remote; git fetch -q");
    repo.set("merge.push", "true");
    repo
}

fn colleague_pushes(repo: &Shell, file: &str) {
    repo.sh(&format!("cd ../theirs; git pull -q; touch {file}; git add .; git commit -qm Theirs; git push -q"));
}

#[test]
fn a_push_that_loses_a_race_is_built_and_tested_again() {
    let repo = pushing(HELD, "git rev-parse HEAD^{tree} >> $NOTES/tested", 1);
    repo.set("test.confine", "false");
    colleague_pushes(&repo, "before");
    let mut run = repo.start("run");
    wait_for("the agent", || repo.outside("notes/at").exists());
    colleague_pushes(&repo, "during");
    repo.cue("go");
    assert!(run.0.wait().unwrap().success());
    assert_eq!(repo.sh("ls"), "README\nT-1\nbefore\nduring");
    assert_eq!(repo.git("-C ../remote rev-parse main"), repo.git("rev-parse main"));
    assert_has(repo.note("tested"), &repo.git("rev-parse main^{tree}"));
    assert_eq!(repo.launches().len(), 1);
}

#[test]
fn the_users_own_commits_and_edits_are_neither_published_nor_lost() {
    let repo = pushing("touch $task", "true", 1);
    repo.commit(&[("private", "Mine")]);
    repo.write("README", "Unsaved\n");
    let mine = repo.git("rev-parse main");
    assert_has(repo.sh("devrag run 2>&1"), "not pushed");
    assert_eq!(repo.git("-C ../remote ls-tree --name-only main"), "README\nT-1");
    assert_eq!((repo.git("rev-parse main"), repo.read("README")), (mine, "Unsaved\n".to_owned()));
}

#[test]
fn an_outage_is_waited_for_and_costs_nothing() {
    let repo = pushing(HELD, "true", 1);
    let mut run = repo.start("run");
    wait_for("the agent", || repo.outside("notes/at").exists());
    repo.sh("mv ../remote ../away");
    repo.cue("go");
    wait_for("the outage", || repo.exits(6, "status")["run"]["outage"].is_string());
    repo.sh("mv ../away ../remote");
    assert!(run.0.wait().unwrap().success());
    assert!(repo.launches().len() == 1 && repo.task("T-1")["failed_attempts"] == 0);
    assert_eq!(repo.git("-C ../remote ls-tree --name-only main"), "README\nT-1");
}

#[test]
fn no_agent_starts_before_the_remote_has_been_seen() {
    let repo = pushing("touch $task", "true", 1);
    repo.sh("mv ../remote ../away");
    assert_has(repo.exits(4, "run --no-wait")["run"]["end"].to_string(), "the fetch failed");
    assert!(repo.launches().is_empty());
}

#[test]
fn a_rejected_push_is_built_on_and_forgotten_once_a_person_has_pushed() {
    let repo = pushing("ls > $task", "true", 2);
    repo.script("../remote/hooks/pre-receive", "exit 1");
    repo.exits(3, "run");
    assert_has(repo.read("T-2"), "T-1");
    repo.sh("rm ../remote/hooks/pre-receive");
    colleague_pushes(&repo, "meanwhile");
    repo.sh("git pull -q --rebase origin main; git push -q origin main");
    repo.ok("status");
}

#[test]
fn without_those_settings_nothing_is_fetched_and_a_stale_base_is_named() {
    let repo = pushing("touch $task", "true", 0);
    repo.set("merge.push", "false");
    colleague_pushes(&repo, "fetched");
    repo.git("fetch -q");
    colleague_pushes(&repo, "unfetched");
    assert_has(repo.sh("devrag run 2>&1"), "main is behind origin/main");
    repo.refused("UsageError", "sync");
    assert_has(repo.text("repo merge origin/main"), "Merged as");
    assert_has(repo.text("repo merge HEAD~1"), "nothing to merge");
    assert_eq!(repo.sh("ls"), "README\nfetched");
}

#[test]
fn a_watching_run_takes_up_new_tasks() {
    let repo = Shell::crew("touch $task", "true", 0);
    repo.ok("run --watch --detach");
    repo.ok("task create Later");
    wait_for("its merge", || repo.task("T-1")["status"] == "done");
    repo.exits(6, "status");
    repo.ok("stop");
}
