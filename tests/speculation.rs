//! The merge queue under load: entries side by side, batches, the quick command and flakes.

use tempfile::TempDir;

use crate::harness::*;

/// With a folder that the tests may write to, as `$SEEN`. No worker ends before `together` of them have started.
fn crew(work: &str, test: &str, tasks: usize, together: usize) -> (Shell, TempDir) {
    let seen = tempfile::tempdir_in("/tmp").unwrap();
    let wait = format!("until [ $(wc -l < $NOTES/launches) -ge {together} ]; do sleep 0.02; done");
    let repo = Shell::crew(&format!("touch $task; {work}\n{wait}"), test, tasks);
    repo.set("run.max_attempts", "1");
    (repo.with("SEEN", seen.path().display()), seen)
}

fn queue_states(status: &Value) -> Vec<&str> {
    status["queue"].as_array().unwrap().iter().map(|entry| entry["state"].as_str().unwrap()).collect()
}

#[test]
fn entries_are_tested_side_by_side_hold_no_worker_and_show_in_status() {
    let test = "git rev-parse HEAD^{tree} >> $SEEN/trees; [ ! -e T-1 -a ! -e T-2 ] || until [ -e $SEEN/go ]; do sleep 0.02; done";
    let (repo, seen) = crew("", test, 4, 2);
    repo.set("test.quick_command", "true");
    repo.ok("run --workers 2 --detach");
    wait_for("four test runs at once", || {
        let status = repo.exits(6, "status");
        queue_states(&status) == ["testing"; 4] && status["tests"].as_array().unwrap().len() == 4
    });
    assert_has(repo.text("status"), "Merge queue");
    repo.write(seen.path().join("go"), "");
    wait_for("the end of the run", || repo.call("status").code == 0);
    let tested = repo.read(seen.path().join("trees"));
    assert_eq!(repo.git("log --format=%T").lines().filter(|tree| tested.contains(tree)).count(), 5);
}

#[test]
fn those_behind_a_failure_land_without_it() {
    let (repo, _seen) = crew("", "! [ -e T-2 -a -e T-3 ]", 5, 5);
    let counts = repo.exits(5, "run --workers 5")["counts"].take();
    assert_eq!((&counts["done"], &counts["blocked"], repo.launches().len()), (&json!(4), &json!(1), 5));
    assert_eq!(repo.sh("ls T-1 T-4 T-5 | wc -l; ls T-[23] | wc -l"), "3\n1");
}

#[test]
fn a_batch_shares_a_run_and_its_evidence_says_so() {
    let (repo, seen) = crew("", "echo >> $SEEN/runs", 6, 1);
    repo.set("merge.batch_size", "3").set("test.quick_command", "true");
    repo.ok("run");
    // The base, and two batches.
    assert_eq!(repo.read(seen.path().join("runs")).len(), 3);
    let (first, last) = (repo.task("1"), repo.task("3"));
    assert_eq!((&first["evidence"]["batch_head"], &last["evidence"]["batch_head"]), (&last["merged"], &Value::Null));
    assert_eq!(first["evidence"]["tests"]["quick"], true);
    assert_has(repo.text("task show 1"), "tested only in a batch");
    assert_eq!(repo.git("rev-list --count main"), "7");
}

#[test]
fn a_batch_that_fails_is_bisected_and_only_its_culprit_pays() {
    let (repo, _seen) = crew("", "! [ -e T-4 ]", 6, 1);
    repo.set("merge.batch_size", "6").set("test.quick_command", "true");
    assert_eq!(repo.exits(5, "run")["counts"]["done"], 5);
    assert_eq!((&repo.task("4")["status"], repo.launches().len()), (&json!("blocked"), 6));
}

#[test]
fn a_suite_that_fails_every_other_time_costs_no_attempt() {
    let (repo, _seen) = crew("", "echo >> $SEEN/runs; [ $(($(wc -l < $SEEN/runs) % 2)) = 0 ]", 4, 4);
    repo.set("test.concurrency", "1");
    assert_eq!(repo.ok("run --workers 4")["counts"]["done"], 4);
    // The workers end in any order, and a task whose first try passes has seen no flake.
    let flakes = ["1", "2", "3", "4"].map(|id| repo.task(id)["evidence"]["tests"]["flaky"].as_array().unwrap().len());
    assert_eq!(flakes.iter().max(), Some(&1));
}

#[test]
fn tasks_that_share_files_are_not_started_together_while_others_are_ready() {
    let (repo, _seen) = crew("", "true", 0, 2);
    for scope in ["T-1,src", "T-2,src/a.rs", "T-3,docs"] {
        repo.ok(&format!("task create Work --scope {}", scope.replace(',', " --scope ")));
    }
    repo.ok("run --workers 2");
    assert_eq!(repo.launches()[2], "T-2 work 1");
}

#[test]
fn a_file_of_the_users_holds_up_only_the_task_of_a_batch_that_it_is_in_the_way_of() {
    let (repo, _seen) = crew("", "true", 4, 1);
    repo.set("merge.batch_size", "4").write("T-2", "mine");
    assert_eq!(repo.exits(3, "run")["counts"]["done"], 3);
    assert_eq!((&repo.task("2")["status"], repo.read("T-2")), (&json!("review"), "mine".into()));
}

#[test]
fn a_human_takes_a_task_out_of_the_queue() {
    let (repo, _seen) = crew("", "[ ! -e T-1 ] || until [ -e $SEEN/never ]; do sleep 0.02; done", 2, 2);
    repo.set("test.quick_command", "true").ok("run --workers 2 --detach");
    wait_for("its entry", || {
        repo.exits(6, "status")["queue"].as_array().unwrap().iter().any(|entry| entry["task"] == "T-1")
    });
    repo.ok("task transition 1 cancelled");
    wait_for("the end of the run", || repo.call("status").code == 0);
    assert_eq!(repo.sh("ls"), "README\nT-2");
}

#[test]
fn a_hook_that_refuses_every_merge_halts_the_run() {
    let (repo, _seen) = crew("", "true", 3, 1);
    repo.script(".git/hooks/pre-merge-commit", "echo 'no linter' >&2; exit 127");
    assert_has(repo.exits(3, "run")["attention"][0]["reason"].as_str().unwrap(), "no linter");
    assert_eq!((repo.launches().len(), &repo.task("1")["failed_attempts"]), (1, &json!(0)));
}
