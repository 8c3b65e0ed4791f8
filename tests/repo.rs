//! The `repo` commands, against real Git.

use crate::harness::*;

fn snapshot(repo: &Shell) -> String {
    repo.sh("git for-each-ref; git status --porcelain=v2 --branch; git diff HEAD")
}

#[test]
fn a_branch_goes_from_creation_to_deletion() {
    let repo = Shell::repo();
    repo.sh("git init -q --bare ../remote; git remote add origin ../remote");
    repo.sh("devrag repo create-branch topic; devrag repo checkout topic; echo new > new");
    repo.refused("NothingToCommitError", "repo commit -m Nothing");
    let commit = repo.with("GIT_AUTHOR_NAME", "Caller").ok("repo commit -m Add --all")["commit"].take();
    assert_eq!(repo.git("log -1 --format=%an"), "Caller");
    repo.ok("repo push");
    assert_eq!(repo.git("-C ../remote rev-parse topic"), commit);
    assert_eq!(repo.ok("repo merge topic"), json!({"success": true, "commit": commit, "conflicting_files": []}));
    assert_eq!(repo.git("branch --show-current"), "topic");
    repo.sh("devrag repo checkout main; devrag repo delete-branch topic");
    assert_eq!(repo.git("branch"), "* main");
}

#[test]
fn each_failure_has_its_type_and_changes_nothing() {
    let repo = Shell::repo();
    repo.branch("topic", &[("README", "theirs\n")]);
    repo.sh("git config merge.autoStash true; echo unsaved > README");
    repo.sh("git init -q --bare ../remote; git push -q ../remote topic:main");
    let before = snapshot(&repo);
    for (kind, line) in [
        ("BranchExistsError", "repo create-branch topic"),
        ("BranchExistsError", "repo create-branch topic/below"),
        ("InvalidBranchNameError", "repo create-branch -- --force"),
        ("BranchNotFoundError", "repo create-branch new --from nowhere"),
        ("BranchNotFoundError", "repo checkout README"),
        ("BranchNotFoundError", "repo merge topic --into nowhere"),
        ("BranchNotMergedError", "repo delete-branch topic"),
        ("CheckoutError", "repo checkout topic"),
        ("CheckoutError", "repo merge topic"),
        ("PushError", "repo push main"),
        ("RoleError", "--as worker repo commit -m Straight --all"),
        ("RoleError", "--as worker repo push main"),
        ("RoleError", "--as worker repo merge topic"),
    ] {
        repo.refused(kind, line);
    }
    repo.set("repo.remote", "../remote").refused("PushRejectedError", "repo push main");
    assert_eq!(snapshot(&repo), before);
}

#[test]
fn a_conflict_is_a_result() {
    let repo = Shell::repo();
    repo.branch("topic", &[("README", "theirs\n"), ("dir/naïve file", "theirs\n")]);
    repo.commit(&[("README", "ours\n"), ("dir/naïve file", "ours\n")]);
    let before = snapshot(&repo);
    assert_eq!(repo.at("dir").ok("repo merge topic")["conflicting_files"], json!(["README", "dir/naïve file"]));
    assert_eq!(snapshot(&repo), before);
}

#[test]
fn a_merge_spares_ignored_files_and_a_rebase() {
    let repo = Shell::repo();
    repo.commit(&[(".gitignore", ".env\n")]);
    repo.branch("leak", &[(".gitignore", ""), (".env", "theirs")]);
    repo.write(".env", "secret");
    repo.refused("CheckoutError", "repo merge leak");
    assert_eq!(repo.read(".env"), "secret");
    repo.sh("rm .env; git -c sequence.editor='sed -i s/^pick/edit/' rebase -q -i HEAD^");
    assert_has(repo.refused("CheckoutError", "repo merge leak"), "a rebase of main is under way");
}

#[test]
fn hooks_filters_and_the_signer_apply() {
    let repo = Shell::repo();
    repo.branch("topic", &[("a", "a")]);
    repo.sh("git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'");
    repo.sh("echo '*.secret filter=rot' > .gitattributes; echo abc > key.secret; devrag task create Tracked");
    repo.script(".git/hooks/commit-msg", "grep -q Good \"$1\" || { echo house rule; exit 1; }");
    repo.script(".git/hooks/post-commit", "devrag task commit 1 HEAD");
    assert_has(repo.refused("CommitError", "repo commit -m Bad --all"), "house rule");
    let commit = repo.ok("repo commit -m Good --all")["commit"].take();
    assert_eq!((repo.git("show HEAD:key.secret"), repo.task("1")["commits"].take()), ("nop".into(), json!([commit])));

    assert_has(repo.refused("MergeError", "repo merge topic"), "house rule");
    repo.sh("rm .git/hooks/commit-msg; git config commit.gpgsign true; git config gpg.program false");
    assert_has(repo.refused("MergeError", "repo merge topic"), "sign");
    assert_eq!(repo.git("rev-parse main"), commit);
}

#[test]
fn a_hook_that_hangs_is_a_bounded_error() {
    let repo = Shell::repo();
    repo.set("git.timeout_secs", "1").script(".git/hooks/pre-commit", "sleep 600");
    repo.write("a", "a");
    assert_has(repo.refused("GitError", "repo commit -m Hangs --all"), "no end after 1 s");
    assert!(!repo.dir.join(".git/index.lock").exists());
}

#[test]
fn a_bare_repository_with_sibling_worktrees_works() {
    let repo = Shell::with_files(&[("README", "hello\n")]);
    repo.sh("git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../trunk main");
    let trunk = repo.at("../trunk");
    trunk.ok("init");
    trunk.agent("worker", "echo x > $task").set("test.command", "true").set("review.by", "gates").ok("task create One");
    trunk.ok("run");
    assert_eq!((trunk.read("T-1"), trunk.git("status --porcelain")), ("x\n".into(), String::new()));
}

#[test]
fn without_a_first_commit_a_worktree_is_refused_and_no_claim_is_left() {
    let repo = Shell::bare();
    repo.sh("git init -q -b trunk; devrag init; devrag task create Early");
    repo.refused("BranchNotFoundError", "task claim 1 --worktree");
    assert_eq!(repo.task("1")["status"], "todo");
}
