//! Showing one of 10,000 tasks in other trackers, where they are on the PATH.

use crate::*;

const TASKS: usize = 10_000;

pub fn compare() {
    let repo = backlog(TASKS).with("TASKRC", "/dev/null").with("TASKDATA", "../taskwarrior");
    let ours = median((0..50).map(|_| process_seconds(&mut repo.devrag("task show T-504"))));
    let peer = |program: &str, set_up: &dyn Fn(), show: &str| {
        let Ok(version) = repo.command(program).arg("--version").output() else {
            return println!("{program} is not installed");
        };
        set_up();
        let theirs = median((0..3).map(|_| process_seconds(repo.command(program).args(show.split(' ')))));
        let what = format!("`{program} {show}` {} / devrag", String::from_utf8_lossy(&version.stdout).trim());
        report(&what, theirs / ours, 1.0.., &format!("{:.0} ms against {:.1}", theirs * 1e3, ours * 1e3));
    };
    let taskwarrior = || {
        let line = |number| {
            format!(
                "[description:\"Task number {number}. {}\" entry:\"1700000000\" status:\"pending\" uuid:\"00000000-0000-4000-8000-{number:012}\"]\n",
                body()
            )
        };
        repo.write("../taskwarrior/pending.data", &(1..=TASKS).map(line).collect::<String>());
    };
    peer("task", &taskwarrior, "504 info");
    let backlog_md = || {
        repo.write(
            "backlog/config.yml",
            "project_name: bench\nremote_operations: false\ncheck_active_branches: false\n",
        );
        for number in 1..=TASKS {
            let text = format!(
                "---\nid: task-{number}\ntitle: Task number {number}\nstatus: To Do\n---\n\n## Description\n\n{}\n",
                body()
            );
            repo.write(format!("backlog/tasks/task-{number} - Task.md"), &text);
        }
    };
    peer("backlog", &backlog_md, "task 504 --plain");
}
