//! The daemon's life: starting, being found, and leaving.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn many_cold_starts_leave_one_daemon_and_stop_leaves_none() {
    let repo = Shell::repo();
    repo.ok("daemon stop");
    assert_eq!(repo.ok("daemon status")["running"], false);
    let ids: HashSet<_> = at_once(16, |_| repo.ok("task create One")["task"]["id"].to_string()).into_iter().collect();
    assert_eq!(ids.len(), 16);
    wait_for("the losers to leave", || repo.processes() == ["devragd"]);
    assert_eq!(repo.socket().metadata().unwrap().permissions().mode() & 0o077, 0);
    repo.ok("daemon stop");
    assert!(repo.processes().is_empty() && !repo.socket().exists());
}

#[test]
fn it_keeps_neither_its_first_callers_pipes_nor_its_secrets() {
    let repo = Shell::repo();
    repo.with("TOKEN", "s3cret").sh("devrag daemon stop; devrag task list 9>&1 | cat");
    assert!(!repo.read(format!("/proc/{}/environ", repo.daemon_pid().unwrap())).contains("s3cret"));
}

#[test]
fn it_exits_when_idle_and_calls_that_race_with_that_succeed() {
    let repo = Shell::repo().with("DEVRAG_IDLE_SECS", 1);
    repo.ok("daemon stop");
    for pause in [0, 990, 1010] {
        std::thread::sleep(std::time::Duration::from_millis(pause));
        repo.ok("task create One");
    }
    wait_for("the idle exit", || repo.processes().is_empty());
    assert_eq!(repo.ok("task list")["total"], 3);
}

#[test]
fn it_leaves_when_its_socket_is_deleted() {
    let repo = Shell::repo();
    let first = repo.daemon_pid();
    repo.sh("rm -r ../run; devrag task create After");
    assert_ne!(repo.daemon_pid(), first);
    wait_for("the old daemon to leave", || repo.processes() == ["devragd"]);
    assert!(repo.socket().exists());
}

#[test]
fn sigterm_stops_a_run_and_keeps_its_work() {
    let repo = Shell::crew("echo half > partial; touch $NOTES/busy; sleep 600", "true", 1);
    repo.ok("daemon stop");
    let mut daemon = Background(repo.command(DEVRAGD).stderr(std::process::Stdio::null()).spawn().unwrap());
    wait_for("the socket", || repo.daemon_pid().is_some());
    assert_has(Reply::of(&mut repo.command(DEVRAGD)).stderr, "a daemon listens on");
    repo.sh("devrag run --detach; until [ -e $NOTES/busy ]; do sleep 0.02; done");
    daemon.signal(Signal::TERM);
    assert_eq!(daemon.exit_code(), Some(0));
    assert!(repo.processes().is_empty());
    assert_eq!(
        (repo.task("1")["status"].take(), repo.git("show task/t-1-task-1:partial")),
        (json!("todo"), "half".into())
    );
}

#[test]
fn the_next_call_sees_a_store_that_was_deleted_or_replaced() {
    let repo = Shell::repo();
    repo.sh("devrag task create Old; devrag daemon stop; cp .git/devrag/store.db ../copy; devrag task create Newer");
    repo.sh("rm -r .git/devrag");
    repo.refused("NotInitializedError", "task list");
    repo.sh("devrag init; devrag task create Fresh; until [ ! -s .git/devrag/store.db-wal ]; do sleep 0.05; done");
    assert_eq!(repo.task("1")["title"], "Fresh");
    repo.sh("cp ../copy .git/devrag/store.db");
    assert_eq!((repo.task("1")["title"].take(), repo.ok("task list")["total"].take()), (json!("Old"), json!(1)));
}

#[test]
fn a_client_with_another_socket_is_sent_to_the_owner() {
    let repo = Shell::repo();
    let other = repo.with("DEVRAG_SOCKET", repo.outside("run/other.sock").display());
    repo.ok("task create First");
    assert_eq!(other.ok("task create Second")["task"]["id"], "T-2");
    repo.ok("daemon stop");
    assert_eq!(other.ok("task create Third")["task"]["id"], "T-3");
    assert_eq!(repo.ok("task list")["total"], 3);
    other.ok("daemon stop");
}

#[test]
fn a_start_up_error_reaches_the_terminal() {
    let shell = Shell::bare();
    shell.sh("mkdir -p run/devrag; chmod 777 run/devrag");
    assert_has(shell.refused("SocketDeniedError", "slug x"), "can write to it");
    shell.sh("chmod 700 run/devrag; echo precious > run/devrag/devragd.sock");
    shell.refused("DaemonUnavailableError", "slug x");
    assert_eq!(shell.read(shell.socket()), "precious\n");
}

#[test]
fn a_busy_daemon_is_not_replaced() {
    let repo = Shell::repo();
    let mut subscriber = Wire::open(&repo);
    subscriber.call("events.subscribe", json!({}));
    assert_eq!(Wire::open(&repo).call("daemon.stop", json!({"if_idle": true}))["result"]["stopping"], false);
    drop(subscriber);
    let stops = || Wire::open(&repo).call("daemon.stop", json!({"if_idle": true}))["result"]["stopping"] == true;
    wait_for("the subscription to end", stops);
}
