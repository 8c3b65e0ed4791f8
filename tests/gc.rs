//! What is deleted with time, and what never is.

use crate::harness::*;

fn kinds_of_refs(repo: &Shell) -> String {
    repo.sh("git for-each-ref --format='%(refname)' refs/devrag | cut -d/ -f3,4 | uniq | xargs")
}

/// T-1 lands at its second attempt, and T-2 asks a question.
fn after_a_run() -> Shell {
    let worker = r#"echo said by $task; echo x >> $task; [ $task = T-1 ] || report needs_human '"message":"Why?"'"#;
    let repo = Shell::crew(worker, "[ ! -e T-1 ] || [ $(wc -l < T-1) = 2 ]", 2);
    repo.exits(3, "run");
    repo
}

#[test]
fn gc_deletes_what_is_left_of_ended_tasks_and_nothing_else() {
    let repo = after_a_run();
    repo.sh("mine=$(git commit-tree -m Mine HEAD^{tree})
        git update-ref refs/devrag/unsaved/T-1/mine $mine; git update-ref refs/devrag/attempts/T-1/mine $mine");
    let before = kinds_of_refs(&repo);
    assert_eq!(before, "attempts/T-1 attempts/T-2 tasks/T-1 unsaved/T-1");

    let recent = repo.ok("gc");
    assert_eq!(json!([recent["logs"], recent["refs"], recent["test_results"]]), json!([0, 0, 0]));
    let dry = repo.ok("gc --older-than 0s --dry-run");
    assert_eq!(json!([dry["logs"], dry["refs"], dry["unsaved"]]), json!([1, 3, ["refs/devrag/unsaved/T-1/mine"]]));
    assert_has(repo.text("logs T-1"), "said by T-1");
    assert_eq!(kinds_of_refs(&repo), before);

    assert!(repo.ok("gc --older-than 0s")["test_results"].as_u64() > Some(0));
    assert_eq!(kinds_of_refs(&repo), "attempts/T-1 attempts/T-2 unsaved/T-1");
    assert!(!repo.text("logs T-1").contains("said by"));
    assert_has(repo.text("logs T-2"), "said by T-2");

    repo.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_has(repo.text("task diff T-1"), "+x");
    repo.ok("task revert T-1 --reason Wrong");
    repo.refused("RoleError", "--as worker gc");
}

#[test]
fn an_idle_checkout_keeps_the_commit_that_it_stands_on() {
    let repo = Shell::crew("touch $task", "true", 2);
    repo.sh("devrag run; devrag gc --older-than 0s; git reflog expire --expire=now --all; git gc -q --prune=now");
    repo.sh("devrag task create More; devrag run");
    assert_eq!(repo.ok("gc")["unsaved"], json!([]));
    assert_has(repo.refused("CommitNotFoundError", "task diff T-1 --attempt 1"), "has been deleted");
}

#[test]
fn work_that_the_base_has_lost_keeps_its_refs() {
    let repo = after_a_run();
    repo.git("reset --hard HEAD~1");
    repo.ok("task transition T-2 cancelled");
    assert_eq!(repo.ok("gc --older-than 0s")["refs"], 0);
}

#[test]
fn logs_past_their_size_go_by_themselves() {
    let repo = Shell::crew("seq 100000; touch $task", "true", 3);
    repo.ok("run");
    repo.set("gc.log_mib", "1").sh("devrag daemon stop; devrag run");
    let has_log = |task| repo.text(&format!("logs {task}")).contains("100000");
    assert_eq!(["T-1", "T-2", "T-3"].map(has_log), [false, false, true]);
}
