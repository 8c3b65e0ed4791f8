//! The user's secrets are never committed, stored, logged or put into a prompt. All of them here are made up.

use crate::harness::*;

const IN_FILE: &str = "made-up-in-a-file-1234";
const IN_ENVIRONMENT: &str = "made-up-in-a-variable-5678";

fn with_env_file(worker: &str, test: &str) -> Shell {
    let repo = Shell::crew(worker, test, 1).with("SOME_TOKEN", IN_ENVIRONMENT);
    repo.commit(&[
        (".gitignore", ".env\n"),
        (".worktreeinclude", ".env\n"),
        (".env.example", "HOST=db.example.invalid\n"),
    ]);
    repo.write(".env", &format!("HOST=db.example.invalid\nSTRIPE={IN_FILE}\n"));
    repo
}

#[test]
fn no_secret_gets_into_any_object_and_the_agent_is_told() {
    for leak in [
        "cp .env copy",
        "sed -i.bak s/HOST/H/ .env",
        ". ./.env; echo \"key = '$STRIPE'\" >> README",
        "echo $SOME_TOKEN > copy",
    ] {
        let repo = with_env_file(&format!("echo db.example.invalid > work; [ $attempt = 2 ] || {{ {leak}; }}"), "true");
        repo.ok("run");
        assert_has(repo.note("prompt-T-1-work"), "it holds a secret");
        assert_eq!(
            repo.sh(
                "git diff --name-only main^ main; git cat-file --batch-all-objects --batch | grep -ac made-up || true"
            ),
            "work\n0",
            "{leak}"
        );
    }
}

#[test]
fn an_included_file_stays_out_when_it_is_no_longer_ignored() {
    let repo = with_env_file("rm .gitignore; git add -A; git commit -qm All", "true");
    repo.set("review.by", "human").exits(3, "run");
    assert_eq!(repo.git("diff --name-status main task/t-1-task-1"), "D\t.gitignore");
}

#[test]
fn a_secret_in_an_earlier_commit_of_a_branch_refuses_it() {
    let repo = with_env_file("", "true");
    let worktree = repo.at(repo.ok("task claim 1 --worktree")["worktree"].as_str().unwrap());
    worktree.sh("cp .env copy");
    assert_has(worktree.refused("CommitError", "task save 1 -m All"), "copy: it holds a secret");
    worktree.sh("git add copy; git commit -qm Oops; git rm -q copy; touch work; git add work; git commit -qm Better");
    assert_has(repo.refused("GateError", "task submit 1"), "would stay in the history");
    repo.set("merge.strategy", "squash").sh("devrag task submit 1; devrag task approve 1");
    assert_eq!(repo.git("log --oneline -Smade-up main"), "");
}

#[test]
fn what_agents_tests_hooks_and_people_print_is_masked_everywhere() {
    let print = "cat .env; echo $SOME_TOKEN";
    let worker = format!(
        "{print}; ({print}) >&2; touch $attempt; [ $attempt != 3 ] || report blocked \"\\\"message\\\":\\\"$SOME_TOKEN\\\"\""
    );
    let repo = with_env_file(&worker, &format!("{print}; ! [ -e 1 ]"));
    repo.script(".git/hooks/pre-commit", &format!("{print}; ! [ -e 2 ]"));
    repo.ok(&format!("task comment 1 'Use {IN_ENVIRONMENT}'"));
    repo.exits(5, "run");
    assert_has(repo.note("prompt-T-1-work"), "STRIPE=[secret]\n[secret]");
    repo.sh("devrag export > ../backup; devrag export --markdown ../tasks; devrag daemon stop");
    assert_eq!(repo.sh("grep -rl --exclude=.env made-up .. || true"), "");
}

#[test]
fn control_characters_stay_out_of_commits_and_of_all_output() {
    let repo = Shell::crew("touch work", "true", 0);
    repo.ok("task create 'A\u{1b}[2J b\u{9b} c\u{202e} d\u{200f}'");
    let shown = ["run", "task list", "--json task show 1", "events", "export"].map(|line| repo.text(line)).concat();
    assert!(!shown.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{200f}']), "{shown}");
    assert_eq!(repo.git("log -1 --format=%s"), "A[2J b c d (T-1)");
}
