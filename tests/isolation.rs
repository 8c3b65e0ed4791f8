//! Only the agent's own change lands, nothing of it is lost, and nothing of the user's is within its reach.

use rustix::process::Signal;

use crate::harness::*;

const ASK_ONCE: &str = "touch $task-$(ls | wc -l); grep -q Yes $prompt || report needs_human";

#[test]
fn an_agents_git_reaches_no_ref_stash_config_or_remote_of_the_users() {
    let worker = "git stash pop; git config core.hooksPath /dev/null; touch a; git add a; git commit -qm Mine
        git update-ref refs/heads/main HEAD; git branch -D mine; git tag -d v1; git push origin HEAD:main
        git push ../../../../../../../remote HEAD:main; touch .git/index.lock .git/HEAD.lock";
    let repo = Shell::crew(worker, "true", 1);
    repo.sh("git branch mine; git tag v1; echo unfinished > README; git stash -q");
    repo.sh("git init -q --bare ../remote; git remote add origin short:");
    repo.sh("git config --global url.$PWD/../remote.pushInsteadOf short:");
    let users = "git for-each-ref refs/heads/m* refs/tags refs/stash; cat .git/config; git -C ../remote for-each-ref";
    let before = repo.sh(users);
    repo.set("review.by", "human").exits(3, "run");
    assert_eq!(repo.sh(users), before);
    assert_eq!(repo.git("diff --name-only main task/t-1-task-1"), "a");
}

#[test]
fn a_checkout_has_the_users_history_identity_filters_and_excludes() {
    let worker = "echo $(git describe --tags) $(git config user.email) $(git branch --show-current) $(cat a.rot) \
        $(git status -s) > seen; touch junk; echo abc > b.rot";
    let repo = Shell::crew(worker, "true", 1);
    repo.write("../home/work", "[user]\nemail = work@example.invalid\n");
    repo.sh("git config --global includeIf.gitdir:$PWD/.path ~/work; echo junk > .git/info/exclude");
    repo.sh("git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'");
    repo.commit(&[(".gitattributes", "*.rot filter=rot\n"), ("a.rot", "plain\n")]);
    repo.sh("git tag v1; devrag run");
    assert_eq!(repo.read("seen"), "v1 work@example.invalid task/t-1-task-1 plain\n");
    assert_eq!(repo.sh("git show main:b.rot; git ls-files junk"), "nop");
}

#[test]
fn what_the_user_drops_during_or_between_attempts_stays_dropped() {
    for ending in ["", "grep -q Yes $prompt || report needs_human"] {
        let repo = Shell::crew(&format!("touch work $NOTES/at; await go; {ending}"), "true", 1);
        repo.commit(&[("dropped", "")]);
        let mut run = repo.start("run");
        wait_for("the agent", || repo.outside("notes/at").exists());
        repo.git("reset -q --hard HEAD^");
        repo.cue("go");
        if run.exit_code() == Some(3) {
            repo.sh("devrag task answer 1 Yes; devrag run");
        }
        assert_eq!(repo.sh("git log --format= --name-only main"), "work\nREADME");
    }
}

#[test]
fn an_agent_that_wanders_lands_only_what_it_changed() {
    for wandering in [
        "git checkout -q v1",
        "git checkout -q v1; git checkout -qb own; git commit -q --allow-empty -m Own",
        "git reset -q --hard v1",
        "git reset -q --soft v1",
        "git checkout -q feature",
        "git commit -q --amend -m Reworded",
        "rm -rf .git; git init -q",
        "rm -rf .git; git init -q; git add -A; git commit -qm All; git checkout -qb own",
        "git checkout -q v1; mkdir dist; touch dist/built",
        "git pull -q --ff-only origin feature",
    ] {
        let repo = Shell::crew(&format!("{wandering}; echo new > work"), "true", 1);
        repo.git("tag v1");
        repo.commit(&[("important", "x"), (".gitignore", "dist\n")]);
        repo.sh("git remote add origin $PWD");
        repo.branch("feature", &[("unfinished", "")]);
        assert_eq!(repo.sh("devrag run >&2; git diff --name-status main^ main"), "A\twork", "{wandering}");
    }
}

#[test]
fn work_on_an_old_commit_that_does_not_fit_is_kept_and_sent_back() {
    let repo = Shell::crew("[ $attempt = 2 ] || git checkout -q HEAD^; echo $attempt >> README", "true", 1);
    repo.commit(&[("README", "newer\n")]);
    repo.ok("run");
    assert_has(repo.note("prompt-T-1-work"), "conflicts with the commit that it started from in README");
    assert_eq!(
        repo.sh("cat README; git show $(git for-each-ref --format='%(refname):README' refs/devrag/unsaved)"),
        "newer\n2\nhello\n1"
    );
}

