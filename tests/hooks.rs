//! Hooks behave as they do for the user, and only the work's own refusals cost an attempt.

use crate::harness::*;

const CONVENTIONAL: &str = r#"grep -Eq '^(feat|fix): [a-z]' "$1" || { echo 'write type: subject'; exit 1; }"#;

#[test]
fn a_hooks_fix_is_kept_and_the_commit_tried_again() {
    let repo = Shell::crew("echo 'text  ' > a.txt", "true", 1);
    repo.script(".git/hooks/pre-commit", "grep -qs ' $' a.txt || exit 0\nsed -i 's/ *$//' a.txt; exit 1");
    repo.ok("run");
    assert_eq!((repo.read("a.txt").as_str(), repo.launches().len()), ("text\n", 1));
}

#[test]
fn a_hook_that_never_stops_fixing_has_refused() {
    let repo = Shell::crew("echo a > a.txt", "true", 1);
    repo.script(".git/hooks/pre-commit", "[ -e a.txt ] || exit 0\necho more >> a.txt; echo 'still wrong'; exit 1");
    repo.set("run.max_attempts", "1").exits(5, "run");
    assert_has(repo.reason("T-1"), "still wrong");
}

#[test]
fn a_hook_that_refuses_every_message_halts_before_any_agent() {
    let repo = Shell::crew("touch $task", "true", 2);
    repo.script(".git/hooks/commit-msg", CONVENTIONAL);
    let shown = repo.text("run");
    assert!(shown.contains("write type: subject") && shown.contains("merge.message"), "{shown}");
    assert!(repo.launches().is_empty() && repo.task("T-1")["failed_attempts"] == 0);
    repo.set("merge.message", "{type}: {subject}").ok("run");
    assert_eq!(repo.git("log -1 --format=%s"), "feat: task 2");
}

#[test]
fn a_hook_that_refuses_every_change_costs_no_attempt() {
    let repo = Shell::crew("touch $task", "true", 2);
    repo.script(".git/hooks/pre-commit", "no-such-linter");
    assert_has(repo.text("run"), "no-such-linter");
    assert!(repo.launches().len() == 1 && repo.task("T-1")["failed_attempts"] == 0);
}

#[test]
fn a_title_that_a_hook_refuses_stops_only_its_task() {
    let repo = Shell::crew("touch $task", "true", 2);
    repo.script(".git/hooks/commit-msg", "! grep -q 'Task 1' \"$1\"");
    repo.exits(3, "run");
    assert_eq!((repo.launches(), repo.task("T-2")["status"].take()), (vec!["T-2 work 1".to_owned()], json!("done")));
}

#[test]
fn init_follows_a_history_of_conventional_commits() {
    let repo = Shell::with_files(&[("README", "")]);
    repo.sh("for type in feat 'fix(a)'; do git commit -q --allow-empty -m \"$type: x\"; done");
    repo.script(".git/hooks/commit-msg", CONVENTIONAL);
    repo.ok("init");
    repo.agent("worker", "touch a").set("test.command", "true").set("review.by", "gates");
    repo.ok("task create 'Stop the crash.' --kind bug");
    repo.ok("run");
    assert_eq!(repo.git("log -1 --format=%s"), "fix: stop the crash (T-1)");
}

#[test]
fn hooks_find_what_set_up_installs() {
    let repo = Shell::crew("touch a", "true", 1);
    repo.commit(&[(".gitignore", "tools\n")]);
    repo.set("worktree.setup", "mkdir -p tools && ln -sf /bin/true tools/lint");
    for hook in ["pre-commit", "commit-msg", "pre-merge-commit"] {
        repo.script(format!(".git/hooks/{hook}"), "tools/lint");
    }
    repo.ok("run");
}
