//! The whole state, and its plain readings.

use std::sync::Arc;

use devrag_proto::{BranchName, CommitId, Counts, Lesson, LessonId, Run, Status, Task, TaskId, Time};
use imbl::{OrdMap, OrdSet, Vector};
use serde::{Deserialize, Serialize};

use super::index::Index;
use super::lessons::Lessons;
use super::snapshot::{Borrowed, Snapshot};
use super::{Queued, Record};
use crate::Refusal;

#[derive(Clone, Debug, Default)]
pub struct State {
    pub(super) head: Head,
    /// Those that are not settled, and those that have changed since the snapshot. The indexes cover only these.
    pub(super) in_memory: OrdMap<TaskId, Arc<Record>>,
    pub(super) index: Index,
    pub(super) expiries: OrdSet<(Time, TaskId)>,
    /// The merge queue, by the `seq` of each approval.
    pub(super) queue: OrdSet<(u64, TaskId)>,
    pub(super) snapshot: Option<Arc<dyn Snapshot>>,
    /// The tasks that are not in the snapshot as they are now.
    pub(super) changed: OrdSet<TaskId>,
    pub(super) borrowed: Borrowed,
}

/// All of the state but its tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub(super) seq: u64,
    pub(super) time: Time,
    pub(super) task_count: u32,
    /// In the order of `Status::ALL`.
    pub(super) counts: [usize; Status::ALL.len()],
    pub(super) escalations: u64,
    pub(super) run: Option<Arc<Run>>,
    /// The last few that the run has merged.
    pub(super) merged: Vector<TaskId>,
    pub(super) lessons: Lessons,
    pub(super) unpushed: Option<Arc<Unpushed>>,
}

/// A merge that `merge.push` has yet to deliver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unpushed {
    pub branch: BranchName,
    pub remote: String,
    pub commit: CommitId,
    /// Why the last try failed.
    pub error: Option<String>,
}

impl State {
    /// The newest event's `seq`.
    pub fn seq(&self) -> u64 {
        self.head.seq
    }

    pub fn get(&self, id: TaskId) -> Result<&Record, Refusal> {
        if (1..=self.head.task_count).contains(&id.0) { Ok(&self[id]) } else { Err(Refusal::NotFound(id)) }
    }

    /// As `get`, but it never reads the snapshot.
    pub fn get_in_memory(&self, id: TaskId) -> Option<&Record> {
        self.in_memory.get(&id).map(Arc::as_ref)
    }

    pub fn ids(&self) -> impl Iterator<Item = TaskId> + use<> {
        (1..=self.head.task_count).map(TaskId)
    }

    /// Every task, by id. This brings the whole snapshot into memory.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.ids().map(|id| &self[id])
    }

    pub fn next_id(&self) -> TaskId {
        TaskId(self.head.task_count + 1)
    }

    pub fn counts(&self) -> Counts {
        Status::ALL.into_iter().zip(self.head.counts).collect()
    }

    /// The active run, or else the last one.
    pub fn run(&self) -> Option<&Run> {
        self.head.run.as_deref()
    }

    pub fn active_run(&self) -> Option<&Run> {
        self.run().filter(|run| run.end.is_none())
    }

    pub fn merged_by_run(&self) -> impl Iterator<Item = &Record> {
        self.head.merged.iter().map(|id| &self[*id])
    }

    /// In the order of their approvals.
    pub fn queue(&self) -> impl Iterator<Item = (TaskId, &Queued)> {
        self.queue.iter().filter_map(|(_, id)| Some((*id, self[*id].delivery.queued()?)))
    }

    /// How often a task has gone to `devreview`.
    pub(crate) fn escalations(&self) -> u64 {
        self.head.escalations
    }

    pub fn unpushed(&self) -> Option<&Unpushed> {
        self.head.unpushed.as_deref()
    }

    /// When the next lease runs out.
    pub fn next_expiry(&self) -> Option<Time> {
        self.expiries.get_min().map(|(time, _)| *time)
    }

    pub(crate) fn expired(&self, now: Time) -> Vec<TaskId> {
        self.expiries.iter().take_while(|(time, _)| *time <= now).map(|(_, id)| *id).collect()
    }

    /// Expired or not.
    pub fn lesson(&self, id: LessonId) -> Result<&Lesson, Refusal> {
        self.head.lessons.kept.get(&id).map(Arc::as_ref).ok_or(Refusal::NoLesson(id))
    }

    /// Those from `first` on that have not expired, oldest first.
    pub fn lessons(&self, first: LessonId, now: Time) -> impl Iterator<Item = &Lesson> {
        self.head.lessons.kept.range(first..).map(|(_, lesson)| &**lesson).filter(move |lesson| lesson.holds_at(now))
    }

    pub fn next_lesson_id(&self) -> LessonId {
        LessonId(self.head.lessons.learned + 1)
    }

    /// The task as callers see it.
    pub fn task(&self, id: TaskId) -> Result<Task, Refusal> {
        let record = self.get(id)?;
        let mut evidence = record.work.evidence.as_deref().cloned();
        if let (Some(evidence), Some(merged)) = (&mut evidence, record.delivery.merged()) {
            evidence.batch_head = merged.batch_head.clone();
        }
        let document = record.planning.as_ref().and_then(|planning| planning.document.as_deref());
        let (document, lessons) = (document.cloned().map(Box::new), record.work.lessons().to_vec());
        Ok(Task { body: Some(record.spec.body.clone()), evidence, document, lessons, ..self.row(record) })
    }

    /// The task without its long parts.
    pub fn row(&self, record: &Record) -> Task {
        let spec = &record.spec;
        Task {
            id: record.id,
            title: spec.title.clone(),
            body: None,
            kind: spec.kind,
            priority: spec.priority,
            status: record.status,
            role: record.status.role(),
            ready: record.is_ready(),
            assignee: record.assignee().map(str::to_owned),
            parent: record.parent,
            subtasks: record.subtasks.iter().copied().collect(),
            needs: record.needs.clone(),
            waits_for: self.unmet_needs(record).collect(),
            labels: spec.labels.clone(),
            criteria: spec.criteria.clone(),
            scope: spec.scope.clone(),
            tdd: spec.tdd,
            spec: spec.specified,
            document: None,
            lessons: Vec::new(),
            red: record.work.red.clone(),
            branch: record.work.branch.clone(),
            worktree: record.work.worktree.clone(),
            commits: record.work.commits.clone(),
            reason: record.reason.clone(),
            external_id: record.origin.as_ref().map(|origin| origin.key.clone()),
            issue: record.issue().cloned(),
            pull_request: record.links.as_ref().and_then(|links| Some(links.request.as_ref()?.link.clone())),
            lease: record.lease.as_deref().cloned(),
            attempt: record.attempt().cloned(),
            failed_attempts: record.failures,
            usage: record.usage,
            evidence: None,
            merged: record.delivery.merged().map(|merged| merged.commit.clone()),
            verified: record.delivery.merged().is_some_and(|merged| merged.verified),
            created_at: record.created_at,
            updated_at: record.updated_at,
        }
    }
}

/// For ids that come from the state itself, and so exist.
impl std::ops::Index<TaskId> for State {
    type Output = Record;

    fn index(&self, id: TaskId) -> &Record {
        self.in_memory.get(&id).map_or_else(|| self.borrow_from_snapshot(id), Arc::as_ref)
    }
}
