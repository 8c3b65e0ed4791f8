//! Tasks from the command line: wiring and wording.

use crate::harness::*;

const W1: &str = "--as worker --actor w1";

#[test]
fn a_task_is_the_same_from_any_folder_and_by_any_spelling() {
    let repo = Shell::repo();
    let created = repo.ok("task create 'Add login' --criterion Works --label auth --priority 1")["task"].take();
    assert_eq!((&created["id"], &created["role"], &created["ready"]), (&json!("T-1"), &json!("worker"), &json!(true)));
    repo.sh("git worktree add -q ../linked; mkdir ../linked/sub");
    assert_eq!(repo.at("../linked/sub").task("t-1"), created);
    assert_eq!(repo.at("..").ok("task show 1 -C repo")["task"], created);
    assert_eq!(repo.events()[0]["actor"], "Tester");
    assert_eq!(repo.git("status --porcelain --ignored"), "");
}

#[test]
fn each_mistake_has_its_type_and_changes_nothing() {
    let repo = Shell::repo();
    repo.write("huge", &"x".repeat(3 << 20));
    for (kind, line) in [
        ("InvalidTaskIdError", "task show banana"),
        ("TaskNotFoundError", "task create x --needs T-1"),
        ("InvalidTitleError", "task create ' '"),
        ("UsageError", "task create x --no-such-flag"),
        ("UsageError", "task create x --actor 'a\nb'"),
        ("LimitError", "task create x --body-file huge"),
        ("FileError", "task create x --body-file missing"),
        ("RoleError", "--as worker run"),
    ] {
        repo.refused(kind, line);
    }
    assert!(repo.events().is_empty());
    repo.at("..").refused("NotARepositoryError", "task list");
    repo.git("init -q ../other");
    repo.at("../other").refused("NotInitializedError", "task list");
    assert_has(repo.text("task show 7"), "error: there is no task T-7 [TaskNotFoundError]\n hint: `devrag task list`");
}

#[test]
fn the_changelog_is_the_tasks_part_of_the_log() {
    let repo = Shell::repo();
    repo.sh("devrag task create 'Größe ändern'; devrag task create Child");
    for line in ["assign 1 w1", "comment 1 Hi", "commit 1 HEAD", "branch 1", "subtasks 1 2", "update 1 --priority 0"] {
        let before = repo.events().len();
        repo.ok(&format!("task {line}"));
        assert!(repo.events()[before..].iter().any(|event| event["task"] == "T-1"), "{line}");
    }
    let own: Vec<_> = repo.events().into_iter().filter(|event| event["task"] == "T-1").collect();
    assert_eq!(repo.ok("task show 1")["changelog"], json!(own));
    assert_eq!(repo.task("1")["branch"], "task/t-1-grosse-andern");
    assert_eq!(repo.ok("task list --parent 1")["tasks"][0]["id"], "T-2");
    repo.refused("CommitNotFoundError", "task commit 1 nowhere");
}

#[test]
fn a_claim_has_one_winner() {
    let repo = Shell::repo();
    repo.ok("task create Contested");
    let replies = at_once(12, |_| repo.call(&format!("{W1} task claim 1")));
    let losers: Vec<_> =
        replies.iter().filter(|reply| reply.code != 0).map(|it| it.error("ClaimConflictError")).collect();
    assert_eq!(losers.len(), 11);
    assert_eq!(repo.ok(&format!("{W1} task claim"))["task"], Value::Null);
}

#[test]
fn a_lease_runs_out_by_itself_and_its_holder_keeps_the_files() {
    let repo = Shell::repo();
    repo.ok("task create Slow");
    let stale = repo.ok(&format!("{W1} task claim 1 --worktree"));
    let (lease, old) = (stale["lease"].as_str().unwrap(), repo.at(stale["worktree"].as_str().unwrap()));
    old.write("draft", "mine");
    repo.ok(&format!("{W1} task renew 1 --ttl 1"));
    wait_for("the lease to run out", || repo.task("1")["status"] == "todo");

    let fresh = repo.ok(&format!("{W1} task claim --worktree"));
    assert_ne!(fresh["worktree"], stale["worktree"]);
    repo.refused("LeaseLostError", &format!("{W1} task submit 1 --lease {lease}"));
    assert_eq!((old.read("draft"), old.git("branch --show-current")), ("mine".into(), String::new()));
}

#[test]
fn a_key_repeats_the_first_answer_also_at_once_and_after_a_crash() {
    let repo = Shell::repo();
    let answers = at_once(6, |_| repo.ok("--key k task create Once"));
    let branch = repo.ok("--key b repo create-branch topic");
    repo.ok("task comment 1 Later");
    repo.kill_daemon();
    assert!(answers.iter().all(|answer| *answer == repo.ok("--key k task create Once")));
    assert_eq!(repo.ok("--key b repo create-branch topic"), branch);
    repo.refused("KeyReuseError", "--key k task create Another");
    assert_eq!(repo.ok("task list")["total"], 1);
}

#[test]
fn text_is_stored_whole_and_cannot_drive_a_terminal() {
    let repo = Shell::repo();
    let body = "\x1b[2J \x1b]0;title\x07 \u{9b}31m 修复 $(id)\r\n".repeat(3000);
    repo.write("body", &body);
    repo.ok("task create Odd --body-file body");
    assert_eq!(repo.task("1")["body"], body);
    let shown = repo.text("task show 1");
    assert!(shown.contains("修复") && !shown.contains(['\x1b', '\x07', '\u{9b}']));
    assert_eq!(repo.sh("{ devrag task show 1 2>&3; echo $? >&3; } 3>../code | head -c 1 >/dev/null; cat ../code"), "0");
}

#[test]
fn replay_reads_a_log_as_people_save_it_and_names_a_broken_line() {
    let repo = Shell::repo();
    repo.sh("devrag task create One; devrag task close 1 --reason 'By hand'; devrag task fork 1");
    let (log, live) = (repo.text("events"), repo.ok("replay"));
    repo.write("../log", &format!("\u{feff}{}", log.replace('\n', "\r\n\r\n").trim_end()));
    assert_eq!(repo.at("..").ok("replay log"), live);
    assert_eq!(repo.ok("replay --until 1")["counts"]["todo"], 1);
    repo.write("../log", &log.replacen("\"seq\":2", "\"seq\":9", 1));
    assert_has(repo.refused("ImportError", "replay ../log"), "log:2: event 9 stands where event 2 should");
}
