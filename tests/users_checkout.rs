//! The base's ref, index and files move together or not at all, whatever the user does meanwhile.

use crate::harness::*;

/// Runs `script` before each `git` of devrag's whose arguments match `pattern`. `$git` is the real one.
fn before_git(repo: &Shell, pattern: &str, script: &str) {
    let git = repo.sh("command -v git");
    repo.script("../bin/git", &format!("git={git}\ncase \"$*\" in {pattern}) {script};; esac\nexec $git \"$@\""));
}

#[test]
fn a_switch_at_any_step_moves_no_other_branch_and_stages_nothing() {
    for step in ["worktree\\ list", "merge\\ --stdin", "read-tree\\ -m"] {
        for switch in ["switch -q other", "switch -q -c fresh"] {
            let repo = Shell::crew("touch work", "true", 1);
            let other = repo.branch("other", &[("theirs", "")]);
            let script = format!(
                "[ -e $NOTES/prompt-T-1-work ] && env -u GIT_INDEX_FILE $git -C {} {switch}",
                repo.dir.display()
            );
            before_git(&repo, &format!("*{step}*"), &format!("({script}) </dev/null >/dev/null 2>&1"));
            repo.ok("run");
            assert_eq!(
                repo.sh("git rev-parse other; git status -s; git ls-tree --name-only main"),
                format!("{other}\nREADME\nwork"),
                "{switch} at {step}"
            );
        }
    }
}

#[test]
fn a_filter_that_fails_halfway_leaves_the_checkout_as_it_was() {
    let repo = Shell::crew("echo new | tee a m.bin z; mkdir b; touch b/new; rm gone", "true", 1);
    repo.commit(&[(".gitattributes", "*.bin filter=big\n"), ("a", "old\n"), ("m.bin", "old\n"), ("gone", "old\n")]);
    repo.sh(r#"git config filter.big.clean cat; git config filter.big.required true
        git config filter.big.smudge "[ \$PWD != $PWD ] && cat"; echo mine >> README"#);
    repo.exits(3, "run");
    assert_eq!(repo.sh("git status -s; ls; cat a m.bin gone"), " M README\nREADME\na\ngone\nm.bin\nold\nold\nold");
    repo.sh("git config filter.big.smudge cat; devrag run");
    assert_eq!(repo.sh("git status -s; cat m.bin"), " M README\nnew");
}

#[test]
fn a_move_that_is_killed_with_the_daemon_is_undone_and_made_again() {
    let repo = Shell::crew("echo new | tee README work", "true", 1);
    let kill = format!(
        "$git \"$@\"; code=$?; mkdir $NOTES/once 2>/dev/null && kill -9 {} $PPID; exit $code",
        repo.daemon_pid().unwrap()
    );
    before_git(&repo, "*read-tree\\ -m*", &kill);
    repo.ok("run");
    assert!(repo.outside("notes/once").exists());
    assert_eq!(
        repo.sh("git status -s; cat README work; git rev-list --count main; ls .git | grep lock || true"),
        "new\nnew\n2"
    );
}

#[test]
fn the_users_staged_and_ignored_files_stay() {
    let repo = Shell::crew("touch work; [ $task = T-1 ] || { : > .gitignore; mkdir local; touch local/a; }", "true", 2);
    repo.commit(&[(".gitignore", "local\n")]);
    repo.sh("echo staged > mine; git add mine; echo precious > local");
    assert_eq!(repo.exits(3, "run")["counts"]["done"], 1);
    assert_has(repo.reason("2"), "the untracked file local would be overwritten");
    assert_eq!(repo.sh("git status -s; cat local"), "A  mine\nprecious");
}

#[test]
fn the_targets_attributes_and_its_own_driver_decide_a_merge() {
    let repo = Shell::repo();
    repo.git("branch older");
    repo.commit(&[
        ("sub/.gitattributes", "log merge=union\nlock merge=own\n"),
        ("sub/log", ""),
        ("sub/lock", ""),
        ("driver", "echo driven > $1"),
    ]);
    repo.branch("topic", &[("sub/log", "theirs\n"), ("sub/lock", "theirs\n")]);
    repo.commit(&[("sub/log", "ours\n"), ("sub/lock", "ours\n")]);
    repo.sh("git config merge.own.driver 'sh driver %A'; git switch -q older; devrag repo merge topic");
    assert_eq!(repo.git("show main:sub/log main:sub/lock"), "ours\ntheirs\ndriven");
}

#[test]
fn a_task_waits_for_a_human_if_what_it_needs_has_left_the_base() {
    for (rewrite, has_left) in [
        ("git reset -q --hard HEAD^", true),
        ("git revert --no-edit HEAD", true),
        ("git commit -q --amend -m Reworded", false),
        ("git reset -q --hard HEAD^; git commit -q --allow-empty -m Theirs; git cherry-pick ORIG_HEAD", false),
    ] {
        let repo = Shell::crew("echo x > $task", "true", 1);
        repo.sh(&format!(
            "devrag run; {rewrite}; devrag task create Second --needs 1; devrag task create Third --needs 1"
        ));
        assert_eq!(repo.text("task claim 3").contains("has left main"), has_left, "{rewrite}");
        if has_left {
            assert_has(repo.exits(5, "run")["attention"].to_string(), "it builds on T-1");
            repo.ok("task transition 2 todo");
        }
        assert_eq!(repo.ok("run")["counts"]["done"], 2, "{rewrite}");
    }
}

#[test]
fn a_file_that_the_user_only_touched_is_not_in_the_way() {
    let repo = Shell::crew("echo more >> README", "true", 1);
    repo.sh("touch -d tomorrow README");
    repo.ok("run");
    assert_has(repo.read("README"), "more");
}
