//! Checkouts are ready to work in, reused, and never mixed up with the user's checkout.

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
fn set_up_runs_again_only_when_a_lock_file_or_a_file_that_it_read_changes() {
    let worker = "cp stamp out/$task; case $task in T-2) echo 2 > web/yarn.lock;; T-3) echo 2 > web/schema;; esac";
    let repo = Shell::crew(worker, "true", 4);
    repo.commit(&[("web/yarn.lock", "1"), ("web/schema", "1"), ("out/keep", "")]);
    repo.set("worktree.setup", "cat web/schema; date +%N > stamp").ok("run");
    assert_eq!(repo.sh("cat out/T-* | uniq -c | awk '{ print $1 }'"), "2\n1\n1");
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
    assert_eq!(repo.sh("ls ../home/.local/state/devrag/*/work"), "1\n2");
    repo.ok("run");
    assert_eq!(repo.sh("ls ../home/.local/state/devrag/*/work"), "1");
    assert_eq!((repo.git("rev-parse task/t-1-task-1"), repo.sh("ls")), (theirs, "README\nT-1\nT-2".into()));
}

#[test]
fn an_agent_that_leaves_its_branch_loses_no_work() {
    let repo = Shell::crew("git switch -q -c elsewhere; touch a; git add a; git commit -qm A; touch b", "true", 1);
    repo.ok("run");
    assert_eq!(repo.sh("ls"), "README\na\nb");
}

#[test]
fn what_one_agent_does_to_its_worktree_costs_only_its_own_attempt() {
    let worker = "case $task-$attempt in
        T-1-1) git init -q empty; touch empty/kept;;
        T-2-1) git init -q app; (cd app; touch kept; git add kept; git commit -qm Scaffold);;
        T-3-*) rm .git;;
        T-4-*) git update-index --skip-worktree README; echo hidden > README;;
    esac; touch $task";
    let repo = Shell::crew(worker, "true", 4);
    assert_eq!(repo.ok("run")["counts"]["done"], 4);
    assert_has(repo.note("prompt-T-2-work"), "app: this is a Git repository of its own");
    assert_eq!(repo.sh("ls; cat README; find ../home -name kept | wc -l"), "README\nT-1\nT-2\nT-3\nT-4\nhidden\n2");
}

#[test]
fn work_on_what_set_up_made_is_committed_and_ignored_folders_do_not_leak() {
    let repo = Shell::crew("echo mine > gen/$task; echo mine > deps", "! [ -e cfg/db ] && touch cfg/db", 1);
    repo.commit(&[(".gitignore", "cfg\n"), (".worktreeinclude", "cfg/local\n")]);
    repo.write("cfg/local", "");
    repo.set("worktree.setup", "mkdir -p gen; touch gen/stub; [ -e deps ] || echo base > deps").ok("run");
    assert_eq!(repo.sh("git ls-files gen; cat deps"), "gen/T-1\nmine");
}

#[test]
fn a_worker_gets_to_mend_the_lock_file_that_it_broke() {
    let repo = Shell::crew("echo $attempt > deps.lock", "true", 1);
    repo.set("worktree.setup", "! grep -s 1 deps.lock").ok("run");
    assert_has(repo.note("prompt-T-1-work"), "set-up fails on your work");
}

#[test]
fn edits_made_in_a_slot_between_runs_are_kept() {
    for (before, after) in
        [(":", ":"), (":", "git commit -qam Mine"), ("git update-index --assume-unchanged README", ":")]
    {
        let repo = Shell::crew("touch $task; pwd > $NOTES/slot", "true", 2);
        repo.set("merge.strategy", "squash").ok("run");
        repo.sh(&format!("cd $(cat $NOTES/slot); {before}; echo precious > README; {after}"));
        repo.sh("devrag task create Next; devrag run");
        let kept = "git show $(git for-each-ref --format='%(refname):README' refs/devrag/unsaved); cat README";
        assert_eq!(repo.sh(kept), "precious\nhello");
    }
}

