//! The one way that state changes: an event is applied, and the indexes follow.

use std::sync::Arc;

use devrag_proto::{AttemptEnd, Change, Event, Run, RunEnd, SCHEMA_VERSION, Status, TaskId, Time, Transition, Usage};
use imbl::OrdSet;

use super::index::Entry;
use super::{Record, State, Unpushed};

const MERGES_NAMED: usize = 10;

/// An event that this log cannot have held. The state is then unfit for use.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadEvent {
    #[error("event {found} stands where event {expected} should")]
    Gap { expected: u64, found: u64 },
    #[error("event {0} comes from a newer version of devrag")]
    Newer(u64),
    #[error("event {0} does not follow from the events before it")]
    Unfounded(u64),
}

impl State {
    pub fn apply(&mut self, event: &Event) -> Result<(), BadEvent> {
        self.check(event)?;
        self.apply_to_run(event);
        self.head.lessons.apply(event);
        match (event.task, &event.change) {
            (Some(id), Change::TaskCreated { spec, .. } | Change::TaskImported { spec, .. }) => {
                let mut record = Record::new(id, spec.clone(), event);
                record.apply(event);
                self.head.task_count += 1;
                self.head.counts[record.status as usize] += 1;
                self.changed.insert(id);
                self.keep_in_memory(record);
            }
            (Some(id), _) => self.apply_to_task(id, event),
            (None, _) => {}
        }
        // Imported events bear the times of their source.
        (self.head.seq, self.head.time) = (event.seq, self.head.time.max(event.time));
        Ok(())
    }

    /// A log may come from a file, so nothing in it is taken on trust.
    fn check(&self, event: &Event) -> Result<(), BadEvent> {
        if event.seq != self.head.seq + 1 {
            return Err(BadEvent::Gap { expected: self.head.seq + 1, found: event.seq });
        }
        if event.schema_version > SCHEMA_VERSION || event.change == Change::Unknown {
            return Err(BadEvent::Newer(event.seq));
        }
        let exists = |id: &TaskId| self.get(*id).is_ok();
        let founded = match (event.task.map(|id| self.get(id)), &event.change) {
            (_, Change::TaskImported { status: Status::InProgress, .. }) => false,
            (_, Change::TaskCreated { .. } | Change::TaskImported { .. }) => event.task == Some(self.next_id()),
            (None | Some(Ok(_)), Change::LessonLearned { lesson, .. }) => *lesson == self.next_lesson_id(),
            (None, change) => matches!(
                change,
                Change::RunStarted { .. }
                    | Change::RunLimited { .. }
                    | Change::RunFinished { .. }
                    | Change::PushFinished { .. }
                    | Change::PushDropped
                    | Change::RemoteLost { .. }
                    | Change::RemoteBack
                    | Change::LessonForgotten { .. }
            ),
            (Some(Err(_)), _) => false,
            (Some(Ok(record)), Change::TaskTransitioned(Transition { from, to, lease, .. })) => {
                *from == record.status
                    && record.delivery.queued().is_none()
                    && lease.is_some() == (*to == Status::InProgress)
            }
            (Some(Ok(record)), Change::MergeStarted { .. }) => {
                matches!(record.status, Status::Review | Status::Devreview)
            }
            (Some(Ok(record)), Change::RevertStarted { .. }) => record.delivery.merged().is_some(),
            (Some(Ok(record)), Change::NeedAdded { need }) => exists(need) && !self.needs(record.id, *need),
            (Some(Ok(record)), Change::NeedRemoved { need }) => exists(need) && self.needs(record.id, *need),
            (Some(Ok(record)), Change::ParentSet { parent }) => {
                parent.iter().all(|parent| exists(parent) && !self.is_within(*parent, record.id))
            }
            (Some(Ok(_)), _) => true,
        };
        if founded { Ok(()) } else { Err(BadEvent::Unfounded(event.seq)) }
    }

    fn apply_to_task(&mut self, id: TaskId, event: &Event) {
        let (was, old_parent) = (self[id].status, self[id].parent);
        self.edit(id, |record| record.apply(event));
        let is = self[id].status;
        self.head.counts[was as usize] -= 1;
        self.head.counts[is as usize] += 1;
        match event.change {
            Change::NeedAdded { need } => {
                self.edit(need, |need| _ = need.dependents.insert(id));
                self.count_need(id, None, Some(self[need].status));
            }
            Change::NeedRemoved { need } => {
                self.edit(need, |need| _ = need.dependents.remove(&id));
                self.count_need(id, Some(self[need].status), None);
            }
            Change::ParentSet { parent } => {
                if let Some(old_parent) = old_parent {
                    self.edit(old_parent, |record| _ = record.subtasks.remove(&id));
                }
                if let Some(parent) = parent {
                    self.edit(parent, |record| _ = record.subtasks.insert(id));
                }
                self.count_open_subtasks(old_parent, -i32::from(is.is_open()));
                self.count_open_subtasks(parent, i32::from(is.is_open()));
                self.spread_holding_back(id);
            }
            Change::TaskTransitioned(_) => {
                self.head.escalations += u64::from(is == Status::Devreview);
                self.count_open_subtasks(old_parent, i32::from(is.is_open()) - i32::from(was.is_open()));
                if !was.is_open() || !is.is_open() {
                    for dependent in self.dependents(id).collect::<Vec<_>>() {
                        self.count_need(dependent, Some(was), Some(is));
                    }
                }
            }
            _ => {}
        }
    }

    fn count_open_subtasks(&mut self, parent: Option<TaskId>, step: i32) {
        if let Some(parent) = parent.filter(|_| step != 0) {
            self.edit(parent, |record| record.open_subtasks = record.open_subtasks.saturating_add_signed(step));
        }
    }

