//! What a million finished tasks cost, beside 1,000 open ones.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};

use crate::harness::*;
use crate::*;

const OPEN: usize = 1_000;

/// Each body is 400 bytes of the manual, and each title has a word of its own. Returns the seconds taken.
pub fn import(repo: &Shell, numbers: std::ops::Range<usize>, status: &str) -> f64 {
    let words: Vec<_> = include_str!("../../docs/gates.md").split_whitespace().collect();
    let mut file = BufWriter::new(File::create(repo.outside("issues.jsonl")).unwrap());
    for number in numbers {
        let body: String = words[number * 7919 % (words.len() - 100)..][..100].join(" ").chars().take(400).collect();
        let title = format!("Look at part{number}z");
        writeln!(file, "{}", json!({"id": number, "title": title, "description": body, "status": status})).unwrap();
    }
    drop(file);
    process_seconds(&mut repo.devrag("import ../issues.jsonl"))
}

pub fn with_history(finished: usize) -> Shell {
    let repo = Shell::repo();
    import(&repo, 0..OPEN, "open");
    if finished > 0 {
        let time = import(&repo, OPEN..OPEN + finished, "closed");
        println!("importing {finished} finished tasks took {time:.0} s, and left {:.0} MiB", resident_mib(&repo));
    }
    repo
}

pub fn million() {
    let (long, short) = (with_history(1_000_000), with_history(0));
    let first_answer = |repo: &Shell, end: fn(&Shell)| {
        repo.ok("task comment T-1 Seen");
        end(repo);
        [process_seconds(&mut repo.devrag("task show T-504")), resident_mib(repo)]
    };
    let stop: fn(&Shell) = |repo| _ = repo.ok("daemon stop");
    for (how, end) in [("a stop", stop), ("a kill", Shell::kill_daemon)] {
        let rounds: Vec<_> = (0..9).map(|_| [&long, &short].map(|repo| first_answer(repo, end))).collect();
        let [time, memory] = [0, 1].map(|figure| [0, 1].map(|at| median(rounds.iter().map(|round| round[at][figure]))));
        let what = format!("first answer after {how}, with history / without");
        report(&what, time[0] / time[1], ..=2.0, &format!("{:.0} ms", time[0] * 1e3));
        report("  memory then", memory[0] / memory[1], ..=2.0, &format!("{:.0} MiB", memory[0]));
    }

    let time = |line: &str, rounds| median((0..rounds).map(|_| process_seconds(&mut long.devrag(line))));
    let (search, show) = (time("task list --search part777777z", 100), time("task show T-504", 100));
    report("a search for a rare word / task show", search / show, ..=5.0, &format!("{:.1} ms", search * 1e3));
    println!("a search for a word that all have took {:.2} s", time("task list --search look", 3));

    for line in ["task list --limit 0", "--json task list --limit 0", "export"] {
        let (mib, megabytes, seconds) = streamed(&long, line);
        report(
            &format!("{line}: the client's peak (MiB)"),
            mib,
            ..=100.0,
            &format!("{megabytes:.0} MB in {seconds:.0} s"),
        );
    }

    long.ok("daemon stop");
    long.ok("task show T-504");
    let (before, doctor) = (resident_mib(&long), time("doctor", 1));
    let after = resident_mib(&long);
    report("memory after doctor / before", after / before, ..=2.0, &format!("{after:.0} MiB; it took {doctor:.0} s"));
}

/// The client's peak memory in MiB, the megabytes that it printed, and the seconds that it took.
fn streamed(repo: &Shell, line: &str) -> (f64, f64, f64) {
    let (mut client, started) = (repo.devrag(line).stdout(Stdio::piped()).spawn().unwrap(), Instant::now());
    let (mut output, mut bytes, mut peak) = (BufReader::new(client.stdout.take().unwrap()), 0, 0.0);
    while let length @ 1.. = output.fill_buf().unwrap().len() {
        if (bytes + length) >> 22 > bytes >> 22 {
            peak = process_figure(repo, client.id() as i32, "status", "VmHWM").max(peak);
        }
        output.consume(length);
        bytes += length;
    }
    assert!(client.wait().unwrap().success());
    (peak / 1024.0, bytes as f64 / 1e6, started.elapsed().as_secs_f64())
}
