//! What is missing, stale or unreadable is never a pass.

use crate::harness::*;

const STORE: &str = ".git/devrag/store.db";

#[test]
fn what_set_up_built_is_built_again_when_what_it_read_changes() {
    for setup in [
        "mkdir -p node_modules; [ -e node_modules/all ] || cat src/* > node_modules/all",
        "mkdir -p node_modules; [ -e node_modules/all ] || ln src/a node_modules/all",
    ] {
        for change in ["echo broken > src/a", "rm src/a; echo broken > src/b"] {
            let repo = Shell::crew(change, "grep -q fine node_modules/all", 1);
            repo.commit(&[(".gitignore", "node_modules\n"), ("src/a", "fine\n")]);
            repo.set("worktree.setup", setup).set("run.max_attempts", "1").exits(5, "run");
        }
    }
}

#[test]
fn nothing_of_an_earlier_test_run_stands_in_for_the_commit() {
    for change in ["rm source", "echo 'source text eol=crlf' > .gitattributes"] {
        let repo = Shell::crew(change, "cp source build/; grep -qx fine build/source", 1);
        repo.commit(&[(".gitignore", "build\n"), ("source", "fine\n")]);
        repo.set("worktree.setup", "mkdir build").set("run.max_attempts", "1").exits(5, "run");
    }
}

#[test]
fn a_pass_is_reused_only_in_the_same_environment() {
    let repo = Shell::crew("", "[ -z \"$SLOW\" ] && ! command -v new-tool && ! grep -s bad .env", 0);
    repo.commit(&[(".gitignore", ".env\n"), (".worktreeinclude", ".env\n")]);
    repo.sh("mkdir ../bin; touch .env; devrag verify");
    repo.with("SLOW", 1).exits(5, "verify");
    repo.script("../bin/new-tool", "");
    repo.exits(5, "verify");
    repo.sh("rm ../bin/new-tool; devrag verify; echo bad > .env");
    repo.exits(5, "verify");
}

#[test]
fn an_object_that_cannot_be_read_is_an_error() {
    for object in ["main:tests/test_a.py", "main:tests"] {
        let repo = Shell::crew("", "true", 0);
        repo.commit(&[("tests/test_a.py", "def test_a():\n    assert f() == 2\n")]);
        repo.branch("topic", &[("tests/test_a.py", "")]);
        repo.sh(&format!("rm .git/objects/$(git rev-parse {object} | sed 's|..|&/|')"));
        repo.refused("GitError", "verify --head topic");
    }
}

#[test]
fn a_damaged_commit_is_not_taken_for_a_missing_one() {
    let repo = Shell::crew("", "true", 0);
    repo.branch("topic", &[("a", "")]);
    repo.sh("file=.git/objects/$(git rev-parse topic | sed 's|..|&/|'); rm $file; echo damaged > $file");
    repo.refused("GitError", "verify --head topic");
    for name in ["nowhere", "main~9", "main:README", "main..main", ":README", "main@{9}", "main@{u}", "':/('"] {
        repo.refused("CommitNotFoundError", &format!("verify --head {name}"));
    }
}

#[test]
fn each_flag_has_a_name_of_its_own_however_many_there_are() {
    let repo = Shell::crew("", "true", 0);
    let tests: String = (0..25).map(|number| format!("def test_{number}():\n    print({number})\n")).collect();
    repo.branch("topic", &[("test_new.py", &tests)]);
    assert_eq!(repo.exits(3, "verify --head topic")["findings"][24]["name"], "stub-passability-25");
}

#[test]
fn a_worker_cannot_ask_what_the_held_out_tests_say() {
    let worker = "touch wrong; git add wrong; git commit -qm Guess; devrag verify && devrag task submit $task; echo $? > $NOTES/code";
    let repo = Shell::crew(worker, "! [ -e hidden -a -e wrong ]", 1);
    repo.write("../held/hidden", "");
    repo.set("test.held_out", "../held").set("run.max_attempts", "1").exits(5, "run");
    assert_eq!(repo.note("code"), "0\n");
    assert_has(repo.reason("1"), "held-out tests fail");
    repo.ok("--as worker verify --head task/t-1-task-1");
    repo.exits(5, "verify --head task/t-1-task-1");
}

#[test]
fn a_line_of_some_log_is_not_the_report_of_an_agent_that_hangs() {
    let repo = Shell::crew(r#"touch half; report done '"step":1'; sleep 600"#, "true", 1);
    repo.set("run.timeout_secs", "1").set("run.max_attempts", "1").exits(5, "run");
    assert_has(repo.reason("1"), "timed out");
}

#[test]
fn a_presets_stream_that_is_cut_off_is_no_done() {
    let repo = Shell::crew("", "true", 1);
    repo.set("agent.worker", "claude").set("agent.worker_command", "touch half; echo '{\"type\":\"assistant\"}'");
    repo.set("run.max_attempts", "1").exits(5, "run");
    assert_has(repo.reason("1"), "ends without a result");
}

#[test]
fn a_copy_that_is_put_back_beside_another_journal_is_refused_and_stays_whole() {
    for is_newer in [false, true] {
        let repo = Shell::repo();
        let fill = "for n in $(seq 12); do devrag task create Filler --body \"$(seq 400)\"; done";
        repo.sh(&format!("devrag task create First; devrag daemon stop; cp {STORE} ../copy"));
        repo.sh(&format!("{fill}; devrag daemon stop; devrag task create Journalled; cp {STORE}-wal ../journal"));
        if is_newer {
            repo.sh(&format!("devrag task create Latest; devrag daemon stop; cp {STORE} ../copy"));
        }
        repo.sh(&format!("devrag daemon stop; cp ../copy {STORE}; cp ../journal {STORE}-wal; rm -f {STORE}-shm"));
        assert_has(repo.refused("StoreError", "task create New"), "move store.db-wal and store.db-shm away");
        repo.sh(&format!("devrag daemon stop; cmp ../copy {STORE}; rm {STORE}-*"));
        assert_eq!(repo.ok("task list")["total"], if is_newer { 15 } else { 1 });
    }
}
