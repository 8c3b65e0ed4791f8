//! Tasks in brief: a list, and the line that confirms a change.

use devrag_proto::methods::{Claimed, Moved, Synced, TaskList, TaskPage, TaskReply};
use devrag_proto::{Kind, Lease, Status, Task, TaskId};

use super::{counted, date_and_time, fact, listed, status};
use crate::page::{Page, dim, plain, strong, warn};

pub fn list(page: &mut Page, filter: &TaskList, found: &TaskPage) {
    if found.tasks.is_empty() {
        return page.say(nothing_found(filter));
    }
    part_of_list(page, &found.tasks, &mut Widths::default(), true);
    rest(page, found.tasks.len(), found.total);
}

/// The least widths of a list's columns, which keep its parts aligned.
#[derive(Default)]
pub struct Widths {
    id: usize,
    status: usize,
    remark: usize,
}

impl Widths {
    pub fn for_ids_up_to(id: TaskId) -> Self {
        Self { id: id.to_string().len(), status: "in_progress".len(), remark: "needs ".len() + id.to_string().len() }
    }
}

pub fn part_of_list(page: &mut Page, tasks: &[Task], widths: &mut Widths, is_first: bool) {
    widths.remark = tasks.iter().map(|task| remark(task).chars().count()).fold(widths.remark, usize::max);
    let header = is_first.then(|| ["ID", "PRI", "STATUS", "", "TITLE"].map(dim).to_vec());
    let rows = tasks.iter().map(|task| {
        let priority = format!("P{}", task.priority.get());
        vec![strong(task.id), plain(priority), status(task.status), dim(remark(task)), plain(&task.title)]
    });
    page.table_at_least(&[widths.id, "PRI".len(), widths.status, widths.remark], header.into_iter().chain(rows));
}

pub fn rest(page: &mut Page, shown: usize, total: usize) {
    if total > shown {
        page.line([dim(format_args!("{shown} of {}; `--limit 0` shows them all.", counted(total, "task")))]);
    }
}

fn nothing_found(filter: &TaskList) -> &'static str {
    match filter {
        TaskList {
            status: None, role: None, parent: None, assignee: None, label: None, search: None, ready, ..
        } => {
            if *ready {
                NOTHING_READY
            } else {
                "No tasks yet. Add one with `devrag task create TITLE`."
            }
        }
        _ => "No task matches.",
    }
}

const NOTHING_READY: &str = "Nothing is ready. `devrag status` shows what is left.";

/// The one thing most worth knowing beside the status.
pub(super) fn remark(task: &Task) -> String {
    match (task.status, &task.assignee, task.waits_for.as_slice()) {
        (_, _, _) if task.kind == Kind::Epic => "epic".into(),
        (Status::Done, _, _) if !task.verified => "unverified".into(),
        (Status::Todo, _, needs @ [_, _, _, ..]) => format!("needs {} +{}", needs[0], needs.len() - 1),
        (Status::Todo, _, needs @ [_, ..]) => format!("needs {}", listed(needs).unwrap_or_default()),
        (Status::Todo, _, []) if !task.ready && task.spec && task.subtasks.is_empty() => "to specify".into(),
        (Status::Todo, _, []) if !task.ready => "waiting".into(),
        (Status::Todo | Status::InProgress, Some(assignee), _) => format!("@{assignee}"),
        (Status::Todo, None, []) => "ready".into(),
        _ => String::new(),
    }
}

pub fn changed(page: &mut Page, verb: &str, TaskReply { task, notice }: &TaskReply) {
    named(page, verb, task);
    notice.iter().for_each(|notice| page.table([vec![warn(notice)]]));
}

pub fn named(page: &mut Page, verb: &str, task: &Task) {
    page.line([plain(verb), plain(" "), strong(task.id), plain(": "), plain(&task.title)]);
}

pub fn branched(page: &mut Page, TaskReply { task, .. }: &TaskReply) {
    named(page, "Recorded the branch of", task);
    page.table(task.branch.iter().map(|branch| fact("Branch", branch)));
}

pub fn claimed(page: &mut Page, verb: &str, reply: &Claimed) {
    let Some(task) = &reply.task else { return page.say(NOTHING_READY) };
    named(page, verb, task);
    let facts = [
        task.lease.as_ref().map(|held| fact("Lease", lease(held))),
        task.branch.as_ref().map(|branch| fact("Branch", branch)),
        reply.worktree.as_ref().map(|path| fact("Worktree", path.display())),
    ];
    page.table(facts.into_iter().flatten().chain(reply.warnings.iter().map(|warning| fact("Warning", warning))));
}

pub fn moved(page: &mut Page, Moved { task, merge }: &Moved) {
    if let Some(merge) = merge {
        super::merge(page, merge);
    }
    let caveat = if task.status == Status::Done && !task.verified { " (unverified)" } else { "" };
    page.line([strong(task.id), plain(" is now "), status(task.status), dim(caveat), plain(": "), plain(&task.title)]);
    if let Some(request) = task.pull_request.as_ref().filter(|_| task.status == Status::Devreview) {
        page.table([fact("Pull request", request.url.clone())]);
    }
    if let Some(subtasks) = listed(&task.subtasks).filter(|_| task.status == Status::Todo) {
        page.table([fact("Subtasks", subtasks)]);
        page.say("`devrag run` works on them.");
    }
    if task.status == Status::Devreview && merge.as_ref().is_some_and(|merge| !merge.success) {
        let id = task.id;
        page.say(format_args!(
            "`devrag task answer {id} TEXT` has a worker resolve them; or do that on its branch, and approve. With merge.resolve_conflicts, a worker tries without asking."
        ));
    }
}

pub fn synced(page: &mut Page, Synced { base, tasks }: &Synced) {
    let changed = if tasks.is_empty() { " No task has changed." } else { "" };
    page.say(format_args!("The base is at {}.{changed}", base.short()));
    page.table(tasks.iter().map(|task| vec![strong(task.id), status(task.status), plain(&task.title)]));
}

pub fn reverted(page: &mut Page, Moved { task, merge }: &Moved) {
    if let Some(commit) = merge.as_ref().and_then(|merge| merge.commit.as_ref()) {
        page.say(format_args!("Reverted by {}. Tasks that were built on it stay in the base.", commit.short()));
    }
    moved(page, &Moved { task: task.clone(), merge: None });
}

pub(super) fn lease(lease: &Lease) -> String {
    match lease.expires_at {
        Some(time) => format!("{}, until {}", lease.id, date_and_time(time)),
        None => format!("{}, with no time limit", lease.id),
    }
}
