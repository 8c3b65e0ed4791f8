//! A relation between tasks, such as from a parent to its subtasks.

use devrag_proto::TaskId;
use imbl::OrdSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Links(OrdSet<(TaskId, TaskId)>);

impl Links {
    pub(super) fn add(&mut self, from: TaskId, to: TaskId) {
        self.0.insert((from, to));
    }

    pub(super) fn remove(&mut self, from: TaskId, to: TaskId) {
        self.0.remove(&(from, to));
    }

    pub(super) fn has(&self, from: TaskId, to: TaskId) -> bool {
        self.0.contains(&(from, to))
    }

    pub(super) fn from(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self.0.range((id, TaskId(0))..=(id, TaskId(u32::MAX))).map(|(_, to)| *to)
    }
}