#[test]
fn no_earlier_attempt_is_in_the_history_and_each_can_be_shown() {
    let repo = Shell::crew("echo try-$attempt > app; git add app; git commit -qm Mine", "true", 1);
    repo.agent("manager", "[ $attempt = 1 ] && report rework || report approve").ok("run");
    repo.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(repo.sh("git log --format=%s main; git log --oneline -Stry-1 main"), "Task 1 (T-1)\nBy hand");
    assert_has(repo.text("task diff 1 --attempt 1"), "+try-1");
    assert_has(repo.text("task diff 1"), "+try-2");
    assert_has(repo.refused("UsageError", "task diff 1 --attempt 3"), "has 2 attempts");
}

#[test]
fn a_persons_commits_stay_below_an_agents_last_attempt() {
    let repo = Shell::crew("echo try-$attempt > app", "! grep -s try-1 app", 1);
    let own = repo.branch("mine", &[("begun", "")]);
    repo.sh("devrag task branch 1 mine; devrag run");
    assert_eq!(repo.sh("git rev-parse main^2^; git log -m --oneline -Stry-1 main; cat app"), format!("{own}\ntry-2"));
}

#[test]
fn a_branch_that_a_person_changes_during_the_attempt_is_not_overwritten() {
    let repo = Shell::crew("touch work $NOTES/at; await go", "true", 1);
    let mut run = repo.start("run");
    wait_for("the agent", || repo.outside("notes/at").exists());
    repo.git("switch -q task/t-1-task-1");
    let own = repo.commit(&[("mine", "")]);
    repo.cue("go");
    assert_eq!((run.exit_code(), repo.git("rev-parse HEAD"), repo.git("status -s")), (Some(3), own, String::new()));
    assert_has(repo.reason("1"), "kept as refs/devrag/unsaved/T-1/");
}

#[test]
fn what_checkout_and_set_up_produce_is_no_change() {
    let repo = Shell::crew("touch old.txt new; sh make", "true", 1);
    repo.commit(&[("old.txt", "a\r\nb\r\n"), ("make", "mkdir -p store; cd store; seq 3000 | xargs touch")]);
    repo.sh("echo '*.txt text eol=lf' > .gitattributes; git add .gitattributes; git commit -qm Ends");
    repo.set("worktree.setup", "sh make").ok("run");
    assert_eq!(repo.git("diff --name-only main^ main"), "new");
}

#[test]
fn files_folders_and_links_may_take_each_others_places() {
    let worker = r"mv dir moved; ln -s moved dir; rm file; mkdir file; touch file/:inner; chmod +x README
        rm -r gone; touch gone $(printf 'caf\351')";
    let repo = Shell::crew(worker, "true", 1);
    repo.commit(&[("dir/a", "a"), ("file", "b"), ("gone/c", "c")]);
    repo.ok("run");
    let expected = "100755 README\n100644 \"caf\\351\"\n120000 dir\n100644 file/:inner\n100644 gone\n100644 moved/a";
    assert_eq!(repo.sh("git ls-tree -r --format='%(objectmode) %(path)' main; git status -s"), expected);
}

