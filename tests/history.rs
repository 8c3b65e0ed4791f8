//! A backlog with a long history, of which the daemon holds only the open part.

use crate::harness::*;

const SNAPSHOT: &str = ".git/devrag/snapshot.db";

/// Of 1,200 tasks, every hundredth is open.
fn long_history() -> Shell {
    let repo = Shell::repo();
    let line = |number: u32| {
        let status = if number.is_multiple_of(100) { "open" } else { "closed" };
        format!("{}\n", json!({"id": format!("x-{number}"), "title": format!("Paint part{number}z"), "status": status}))
    };
    repo.write("../issues.jsonl", &(1..=1200).map(line).collect::<String>());
    repo.ok("import ../issues.jsonl");
    assert!(repo.dir.join(SNAPSHOT).exists());
    repo
}

fn found(repo: &Shell, filter: &str) -> Vec<Value> {
    repo.ok(&format!("task list {filter}"))["tasks"].as_array().unwrap().iter().map(|task| task["id"].clone()).collect()
}

#[test]
fn finished_tasks_are_read_changed_and_known_again_after_a_kill() {
    let repo = long_history();
    repo.sh("devrag task create New --needs T-7; devrag task transition T-7 todo --reason Again");
    repo.kill_daemon();
    assert_eq!(repo.task("T-1201")["waits_for"], json!(["T-7"]));
    assert_eq!(found(&repo, "--search ART77z"), ["T-77"]);
    assert_eq!(found(&repo, "--status done --limit 7"), ["T-1", "T-2", "T-3", "T-4", "T-5", "T-6", "T-8"]);
    assert_eq!(repo.ok("import ../issues.jsonl")["unchanged"], 1200);
    assert_eq!(repo.ok("doctor")["healthy"], true);
}

#[test]
fn a_snapshot_that_is_deleted_or_damaged_loses_nothing() {
    let repo = long_history();
    let all = repo.ok("task list --limit 0");
    for harm in ["rm FILE", "echo rubbish > FILE", "truncate -s 200K FILE", "sed -i s/part77z/part77y/ FILE"] {
        repo.sh(&format!("devrag daemon stop; {}", harm.replace("FILE", SNAPSHOT)));
        if harm.starts_with("sed") {
            assert_has(repo.exits(3, "doctor")["checks"][0]["message"].to_string(), "does not agree with the log");
        }
        assert!(repo.ok("task list --limit 0") == all, "{harm}");
    }
    repo.ok("daemon stop");
    assert_eq!(repo.ok("doctor")["healthy"], true);
}

#[test]
fn a_snapshot_that_is_deleted_under_the_daemon_is_made_again() {
    let repo = long_history();
    for (number, then) in [(7, "doctor"), (8, "task comment T-100 Wakes")] {
        repo.sh(&format!("rm {SNAPSHOT}*"));
        assert_eq!(repo.task(&format!("T-{number}"))["status"], "done");
        repo.ok(then);
        wait_for("a new one", || repo.dir.join(SNAPSHOT).exists());
        assert_eq!(
            (repo.ok("doctor")["healthy"].take(), found(&repo, "--search part9z")),
            (json!(true), vec![json!("T-9")])
        );
    }
}

#[test]
fn an_older_copy_of_the_store_does_not_get_the_newer_snapshot() {
    let repo = Shell::repo();
    repo.sh("devrag task create Early; devrag daemon stop; cp .git/devrag/store.db ../early.db");
    let long = long_history();
    long.sh(&format!("devrag daemon stop; cp {} .git/devrag/store.db", repo.outside("early.db").display()));
    assert_eq!(found(&long, ""), ["T-1"]);
    assert_eq!(long.task("T-1")["title"], "Early");
}

#[test]
fn a_long_list_is_printed_as_a_short_one_would_be() {
    let repo = long_history();
    let whole = Wire::open(&repo).call("task.list", json!({"limit": 0}))["result"].take();
    assert!(repo.ok("task list --limit 0") == whole);
    assert_eq!(found(&repo, "--limit 700 --search paint").len(), 700);

    let table = repo.text("task list --limit 1100");
    let lines: Vec<_> = table.lines().collect();
    assert_eq!((lines.len(), lines[1101]), (1102, "1100 of 1200 tasks; `--limit 0` shows them all."));
    assert!(lines[1..1101].iter().all(|line| line.find("Paint") == lines[0].find("TITLE")), "{table}");
    assert_eq!(repo.text("task list --limit 0 --tree").lines().count(), 1200);
}
