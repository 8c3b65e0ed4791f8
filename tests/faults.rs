//! Disks, stores, clients and clocks that misbehave.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Resource, Rlimit, geteuid, getrlimit, prlimit, setrlimit};

use crate::harness::*;

const STORE: &str = ".git/devrag/store.db";
const NOBODY: u32 = 65534;

fn titles(repo: &Shell) -> Vec<Value> {
    repo.ok("task list")["tasks"].as_array().unwrap().iter().map(|task| task["title"].clone()).collect()
}

/// While `break_it` holds, writes are typed errors and reads go on, also in a new daemon. Then nothing needs repair.
fn survives(repo: &Shell, break_it: impl Fn(), mend_it: impl Fn()) {
    repo.ok("task create Before");
    break_it();
    repo.write(repo.outside("body"), &"x".repeat(1 << 20));
    let create = format!("task create During --body-file {}", repo.outside("body").display());
    repo.refused("StoreError", &create);
    assert_eq!(titles(repo), ["Before"]);
    mend_it();
    assert_eq!(repo.ok("task create After")["task"]["id"], "T-2");
    repo.kill_daemon();
    assert_eq!((titles(repo).len(), repo.ok("doctor")["healthy"].take()), (2, json!(true)));
}

#[test]
fn a_file_that_cannot_grow() {
    let repo = Shell::repo();
    let limit = |current| {
        _ = prlimit(Pid::from_raw(repo.daemon_pid().unwrap()), Resource::Fsize, Rlimit { current, maximum: None })
            .unwrap()
    };
    survives(&repo, || limit(Some(1)), || limit(None));
}

/// The store's folder as a small file system of its own.
struct Mounted(Shell);

