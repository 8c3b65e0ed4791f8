//! `task list --tree`: subtasks under their parents, each with what it waits for.

use std::collections::{HashMap, HashSet};

use devrag_proto::methods::TaskPage;
use devrag_proto::{Task, TaskId};

use super::task::{remark, rest};
use super::{listed, status};
use crate::page::{Page, dim, plain};

/// Deeper tasks are drawn at this depth.
const DEEPEST: usize = 12;

pub fn tree(page: &mut Page, found: &TaskPage) {
    let shown: HashSet<_> = found.tasks.iter().map(|task| task.id).collect();
    let mut children: HashMap<Option<TaskId>, Vec<&Task>> = HashMap::new();
    for task in found.tasks.iter().rev() {
        children.entry(task.parent.filter(|parent| shown.contains(parent))).or_default().push(task);
    }
    let mut rows = Vec::new();
    // For each level, the siblings that are still to come, last first.
    let mut levels = Vec::from_iter(children.remove(&None));
    while let Some(siblings) = levels.last_mut() {
        let Some(task) = siblings.pop() else {
            levels.pop();
            continue;
        };
        let (own, above) = levels[1..].split_last().map_or((None, &[][..]), |(own, above)| (Some(own), above));
        let mut branch: String =
            above.iter().take(DEEPEST).map(|later| if later.is_empty() { "   " } else { "│  " }).collect();
        branch.extend(own.map(|later| if later.is_empty() { "└─ " } else { "├─ " }));
        let waits =
            listed(&task.waits_for).filter(|_| task.status.is_open()).map(|needs| format!("  (waits for {needs})"));
        let note = if waits.is_some() { String::new() } else { remark(task) };
        rows.push(vec![
            plain(format_args!("{branch}{}", task.id)),
            status(task.status),
            dim(note),
            plain(format_args!("{}{}", task.title, waits.unwrap_or_default())),
        ]);
        levels.extend(children.remove(&Some(task.id)));
    }
    page.table(rows);
    rest(page, found.tasks.len(), found.total);
}
