//! The merge queue: the base is never broken, and nothing of the user's is lost.

use crate::harness::*;

/// Submits a task with these files as a worker on the socket would.
fn submit(repo: &Shell, files: &[(&str, &str)]) -> Reply {
    let id = repo.ok("task create Change")["task"]["id"].as_str().unwrap().to_owned();
    let worktree = repo.at(repo.ok(&format!("--as worker task claim {id} --worktree"))["worktree"].as_str().unwrap());
    worktree.commit(files);
    worktree.call(&format!("--as worker task submit {id}"))
}

#[test]
fn changes_that_fail_together_do_not_both_land_and_the_second_gets_the_new_base() {
    let repo =
        Shell::crew("[ -e one ] && rm two && touch three", "! [ -e one -a -e two ] || { echo both exist; false; }", 0);
    for name in ["one", "two"] {
        submit(&repo, &[(name, "")]).data(0);
    }
    repo.ok("task approve 1");
    assert_has(repo.refused("GateError", "task approve 2"), "both exist");
    assert_eq!(repo.task("2")["failed_attempts"], 1);
    repo.ok("run");
    assert_has(repo.note("prompt-T-2-work"), "both exist");
    assert_eq!(repo.sh("ls"), "README\none\nthree");
}

#[test]
fn approvals_at_the_same_time_all_land_and_their_worktrees_go() {
    let repo = Shell::crew("", "true", 0);
    at_once(6, |number| submit(&repo, &[(&format!("part{number}"), "")]).data(0));
    at_once(6, |number| repo.ok(&format!("--as manager --actor m task approve {}", number + 1)));
    assert_eq!(repo.sh("ls part* | wc -l; git branch; git status -s"), "6\n* main");
    assert!(!repo.git("worktree list").contains("claims"));
}

#[test]
fn there_is_no_way_round_the_gates() {
    let repo = Shell::crew("", "! [ -e broken ]", 0);
    submit(&repo, &[("broken", "")]).error("GateError");
    repo.refused("GateError", "--as worker task transition 1 review");
    repo.ok("--as worker task transition 1 devreview --reason Stuck");
    repo.refused("GateError", "task approve 1");
    assert_has(submit(&repo, &[("README", "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n")]).error("GateError"), "README:1");

    submit(&repo, &[("fine", "")]).data(0);
    let later = repo.at(repo.task("3")["worktree"].as_str().unwrap()).commit(&[("unseen", "")]);
    assert_has(repo.refused("GateError", "task approve 3"), "was reviewed");
    assert_eq!(repo.git("rev-list --count main"), "1");
    repo.ok(&format!("task approve 3 --commit {later}"));
}

#[test]
fn a_tree_is_tested_once_and_again_when_the_user_commits_meanwhile() {
    let repo = Shell::crew("touch $task", "true", 2);
    // A test command may write to /tmp.
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let (tested, go) = (scratch.path().join("tested"), scratch.path().join("go"));
    let test =
        format!("echo * >> {}; until [ ! -e T-2 -o -e {} ]; do sleep 0.02; done", tested.display(), go.display());
    let mut run = repo.set("test.command", &test).start("run");
    wait_for("the second task's tests", || repo.read(&tested).contains("T-2"));
    repo.commit(&[("mine", "")]);
    repo.write(&go, "");
    assert_eq!(run.exit_code(), Some(0));
    assert_eq!(repo.read(&tested), "README\nREADME T-1\nREADME T-1 T-2\nREADME T-1 T-2 mine\n");
}

#[test]
fn a_red_base_stops_the_run_before_any_agent() {
    let repo = Shell::crew("touch fixed", "[ -e fixed ] || { echo not fixed; false; }", 1);
    assert_has(repo.exits(3, "run")["attention"][0]["reason"].to_string(), "not fixed");
    assert!(repo.launches().is_empty());
    assert_eq!(repo.ok("run --allow-red-base")["counts"]["done"], 1);
}

#[test]
fn a_squash_follows_the_template_and_stays_reachable() {
    let repo = Shell::crew("touch a; git add a; git commit -qm Mine; touch b", "true", 0);
    repo.set("merge.strategy", "squash").set("merge.message", "feat: {title} [{id}]").ok("task create 'Keep {id}'");
    repo.ok("run");
    assert_eq!(repo.git("log --format=%s"), "feat: Keep {id} [T-1]\nBy hand");
    repo.sh("git reset -q --hard HEAD^; git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(
        repo.git(&format!("ls-tree --name-only {}", repo.task("1")["merged"].as_str().unwrap())),
        "README\na\nb"
    );
}

#[test]
fn a_rejected_push_loses_nothing_and_is_made_up_for() {
    let repo = Shell::crew("touch $task", "true", 1);
    repo.sh("git init -q --bare ../remote; git remote add origin ../remote");
    repo.set("merge.push", "true").script("../remote/hooks/pre-receive", "echo protected; exit 1");
    let summary = repo.exits(3, "run");
    assert!(summary["counts"]["done"] == 1 && summary["attention"].to_string().contains("protected"));
    repo.sh("rm ../remote/hooks/pre-receive; devrag run");
    assert_eq!(repo.git("-C ../remote rev-parse main"), repo.git("rev-parse main"));
}