impl Mounted {
    fn new() -> Self {
        let repo = Shell::with_files(&[]);
        repo.sh("mkdir .git/devrag; mount -t tmpfs -o size=4m devrag .git/devrag; devrag init");
        Self(repo)
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        _ = self.0.command("umount").args(["--lazy", ".git/devrag"]).status();
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_disk() {
    let Mounted(repo) = &Mounted::new();
    let fill = || _ = repo.sh("devrag daemon stop; cat /dev/zero > .git/devrag/filler || true");
    survives(repo, fill, || _ = repo.sh("rm .git/devrag/filler"));
}

#[test]
#[ignore = "needs root"]
fn finished_tasks_are_read_on_a_full_disk() {
    let Mounted(repo) = &Mounted::new();
    repo.sh(r#"seq 600 | sed 's/.*/{"id":&,"title":"Old","status":"closed"}/' > ../issues.jsonl; devrag import ../issues.jsonl"#);
    repo.sh("cat /dev/zero > .git/devrag/filler || true");
    assert_eq!(repo.task("T-500")["status"], "done");
    repo.sh("rm .git/devrag/snapshot.db; cat /dev/zero >> .git/devrag/filler || true; devrag daemon stop");
    assert_eq!(repo.ok("task list --search old")["total"], 600);
}

#[test]
#[ignore = "needs root"]
fn a_read_only_store() {
    let Mounted(repo) = &Mounted::new();
    survives(
        repo,
        || _ = repo.sh("devrag daemon stop; mount -o remount,ro .git/devrag"),
        || _ = repo.sh("mount -o remount,rw .git/devrag"),
    );
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_never_overwritten() {
    let repo = Shell::repo();
    repo.sh("devrag task create Precious; devrag export > ../backup; devrag daemon stop");
    let sound = std::fs::read(repo.dir.join(STORE)).unwrap();
    let changed = |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    let find = |text: &[u8]| sound.windows(text.len()).position(|window| window == text).unwrap();
    for (bytes, words) in [
        (Vec::new(), "is damaged"),
        (b"not a database".repeat(100), "is damaged"),
        (sound[..sound.len() / 2].to_vec(), "is damaged"),
        (changed(find(b"\"seq\":1"), b"\"seq\":2"), "is damaged"),
        (changed(find(b"task_created"), b"task_dreamed"), "newer version"),
        // SQLite's `user_version`.
        (changed(60, &[0, 0, 0, 9]), "has format 9"),
    ] {
        std::fs::write(repo.dir.join(STORE), &bytes).unwrap();
        for line in ["task list", "task create New", "init"] {
            assert_has(repo.refused("StoreError", line), words);
        }
        repo.exits(3, "doctor");
        assert!(std::fs::read(repo.dir.join(STORE)).unwrap() == bytes);
    }
    repo.sh(&format!("mv {STORE} ../broken; devrag init | grep Initialised; devrag import ../backup"));
    assert_eq!(titles(&repo), ["Precious"]);
}

#[test]
fn after_a_kill_and_a_stop_the_one_file_is_the_whole_store() {
    let (repo, copy) = (Shell::repo(), Shell::with_files(&[]));
    repo.ok("task create Journaled");
    repo.kill_daemon();
    repo.sh("devrag task list; devrag daemon stop");
    copy.sh(&format!("mkdir .git/devrag; cp {} {STORE}", repo.dir.join(STORE).display()));
    assert_eq!(titles(&copy), ["Journaled"]);
}

/// `stores/1.db` was written by the first release, and never changes. `1.ndjson` is what its `export` printed.
#[test]
fn a_store_of_format_1_opens_whole() {
    let (repo, stores) = (Shell::with_files(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores"));
    repo.sh(&format!("mkdir .git/devrag; cp {stores}/1.db {STORE}"));
    let released: Vec<Value> =
        repo.read(format!("{stores}/1.ndjson")).lines().skip(1).map(|line| line.parse().unwrap()).collect();
    let now = repo.events();
    assert_eq!(now.len(), released.len());
    // Fields may be added.
    assert!(released.iter().zip(&now).all(|(old, new)| holds(new, old)));
    let counts =
        json!({"todo": 3, "in_progress": 1, "review": 0, "devreview": 1, "blocked": 1, "done": 3, "cancelled": 1});
    assert_eq!((repo.exits(3, "status")["counts"].take(), repo.ok("doctor")["healthy"].take()), (counts, json!(true)));
    assert_eq!(repo.ok("--actor ada --key first task create First")["task"]["id"], "T-1");
    assert_eq!(repo.ok("task create New")["task"]["id"], "T-11");
}

#[test]
fn a_thousand_half_sent_lines_and_a_subscriber_that_never_reads_hold_nobody_up() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let repo = Shell::repo();
    let half_sent = |_| {
        UnixStream::connect(repo.socket())
            .and_then(|mut stream| stream.write_all(b"{\"jsonrpc\":").map(|()| stream))
            .unwrap()
    };
    let _silent: Vec<_> = (0..1000).map(half_sent).collect();
    let (mut deaf, mut writer) = (Wire::open(&repo), Wire::open(&repo));
    deaf.call("events.subscribe", json!({}));
    repo.ok("task create Busy");

    let resident_kib = || {
        repo.sh(&format!("awk '/VmRSS/ {{ print $2 }}' /proc/{}/status", repo.daemon_pid().unwrap()))
            .parse::<u64>()
            .unwrap()
    };
    let before = resident_kib();
    for _ in 0..300 {
        assert!(writer.call("task.comment", json!({"id": "T-1", "text": "x".repeat(200_000)}))["result"].is_object());
    }
    assert!(resident_kib() < before + 30_000, "60 MB of events must not wait in memory");
    assert_eq!((1..=301).map(|_| deaf.receive()["params"]["result"]["seq"].take()).last(), Some(json!(301)));
}

#[test]
fn long_lines_that_never_end_share_one_allowance() {
    let repo = Shell::repo();
    let flood = |_| {
        let mut wire = Wire::open(&repo);
        _ = wire.stream.get_mut().write_all(&vec![b' '; 15 << 20]);
        wire
    };
    let floods: Vec<_> = (0..20).map(flood).collect();
    assert_eq!(floods.into_iter().last().unwrap().receive()["error"]["data"]["type"], "LimitError");
    repo.ok("task create Served");
}

#[test]
#[ignore = "needs root"]
fn another_user_is_refused_at_the_socket_and_as_its_owner() {
    assert!(geteuid().is_root());
    let repo = Shell::repo();
    repo.sh(&format!("mkdir ../bin; cp {DEVRAG} {DEVRAGD} ../bin; chmod -R a+rwX ..; chmod 755 ../run ../run/devrag"));
    let raw = format!(
        "import socket; s = socket.socket(1); s.connect('{}'); print(s.recv(999).decode())",
        repo.socket().display()
    );
    assert_has(Reply::of(repo.command("/usr/bin/python3").args(["-c", &raw]).uid(NOBODY)).stdout, "SocketDeniedError");

    repo.sh(&format!("devrag daemon stop; rm ../run/devrag/*; chown {NOBODY} ../run/devrag"));
    assert_has(repo.refused("SocketDeniedError", "task list"), "another user owns its folder");
    let _squatter =
        Background(repo.command("../bin/devragd").uid(NOBODY).stderr(std::process::Stdio::null()).spawn().unwrap());
    wait_for("the squatter", || repo.socket().exists());
    assert_has(repo.refused("SocketDeniedError", "task list"), "listens on");
}

#[test]
#[ignore = "needs libfaketime"]
fn a_clock_that_jumps_ends_leases_and_no_agent() {
    let repo = Shell::crew("touch $NOTES/busy; await go; touch $task", "true", 2);
    let jump = |offset: &str| _ = repo.sh(&format!("echo {offset} > ../next; mv ../next ../clock"));
    jump("+0");
    repo.ok("daemon stop");
    let shifted =
        repo.with("LD_PRELOAD", repo.sh("ls /usr/lib/*/faketime/libfaketimeMT.so.1")).with("FAKETIME_NO_CACHE", 1);
    let shifted = shifted
        .with("FAKETIME_TIMESTAMP_FILE", repo.outside("clock").display())
        .with("FAKETIME_DONT_FAKE_MONOTONIC", 1);
    let _daemon = Background(
        shifted.with("NO_FAKE_STAT", 1).command(DEVRAGD).stderr(std::process::Stdio::null()).spawn().unwrap(),
    );
    wait_for("the socket", || repo.daemon_pid().is_some());
    repo.sh("devrag task assign 2 w1; devrag --as worker --actor w1 task claim 2");
    let mut run = repo.start("run");
    wait_for("the agent", || repo.outside("notes/busy").exists());

    jump("-400d");
    assert_eq!(repo.ok("task comment 2 Earlier")["task"]["status"], "in_progress");
    jump("+400d");
    assert_eq!(repo.ok("task comment 2 Later")["task"]["status"], "todo");
    jump("+0");
    repo.cue("go");
    assert_eq!(
        (run.exit_code(), repo.launches().len(), repo.ok("doctor")["healthy"].take()),
        (Some(0), 1, json!(true))
    );
}

/// Fields may have been added, at any depth.
fn holds(new: &Value, old: &Value) -> bool {
    old.as_object().map_or(new == old, |fields| fields.iter().all(|(name, value)| holds(&new[name], value)))
}
