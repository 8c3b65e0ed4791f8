//! `init` and `doctor --trial` find what would stop every task, before an agent is paid.

use crate::harness::*;

#[track_caller]
fn fails_at(repo: &Shell, step: &str, cause: &str) {
    let checks = repo.exits(3, "doctor --trial")["checks"].take();
    let last = checks.as_array().unwrap().last().unwrap();
    assert_eq!(last["name"], format!("trial: {step}"), "{last}");
    assert_has(last.to_string(), cause);
}

#[test]
fn a_trial_names_each_fault_and_moves_nothing() {
    let repo = Shell::crew("touch a", "test -e README", 1);
    let state = || (repo.sh("git for-each-ref; git status -s"), repo.events().len(), repo.launches());
    let before = state();
    repo.ok("doctor --trial");

    repo.git("branch task");
    fails_at(&repo, "branch", "branch.prefix");
    repo.git("branch -d task");
    repo.set("worktree.setup", "echo no compiler; exit 1");
    fails_at(&repo, "set-up", "no compiler");
    repo.ok("config unset worktree.setup");
    for (hook, step) in [("commit-msg", "commit"), ("pre-commit", "commit"), ("pre-merge-commit", "merge")] {
        repo.script(format!(".git/hooks/{hook}"), "echo no ticket; exit 1");
        fails_at(&repo, step, "no ticket");
        repo.sh(&format!("rm .git/hooks/{hook}"));
    }
    repo.set("check.lint.command", "echo untidy; exit 1");
    fails_at(&repo, "tests and checks", "untidy");
    assert_eq!(state(), before);
}

#[test]
fn a_write_that_confinement_refuses_is_named_with_its_setting() {
    let repo = Shell::crew("touch a", "touch $HOME/results", 1);
    fails_at(&repo, "tests and checks", &format!("refused a write to {}/results", repo.env["HOME"]));
    assert_has(repo.text("run"), "test.writable");
    assert!(repo.launches().is_empty());
    repo.set("test.writable", "~").ok("doctor --trial");
}

#[test]
fn init_makes_checks_of_the_linters_that_pass_on_the_base() {
    let repo = Shell::with_files(&[("pyproject.toml", "[tool.ruff]\n[tool.black]\n")]);
    repo.script("../bin/ruff", "");
    repo.script("../bin/black", "exit 1");
    assert_eq!(repo.ok("init --no-checks")["left_out"], json!([]));
    let reply = repo.ok("init");
    assert_eq!(reply["detected"][0], json!({"key": "check.ruff.command", "value": "ruff check --no-fix"}));
    assert_has(reply["left_out"].to_string(), "black --check");
    assert!(repo.ok("config list")["values"]["check.black.command"].is_null());
    assert_has(repo.text("init").lines().last().unwrap(), "devrag doctor --trial");
}