#[test]
fn a_sparse_checkout_is_not_inherited() {
    let repo = Shell::crew("cat far/file > far/$task", "[ -e far/file ]", 1);
    repo.commit(&[("far/file", "x"), ("near/file", "x")]);
    repo.sh("git sparse-checkout set near; devrag run");
    assert_eq!(repo.sh("git show main:far/T-1; echo; ls"), "x\nREADME\nnear");
}

#[test]
fn what_an_agents_sparse_checkout_leaves_out_is_not_deleted() {
    let repo = Shell::crew("git sparse-checkout set near; echo $task >> near/file", "true", 2);
    repo.commit(&[("far/file", "x\n"), ("near/file", "")]);
    assert_eq!(repo.sh("devrag run >&2; cat far/file near/file"), "x\nT-1\nT-2");
}

#[test]
fn set_up_runs_again_after_an_agent_removes_or_changes_what_it_made() {
    let worker = "echo $(cat deps/one made.log) > $task
        case $task in T-1) rm deps/one;; T-2) echo leak >> made.log;; esac";
    let repo = Shell::crew(worker, "true", 4);
    repo.commit(&[(".gitignore", "deps/\n*.log\n")]);
    repo.set("worktree.setup", "mkdir -p deps; echo a > deps/one; echo b >> made.log").ok("run");
    assert_eq!(repo.sh("cat T-*"), "a b\na b\na b\na b");
}

#[test]
fn neither_a_nested_git_folder_nor_an_emptied_one_reaches_the_next_task() {
    let repo =
        Shell::crew("echo $(ls -d src/.git pkg) > $task; git init -q src; mkdir pkg; touch pkg/a.pyc", "true", 2);
    repo.commit(&[("src/deep/file", ""), (".gitignore", "*.pyc\n")]);
    assert_eq!(repo.sh("devrag run >&2; wc -w < T-2"), "0");
}

/// With a submodule `lib`, and the worktree of a claimed task. `in_lib` runs in the submodule before it is pinned.
fn claim_with_submodule(in_lib: &str) -> (Shell, Shell) {
    let repo = Shell::crew("touch $task", "true", 1);
    repo.sh(&format!(
        "git config --global protocol.file.allow always; git init -q ../lib
        git -C ../lib commit -q --allow-empty -m One; git submodule add -q file://$PWD/../lib lib
        (cd lib; {in_lib}); git commit -qam Lib"
    ));
    let claim = repo.at(repo.ok("task claim 1 --worktree")["worktree"].as_str().unwrap());
    (repo, claim)
}

#[test]
fn a_worktree_stays_while_it_has_the_only_copy_of_a_submodules_commit() {
    for then in ["true", "git -C lib tag v2", "git submodule deinit -q lib", "git -C $MAIN/lib fetch -q $PWD/lib HEAD"]
    {
        let (repo, claim) = claim_with_submodule("true");
        claim.sh(&format!(
            "git -C lib commit -q --allow-empty -m Two; git commit -qam Move; MAIN={}; {then}",
            repo.dir.display()
        ));
        repo.sh("devrag task close 1 --reason Dropped; devrag task create Next; devrag run");
        assert!(claim.dir.exists(), "{then}");
        claim.sh("git submodule update -q --init; git -C lib push -q origin HEAD:refs/heads/two");
        repo.sh("devrag task create Last; devrag run");
        assert!(!claim.dir.exists(), "{then}");
    }
}

#[test]
fn a_worktree_goes_if_its_submodule_is_as_it_was_cloned() {
    for published in [
        "git push -q origin HEAD:refs/pull/1/head",
        "git push -q origin HEAD:refs/tags/v2; git checkout -q HEAD~",
        "git -C ../../lib pull -q $PWD HEAD; git config -f ../.gitmodules submodule.lib.shallow true",
    ] {
        let (repo, claim) = claim_with_submodule(&format!("git commit -q --allow-empty -m Two; {published}"));
        repo.sh("devrag task close 1 --reason Dropped; devrag task create Next; devrag run");
        assert!(!claim.dir.exists(), "{published}");
    }
}
