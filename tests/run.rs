//! A backlog goes in, and merged commits come out.

use crate::harness::*;

#[test]
fn the_demo_needs_no_identity_and_leaves_nothing() {
    let shell = Shell::bare();
    shell.sh("rm home/.gitconfig; mkdir tmp");
    assert_has(shell.with("TMPDIR", shell.outside("tmp").display()).sh("devrag demo"), "scripted");
    assert_eq!(shell.sh("ls -A tmp home"), "home:\n\ntmp:");
}

#[test]
fn tasks_land_in_dependency_order_as_one_commit_each() {
    let repo = Shell::crew("[ $task != T-3 ] || cat T-1 T-2 || exit 1; echo x > $task", "true", 2);
    repo.agent("manager", "echo edited > README; report approve")
        .ok("task create Join --needs 1,2 --criterion 'Both parts'");
    let events = repo.sh("devrag run --workers 3 --ndjson");
    assert_has(events.lines().last().unwrap(), r#""type":"run_finished""#);
    assert_eq!(repo.ok("status")["counts"]["done"], 3);
    assert_eq!(repo.git("log -1 --format=%B"), "Join (T-3)\n\nCriteria:\n- Both parts\n\nDevrag-Task: T-3");
    assert_eq!(
        repo.sh("git rev-list --first-parent --count main; git branch; git status -s; cat README"),
        "4\n* main\nhello"
    );
    assert_has(repo.note("prompt-T-3-work"), "1. Both parts");
    assert_has(repo.note("prompt-T-3-work"), "Stopping to ask is better than forcing a pass");
    assert_has(repo.note("prompt-T-3-review"), "+++ b/T-3");
}

#[test]
fn saying_done_is_not_enough_and_the_next_prompt_says_why() {
    let repo = Shell::crew(
        "[ $task = T-1 ] || touch broken; report done",
        "! [ -e broken ] || { echo $((6 * 7)) left; false; }",
        2,
    );
    assert_eq!(repo.set("run.max_attempts", "2").exits(5, "run")["counts"]["blocked"], 2);
    assert_eq!(repo.launches(), ["T-1 work 1", "T-1 work 2", "T-2 work 1", "T-2 work 2"]);
    assert_has(repo.note("prompt-T-1-work"), "no file differs");
    assert_has(repo.note("prompt-T-2-work"), "42 left");
    assert_eq!(repo.git("rev-list --count main"), "1");
}

#[test]
fn a_manager_sends_back_and_approves_only_by_its_report() {
    let repo = Shell::crew("echo x > $task-$attempt", "true", 2);
    let manager = r#"case $task-$attempt in T-1-1) report rework '"message":"No test"';; T-1-*) report approve;; *) echo approve;; esac"#;
    repo.agent("manager", manager).exits(3, "run");
    assert_has(repo.note("prompt-T-1-work"), "No test");
    assert_eq!(repo.sh("ls"), "README\nT-1-1\nT-1-2");
    assert_has(repo.reason("2"), "no verdict");
}

#[test]
fn a_question_waits_while_other_work_goes_on_and_its_answer_is_picked_up() {
    let worker = r#"case $task in
        T-1) grep -q 'Use SQLite' $prompt && touch $task || report needs_human '"message":"Which database?"';;
        T-2) await answered; touch $task;;
        *) touch $task;;
    esac"#;
    let repo = Shell::crew(worker, "true", 2);
    repo.set("notify.command", "cat >> $NOTES/notified");
    let mut run = repo.start("run --workers 2");
    wait_for("the question", || repo.reason("1") == "Which database?");
    repo.sh("devrag task answer 1 'Use SQLite'; devrag task create Late");
    wait_for("both to land", || repo.exits(6, "status")["counts"]["done"] == 2);
    repo.cue("answered");
    assert_eq!(run.exit_code(), Some(0));
    let types: Vec<_> =
        repo.note("notified").lines().map(|line| line.parse::<Value>().unwrap()["type"].take()).collect();
    assert_eq!(types, ["task_transitioned", "run_finished"]);
}

#[test]
fn it_can_pause_at_the_first_question() {
    let repo = Shell::crew("report needs_human", "true", 3);
    assert_eq!(repo.exits(3, "run --pause-on-needs-human")["counts"]["todo"], 2);
}

#[test]
fn without_tests_or_by_choice_a_human_approves() {
    let repo = Shell::crew("touch $task", "true", 1);
    repo.set("review.by", "human").exits(3, "run");
    repo.ok("config unset test.command");
    repo.set("review.by", "gates").ok("task create Untested");
    repo.exits(3, "run");
    assert_has(repo.reason("2"), "no test command");
    assert_has(repo.text("status"), "$ devrag task approve T-2");
    assert_eq!(repo.sh("ls"), "README");
    assert_eq!(repo.ok("task approve 2")["task"]["verified"], false);
    assert_eq!(repo.set("test.command", "true").ok("task approve 1")["task"]["verified"], true);
}

#[test]
fn a_run_needs_an_agent_and_leaves_what_is_not_its_own() {
    let repo = Shell::repo();
    repo.sh("devrag task create Dropped; devrag task create Stranded --needs 1; devrag task create Mine; devrag task assign 3 me");
    repo.refused("AgentNotConfiguredError", "run");
    repo.agent("worker", "touch $task").ok("task transition 1 cancelled");
    assert_has(repo.exits(5, "run")["attention"][0]["reason"].to_string(), "needs T-1, which is cancelled");
    assert!(repo.launches().is_empty());
}

#[test]
fn with_one_worker_two_runs_give_the_same_events() {
    let story = |_| {
        let repo = Shell::crew(
            "[ $task-$attempt = T-2-1 ] && touch broken || rm -f broken; touch $task",
            "! [ -e broken ]",
            3,
        );
        repo.agent("manager", "report approve").ok("run");
        let events = repo.events().into_iter();
        events
            .map(|it| json!([it["seq"], it["type"], it["task"], it["actor"], it["edge"], it["reason"]]))
            .collect::<Vec<_>>()
    };
    let stories = at_once(2, story);
    assert_eq!(stories[0], stories[1]);
}
