//! What `verify` costs: beside the bare suite on the history of a real project, and by itself on a large diff.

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
    let mut by_hand = repo.with("DEVRAG_JUNIT", repo.outside("junit.xml").display()).with("PYTHONPATH", "src");
    if values["worktree.setup"].as_str().is_some_and(|setup| setup.contains("pip install")) {
        // Or set-up would install into the user's own Python.
        let path = top.sh("python3 -m venv --system-site-packages venv; echo $PWD/venv/bin:$PATH");
        by_hand = by_hand.with("PATH", path);
    }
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

/// The test command does nothing, so this is the gates' own time, with a first checkout.
pub fn large_diff() {
    let [small, large] = [500, 5000].map(|files| median((0..3).map(|_| seconds_to_judge(files))));
    report("verify, 5,000 changed files (s)", large, ..=2.0, "");
    report("  against 500", large / small, ..=12.0, &format!("{small:.2} s"));
}

/// Each file is edited, and all are in one folder.
fn seconds_to_judge(files: usize) -> f64 {
    let repo = Shell::crew("", "true", 0);
    for start in [0, 1] {
        for number in 0..files {
            let body = format!(
                "total = {start}\n    for item in items:\n        total += item * factor\n    return total + {number}"
            );
            repo.write(format!("src/m{number}.py"), &format!("def scale_{number}(items, factor):\n    {body}\n"));
        }
        repo.sh("git add -A; git -c gc.auto=0 -c maintenance.auto=false commit -qm Scale");
    }
    seconds(|| repo.ok("verify --base HEAD^ --head HEAD"))
}
