//! The one way that state changes: an event is applied, and the indexes follow.

use std::sync::Arc;

use devrag_proto::{AttemptEnd, Change, Event, Run, RunEnd, SCHEMA_VERSION, Status, TaskId, Transition, Usage};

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
        self.lessons.apply(event);
        match (event.task, &event.change) {
            (Some(id), Change::TaskCreated { spec, .. } | Change::TaskImported { spec, .. }) => {
                let mut record = Record::new(id, spec.clone(), event);
                record.apply(event);
                self.index.insert(&record);
                self.tasks.push_back(Arc::new(record));
            }
            (Some(id), _) => self.apply_to_task(id, event),
            (None, _) => {}
        }
        // Imported events bear the times of their source.
        (self.seq, self.time) = (event.seq, self.time.max(event.time));
        Ok(())
    }

    /// A log may come from a file, so nothing in it is taken on trust.
    fn check(&self, event: &Event) -> Result<(), BadEvent> {
        if event.seq != self.seq + 1 {
            return Err(BadEvent::Gap { expected: self.seq + 1, found: event.seq });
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
            (Some(Ok(record)), Change::NeedAdded { need }) => exists(need) && !self.dependents.has(*need, record.id),
            (Some(Ok(record)), Change::NeedRemoved { need }) => self.dependents.has(*need, record.id),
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
        match event.change {
            Change::NeedAdded { need } => {
                self.dependents.add(need, id);
                self.count_unmet_needs(id, i32::from(self[need].status != Status::Done));
            }
            Change::NeedRemoved { need } => {
                self.dependents.remove(need, id);
                self.count_unmet_needs(id, -i32::from(self[need].status != Status::Done));
            }
            Change::ParentSet { parent } => {
                old_parent.inspect(|parent| self.subtasks.remove(*parent, id));
                parent.inspect(|parent| self.subtasks.add(*parent, id));
                self.count_open_subtasks(old_parent, -i32::from(is.is_open()));
                self.count_open_subtasks(parent, i32::from(is.is_open()));
                self.spread_holding_back(id);
            }
            Change::TaskTransitioned(_) => {
                self.escalations += u64::from(is == Status::Devreview);
                self.count_open_subtasks(old_parent, i32::from(is.is_open()) - i32::from(was.is_open()));
                let step = i32::from(was == Status::Done) - i32::from(is == Status::Done);
                if step != 0 {
                    for dependent in self.dependents(id).collect::<Vec<_>>() {
                        self.count_unmet_needs(dependent, step);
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

    fn count_unmet_needs(&mut self, id: TaskId, step: i32) {
        self.edit(id, |record| record.unmet_needs = record.unmet_needs.saturating_add_signed(step));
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

    /// Changes a record, and moves it in every index.
    fn edit(&mut self, id: TaskId, change: impl FnOnce(&mut Record)) {
        let expiry = |record: &Record| record.lease.as_ref()?.expires_at.map(|time| (time, id));
        let record = Arc::make_mut(&mut self.tasks[id.0 as usize - 1]);
        let place = |record: &Record| Some((record.delivery.queued()?.seq, id));
        let (entry, expired, old_place) = (super::index::Entry::of(record), expiry(record), place(record));
        change(record);
        if old_place != place(record) {
            old_place.and_then(|key| self.queue.remove(&key));
            self.queue.extend(place(record));
        }
        self.index.update(&entry, record);
        if expired != expiry(record) {
            expired.and_then(|key| self.expiries.remove(&key));
            self.expiries.extend(expiry(record));
        }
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
                    self.merged.clear();
                }
                self.run = Some(Arc::new(continued.map_or(fresh, |run| Run { workers, end: None, ..run })));
                return;
            }
            (Change::MergeFinished { commit, .. } | Change::RevertFinished { commit }, Some(id)) => {
                if let Some(entry) = self[id].delivery.queued().cloned()
                    && let Some(remote) = entry.push_to
                {
                    self.unpushed =
                        Some(Arc::new(Unpushed { branch: entry.base, remote, commit: commit.clone(), error: None }));
                }
            }
            (Change::PushFinished { error: None } | Change::PushDropped, _) => self.unpushed = None,
            (Change::PushFinished { error }, _) => {
                self.unpushed.iter_mut().for_each(|unpushed| Arc::make_mut(unpushed).error = error.clone());
            }
            _ => {}
        }
        // Also after its end, when a human approves what it has left for them.
        if let (Change::MergeFinished { .. }, Some(run)) = (&event.change, &mut self.run) {
            Arc::make_mut(run).merged += 1;
            self.merged.extend(event.task);
            self.merged = self.merged.skip(self.merged.len().saturating_sub(MERGES_NAMED));
        }
        let elapsed = event.time.since(self.time);
        let is_steered = event.task.and_then(|id| self.get(id).ok()?.agent.running()).is_some_and(|it| it.is_steered);
        let unfinished = self.run.as_mut().filter(|run| run.end.as_ref().is_none_or(RunEnd::is_unfinished));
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