    /// One of the task's needs has gone from one status to another. `None` is for a need that it did not or does not have.
    fn count_need(&mut self, id: TaskId, was: Option<Status>, is: Option<Status>) {
        let step = |counts: fn(Status) -> bool| i32::from(is.is_some_and(counts)) - i32::from(was.is_some_and(counts));
        let (unmet, cancelled) = (step(|status| status != Status::Done), step(|status| status == Status::Cancelled));
        self.edit(id, |record| {
            record.unmet_needs = record.unmet_needs.saturating_add_signed(unmet);
            record.cancelled_needs = record.cancelled_needs.saturating_add_signed(cancelled);
        });
        self.spread_holding_back(id);
    }

    /// Brings `held_back` up to date from `root` down, going no further than it changes.
    fn spread_holding_back(&mut self, root: TaskId) {
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            let record = &self[id];
            let held_back = record.unmet_needs > 0 || record.parent.is_some_and(|parent| self[parent].held_back);
            if held_back != record.held_back {
                self.edit(id, |record| record.held_back = held_back);
                pending.extend(self.subtasks(id));
            }
        }
    }

    pub(super) fn keep_in_memory(&mut self, record: Record) {
        self.index.insert(&record);
        self.expiries.extend(expiry(&record));
        self.queue.extend(place_in_queue(&record));
        self.in_memory.insert(record.id, Arc::new(record));
    }

    /// Changes a record, and moves it in every index.
    fn edit(&mut self, id: TaskId, change: impl FnOnce(&mut Record)) {
        if !self.changed.contains(&id) {
            self.changed.insert(id);
            if !self.in_memory.contains_key(&id) {
                self.keep_in_memory(self[id].clone());
            }
        }
        let record = Arc::make_mut(self.in_memory.get_mut(&id).expect("a changed task is in memory"));
        let (entry, old_expiry, old_place) = (Entry::of(record), expiry(record), place_in_queue(record));
        change(record);
        self.index.update(&entry, record);
        replace(&mut self.expiries, old_expiry, expiry(record));
        replace(&mut self.queue, old_place, place_in_queue(record));
    }

    fn apply_to_run(&mut self, event: &Event) {
        match (&event.change, event.task) {
            (&Change::RunStarted { run: number, workers, .. }, _) => {
                let fresh = Run {
                    number,
                    seq: event.seq,
                    workers,
                    started_at: event.time,
                    active_millis: 0,
                    attempts: 0,
                    merged: 0,
                    usage: Usage::default(),
                    limited_until: None,
                    outage: None,
                    end: None,
                };
                let continued = self.run().filter(|run| run.number == number).cloned();
                if continued.is_none() {
                    self.head.merged.clear();
                }
                self.head.run = Some(Arc::new(continued.map_or(fresh, |run| Run { workers, end: None, ..run })));
                return;
            }
            (Change::MergeFinished { commit, .. } | Change::RevertFinished { commit }, Some(id)) => {
                if let Some(entry) = self[id].delivery.queued().cloned()
                    && let Some(remote) = entry.push_to
                {
                    self.head.unpushed =
                        Some(Arc::new(Unpushed { branch: entry.base, remote, commit: commit.clone(), error: None }));
                }
            }
            (Change::PushFinished { error: None } | Change::PushDropped, _) => self.head.unpushed = None,
            (Change::PushFinished { error }, _) => {
                self.head.unpushed.iter_mut().for_each(|unpushed| Arc::make_mut(unpushed).error = error.clone());
            }
            _ => {}
        }
        // Also after its end, when a human approves what it has left for them.
        if let (Change::MergeFinished { .. }, Some(run)) = (&event.change, &mut self.head.run) {
            Arc::make_mut(run).merged += 1;
            self.head.merged.extend(event.task);
            self.head.merged = self.head.merged.skip(self.head.merged.len().saturating_sub(MERGES_NAMED));
        }
        let elapsed = event.time.since(self.head.time);
        let is_steered = event.task.and_then(|id| self.get(id).ok()?.agent.running()).is_some_and(|it| it.is_steered);
        let unfinished = self.head.run.as_mut().filter(|run| run.end.as_ref().is_none_or(RunEnd::is_unfinished));
        let Some(run) = unfinished.map(Arc::make_mut) else { return };
        // A crash is only logged by the next daemon, however much later.
        if run.end.is_none() && !matches!(event.change, Change::RunFinished { end: RunEnd::Crashed, .. }) {
            run.active_millis += elapsed.as_millis() as u64;
        }
        match &event.change {
            Change::RunLimited { until } => run.limited_until = Some(*until),
            Change::RemoteLost { reason } => run.outage = Some(reason.clone()),
            Change::RemoteBack => run.outage = None,
            Change::RunFinished { end, .. } => (run.end, run.outage) = (Some(end.clone()), None),
            Change::AttemptFinished { phase, outcome, usage, .. } => {
                run.usage += *usage;
                let is_free = is_steered || matches!(outcome, AttemptEnd::Limit | AttemptEnd::Denied);
                run.attempts += u32::from(phase.is_work() && !is_free);
            }
            _ => {}
        }
    }
}

fn expiry(record: &Record) -> Option<(Time, TaskId)> {
    Some((record.lease.as_ref()?.expires_at?, record.id))
}

fn place_in_queue(record: &Record) -> Option<(u64, TaskId)> {
    Some((record.delivery.queued()?.seq, record.id))
}

fn replace<Key: Ord + Clone>(set: &mut OrdSet<Key>, old: Option<Key>, new: Option<Key>) {
    if old != new {
        if let Some(old) = old {
            set.remove(&old);
        }
        set.extend(new);
    }
}
