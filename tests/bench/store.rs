//! What size costs.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::time::Duration;

use crate::harness::*;
use crate::*;

const ROUNDS: usize = 200;

pub fn commands() {
    let (small, large) = (backlog(1_000), backlog(100_000));
    let mut log = File::create(large.outside("synced")).unwrap();
    let commands =
        ["task show T-504", "task list --ready --limit 20", "task create 'One more'", "--as worker task claim"];
    for (line, writes) in commands.into_iter().zip([false, false, true, true]) {
        let mut round = |_| {
            let time = |repo: &Shell| process_seconds(&mut repo.devrag(&format!("--json {line}")));
            let git = process_seconds(large.command("git").args(["rev-parse", "HEAD"]));
            [time(&large), time(&small), git, if writes { sync_seconds(&mut log) } else { 0.0 }]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(&mut round).collect();
        let [large, small, git, sync] = [0, 1, 2, 3].map(|at| median(rounds.iter().map(|round| round[at])));
        report(&format!("{line} / git rev-parse"), (large - sync) / git, ..=2.0, &format!("{:.2} ms", large * 1e3));
        report("  at 100,000 tasks / at 1,000", large / small, ..=1.3, "");
    }
    std::thread::sleep(Duration::from_secs(3));
    report("memory after importing 100,000 tasks (MiB)", resident_mib(&large), ..=250.0, "");
    let switches = format!(
        "cat /proc/{}/task/*/status | awk '/ctxt_switches/ {{ sum += $2 }} END {{ print sum }}'",
        large.daemon_pid().unwrap()
    );
    // Its spare threads leave after ten seconds.
    std::thread::sleep(Duration::from_secs(12));
    let counts = large.sh(&format!("{switches}; sleep 10; {switches}"));
    let counts: Vec<f64> = counts.lines().map(|count| count.parse().unwrap()).collect();
    report("wake-ups in 10 idle seconds", counts[1] - counts[0], ..=0.0, "");
}

/// Each task is created, commented on five times, and claimed and released twice.
fn write_history(path: &std::path::Path, tasks: u64) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    for seq in 1..=10 * tasks {
        let (task, lease) =
            ((seq - 1) / 10 + 1, json!({"id": format!("L-{seq}"), "holder": "worker", "expires_at": null}));
        let mut event = match (seq - 1) % 10 {
            0 => {
                json!({"type": "task_created", "spec": {"title": format!("Task number {task}"), "body": body(), "kind": "task", "priority": 2}})
            }
            2 | 6 => {
                json!({"type": "task_transitioned", "edge": "claim", "from": "todo", "to": "in_progress", "lease": lease})
            }
            4 | 8 => json!({"type": "task_transitioned", "edge": "release", "from": "in_progress", "to": "todo"}),
            _ => json!({"type": "task_commented", "text": "The tests pass here, and the manual is next."}),
        };
        let common = json!({"seq": seq, "schema_version": 1, "time": "2026-01-01T00:00:00.000Z", "actor": "worker", "role": "worker", "task": format!("T-{task}")});
        event.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        writeln!(file, "{event}").unwrap();
    }
}

pub fn cold_start() {
    let repo = Shell::repo();
    write_history(&repo.outside("history"), 100_000);
    repo.sh("devrag import ../history; devrag export > ../export");
    let round = |_| {
        let lines = BufReader::new(File::open(repo.outside("export")).unwrap()).lines();
        let parse = seconds(|| lines.for_each(|line| drop(line.unwrap().parse::<Value>().unwrap())));
        repo.ok("daemon stop");
        (process_seconds(&mut repo.devrag("task show T-504")), parse)
    };
    let (starts, parses): (Vec<_>, Vec<_>) = (0..3).map(round).unzip();
    let start = median(starts);
    report(
        "cold start at 100,000 open tasks / parsing their export",
        start / median(parses),
        ..=2.0,
        &format!("{start:.2} s"),
    );
    report("memory then (MiB)", resident_mib(&repo), ..=250.0, "");
}

/// Ten times the size should cost about ten times as much.
pub fn shapes() {
    let cost = |count, link: fn(usize) -> Option<(&'static str, usize)>, last: &str| {
        let repo = Shell::repo();
        fill(&repo, count, link) + seconds(|| repo.call(&last.replace("LAST", &count.to_string())))
    };
    let chain =
        |count| cost(count, |number| (number > 1).then(|| ("blocks", number - 1)), "task update 1 --add-needs LAST");
    let epic = |count| cost(count, |number| (number > 1).then_some(("parent-child", 1)), "task show 1");
    let (long, wide) = (chain(100_000), epic(10_000));
    report(
        "a chain of 100,000 needs / one of 10,000",
        long / chain(10_000),
        ..=15.0,
        &format!("{long:.2} s to import, and refuse a cycle"),
    );
    report("10,000 subtasks / 1,000", wide / epic(1_000), ..=15.0, &format!("{wide:.2} s to import and show"));
}
