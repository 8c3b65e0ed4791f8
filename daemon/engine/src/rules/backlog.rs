//! Creating tasks, and changing what they ask for and how they relate.

use std::collections::HashSet;

use devrag_proto::methods::TaskUpdate;
use devrag_proto::{BranchName, Change, CommitId, Edge, Kind, Patch, Spec, Status, TaskId, limits};

use super::bounds;
use super::draft::{Draft, Ruling, ensure_not_merging, ensure_within_reach};
use crate::state::FOLLOW_UP;
use crate::{Record, Refusal};

pub(crate) const OUTDATED: &str =
    "the task was changed after the work on it began; check the work against what it asks now";

impl Draft {
    pub(super) fn create(
        &mut self,
        mut spec: Spec,
        parent: Option<TaskId>,
        needs: &[TaskId],
        forked_from: Option<TaskId>,
    ) -> Ruling {
        let id = self.state.next_id();
        // Before the task exists, so that naming its future id is a mistake like any other.
        parent.iter().chain(needs).try_for_each(|other| self.state.get(*other).map(drop))?;
        if let Some(whole) = parent.filter(|_| self.actor.is_spawned()).map(|parent| &self.state[parent].spec) {
            // Splitting a task up is no way around its pipeline or its scope.
            (spec.tdd, spec.specified) = (spec.tdd || whole.tdd, spec.specified || whole.specified);
            if !whole.scope.is_empty() {
                spec.scope = whole.scope.clone();
            }
        }
        self.emit(id, Change::TaskCreated { spec: bounds::spec(spec)?, forked_from })?;
        self.set_parent(id, parent)?;
        self.add_needs(id, needs)?;
        if self.actor.is_spawned() {
            // Otherwise a run could feed itself for ever.
            let reason = format!("filed by {} {FOLLOW_UP}", self.actor.name);
            self.as_daemon(|draft| draft.take(id, Edge::Block, Some(reason), None))?;
        }
        Ok(())
    }

    pub(super) fn fork(&mut self, id: TaskId) -> Ruling {
        let original = self.state.get(id)?;
        let parent = original.parent.filter(|parent| self.state[*parent].status.is_open());
        let needs = original.needs.clone();
        self.create(Spec::clone(&original.spec), parent, &needs, Some(id))
    }

    pub(super) fn update(&mut self, id: TaskId, update: TaskUpdate) -> Ruling {
        self.ensure_editable(id)?;
        if self.actor.is_spawned() {
            // Each change starts the work again at no cost, so a reviewer could keep a run going for ever.
            return Err(Refusal::Role("a process that devrag started may not change what a task asks for".to_owned()));
        }
        if update.no_parent && update.parent.is_some() {
            return Err(Refusal::Usage("give a parent or no parent, not both".to_owned()));
        }
        let (old, status) = (self.state[id].spec.clone(), self.state[id].status);
        let edited = |list: Option<Vec<String>>, old: &[String], add: Vec<String>, remove: &[String]| {
            let remove: HashSet<_> = remove.iter().collect();
            list.unwrap_or_else(|| old.to_vec()).into_iter().filter(|item| !remove.contains(item)).chain(add).collect()
        };
        let new = bounds::spec(Spec {
            title: update.title.unwrap_or_else(|| old.title.clone()),
            body: update.body.unwrap_or_else(|| old.body.clone()),
            kind: update.kind.unwrap_or(old.kind),
            priority: update.priority.unwrap_or(old.priority),
            labels: edited(update.labels, &old.labels, update.add_labels, &update.remove_labels),
            criteria: edited(update.criteria, &old.criteria, update.add_criteria, &update.remove_criteria),
            scope: edited(update.scope, &old.scope, update.add_scope, &update.remove_scope),
            tdd: update.tdd.unwrap_or(old.tdd),
            specified: update.spec.unwrap_or(old.specified),
        })?;
        let patch = Patch::between(&old, new);
        let becomes_epic = patch.kind == Some(Kind::Epic);
        if becomes_epic && matches!(status, Status::InProgress | Status::Review | Status::Devreview) {
            return Err(Refusal::EpicInProgress(id));
        }
        let had_proposal = self.state[id].proposed().is_some();
        if patch != Patch::default() {
            self.emit(id, Change::TaskUpdated { patch })?;
        }
        if had_proposal && self.state[id].proposed().is_none() && status == Status::Devreview {
            self.send_back_outdated(id)?;
        }
        for need in update.remove_needs {
            if self.state.needs(id, self.state.get(need)?.id) {
                self.emit(id, Change::NeedRemoved { need })?;
            }
        }
        if update.no_parent || update.parent.is_some() {
            self.set_parent(id, update.parent)?;
        }
        self.add_needs(id, &update.add_needs)?;
        self.complete_epics(becomes_epic.then_some(id))
    }

    pub(super) fn add_subtasks(&mut self, parent: TaskId, children: &[TaskId]) -> Ruling {
        bounds::items("the list of subtasks", children.len())?;
        for &child in children {
            self.ensure_editable(self.state.get(child)?.id)?;
            self.set_parent(child, Some(parent))?;
        }
        Ok(())
    }

    pub(super) fn assign(&mut self, id: TaskId, name: Option<String>) -> Ruling {
        if self.is_worker() {
            return Err(Refusal::Role("only a manager or human may assign a task".to_owned()));
        }
        self.ensure_editable(id)?;
        let assignee = name.map(|name| bounds::word("the name", &name)).transpose()?;
        self.emit(id, Change::TaskAssigned { assignee })
    }

    pub(super) fn comment(&mut self, id: TaskId, text: String) -> Ruling {
        ensure_within_reach(&self.actor, id)?;
        bounds::text("the comment", &text)?;
        self.emit(id, Change::TaskCommented { text })
    }

