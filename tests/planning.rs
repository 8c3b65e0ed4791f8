//! From a goal to merged work: plans, specifications, parts, and what a crash leaves of them.

use crate::harness::*;

const PLAN: &str = "[[task]]\nkey = 'store'\ntitle = 'Store'\ncriteria = ['It is kept']\n\
    [[task]]\nkey = 'search'\ntitle = 'Search'\nkind = 'chore'\nneeds = ['store']\ncriteria = ['It is found']\n";
const SPECIFICATION: &str = "summary = 'A file'\nscope = ['a']\n[[behaviour]]\ntext = 'It exists'\ncriteria = [1]\n";

/// Has the planner's next launches in this phase report these documents in turn, and then the last one again.
fn drafts(repo: &Shell, phase: &str, documents: &[&str]) {
    let lines: String =
        documents.iter().map(|text| format!("{}\n", json!({"outcome": "done", "document": text}))).collect();
    repo.write(repo.outside("notes").join(phase), &lines);
}

const PLANNER: &str =
    r#"touch stray; n=$(grep -c " $DEVRAG_PHASE " $NOTES/launches); head -$n $NOTES/$DEVRAG_PHASE | tail -1"#;

fn with_planner(worker: &str, test: &str) -> Shell {
    let repo = Shell::crew(worker, test, 0);
    repo.agent("planner", PLANNER);
    drafts(&repo, "research", &["Nothing is there yet"]);
    repo.write(repo.outside("notes/synthesize"), "{\"outcome\":\"done\",\"lessons\":[\"Files have no extension\"]}\n");
    repo
}

#[test]
fn a_plan_is_shown_edited_approved_and_worked() {
    let repo = with_planner("touch $task", "true");
    drafts(&repo, "plan", &[&PLAN.replace("['store']", "['stor']"), PLAN]);
    repo.ok("task create 'Not part of it'");
    insta::assert_snapshot!("plan", repo.text("plan 'A notebook'"));
    assert_eq!(repo.launches(), ["T-2 plan 1", "T-2 plan 2"]);

    let edited_with = |script: &str| repo.with("VISUAL", format!("sed -i {script}"));
    assert_has(edited_with("s/needs/neds/").refused("UsageError", "task edit T-2"), "neds");
    edited_with("s/Search/Find/").ok("task edit T-2");
    repo.refused("RoleError", "--as manager task approve T-2");
    assert_eq!(repo.ok("task approve T-2")["task"]["subtasks"], json!(["T-3", "T-4"]));
    assert_eq!((repo.task("T-4")["title"].take(), repo.task("T-4")["needs"].take()), (json!("Find"), json!(["T-3"])));
    repo.ok("run --only T-2");
    assert_eq!((repo.task("T-1")["status"].take(), repo.task("T-2")["status"].take()), (json!("todo"), json!("done")));
    assert_eq!(repo.git("ls-files 'T-*' stray"), "T-3\nT-4");
}

#[test]
fn a_plan_with_yes_passes_its_pipeline_on_and_joins_an_active_run() {
    let repo = with_planner("until [ -e $NOTES/go ]; do sleep 0.02; done; touch $task", "true");
    drafts(&repo, "plan", &[PLAN]);
    drafts(&repo, "spec", &[&SPECIFICATION.replace("scope", "questions = ['Which format?']\nscope")]);
    repo.ok("task create Slow");
    repo.ok("run --detach --workers 2");
    assert_eq!(repo.ok("plan 'A notebook' --yes --spec")["task"]["document"]["standing"], "approved");
    assert_eq!([repo.task("T-3")["spec"].take(), repo.task("T-4")["spec"].take()], [true, true]);
    wait_for("the question", || repo.reason("T-3") == "Which format?");
    repo.ok("stop");
}

#[test]
fn the_whole_pipeline_has_no_phase_to_skip_and_resumes_after_a_crash() {
    let worker = "case $DEVRAG_PHASE in red) echo 'test -e a' > tests/new.sh;; *) touch a;; esac";
    let repo = with_planner(worker, "cat tests/*.sh | sh");
    repo.commit(&[("tests/all.sh", "")]);
    drafts(&repo, "spec", &[SPECIFICATION]);
    let manager = r#"[ -e $NOTES/go ] || sleep 100; echo '{"outcome":"approve"}'"#;
    repo.agent("manager", manager);
    repo.ok("task create First --spec --tdd --criterion 'A exists'");
    repo.refused("TaskNotReadyError", "task claim T-1");

    repo.ok("run --detach");
    wait_for("the review", || repo.launches().len() == 3);
    repo.kill_daemon();
    repo.cue("go");
    repo.ok("run");
    let phases: Vec<_> = repo.launches().iter().map(|launch| launch.split(' ').nth(1).unwrap().to_owned()).collect();
    assert_eq!(phases.join(" "), "research spec review review red review green review synthesize");
    assert_eq!(repo.task("T-1")["scope"], json!(["a"]));
    assert_eq!(repo.ok("memory search extensions")["lessons"][0]["task"], "T-1");
}

#[test]
fn a_specification_is_linted_against_the_base_and_the_task() {
    let repo = with_planner("", "true");
    let twins = ["A", "B"].map(|name| format!("class Test{name}:\n  def test_t(self): assert 1\n"));
    repo.commit(&[
        ("src/a.py", "def subtotal(): pass"),
        ("test_a.py", &format!("def test_a(): assert 1\n{}", twins.concat())),
    ]);
    let cites = "[[cite]]\nfile = 'src/a.py'\nsymbol = 'total'\n[[cite]]\nfile = '../x'\n[[cite]]\nfile = 'lib/b.py'\nnew = true\n";
    let lists = "scope = ['src/**', '*.py', '{b.py,x/tests/a}']\ntest_edits = ['test_a.py::test_a', 'test_a.py::test_b', 'test_a', \
        'test_a.py::test_t', 'test_a.py::TestA::test_t', 'test_a.py::TestC::test_t']";
    drafts(&repo, "spec", &[&(SPECIFICATION.replace("scope = ['a']", lists).replace("[1]", "[1, 3]") + cites)]);
    repo.ok("task create First --spec --scope src --criterion One --criterion Two");
    repo.set("run.max_attempts", "1").exits(5, "run");
    insta::assert_snapshot!("lints", repo.reason("T-1"));
}

