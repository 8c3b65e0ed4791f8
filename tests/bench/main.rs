//! `cargo bench [SECTION…]`: each figure is a ratio to something measured beside it in the same run.

#![expect(clippy::disallowed_methods, reason = "the benchmark stands outside the daemon")]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../harness/mod.rs"]
mod harness;
mod history;
mod interfaces;
mod peers;
mod queue;
mod runs;
mod socket;
mod store;
mod verify;

use std::process::{Command, Stdio};
use std::time::Instant;

use harness::{Shell, json};

const SECTIONS: &[(&str, fn())] = &[
    ("commands", store::commands),
    ("start", store::cold_start),
    ("history", history::million),
    ("interfaces", interfaces::reads),
    ("shapes", store::shapes),
    ("reads", socket::reads),
    ("writes", socket::writes),
    ("load", socket::under_load),
    ("overhead", runs::overhead),
    ("workers", runs::workers),
    ("executor", runs::executor),
    ("queue", queue::throughput),
    ("asleep", runs::asleep),
    ("growth", runs::growth),
    ("verify", verify::history),
    ("diff", verify::large_diff),
    ("peers", peers::compare),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let size = std::fs::metadata(harness::DEVRAG).unwrap().len() as f64 / 1e6;
    report("devrag, stripped (MB)", size, ..=2.5, "");
    for (_, section) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        section();
    }
}

fn report(what: &str, figure: f64, target: impl std::ops::RangeBounds<f64> + std::fmt::Debug, detail: &str) {
    let verdict = if target.contains(&figure) { "met" } else { "MISSED" };
    println!("{what:58} {figure:8.2}  {:8} {verdict:6}  {detail}", format!("{target:?}"));
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    std::hint::black_box(work());
    started.elapsed().as_secs_f64()
}

fn process_seconds(command: &mut Command) -> f64 {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    seconds(|| assert!(command.status().unwrap().success(), "{command:?}"))
}

fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * share) as usize]
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

fn body() -> String {
    "Write the handler, test its error paths, and say so in the manual. ".repeat(6)[..400].to_owned()
}

/// Imports `count` tasks of 400 bytes. `link` gives a task's one link, as beads names it. Returns the seconds taken.
fn fill(repo: &Shell, count: usize, link: impl Fn(usize) -> Option<(&'static str, usize)>) -> f64 {
    let line = |number| {
        let links = Vec::from_iter(link(number).map(|(kind, to)| json!({"type": kind, "depends_on_id": to})));
        format!(
            "{}\n",
            json!({"id": number, "title": format!("Task number {number}"), "description": body(), "dependencies": links})
        )
    };
    repo.write("../issues.jsonl", &(1..=count).map(line).collect::<String>());
    process_seconds(&mut repo.devrag("import ../issues.jsonl"))
}

/// Every third task needs the one before it.
fn backlog(count: usize) -> Shell {
    let repo = Shell::repo();
    fill(&repo, count, |number| (number % 3 == 0).then(|| ("blocks", number - 1)));
    repo
}

/// The sum of a number in these files under `/proc/PID`.
fn process_figure(repo: &Shell, pid: i32, files: &str, name: &str) -> f64 {
    repo.sh(&format!("cat /proc/{pid}/{files} | awk '/{name}:/ {{ sum += $2 }} END {{ print sum + 0 }}'"))
        .parse()
        .unwrap()
}

fn resident_mib(repo: &Shell) -> f64 {
    process_figure(repo, repo.daemon_pid().unwrap(), "status", "VmRSS") / 1024.0
}

/// One append of about an event's size, and its `fdatasync`.
fn sync_seconds(file: &mut std::fs::File) -> f64 {
    seconds(|| std::io::Write::write_all(file, &[b'x'; 250]).and_then(|()| file.sync_data()).unwrap())
}