#[test]
fn an_approved_task_waits_for_the_users_edits_and_no_agent_runs_again() {
    let repo = Shell::crew("echo theirs > README", "true", 1);
    repo.agent("manager", "report approve").write("README", "unsaved\n");
    repo.exits(3, "run");
    assert_has(repo.reason("1"), "README");
    assert_eq!(repo.read("README"), "unsaved\n");
    repo.sh("git checkout README; devrag run");
    assert_eq!((repo.read("README"), repo.launches().len()), ("theirs\n".into(), 2));
}

#[test]
fn an_answered_conflict_comes_with_its_markers_and_they_never_land() {
    let repo = Shell::crew("grep -q '^<<<<<<<' README || exit 1; [ $attempt = 1 ] || echo both > README", "true", 0);
    submit(&repo, &[("README", "theirs\n")]).data(0);
    repo.commit(&[("README", "ours\n")]);
    assert_eq!(repo.ok("task approve 1")["merge"]["conflicting_files"], json!(["README"]));
    repo.exits(3, "status");
    repo.sh("devrag task answer 1 'Keep both'; devrag run");
    assert_has(repo.note("prompt-T-1-work"), "a conflict is not resolved");
    assert_eq!((repo.read("README"), repo.launches().len()), ("both\n".into(), 2));
    assert_eq!(repo.git("log -m --oneline -G'<<<<<<<' main"), "");
}

#[test]
fn config_can_allow_one_try_at_a_conflict() {
    let repo = Shell::crew("git checkout --ours README; echo more >> README", "true", 0);
    submit(&repo, &[("README", "theirs\n")]).data(0);
    repo.commit(&[("README", "ours\n")]);
    repo.set("merge.resolve_conflicts", "true").set("worktree.setup", "true").ok("run");
    assert_eq!(repo.read("README"), "theirs\nmore\n");
    assert_has(repo.note("prompt-T-1-work"), "Resolve those in:\n\n```\n- README");
}

#[test]
fn hooks_come_from_the_base_and_a_rejection_is_a_failed_attempt() {
    let repo = Shell::crew(
        "if [ $attempt = 1 ]; then touch kept bad; echo 'exit 0' > hooks/pre-commit; else rm bad; fi",
        "true",
        1,
    );
    repo.script("hooks/pre-commit", "! [ -e bad ] || { echo house rule; exit 1; }");
    repo.commit(&[]);
    repo.git("config core.hooksPath hooks");
    repo.set("review.by", "human").exits(3, "run");
    assert_has(repo.note("prompt-T-1-work"), "house rule");
    assert_eq!(repo.git("ls-tree --name-only task/t-1-task-1"), "README\nhooks\nkept");
}

#[test]
fn a_signer_that_fails_halts_the_run_and_costs_no_attempt() {
    let repo = Shell::crew("touch $task", "true", 2);
    repo.sh("git config commit.gpgsign true; git config gpg.program false");
    assert_has(repo.exits(3, "run")["attention"][0]["reason"].to_string(), "sign");
    repo.sh("git config commit.gpgsign false; devrag run");
    assert_eq!(
        (repo.launches(), repo.sh("ls")),
        (vec!["T-1 work 1".into(), "T-2 work 1".into()], "README\nT-1\nT-2".into())
    );
}

#[test]
fn the_bases_hook_sees_what_the_agent_committed_by_itself() {
    let repo = Shell::crew("touch secret; git add secret; git commit -qnm Mine; true", "true", 1);
    repo.script(".git/hooks/pre-commit", "! git diff --cached --name-only | grep secret");
    repo.exits(5, "run");
    assert_has(repo.reason("1"), "the commit was refused:\npre-commit: secret");
}

#[test]
fn a_hook_that_hangs_fails_that_attempt_and_a_hook_has_no_more_rights_than_its_task() {
    let repo = Shell::crew("touch $task", "true", 2);
    repo.script(".git/hooks/pre-commit", "! [ -e T-1 ] || sleep 600");
    repo.script(".git/hooks/post-merge", "devrag task comment 2 Landed; devrag config set merge.push true");
    assert_eq!(repo.set("git.timeout_secs", "2").set("run.max_attempts", "1").exits(5, "run")["counts"]["done"], 1);
    assert_has(repo.text("task show 2"), "Landed");
    assert_eq!(repo.ok("config get merge.push")["value"], false);
}

#[test]
fn a_commit_that_the_user_dropped_does_not_come_back_unseen() {
    let repo = Shell::crew("", "true", 0);
    repo.commit(&[("secret", "")]);
    submit(&repo, &[("a", "")]).data(0);
    repo.git("reset -q --hard HEAD^");
    assert_has(repo.refused("GateError", "task approve 1"), "main was rewritten");
    repo.ok("task approve 1 --commit task/t-1-change");
    assert_eq!(repo.git("log --format= --name-only main"), "a\nREADME");
}