#[test]
fn a_reworded_task_is_specified_again_and_its_work_is_held_to_the_scope() {
    let repo = with_planner("touch a b", "true");
    drafts(&repo, "spec", &[SPECIFICATION, &SPECIFICATION.replace("['a']", "['a', 'b']")]);
    repo.ok("task create First --spec --criterion 'A exists'");
    repo.set("run.max_attempts", "1").exits(5, "run");
    assert_has(repo.reason("T-1"), "outside the task's scope (a)");
    repo.ok("task update T-1 --body 'And b'");
    repo.ok("task unblock T-1");
    repo.ok("run");
    assert_eq!(repo.launches()[3..], ["T-1 spec 1", "T-1 work 1", "T-1 synthesize 1"]);
}

#[test]
fn a_task_that_is_split_up_ends_with_its_parts() {
    let repo = Shell::crew(
        "if [ $task = T-1 ]; then for part in A B; do devrag task create $part --parent T-1; done; else touch $task; fi",
        "true",
        1,
    );
    assert_eq!(repo.exits(5, "run")["attention"][0]["commands"], json!(["devrag task approve T-1"]));
    repo.ok("task approve T-1");
    assert_eq!(repo.ok("run")["counts"]["done"], 3);
    assert_eq!(repo.launches(), ["T-1 work 1", "T-2 work 1", "T-3 work 1"]);
}

#[test]
fn a_worker_that_finds_nothing_to_change_asks_once() {
    let repo = Shell::crew(r#"echo '{"outcome":"done","message":"It is there"}'"#, "true", 1);
    assert_eq!(repo.exits(3, "run")["attention"][0]["commands"][0], "devrag task close T-1 --reason TEXT");
    assert!(repo.launches().len() == 1 && repo.task("T-1")["failed_attempts"] == 0);
}

#[test]
fn parts_keep_the_pipeline_and_the_scope_of_their_task_and_cannot_strand_it() {
    let repo = Shell::crew("devrag task create Part --parent T-1 --kind chore --scope '**'", "true", 0);
    repo.ok("task create Whole --tdd --scope a");
    repo.exits(5, "run");
    assert_eq!([repo.task("T-2")["tdd"].take(), repo.task("T-2")["scope"].take()], [json!(true), json!(["a"])]);
    repo.ok("task transition T-2 cancelled");
    assert_eq!(repo.exits(5, "run")["attention"][0]["commands"], json!(["devrag task update T-1 --kind task"]));
}

#[test]
fn a_plan_that_waits_is_revised_after_an_edit_or_a_steer_and_later_steers_reach_its_tasks() {
    let repo = with_planner("touch $task", "true");
    drafts(&repo, "plan", &[PLAN]);
    repo.write("../goal.md", "\u{feff}# A notebook\r\rIn one file\r\n");
    let goal = repo.ok("plan --file ../goal.md")["task"].take();
    assert_eq!([&goal["title"], &goal["body"]], ["A notebook", "# A notebook\n\nIn one file"]);
    repo.refused("UsageError", "task approve T-1 --accept nope --reason None");
    for change in ["task update T-1 --body 'A calendar'", "task steer T-1 'No search'"] {
        assert_eq!(repo.ok(change)["task"]["status"], "todo");
        repo.refused("InvalidTransitionError", "task approve T-1");
        repo.exits(3, "run");
    }
    repo.ok("task approve T-1");
    repo.ok("task steer T-1 'Use SQLite'");
    repo.ok("run");
    assert_has(repo.note("prompt-T-3-work"), "Use SQLite");
}

#[test]
fn planning_leaves_the_last_run_its_report_and_its_budget() {
    let repo = with_planner("touch $task", "true");
    drafts(&repo, "plan", &[PLAN]);
    repo.ok("task create First");
    repo.ok("task create Second");
    repo.exits(4, "run --budget-attempts 1");
    repo.ok("plan 'A notebook'");
    assert_eq!(repo.ok("report")["merged"][0]["id"], "T-1");
    repo.exits(4, "run --budget-attempts 1");
    assert_eq!(repo.launches(), ["T-1 work 1", "T-3 plan 1"]);
}

#[test]
fn a_chore_is_no_way_around_the_tests_that_its_goal_asks_for() {
    let repo = with_planner("echo 'def total(): return len(CART)' > cart.py", "true");
    drafts(&repo, "plan", &[&PLAN[PLAN.rfind("[[task]]").unwrap()..].replace("needs = ['store']\n", "")]);
    repo.ok("plan 'A cart' --tdd --yes");
    repo.exits(3, "run");
    assert_has(repo.reason("T-2"), "no test");
}

#[test]
fn a_fault_that_the_synthesis_finds_goes_to_a_human_once() {
    let repo = with_planner("touch a", "true");
    drafts(&repo, "spec", &[SPECIFICATION]);
    repo.write(repo.outside("notes/synthesize"), "{\"outcome\":\"needs_human\",\"message\":\"It leaks\"}\n");
    repo.ok("task create First --spec --criterion 'A exists'");
    assert_eq!(repo.exits(5, "run")["attention"][0]["reason"], "It leaks");
    assert_eq!(repo.launches().len(), 4);
}
