//! Processes, money and limits in a run that is left alone.

use rustix::process::Signal;

use crate::harness::*;

/// Leaves a child in a session of its own that ignores SIGTERM.
const LINGER: &str = r#"touch partial; setsid sh -c 'trap "" TERM; touch $NOTES/lingers; exec sleep 600' & sleep 600"#;

fn await_linger(repo: &Shell) {
    wait_for("the agent", || repo.outside("notes/lingers").exists());
}

#[test]
fn a_timeout_ends_the_whole_tree_and_nothing_else() {
    let repo = Shell::crew(LINGER, "true", 1);
    let _bystander = Background(repo.command("tail").args(["-f", "/dev/null"]).spawn().unwrap());
    repo.set("run.timeout_secs", "1").set("run.max_attempts", "1").exits(5, "run");
    assert_has(repo.reason("1"), "timed out after 1 s");
    assert_eq!(repo.processes().into_iter().filter(|name| name != "devragd").collect::<Vec<_>>(), ["tail"]);
}

#[test]
fn silence_is_a_stall_unless_a_child_is_busy() {
    let repo = Shell::crew(
        "if [ $task = T-1 ]; then sleep 600; else timeout 3 sh -c 'while :; do :; done'; touch a; fi",
        "true",
        2,
    );
    repo.set("run.stall_secs", "2").set("run.max_attempts", "1").set("claim.ttl_secs", "1").exits(5, "run --workers 2");
    assert_has(repo.reason("1"), "stalled");
    assert_eq!(repo.task("2")["status"], "done");
}

#[test]
fn stop_and_ctrl_c_free_the_task_and_keep_its_work() {
    for by_signal in [false, true] {
        let repo = Shell::crew(LINGER, "true", 1);
        let mut run = repo.start("run");
        await_linger(&repo);
        repo.refused("RunActiveError", "run");
        if by_signal {
            run.signal(Signal::INT)
        } else {
            drop(repo.ok("stop"))
        }
        assert_eq!((run.exit_code(), repo.processes()), (Some(130), vec!["devragd".into()]));
        repo.agent("worker", "touch rest").ok("run");
        assert_eq!((repo.sh("ls"), repo.launches().pop()), ("README\npartial\nrest".into(), Some("T-1 work 1".into())));
    }
}

#[test]
fn cancelling_a_task_ends_its_agent() {
    let repo = Shell::crew(LINGER, "true", 1);
    let mut run = repo.start("run");
    await_linger(&repo);
    repo.ok("task transition 1 cancelled");
    assert_eq!((run.exit_code(), repo.git("ls-tree --name-only task/t-1-task-1")), (Some(0), "README\npartial".into()));
}

#[test]
fn an_agent_that_hangs_after_its_report_is_judged() {
    let repo = Shell::crew("touch a; report done; sleep 600", "true", 1);
    assert_eq!(repo.set("run.timeout_secs", "1").ok("run")["counts"]["done"], 1);
}

#[test]
fn output_of_any_size_goes_to_a_capped_log_and_the_environment_nowhere() {
    let repo = Shell::crew(
        "echo first; head -c 20000000 /dev/zero | tr '\\0' '\\377'; echo; echo last ${#TOKEN}; touch a",
        "true",
        1,
    );
    repo.with("TOKEN", "s3cret-value").ok("run");
    assert_eq!(repo.sh("devrag logs 1 | tail -n 1; find ../home -name '*.log' -size +9M"), "last 12");
    assert_eq!(repo.sh("grep -rl s3cret-value .. || true"), "");
}

#[test]
fn an_agent_has_its_attempts_role_whatever_it_declares() {
    let worker = r#"for line in 'task close 1 --reason x' 'task comment 2 x' 'config set merge.push true' stop 'daemon stop'; do
        setsid env -u DEVRAG_ROLE -u DEVRAG_ACTOR devrag --json --as human $line >> $NOTES/tries
    done
    devrag task comment 1 Mine; devrag task create Follow-up; touch a"#;
    let repo = Shell::crew(worker, "true", 2);
    repo.ok("task assign 2 me");
    repo.exits(5, "run");
    assert_eq!(repo.note("tries").matches("RoleError").count(), 5);
    assert_eq!((repo.task("1")["status"].take(), repo.task("3")["status"].take()), (json!("done"), json!("blocked")));
}

#[test]
fn a_limit_pauses_and_costs_no_attempt() {
    let worker = r#"[ -e tried ] && echo 'usage limit reached' || report limit '"retry_after_secs":1'; touch tried"#;
    let repo = Shell::crew(worker, "true", 1);
    repo.set("run.max_attempts", "1").exits(4, "run --no-wait");
    repo.exits(4, "status");
    assert_eq!(repo.ok("run")["run"]["attempts"], 1);
}

#[test]
fn budgets_stop_new_work_and_costs_add_up() {
    let repo = Shell::crew(r#"touch $task; report done '"cost_usd":0.1,"output_tokens":7'"#, "true", 6);
    assert_eq!(repo.exits(4, "run --budget-usd 0.15")["counts"]["done"], 2);
    let run = repo.exits(4, "run --budget-attempts 3 --workers 4")["run"].take();
    assert_eq!(run["usage"], json!({"cost_usd": 0.3, "input_tokens": 0, "output_tokens": 21}));
    assert_eq!(repo.task("1")["usage"]["cost_usd"], 0.1);
    repo.exits(4, "run --budget-secs 0");
    repo.agent("worker", "touch $task").refused("BudgetError", "run --budget-usd 5");
    assert_eq!(repo.launches().len(), 4);
}

#[test]
fn a_broken_agent_trips_the_breaker_and_leaves_the_backlog_as_it_was() {
    let repo = Shell::crew("echo Not logged in >&2; exit 1", "true", 8);
    assert_has(repo.set("run.max_attempts", "1").refused("CircuitBreakerError", "run --workers 2"), "Not logged in");
    let tasks = repo.ok("task list")["tasks"].take();
    assert!(
        tasks.as_array().unwrap().iter().all(|task| task["ready"] == true && task["failed_attempts"] == 0),
        "{tasks}"
    );
    assert!(repo.launches().len() <= 4);
}

#[test]
fn one_task_that_breaks_its_agent_does_not_hold_up_the_others() {
    let repo = Shell::crew("[ $task != T-1 ] && touch $task", "true", 3);
    let counts = repo.exits(5, "run")["counts"].take();
    assert_eq!((&counts["done"], &counts["blocked"]), (&json!(2), &json!(1)));
}

#[test]
fn what_an_agent_prints_as_it_exits_is_read_however_late_the_daemon_wakes() {
    let worker = "touch $task $NOTES/$task; await go; seq 5000; report needs_human";
    let repo = Shell::crew(worker, "true", 8);
    let mut run = repo.start("run --workers 8");
    wait_for("the agents", || (1..=8).all(|number| repo.outside(&format!("notes/T-{number}")).exists()));
    let daemon = repo.daemon_pid().unwrap();
    signal(daemon, Signal::STOP);
    repo.cue("go");
    wait_for("the agents to exit", || repo.processes().iter().all(|name| name.starts_with("devrag")));
    signal(daemon, Signal::CONT);
    assert_eq!(run.exit_code(), Some(3));
    assert_eq!(repo.exits(3, "status")["counts"]["devreview"], 8);
}