fn with_submodule(worker: &str, tasks: usize) -> Shell {
    let repo = Shell::crew(worker, "[ -s lib/file ]", tasks);
    repo.sh("git config --global protocol.file.allow always; git init -q ../lib
        (cd ../lib; echo one > file; git add file; git commit -qm One); git submodule add -q $PWD/../lib lib");
    repo.commit(&[]);
    repo
}

#[test]
fn work_in_a_submodule_is_kept_for_a_human_and_stops_nothing_else() {
    for more in [":", "git commit -qam Two", "git checkout -qb own; git commit -qam Two; git checkout -q -"] {
        let repo =
            with_submodule(&format!("cp lib/file $task; [ $task = T-2 ] || (cd lib; echo two > file; {more})"), 2);
        assert_eq!(repo.exits(3, "run")["counts"]["done"], 1);
        let reason = repo.reason("1");
        assert_has(&reason, "lib: work in a submodule");
        let shelf = reason.rsplit_once("kept in ").unwrap().1.trim_end_matches('.');
        assert_eq!(
            repo.sh(&format!("git -C {shelf}/lib show own:file || cat {shelf}/lib/file; cat T-2 lib/file")),
            "two\none\none"
        );
    }
}

#[test]
fn a_submodule_may_move_to_a_commit_that_its_remote_has() {
    let repo = with_submodule("cd lib; git fetch -q origin; git checkout -q origin/main", 1);
    let newer = repo.at("../lib").commit(&[("file", "two\n")]);
    assert_eq!(repo.sh("devrag run >&2; git rev-parse main:lib"), newer);
}

#[test]
fn a_tracked_file_that_is_ignored_survives_a_move_and_a_hook_adds_only_what_it_stages() {
    let repo = Shell::crew("mv assets static", "true", 1);
    repo.commit(&[("assets/a.log", "x")]);
    repo.commit(&[(".gitignore", "*.log\n")]);
    repo.script(".git/hooks/pre-commit", "touch litter staged; git add staged");
    assert_eq!(repo.sh("devrag run >&2; git ls-files"), ".gitignore\nREADME\nstaged\nstatic/a.log");
}

#[test]
fn a_damaged_checkout_costs_no_attempt() {
    let repo = Shell::crew("touch $task", "true", 1);
    repo.set("run.max_attempts", "1").ok("run");
    for damage in [
        "rm work/1/.git/HEAD gates/1/.git/config",
        "echo junk | tee work.state/1/index gates.state/1/index work.state/1/index.lock",
        "rm -r work gates",
        "rm -r work.state gates.state",
        "rm -r work/1; touch work/1; chmod -R a-w gates/1",
    ] {
        repo.sh(&format!("cd ../home/.local/state/devrag/repo-*; {damage}"));
        assert_eq!(repo.call("task create Next").code + repo.call("run").code, 0, "{damage}");
    }
}

#[test]
fn a_git_that_is_killed_during_a_save_costs_no_attempt() {
    let repo = Shell::crew("touch work $NOTES/worked", "true", 1);
    let kill = "for n in 1 2 3; do [ -e $NOTES/worked ] && mkdir $NOTES/killed-$n 2> /dev/null && kill -9 $$; done";
    let git = repo.sh("command -v git");
    repo.script("../bin/git", &format!("case \"$*\" in *write-tree*|*commit-tree*) {kill};; esac\nexec {git} \"$@\""));
    repo.set("run.max_attempts", "1").ok("run");
    assert_eq!((repo.sh("ls $NOTES/killed-3; ls"), repo.launches().len()), ("README\nwork".into(), 1));
}

#[test]
fn files_that_git_never_takes_fail_their_attempt_and_stop_nothing_else() {
    let repo = Shell::crew("touch $task; [ $task = T-2 ] || echo 'T-1 filter=broken' > .gitattributes", "true", 2);
    repo.sh("git config filter.broken.clean false; git config filter.broken.required true");
    repo.set("run.max_attempts", "1").call("run");
    assert_has(repo.reason("1"), "The attempt's files are kept in");
    assert_eq!(repo.task("2")["status"], "done");
}

#[test]
fn a_persons_edit_in_a_wrecked_checkout_is_set_aside() {
    let repo = Shell::crew("touch $task", "true", 1);
    repo.ok("run");
    let state = "cd ../home/.local/state/devrag/repo-*";
    repo.sh(&format!("{state}; rm -rf work/1/.git work/1/*; echo mine > work/1/edit"));
    repo.ok("task create Next");
    repo.ok("run");
    assert_eq!(repo.sh(&format!("{state}; cat work.aside/*/edit")), "mine");
}

#[test]
fn a_challenger_whose_file_is_withheld_has_not_finished() {
    let repo = Shell::crew("touch a", "true", 1).with("API_TOKEN", "made-up-secret-1");
    repo.agent("manager", "echo $API_TOKEN > test_a.py; report done").set("review.challenge", "true").exits(3, "run");
    assert_has(repo.reason("1"), "test_a.py: it holds a secret");
}

#[test]
fn a_checkout_that_is_deleted_under_a_challenger_is_made_again() {
    let repo = Shell::crew("touch a", "true", 1);
    repo.agent("manager", "mkdir $NOTES/once && rm -rf $PWD; report done").set("review.challenge", "true");
    repo.set("review.by", "gates").exits(3, "run");
    assert_eq!(repo.launches(), ["T-1 work 1", "T-1 challenge 1", "T-1 challenge 1"]);
}

#[test]
fn a_checkout_that_is_deleted_under_its_agent_costs_no_attempt_and_deletes_nothing() {
    for doomed in ["$PWD", "$PWD/* $PWD/.git", "$HOME/.local/state/devrag"] {
        let repo = Shell::crew(&format!("mkdir $NOTES/once && rm -rf {doomed}; touch work || true"), "true", 1);
        repo.set("run.max_attempts", "1").ok("run");
        assert_eq!((repo.sh("ls"), repo.launches().len()), ("README\nwork".into(), 2), "{doomed}");
    }
}

#[test]
fn no_process_outlives_a_guard_that_is_killed_alone_or_with_the_daemon() {
    for with_daemon in [false, true] {
        let worker =
            "[ -e work ] && exit; touch work; (setsid env -i sh -c 'echo $$ > '$NOTES'/stray; exec sleep 600' &)
            ps -o ppid= -p $PPID > $NOTES/up; echo $PPID >> $NOTES/up; sleep 600";
        let repo = Shell::crew(worker, "true", 1);
        let mut run = repo.start("run");
        wait_for("the agent", || repo.note("up").lines().count() == 2 && !repo.note("stray").is_empty());
        let pids: Vec<i32> = repo.note("up").split_whitespace().map(|pid| pid.parse().unwrap()).collect();
        let guard = pids.into_iter().find(|pid| repo.read(format!("/proc/{pid}/comm")) == "devrag-guard\n").unwrap();
        let daemon = repo.daemon_pid().unwrap();
        if with_daemon {
            signal(daemon, Signal::STOP);
        }
        signal(guard, Signal::KILL);
        if with_daemon {
            signal(daemon, Signal::KILL);
        }
        assert_eq!(run.exit_code(), Some(0));
        assert!(!is_alive(repo.note("stray").trim().parse().unwrap()));
    }
}

#[test]
fn a_repository_that_is_moved_after_a_crash_keeps_its_work_and_a_copy_takes_none_of_it() {
    let repo = Shell::crew("touch partial $NOTES/at; sleep 600", "true", 2);
    let claim = repo.at(repo.ok("task claim 2 --worktree")["worktree"].as_str().unwrap());
    claim.commit(&[("by-hand", "")]);
    repo.ok("run --detach");
    wait_for("the agent", || repo.outside("notes/at").exists());
    repo.kill_daemon();
    repo.sh("cp -a . ../copy");

    let copy = repo.at("../copy");
    copy.agent("worker", "touch rest")
        .sh("devrag task check 2; devrag task submit 2; devrag task approve 2; devrag run");
    assert_eq!(
        (copy.sh("ls"), claim.git("branch --show-current")),
        ("README\nby-hand\nrest".into(), "task/t-2-task-2".into())
    );

    repo.sh("mv ../repo ../moved");
    let moved = repo.at(repo.outside("moved"));
    moved.agent("worker", "touch rest").sh("devrag task submit 2; devrag task approve 2; devrag run");
    assert_eq!(moved.sh("ls"), "README\nby-hand\npartial\nrest");
}

#[test]
fn an_agent_can_save_check_and_submit_from_its_checkout() {
    let worker = "touch a; git add a; git commit -qm A; devrag verify && devrag task commit $task HEAD &&
        touch b && devrag task check $task && devrag task save $task -m Saved && touch c && devrag task submit $task";
    let repo = Shell::crew(worker, "true", 1);
    repo.set("run.max_attempts", "1").ok("run");
    assert_eq!(repo.sh("ls; git rev-list --count main"), "README\na\nb\nc\n2");
}

#[test]
fn work_in_a_linked_worktree_of_the_first_release_is_saved() {
    let repo = Shell::crew(ASK_ONCE, "true", 1);
    repo.exits(3, "run");
    repo.sh(r#"state=$(echo $HOME/.local/state/devrag/repo-*); rm -r $state/* .git/devrag/places
        git worktree add -q --detach $state/gates/1; git worktree add -q $state/work/1 task/t-1-task-1; cd $state/work/1
        touch partial; mkdir deps; touch deps/a; printf 'T-1 task/t-1-task-1' > $(git rev-parse --git-dir)/devrag-loan
        echo '{"done":null,"caches":["deps"],"outputs":[],"included":[]}' > $(git rev-parse --git-dir)/devrag-setup.json"#);
    repo.sh("devrag task answer 1 Yes; devrag run");
    assert_eq!(repo.sh("ls; git worktree list | wc -l"), "README\nT-1-1\nT-1-4\npartial\n1");
}
