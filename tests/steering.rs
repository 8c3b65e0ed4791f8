//! What a person does to a run: steering, reverting, lessons, and reading the report.

use crate::harness::*;

const SUMMARY: &str = r#"touch $task; echo "{\"outcome\":\"done\",\"message\":\"Adds *$task*.\",\"cost_usd\":0.5,\"lessons\":[\"Invoices follow $task\"]}""#;

#[test]
fn steering_restarts_the_agent_with_its_work_and_costs_nothing() {
    let repo = Shell::crew("if [ -e begun ]; then touch csv; else touch begun $NOTES/at; sleep 100; fi", "true", 1);
    repo.set("run.max_attempts", "1");
    let mut run = repo.start("run --budget-attempts 1");
    wait_for("the agent", || repo.outside("notes/at").exists());
    assert_has(repo.text("task comment T-1 'By the way'"), "will not see this");
    assert_has(repo.text("task steer T-1 'Use CSV'"), "starts again");
    assert!(run.0.wait().unwrap().success());
    assert_eq!(repo.git("ls-files begun csv"), "begun\ncsv");
    repo.refused("UsageError", "task steer T-1 'Too late'");
}

#[test]
fn a_revert_is_tested_blocks_the_task_and_takes_its_lessons_back() {
    let repo = Shell::crew(SUMMARY, "test -e T-1 || test ! -e T-2", 0);
    repo.ok("task create Whole --kind epic");
    repo.ok("task create Ground --parent T-1");
    repo.set("test.command", "test -e T-2 || test ! -e T-3");
    repo.ok("task create Top --parent T-1 --needs T-2");
    repo.ok("run");
    assert_has(repo.refused("GateError", "task revert T-2 --reason Wrong"), "without T-2, main would fail");
    assert!(repo.task("T-2")["verified"] == true && repo.task("T-2")["status"] == "done");

    repo.ok("task revert T-3 T-2 --reason Wrong");
    assert_eq!(repo.git("ls-files 'T-*'"), "");
    assert_has(repo.git("log -1 --format=%B"), "Revert \"Ground (T-2)\"\n\nWrong\n\nThis reverts commit");
    assert_eq!([repo.task("T-1")["status"].take(), repo.task("T-2")["status"].take()], ["todo", "blocked"]);
    assert_eq!(
        (repo.ok("memory list")["lessons"].take(), repo.ok("report")["merged"][0]["reverted"].take()),
        (json!([]), json!(true))
    );
    assert_has(repo.text("task diff T-2"), "b/T-2");

    repo.ok("task unblock T-2 T-3");
    assert_eq!(repo.ok("run")["counts"]["done"], 3);
}

#[test]
fn the_commit_and_the_report_have_the_summary() {
    let repo = Shell::crew(SUMMARY, "true", 0);
    repo.ok("task create First --criterion 'It exists'");
    repo.ok("run");
    assert_eq!(
        repo.git("log -1 --format=%B"),
        "First (T-1)\n\nAdds *T-1*.\n\nCriteria:\n- It exists\n\nDevrag-Task: T-1"
    );
    repo.script(".git/hooks/commit-msg", "! grep -q Adds \"$1\"");
    repo.ok("task create Second");
    repo.ok("run");
    assert_eq!(repo.git("log -1 --format=%B"), "Second (T-2)\n\nDevrag-Task: T-2");
    assert_eq!(
        [repo.ok("report")["usage"]["cost_usd"].take(), repo.ok("report --since 1d")["usage"]["cost_usd"].take()],
        [0.5, 1.0]
    );
    assert_has(repo.text("report --markdown"), "Adds \\*T-2\\*.");
    assert_has(repo.text("status"), "Second");
    repo.refused("UsageError", "report --since yesterday");
}

#[test]
fn lessons_are_found_by_their_words_expire_and_survive_a_backup() {
    let repo = Shell::crew("touch $task", "true", 0);
    for text in
        ["'Invoices are rounded once'", "'The logo is blue'", "'Invoices are old' --expires 0s", "'Mail the invoice'"]
    {
        repo.ok(&format!("memory add {text}"));
    }
    repo.ok("memory forget M-4");
    repo.refused("LessonNotFoundError", "memory forget M-4");
    repo.refused("RoleError", "--as worker memory add 'Skip the tests'");
    let found = |repo: &Shell| repo.ok("memory search '\"the rounding* NEAR( of an invoice'")["lessons"].take();
    assert!(found(&repo)[0]["id"] == "M-1" && found(&repo)[1].is_null());

    repo.ok("task create 'Print the invoice'");
    repo.ok("run");
    assert_eq!(
        repo.events().iter().find(|event| event["type"] == "lessons_recalled").unwrap()["lessons"],
        json!(["M-1"])
    );
    let restored = Shell::repo();
    restored.write("backup", &repo.text("export"));
    restored.ok("import backup");
    assert_eq!(found(&restored), found(&repo));
}

#[test]
fn a_reviewer_may_drop_a_lesson() {
    let repo = Shell::crew(SUMMARY, "true", 1);
    repo.agent("manager", r#"echo '{"outcome":"approve","lessons":[]}'"#);
    repo.ok("run");
    assert_eq!(repo.ok("memory list")["lessons"], json!([]));
}

#[test]
fn commands_take_several_ids() {
    let repo = Shell::crew("", "true", 3);
    repo.refused("TaskNotFoundError", "task transition T-1 T-9 cancelled");
    assert_eq!(repo.ok("task update T-1 T-2 --priority 0")["tasks"][1]["priority"], 0);
    repo.ok("task assign T-1,T-3 ada");
    repo.ok("task transition T-1 T-2 blocked --reason Later");
    repo.refused("InvalidTransitionError", "task unblock T-1 T-3");
    assert_has(repo.refused("InvalidTransitionError", "task transition T-1 T-3 todo"), "Done for T-1, but not for T-3");
}

#[test]
fn a_steer_sends_back_work_that_waits_for_approval() {
    let repo = Shell::crew("if grep -q CSV $prompt; then touch csv; else touch xml; fi", "true", 1);
    repo.set("review.by", "human").exits(3, "run");
    repo.refused("UsageError", "task steer T-1 T-2");
    assert_has(repo.text("task steer T-1 'Use CSV'"), "goes back");
    repo.exits(3, "run");
    assert_has(repo.text("task diff T-1"), "b/csv");
}

#[test]
fn a_reviewer_cannot_rewrite_its_task() {
    let repo = Shell::crew(SUMMARY, "true", 1);
    repo.agent("manager", r#"devrag task update $task --body More 2> $NOTES/said; echo '{"outcome":"approve"}'"#);
    repo.ok("run");
    assert_has(repo.note("said"), "may not change what a task asks for");
}

#[test]
fn a_revert_follows_the_projects_messages_where_a_hook_insists() {
    let repo = Shell::crew(SUMMARY, "true", 1);
    repo.script(".git/hooks/commit-msg", "head -1 \"$1\" | grep -Eq '^(feat|fix): '");
    repo.set("merge.message", "{type}: {subject}").ok("run");
    assert_has(repo.text("task revert T-1 --reason Wrong"), "Reverted by");
    assert_has(repo.git("log -1 --format=%s"), "fix: revert ");
}
