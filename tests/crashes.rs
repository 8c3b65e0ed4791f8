//! `kill -9` of the real daemon at each step of a run.

use crate::harness::*;

/// Counts the steps, and kills the daemon at the one that `$NOTES/crash` names.
const STEP: &str = r#"exec 9>> $NOTES/steps; flock 9
echo "$*" >&9
[ $(wc -l < $NOTES/steps) != $(cat $NOTES/crash) ] || kill -9 $(cat $NOTES/daemon)"#;

/// One task, from claim to push, with a step before and after each Git command that writes and each agent.
fn run_crashing_at(step: usize) -> Shell {
    let repo = Shell::crew("step agent; echo $task > work; step agent done", "true", 1);
    repo.agent("manager", "step manager; report approve").set("merge.push", "true");
    repo.sh("git init -q --bare ../remote; git remote add origin ../remote");
    let git = repo.sh("command -v git");
    let writes = "branch|read-tree|update-index|write-tree|commit-tree|update-ref|push".replace('|', " \"*|*\" ");
    let wrapper = format!(
        r#"case "$*" in *" {writes} "*) step before $*; {git} "$@"; code=$?; step after; exit $code;; esac; exec {git} "$@""#
    );
    repo.script("../bin/step", STEP);
    repo.script("../bin/git", &wrapper);
    repo.write("../notes/crash", &step.to_string());
    repo.write("../notes/daemon", &repo.daemon_pid().unwrap().to_string());

    // The client in the foreground has a new daemon take the run up.
    let reply = repo.call("run");
    repo.sh("rm ../bin/git");
    let at = format!("step {step}, {}", repo.note("steps").lines().nth(step.saturating_sub(1)).unwrap());
    assert_eq!(reply.code, 0, "{at}: {reply:?}");
    let run = reply.data(0)["run"].take();
    assert_eq!((&run["number"], &run["merged"]), (&json!(1), &json!(1)), "{at}");
    assert_eq!(repo.sh("cat work; git rev-list --first-parent --count main; git status -s"), "T-1\n2", "{at}");
    assert_eq!(repo.git("-C ../remote rev-parse main"), repo.git("rev-parse main"), "{at}");
    assert_eq!(repo.processes(), ["devragd"], "{at}");
    let repeated = at.contains(", agent") || at.contains(", manager");
    assert!(repo.launches().len() <= 2 + usize::from(repeated), "{at}: {:?}", repo.launches());
    repo
}

#[test]
fn a_run_survives_a_crash_at_every_step() {
    let steps = run_crashing_at(0).note("steps").lines().count();
    assert!(steps > 20);
    at_once(2, |half| {
        for step in (1 + half..=steps).step_by(2) {
            let events = run_crashing_at(step).events();
            assert!(events.iter().any(|event| event["end"]["cause"] == "crashed"), "step {step}");
        }
    });
}

#[test]
fn a_detached_run_leaves_no_process_and_the_next_takes_up_its_work() {
    let repo =
        Shell::crew(r#"touch partial; setsid sh -c 'trap "" TERM; touch $NOTES/up; exec sleep 600' & wait"#, "true", 1);
    repo.ok("run --detach");
    wait_for("the agent", || repo.outside("notes/up").exists());
    repo.kill_daemon();
    wait_for("the tree to end", || repo.processes().is_empty());
    assert_eq!(repo.agent("worker", "touch rest").ok("run")["run"]["number"], 1);
    assert_eq!(repo.sh("ls"), "README\npartial\nrest");
}

#[test]
fn a_merge_that_the_refs_cannot_settle_goes_to_a_human() {
    let repo = Shell::crew("touch $task", "true", 1);
    let pid = repo.daemon_pid().unwrap();
    repo.script(".git/hooks/post-merge", &format!("kill -9 {pid}; git reset -q --hard HEAD^"));
    repo.exits(3, "run");
    assert_has(repo.reason("1"), "reset or rewritten since");
    assert_eq!(repo.git("rev-list --count main"), "1");
}

#[test]
fn no_acknowledged_write_is_lost_to_a_kill() {
    let kills = std::env::var("KILLS").map_or(4, |count| count.parse().unwrap());
    let (repo, mut acknowledged) = (Shell::repo(), Vec::new());
    for round in 0..kills {
        let (before, pid) = (repo.ok("task list --limit 1")["total"].as_u64().unwrap(), repo.daemon_pid().unwrap());
        let wires: Vec<_> = (0..16).map(|_| std::sync::Mutex::new(Wire::open(&repo))).collect();
        let written = at_once(16, |writer| {
            let mut wire = wires[writer].lock().unwrap();
            let write = |number| {
                let title = format!("{round}-{writer}-{number}");
                let id = wire.call("task.create", json!({"title": title}))["result"]["task"]["id"].as_str()?.to_owned();
                if id == format!("T-{}", before + 50 + round % 16) {
                    signal(pid, rustix::process::Signal::KILL);
                }
                Some((id, title))
            };
            (0..).map_while(write).collect::<Vec<_>>()
        });
        acknowledged.extend(written.concat());
    }
    let tasks = repo.ok("task list --limit 0")["tasks"].take();
    for (id, title) in &acknowledged {
        assert_eq!(tasks[id[2..].parse::<usize>().unwrap() - 1]["title"], *title);
    }
    assert_eq!(repo.ok("doctor")["healthy"], true);
    println!("{kills} kills, {} acknowledged writes, none lost", acknowledged.len());
}
