//! Worktrees are ready to work in, reused, and never mixed up with the user's checkout.

use crate::harness::*;

#[test]
fn caches_stay_and_nothing_else_of_a_task_does() {
    let worker = "echo $DEVRAG_SLOT $(cat .env) $(ls -d deps target scratch 2>/dev/null) > $task; mkdir -p target; touch target/x scratch";
    let repo = Shell::crew(worker, "[ -e deps -a -e .env -a ! -e scratch ]", 2);
    repo.commit(&[(".gitignore", ".env\ntarget\nscratch\n"), (".worktreeinclude", ".env\n")]);
    repo.write(".env", "secret");
    repo.set("worktree.setup", "touch deps").ok("run");
    assert_eq!(repo.sh("cat T-1 T-2; git ls-files deps"), "1 secret deps\n1 secret deps target");
}

#[test]
fn set_up_runs_again_only_when_a_lock_file_changes() {
    let repo = Shell::crew("wc -l < runs > $task; [ $task != T-2 ] || echo 2 > web/yarn.lock", "true", 3);
    repo.commit(&[("web/yarn.lock", "1")]);
    repo.set("worktree.setup", "echo >> runs").ok("run");
    assert_eq!(repo.sh("cat T-1 T-2 T-3"), "1\n1\n2");
}

#[test]
fn a_set_up_that_fails_stops_the_run_and_costs_no_attempt() {
    let repo = Shell::crew("touch $task", "true", 2);
    assert_has(repo.set("worktree.setup", "echo offline; false").exits(3, "run")["attention"].to_string(), "offline");
    repo.refused("WorktreeError", "task claim 1 --worktree");
    assert_eq!((repo.ok("task list --ready")["total"].take(), repo.launches().len()), (json!(2), 0));
}

#[test]
fn each_has_its_own_build_folder() {
    let repo =
        Shell::crew("[ $CARGO_TARGET_DIR = $PWD/target ] && touch $task", "[ $CARGO_TARGET_DIR = $PWD/target ]", 1);
    repo.commit(&[("Cargo.toml", "")]);
    assert_eq!(repo.with("CARGO_TARGET_DIR", "/shared").ok("run")["counts"]["done"], 1);
}

#[test]
fn surplus_worktrees_go_and_a_branch_of_the_users_is_not_taken_over() {
    let repo = Shell::crew("touch $NOTES/$task $task; await T-2", "true", 2);
    let theirs = repo.branch("task/t-1-task-1", &[("private", "")]);
    repo.ok("run --workers 2");
    assert_has(repo.git("worktree list"), "work/2");
    repo.ok("run");
    assert!(!repo.git("worktree list").contains("work/2"));
    assert_eq!((repo.git("rev-parse task/t-1-task-1"), repo.sh("ls")), (theirs, "README\nT-1\nT-2".into()));
}

#[test]
fn an_agent_that_leaves_its_branch_loses_no_work() {
    let repo = Shell::crew("git switch -q -c elsewhere; touch a; git add a; git commit -qm A; touch b", "true", 1);
    repo.ok("run");
    assert_eq!(repo.sh("ls"), "README\na\nb");
}
