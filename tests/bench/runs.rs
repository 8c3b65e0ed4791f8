//! What a run costs beside its agents.

use crate::harness::*;
use crate::*;

fn run_seconds(repo: &Shell, tasks: usize, workers: usize) -> f64 {
    (0..tasks).for_each(|_| _ = repo.ok("task create Work"));
    process_seconds(&mut repo.devrag(&format!("run --workers {workers}")))
}

/// Its agent and its tests take no time.
fn project_of(files: usize) -> Shell {
    let repo = Shell::crew("echo x > $task", "true", 0);
    (0..files).for_each(|number| {
        repo.write(format!("src/{}/{number}.txt", number / 100), &format!("{number}\n").repeat(100))
    });
    repo.commit(&[]);
    repo
}

/// The far side is another home on this machine, so the figures hold no network.
fn with_executor(repo: Shell) -> Shell {
    let prefix = format!("env HOME={}", repo.outside("far").display());
    repo.set("executor.kind", "command").set("executor.command", &prefix);
    repo
}

/// With the worktrees there already, as they are from the second task on.
pub fn overhead() {
    let repo = project_of(20_000);
    let first = run_seconds(&repo, 1, 1);
    let git = median(
        (0..3).map(|_| seconds(|| repo.git("worktree add -q --detach ../plain && git worktree remove ../plain"))),
    );
    let each = run_seconds(&repo, 10, 1) / 10.0;
    let detail = format!("{each:.2} s against {git:.2}; the first task, which makes two worktrees, {first:.2}");
    report("a task among 20,000 files / git worktree add and remove", each / git, ..=0.5, &detail);
}

pub fn workers() {
    let repo = Shell::crew("sleep 2; echo x > $task", "true", 0);
    let time = run_seconds(&repo, 64, 8);
    report("8 workers on 64 tasks of 2 s: share of the ideal speed-up", 16.0 / time, 0.8.., &format!("{time:.1} s"));
}

pub fn executor() {
    for files in [100, 20_000] {
        let repos = [project_of(files), with_executor(project_of(files))];
        repos.iter().for_each(|repo| _ = run_seconds(repo, 1, 1));
        let rounds: Vec<_> = (0..3).map(|_| repos.each_ref().map(|repo| run_seconds(repo, 20, 1) / 20.0)).collect();
        let [here, there] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
        let detail = format!("{there:.3} s against {here:.3}");
        report(&format!("a task among {files} files, through an executor / here"), there / here, ..=1.5, &detail);
    }
    let time = run_seconds(&with_executor(Shell::crew("sleep 30; echo x > $task", "true", 0)), 128, 64);
    report("64 workers there on 128 tasks of 30 s: share of the ideal", 60.0 / time, 0.8.., &format!("{time:.1} s"));
}

/// Every task adds to the state, so the same ones are reopened.
pub fn growth() {
    let repo = Shell::crew("date +%N > $task", "true", 40);
    let round = |_| {
        repo.sh("devrag run --workers 8; for id in $(seq 40); do devrag task transition $id todo; done");
        // By then the daemon has given back what it freed.
        std::thread::sleep(std::time::Duration::from_millis(1500));
        resident_mib(&repo)
    };
    let sizes: Vec<_> = (0..20).map(round).collect();
    let (early, late) = (median(sizes[5..10].to_vec()), median(sizes[15..].to_vec()));
    report("memory after 700 merges / after 300", late / early, ..=1.1, &format!("{late:.0} MiB"));
}

pub fn asleep() {
    let repo = backlog(100_000);
    repo.agent("worker", "report limit").ok("run --detach");
    wait_for("the limit", || repo.exits(6, "status")["run"]["limited_until"].is_string());
    let pid = repo.daemon_pid().unwrap();
    let switches = || process_figure(&repo, pid, "task/*/status", "ctxt_switches");
    // By then the store has settled, and the spare threads have ended.
    std::thread::sleep(std::time::Duration::from_secs(12));
    let before = switches();
    std::thread::sleep(std::time::Duration::from_secs(5));
    report("wake-ups in 5 s of a usage limit, at 100,000 tasks", switches() - before, ..=0.0, "");
}
