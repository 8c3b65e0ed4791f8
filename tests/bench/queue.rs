//! How fast the merge queue lands work, with 8 workers, an agent of 1 s and a suite of 3 s.

use crate::harness::*;
use crate::*;

const TASKS: usize = 32;
const SUITE_SECS: f64 = 3.0;
/// The first attempts of three tasks pass alone, and fail once they are merged with other work.
const CLASHING: &str = "rm -f count-$task; case $task-$attempt in T-?0-1) ls T-* | wc -l > count-$task ;; esac";
const CLASH_CHECK: &str =
    "for file in count-*; do [ ! -e $file ] || [ $(cat $file) = $(ls T-* | wc -l) ] || exit 1; done";

pub fn throughput() {
    let batched = [("test.concurrency", "1"), ("merge.batch_size", "8"), ("test.quick_command", "true")];
    let (speed, _, detail) = measure("", &[("test.concurrency", "8")]);
    report("8 test slots / the floor of a serial queue", speed, 2.4.., &detail);
    let (speed, _, detail) = measure(CLASHING, &[("test.concurrency", "8")]);
    report("  with a tenth that fail only when merged", speed, 1.0.., &detail);
    let (_, runs, detail) = measure("", &batched);
    report("1 test slot, batches of 8: runs of the suite", runs, ..=8.0, &detail);
    let (_, runs, detail) = measure(CLASHING, &batched);
    report("  with a tenth that fail only when merged", runs, ..=TASKS as f64, &detail);
}

/// The speed against one run of the suite for each task, one after another; and how many runs there were.
fn measure(mischief: &str, settings: &[(&str, &str)]) -> (f64, f64, String) {
    let log = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let test = format!("echo >> {}; sleep {SUITE_SECS}; {CLASH_CHECK}", log.path().display());
    let repo = Shell::crew(&format!("sleep 1; touch $task\n{mischief}"), &test, TASKS);
    settings.iter().for_each(|(key, value)| _ = repo.set(key, value));
    let time = seconds(|| assert_eq!(repo.ok("run --workers 8")["counts"]["done"], TASKS));
    let (speed, runs) = (TASKS as f64 * SUITE_SECS / time, repo.read(log.path()).len());
    (speed, runs as f64, format!("{time:.1} s, {speed:.2}x, {runs} runs, {} attempts", repo.launches().len()))
}
