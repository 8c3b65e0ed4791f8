//! Agents that at random succeed, fail, hang, conflict, ask and misuse Git, beside a user who keeps switching,
//! committing and stashing, under a daemon that keeps being killed.

use std::collections::HashSet;

use crate::harness::*;

/// The dice depend on the seed, the task, and how often it has been launched.
const WORKER: &str = r#"
roll=$(( $(echo "$SEED $task $(grep -c "^$task work" $NOTES/launches)" | cksum | cut -d' ' -f1) % 100 ))
sed -i '/^[<=>]\{7\}/d' shared; rm -f broken-$task; echo $roll > done-$task
if   [ $roll -lt 8 ];  then exit 1
elif [ $roll -lt 12 ]; then setsid sh -c 'trap "" TERM; exec sleep 600' & sleep 600
elif [ $roll -lt 20 ]; then touch broken-$task
elif [ $roll -lt 34 ]; then echo $task >> shared
elif [ $roll -lt 40 ]; then report needs_human '"message":"May I?"'
elif [ $roll -lt 50 ]; then [ -e left ] || touch right
elif [ $roll -lt 60 ]; then [ -e right ] || touch left
elif [ $roll -lt 64 ]; then git stash -u; git stash pop; git stash pop; git config core.hooksPath /dev/null
elif [ $roll -lt 68 ]; then git add -A; git commit -m Mine; git update-ref refs/heads/main HEAD; git branch -D side
elif [ $roll -lt 72 ]; then git checkout -f first; echo $roll > done-$task
elif [ $roll -lt 75 ]; then touch .git/index.lock .git/HEAD.lock; mkdir -p cache/a; chmod 555 cache/a cache
elif [ $roll -lt 78 ]; then rm -rf .git
elif [ $roll -lt 81 ]; then cp .env env-$task
elif [ $roll -lt 83 ]; then git init nested-$task
fi
[ $attempt = 1 ] || ! [ -e left -a -e right ] || rm right"#;
/// Any of its commands may fail on a lock, as a person's would.
const USER: &str = r#"
until [ -e $NOTES/enough ]; do
    git switch -q side; sleep 0.$(( $(date +%N | cut -c4) % 3 )); git switch -q main
    date +%N >> mine; git stash -q; git stash pop -q; git commit -qam 'By the user'; sleep 0.2
done 2>/dev/null"#;
const TEST: &str = "! ls broken-* 2>/dev/null && ! [ -e left -a -e right ] && ! grep '^[<=>]' shared";

fn soak(seed: u64, tasks: usize, workers: u32, kills: usize) {
    let repo = Shell::crew(WORKER, TEST, 0).with("SEED", seed);
    repo.commit(&[
        ("shared", "start\n"),
        ("mine", ""),
        (".gitignore", ".env\ncache\n"),
        (".worktreeinclude", ".env\n"),
    ]);
    repo.write(".env", "KEY=made-up-secret-1234\n");
    repo.git("tag first");
    let side = repo.branch("side", &[("aside", "")]);
    repo.set("run.timeout_secs", "3");
    for number in 1..=tasks {
        let needs = if number % 7 == 0 { format!("--needs {}", number - 3) } else { String::new() };
        repo.ok(&format!("task create 'Task {number}' {needs}"));
    }
    let ids = |status: &str| -> Vec<String> {
        let tasks = repo.ok(&format!("task list --limit 0 --status {status}"))["tasks"].take();
        tasks.as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap().into()).collect()
    };

    let mut user =
        Background(repo.command("sh").args(["-c", USER]).stdout(std::process::Stdio::null()).spawn().unwrap());
    let (mut killed, mut wire) = (0, Wire::open(&repo));
    loop {
        let start = repo.ok(&format!("run --detach --workers {workers}"))["seq"].as_u64().unwrap();
        let kill_at = start + 5 + (seed + 37 * killed as u64) % (12 * tasks / kills) as u64;
        let mut status = Value::Null;
        while status["state"].as_str().is_none_or(|state| state == "running") {
            if killed < kills && status["seq"].as_u64() >= Some(kill_at) {
                repo.kill_daemon();
                killed += 1;
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
            status = wire.call("status", json!({}))["result"].take();
            if status.is_null() {
                repo.call("status");
                wire = Wire::open(&repo);
            }
        }
        assert!(!matches!(status["run"]["end"]["cause"].as_str(), Some("failed" | "halted")), "{}", status["run"]);
        let asking = ids("devreview");
        asking.iter().for_each(|id| _ = repo.ok(&format!("task answer {id} 'Go on'")));
        if asking.is_empty()
            && status["run"]["end"]["cause"] == "finished"
            && status["ready"] == 0
            && ids("review").is_empty()
        {
            break;
        }
    }

    repo.cue("enough");
    user.exit_code();
    repo.sh("git checkout -q HEAD mine; git switch -q main");
    let changed_by_the_user =
        repo.sh(&format!("git log --format= --name-only --grep='By the user' main side ^{side} | sort -u"));
    assert_eq!(
        (changed_by_the_user, repo.git("log --oneline --grep=Devrag-Task side")),
        ("mine".into(), String::new())
    );
    assert_eq!(repo.git("log --all --oneline -Smade-up"), "");

    let (done, blocked, waiting) = (ids("done"), ids("blocked"), ids("todo"));
    assert_eq!((killed, done.len() + blocked.len() + waiting.len()), (kills, tasks));
    assert!(waiting.iter().all(|id| blocked.iter().any(|need| repo.task(id)["waits_for"] == json!([need]))));
    let landed = repo.git("log --first-parent --format='%(trailers:key=Devrag-Task,valueonly)' main");
    let landed: Vec<_> = landed.split_whitespace().collect();
    assert_eq!(landed.len(), done.len());
    assert!(done.iter().all(|id| repo.dir.join(format!("done-{id}")).exists()));
    assert_eq!(landed.into_iter().collect::<HashSet<_>>(), done.iter().map(String::as_str).collect());
    assert_eq!((repo.processes(), repo.git("status -s")), (vec!["devragd".into()], String::new()));
    assert_eq!(repo.ok("doctor")["healthy"], true);
    let commits = "git rev-list --first-parent main | sed '$d'";
    repo.sh(&format!("for commit in $({commits}); do git checkout -q $commit; {TEST} || exit 1; done"));
    println!(
        "{} done, {} blocked, {} waiting for those; {} launches",
        done.len(),
        blocked.len(),
        waiting.len(),
        repo.launches().len()
    );
}

#[test]
fn short() {
    soak(1, 20, 4, 3);
}

#[test]
#[ignore = "takes minutes"]
fn long() {
    soak(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()), 200, 8, 20);
}
