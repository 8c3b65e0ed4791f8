//! What `verify` costs beside the bare suite, on the history of a real project.

use crate::harness::Shell;
use crate::{median, report, seconds};

const COMMITS: usize = 20;

/// `BENCH_REPO` names the project, whose tests must be able to run here. It is cloned.
pub fn history() {
    let Ok(source) = std::env::var("BENCH_REPO") else { return println!("verify: set BENCH_REPO to a repository") };
    let top = Shell::bare().with_registries().with("SOURCE", source);
    top.sh("git clone -q \"$SOURCE\" repo");
    let repo = top.at("repo");
    repo.ok("init --no-checks");
    let values = repo.ok("config list")["values"].take();
    let by_hand = repo.with("DEVRAG_JUNIT", repo.outside("junit.xml").display()).with("PYTHONPATH", "src");
    let (mut all, mut with_experiments) = (Vec::new(), Vec::new());
    let commits = repo.git(&format!("rev-list --first-parent --min-parents=1 --reverse -{COMMITS} HEAD"));
    let mut is_warm = false;
    for commit in commits.lines() {
        repo.git(&format!("checkout -q -f {commit}"));
        let run = |key: &str| by_hand.command("sh").args(["-c", values[key].as_str().unwrap_or("true")]).output();
        run("worktree.setup").unwrap();
        let mut passes = false;
        let bare = seconds(|| passes = run("test.command").unwrap().status.success());
        if !passes {
            continue;
        }
        let mut reply = None;
        let ratio = seconds(|| reply = Some(repo.call(&format!("verify --base {commit}^ --head {commit}")))) / bare;
        // The first pays for set-up and cold caches.
        if std::mem::replace(&mut is_warm, true) && reply.is_some_and(|reply| reply.code != 5) {
            let files = repo.git(&format!("diff --name-only {commit}^ {commit}"));
            all.push(ratio);
            if files.lines().any(devrag_gates::diff::is_test_file)
                && files.lines().any(devrag_gates::diff::is_source_file)
            {
                with_experiments.push(ratio);
            }
        }
    }
    if all.is_empty() {
        return println!("verify: the bare suite passes on none of those commits");
    }
    report("verify, median against the bare suite", median(all.clone()), ..=4.0, &format!("{} commits", all.len()));
    if !with_experiments.is_empty() {
        let detail = format!("{} commits", with_experiments.len());
        report("  of commits that change both code and tests", median(with_experiments), .., &detail);
    }
}
