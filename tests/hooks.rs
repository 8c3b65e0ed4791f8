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
fn a_hook_that_fixes_the_whole_repository_leaves_a_task_in_its_scope() {
    for ending in ["exit 1", "git add -u"] {
        let repo = Shell::crew("echo 'text  ' > a.txt", "true", 0);
        repo.commit(&[("old.txt", "older  \n")]);
        repo.script(
            ".git/hooks/pre-commit",
            &format!("grep -qs ' $' *.txt || exit 0\nsed -i 's/ *$//' *.txt; chmod +x a.txt; {ending}"),
        );
        repo.ok("task create First --scope a.txt");
        repo.ok("run");
        assert_eq!([repo.read("a.txt"), repo.read("old.txt")], ["text\n", "older  \n"]);
        assert_has(repo.git("ls-tree main a.txt"), "100755");
        assert_eq!(repo.launches().len(), 1);
    }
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

#[test]
fn a_hook_that_lacks_its_tool_for_some_files_is_found_by_a_trial_and_costs_no_attempt() {
    let repo = Shell::crew("touch $task.py", "true", 2);
    repo.commit(&[("a.py", ""), ("b.py", "")]);
    repo.script(".git/hooks/pre-commit", "git diff --cached --name-only -- '*.py' | xargs -r venv/bin/lint");
    assert_has(repo.exits(3, "doctor --trial").to_string(), "worktree.setup");
    assert_has(repo.text("run"), "venv/bin/lint");
    assert!(repo.launches().len() == 1 && repo.task("T-1")["failed_attempts"] == 0);
}

#[test]
fn a_silent_refusal_of_the_work_is_a_failed_attempt_and_hooks_see_a_branch() {
    let repo = Shell::crew("echo try $attempt > a", "true", 1);
    repo.script(
        ".git/hooks/pre-commit",
        "set -e; files=$(git diff --cached --name-only | grep .); ! grep -q 'try 1' $files",
    );
    repo.script(".git/hooks/prepare-commit-msg", "git symbolic-ref --short HEAD");
    repo.ok("run");
    assert_eq!(repo.read("a"), "try 2\n");
}

#[test]
fn no_hook_runs_with_an_agents_settings() {
    let repo = Shell::crew("echo 'touch $NOTES/ran' > lefthook.yml", "true", 1);
    repo.commit(&[("lefthook.yml", "true")]);
    repo.script(".git/hooks/pre-commit", "sh lefthook.yml");
    repo.exits(3, "run");
    assert_has(repo.reason("T-1"), "changes what the hooks run");
    assert!(!repo.outside("notes/ran").exists());
}

#[test]
fn a_hook_that_runs_the_tests_lets_them_be_red() {
    let repo = Shell::crew(
        "case $DEVRAG_PHASE in red) echo 'test -e a' > tests/new.sh;; *) touch a;; esac",
        "cat tests/*.sh | sh",
        0,
    );
    repo.commit(&[("tests/all.sh", "")]);
    repo.script(".git/hooks/pre-commit", "cat tests/*.sh | sh");
    repo.ok("task create First --tdd");
    repo.ok("run");
    assert_eq!(repo.launches(), ["T-1 red 1", "T-1 green 1"]);
}
