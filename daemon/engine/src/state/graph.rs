//! How tasks wait for each other, and whether one would wait for itself.

use std::collections::HashSet;
use std::iter::{once, successors};

use devrag_proto::{Status, TaskId};

use super::{Record, State};
use crate::moments::TaskGraph;

type Moment = crate::moments::Moment<TaskId>;
type Moments<'a> = crate::moments::Moments<'a, TaskId>;

impl TaskGraph for State {
    type Task = TaskId;

    fn needs_of(&self, id: TaskId) -> &[TaskId] {
        &self[id].needs
    }

    fn parent_of(&self, id: TaskId) -> Option<TaskId> {
        self[id].parent
    }

    fn subtasks_of(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self.subtasks(id)
    }
}

impl State {
    pub fn subtasks(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self[id].subtasks.iter().copied()
    }

    /// The subtasks that its worker has split it into, while they wait for an approval.
    pub fn proposed_parts(&self, record: &Record) -> impl Iterator<Item = TaskId> {
        let is_waiting = record.status == Status::Todo;
        self.subtasks(record.id).filter(move |part| is_waiting && self[*part].is_follow_up())
    }

    /// The tasks that need this one.
    pub fn dependents(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        self[id].dependents.iter().copied()
    }

    /// The tasks whose work this one builds on: what it and its ancestors need, its subtasks, and all below those.
    pub fn foundations(&self, id: TaskId) -> impl Iterator<Item = &Record> {
        let mut pending: Vec<TaskId> = self.lineage(id).flat_map(|record| record.needs.iter().copied()).collect();
        pending.extend(self.subtasks(id));
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(self.subtasks(next));
            Some(&self[next])
        })
    }

    /// The task, then its parent, and so on up.
    pub fn lineage(&self, id: TaskId) -> impl Iterator<Item = &Record> {
        successors(Some(&self[id]), |record| record.parent.map(|parent| &self[parent]))
    }

    /// Whether `id` is `root` or lies below it. A root with no subtasks, as most new ones are, needs no search.
    pub(super) fn is_within(&self, id: TaskId, root: TaskId) -> bool {
        id == root || self.subtasks(root).next().is_some() && self.lineage(id).any(|record| record.id == root)
    }

    pub(crate) fn needs(&self, id: TaskId, need: TaskId) -> bool {
        self[need].dependents.contains(&id)
    }

    pub(crate) fn unmet_needs(&self, record: &Record) -> impl Iterator<Item = TaskId> {
        let needs = if record.unmet_needs > 0 { &record.needs[..] } else { &[] };
        needs.iter().copied().filter(|need| self[*need].status != Status::Done)
    }

    pub fn open_subtask(&self, record: &Record) -> Option<TaskId> {
        (record.open_subtasks > 0).then(|| self.subtasks(record.id).find(|id| self[*id].status.is_open()))?
    }

    pub(crate) fn need_closes_cycle(&self, id: TaskId, need: TaskId) -> bool {
        self.waits(Moment::End(need), Moment::Start(id))
    }

    pub(crate) fn parent_closes_cycle(&self, child: TaskId, parent: TaskId) -> bool {
        self.waits(Moment::End(child), Moment::End(parent)) || self.waits(Moment::Start(parent), Moment::Start(child))
    }

    /// Searches from both ends, a link at a time, so that extending a long chain or a wide epic stays cheap.
    fn waits(&self, waiter: Moment, awaited: Moment) -> bool {
        let mut forward = walk(waiter, |moment| self.awaited_by(moment));
        let mut backward = walk(awaited, |moment| self.waiting_for(moment));
        loop {
            match (forward.next(), backward.next()) {
                (Some(ahead), Some(behind)) if ahead == awaited || behind == waiter => return true,
                (Some(_), Some(_)) => {}
                _ => return false,
            }
        }
    }

    /// The reverse of `awaited_by`.
    fn waiting_for(&self, moment: Moment) -> Moments<'_> {
        match moment {
            Moment::Start(id) => Box::new(once(Moment::End(id)).chain(self.subtasks(id).map(Moment::Start))),
            Moment::End(id) => Box::new(self.dependents(id).map(Moment::Start).chain(self[id].parent.map(Moment::End))),
        }
    }
}

/// Depth first, on the heap: a chain may be 100,000 long.
fn walk<'a>(start: Moment, next: impl Fn(Moment) -> Moments<'a>) -> impl Iterator<Item = Moment> {
    let mut seen = HashSet::new();
    let mut stack: Vec<Moments<'a>> = vec![Box::new(once(start))];
    std::iter::from_fn(move || {
        loop {
            let Some(moment) = stack.last_mut()?.next() else {
                stack.pop();
                continue;
            };
            if seen.insert(moment) {
                stack.push(next(moment));
            }
            return Some(moment);
        }
    })
}