    pub(super) fn steer(&mut self, id: TaskId, text: String) -> Ruling {
        self.ensure_supervisor("steer a task")?;
        ensure_not_merging(&self.state[id])?;
        bounds::text("the correction", &text)?;
        bounds::at_most("the correction", text.len(), limits::CORRECTION_BYTES, "bytes")?;
        match self.state[id].status {
            // No agent would come for it otherwise.
            Status::Devreview => return self.take(id, Edge::Answer, Some(text), None),
            status if status.is_open() => {}
            status => return Err(Refusal::Usage(format!("{id} is {status}, so there is nothing to steer"))),
        }
        let mut family = vec![id];
        while let Some(id) = family.pop() {
            let is_steerable = |record: &&Record| record.status.is_open() && record.delivery.queued().is_none();
            let subtasks = self.state.subtasks(id).map(|id| &self.state[id]);
            family.extend(subtasks.filter(is_steerable).map(|record| record.id));
            self.emit(id, Change::TaskSteered { text: text.clone() })?;
            let record = &self.state[id];
            if record.status == Status::Review && record.was_claimed_by_run() && record.attempt().is_none() {
                self.send_back_outdated(id)?;
            }
        }
        Ok(())
    }

    fn send_back_outdated(&mut self, id: TaskId) -> Ruling {
        self.as_daemon(|draft| draft.take(id, Edge::Rework, Some(OUTDATED.to_owned()), None))
    }

    /// What an agent has found after the task has landed, as a follow-up for a human to decide on.
    pub(crate) fn file_concern(&mut self, id: TaskId, concern: String) -> Ruling {
        let title = format!("Look into what was found after {id} landed").parse().map_err(|_| Refusal::Moved(id))?;
        let (follow_up, concern) = (self.state.next_id(), bounds::clipped(concern));
        self.create(Spec { body: concern.clone(), ..Spec::titled(title) }, None, &[], None)?;
        self.take(follow_up, Edge::Block, Some(concern), None)
    }

    /// For a task whose worker has only filed its parts. It then ends with those.
    pub(crate) fn make_epic(&mut self, id: TaskId) -> Ruling {
        self.emit(id, Change::TaskUpdated { patch: Patch { kind: Some(Kind::Epic), ..Patch::default() } })
    }

    pub(super) fn record_commit(&mut self, id: TaskId, commit: CommitId) -> Ruling {
        ensure_within_reach(&self.actor, id)?;
        if !self.state[id].is_held_by(&self.actor.name) {
            self.ensure_unclaimed_for_worker(id)?;
        }
        if self.state[id].work.commits.contains(&commit) {
            Ok(())
        } else {
            self.emit(id, Change::CommitRecorded { commit, is_attempt: Some(false) })
        }
    }

    pub(super) fn record_branch(&mut self, id: TaskId, branch: BranchName) -> Ruling {
        let record = &self.state[id];
        if record.work.branch.as_ref() == Some(&branch) {
            return Ok(());
        }
        if !(record.work.branch.is_none() && record.is_held_by(&self.actor.name)) {
            self.ensure_editable(id)?;
        }
        self.emit(id, Change::BranchRecorded { branch })
    }

    pub(super) fn add_needs(&mut self, id: TaskId, needs: &[TaskId]) -> Ruling {
        bounds::items("the list of needs", self.state[id].needs.len() + needs.len())?;
        for &need in needs {
            if self.state.needs(id, self.state.get(need)?.id) {
                continue;
            }
            if self.state.need_closes_cycle(id, need) {
                return Err(Refusal::Cycle(id, need));
            }
            self.emit(id, Change::NeedAdded { need })?;
        }
        Ok(())
    }

    pub(super) fn set_parent(&mut self, child: TaskId, parent: Option<TaskId>) -> Ruling {
        let old = self.state[child].parent;
        if old == parent {
            return Ok(());
        }
        for id in old.into_iter().chain(parent) {
            // A worker may split the task that it holds.
            if !(Some(id) == parent && self.state.get(id)?.is_held_by(&self.actor.name)) {
                self.ensure_editable(id)?;
            }
        }
        if let Some(old) = old {
            // First, so that the old link is no part of the search for a cycle.
            self.emit(child, Change::ParentSet { parent: None })?;
            self.emit(old, Change::SubtaskRemoved { subtask: child })?;
        }
        if let Some(parent) = parent {
            if self.state.parent_closes_cycle(child, parent) {
                return Err(Refusal::Cycle(parent, child));
            }
            self.adopt(child, parent)?;
        }
        self.complete_epics(old.filter(|_| self.state[child].status.is_open()))
    }

    /// For a child that has no parent, where the link is known to close no cycle.
    pub(super) fn adopt(&mut self, child: TaskId, parent: TaskId) -> Ruling {
        if self.state[parent].status == Status::Done && self.state[child].status.is_open() {
            return Err(Refusal::OpenSubtask { parent, subtask: child });
        }
        self.emit(child, Change::ParentSet { parent: Some(parent) })?;
        self.emit(parent, Change::SubtaskAdded { subtask: child })
    }

    fn ensure_editable(&self, id: TaskId) -> Ruling {
        ensure_within_reach(&self.actor, id)?;
        self.ensure_unclaimed_for_worker(id)?;
        ensure_not_merging(&self.state[id])
    }

    /// A worker must not rewrite what it, or another, is measured against.
    fn ensure_unclaimed_for_worker(&self, id: TaskId) -> Ruling {
        if self.is_worker() && self.state[id].holder.is_some() {
            return Err(Refusal::Role(format!("{id} has been claimed, so only a manager or human may change it")));
        }
        Ok(())
    }
}
