//! Import, export and `task edit` from the command line. The readers have tests of their own.

use crate::harness::*;

const PLAN: &str = "[[task]]\nkey = 'all'\ntitle = 'All'\nkind = 'epic'\n
[[task]]\nkey = 'api'\ntitle = 'API'\nparent = 'all'\nscope = ['src/**']\ncriteria = ['Answers']\n
[[task]]\nkey = 'db'\ntitle = 'Database'\nparent = 'all'\nscope = ['src/db/*.rs']\n
[[task]]\nkey = 'ship'\ntitle = 'Ship'\nneeds = ['all']\ncriteria = ['Shipped']\nbody = '''\nOne\nTwo'''\n";

#[test]
fn a_dry_run_shows_waves_and_doubts_and_a_resaved_plan_is_the_same_plan() {
    let repo = Shell::repo();
    repo.write("docs/plan.toml", PLAN);
    let dry = repo.ok("import docs/plan.toml --dry-run");
    assert_eq!(dry["waves"], json!([["api", "db"], ["ship"]]));
    assert_has(dry["warnings"].to_string(), "plan.toml:14: db: it has no criteria");
    assert_has(dry["warnings"].to_string(), "its scope src/db/*.rs overlaps src/** of api");
    assert!(repo.events().is_empty());

    assert_eq!(repo.ok("import docs/plan.toml")["created"], 4);
    repo.write(
        "docs/plan.toml",
        &format!("\u{feff}\n{}", PLAN.replace("kind = 'epic'", "Kind = 'Epic'")).replace('\n', "\r\n"),
    );
    let again = repo.at("docs").ok("import plan.toml");
    assert_eq!((&again["unchanged"], &again["digest"]), (&json!(4), &dry["digest"]));
    repo.refused("RoleError", "--as manager import docs/plan.toml");
}

#[test]
fn an_import_that_fails_late_leaves_nothing() {
    let repo = Shell::repo();
    repo.write("plan.toml", &format!("{PLAN}[[task]]\nkey = 'late'\ntitle = 'Late'\nlabels = [\"a\\nb\"]"));
    assert_has(repo.refused("ImportError", "import plan.toml"), "late: a label holds a line break");
    repo.sh(r"printf '\377\376[\0' > wide.toml; : > empty.json");
    assert_has(repo.refused("ImportError", "import wide.toml"), "wide.toml:1: this is not UTF-8");
    repo.refused("ImportError", "import empty.json");
    assert!(repo.events().is_empty());
}

#[test]
fn a_backup_taken_during_a_run_restores_the_history_and_only_into_an_empty_store() {
    let repo = Shell::crew("[ $task = T-1 ] || { touch $NOTES/busy; sleep 600; }; touch $task", "true", 2);
    repo.sh("devrag run --detach; until [ -e $NOTES/busy ]; do sleep 0.02; done; devrag export > ../backup; git clone -q . ../clone");
    assert_has(repo.refused("ImportError", "import ../backup"), "only into an empty store");
    let clone = repo.at("../clone");
    clone.sh("devrag init; sed '$d' ../backup > ../cut");
    assert_has(clone.refused("ImportError", "import ../cut"), "it is cut off");
    assert_eq!(clone.ok("import ../backup")["digest"], repo.ok("replay")["digest"]);
    assert!(clone.events().starts_with(&repo.events()));
    assert_eq!((clone.ok("task show 1"), clone.task("2")["ready"].take()), (repo.ok("task show 1"), json!(true)));
}

#[test]
fn task_files_are_stable_and_an_edit_of_one_comes_back() {
    let repo = Shell::repo();
    repo.sh("devrag task create First --criterion Old; devrag task create Second; devrag export --markdown tasks; git add -A; git commit -qm Tasks");
    repo.sh("devrag task comment 2 Hi; devrag export --markdown tasks");
    assert_eq!(repo.git("status -s"), " M tasks/T-2.md");
    repo.sh("sed -i s/Old/New/ tasks/T-1.md");
    assert_eq!(repo.ok("import tasks")["updated"], 1);
    assert_eq!((repo.task("1")["criteria"].take(), repo.ok("task list")["total"].take()), (json!(["New"]), json!(2)));
    repo.write("tasks/T-1.md", "Mine");
    repo.refused("FileError", "export --markdown tasks");
}

#[test]
fn an_edit_goes_through_the_engine_and_a_refused_one_is_kept() {
    let repo = Shell::repo().with("TMPDIR", ".");
    repo.sh("devrag task create First --body Words; devrag task create Second --needs 1");
    let editing = |script: &str| repo.with("EDITOR", format!("sed -i '{script}'"));
    let task =
        editing("s/First/Renamed/; s/Words/Other words/; s/status: todo/status: cancelled/").ok("task edit 1")["task"]
            .take();
    assert_eq!(json!([task["title"], task["body"], task["status"]]), json!(["Renamed", "Other words", "cancelled"]));

    for (kind, script) in [
        ("DependencyCycleError", r"s/needs: \[\]/needs: [T-2]/"),
        ("InvalidTaskIdError", "s/id: T-1/id: banana/"),
        ("InvalidTitleError", "s/title: .*/title:/"),
        ("InvalidTransitionError", "s/status: cancelled/status: done/"),
    ] {
        let reply = editing(&format!("{script}; s/Other words/Precious/")).call("task edit 1");
        reply.error(kind);
        assert_has(repo.read(reply.envelope()["error"]["data"]["path"].as_str().unwrap()), "Precious");
    }
    assert_eq!(repo.task("1"), task);
}
