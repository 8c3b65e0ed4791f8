//! Taking an edge: who may, what it needs, and what follows for the task's ancestors.

use devrag_proto::{Change, Edge, Evidence, Kind, Lease, LeaseId, Role, Status, TaskId, Time, Transition, Verdict};

use super::bounds;
use super::draft::{Draft, Ruling, ensure_not_merging, ensure_within_reach};
use crate::edges::{self, Rule, Who};
use crate::refusal::list;
use crate::{Actor, Facet, Record, Refusal, State};

/// The edge that `task transition` takes to `to`.
pub fn edge_to(record: &Record, to: Status) -> Result<Edge, Refusal> {
    match edges::leaving(record.status).find(|rule| rule.to == to && rule.is_by_status()) {
        Some(rule) => Ok(rule.edge),
        // So that it is refused as a second claim.
        None if to == Status::InProgress && record.lease.is_some() => Ok(Edge::Claim),
        None => Err(Refusal::NoEdge { id: record.id, from: record.status, to }),
    }
}

/// Whether `actor` may take `edge` now. Slow steps ask before they start, and the engine again when they end.
pub fn permit(
    state: &State,
    actor: &Actor,
    id: TaskId,
    edge: Edge,
    lease: Option<LeaseId>,
) -> Result<&'static Rule, Refusal> {
    let record = state.get(id)?;
    ensure_within_reach(actor, id)?;
    ensure_not_merging(record)?;
    if let (Edge::Claim, Some(lease)) = (edge, &record.lease) {
        return Err(Refusal::Held { id, holder: lease.holder.clone() });
    }
    let holds = holds(record, actor, lease);
    if !holds && (edge == Edge::Submit || lease.is_some()) {
        return Err(Refusal::LeaseLost(id));
    }
    let rule = edges::leaving(record.status)
        .find(|rule| rule.edge == edge && (actor.role().is_none() || rule.who != [Who::Daemon]))
        .ok_or(Refusal::WrongStart { id, from: record.status, edge })?;
    let who = match actor.role() {
        Some(Role::Worker) => Who::Worker,
        Some(Role::Manager) => Who::Manager,
        Some(Role::Human) => Who::Human,
        None => Who::Daemon,
    };
    if !(rule.who.contains(&who) || holds && rule.who.contains(&Who::Holder)) {
        let allowed = list(rule.who.iter().filter(|who| **who != Who::Daemon).map(|who| who.name()), " or ");
        let (from, who) = (record.status, who.name());
        return Err(Refusal::Role(format!("`{edge}` from {from} is for the {allowed}, and you act as a {who}")));
    }
    if actor.is_spawned() && matches!(edge, Edge::Claim | Edge::Unblock) {
        return Err(Refusal::Role(format!("`{edge}` is not for a process that devrag started")));
    }
    if edge == Edge::Approve && who == Who::Manager && record.holder_name() == Some(&actor.name) {
        return Err(Refusal::Role(format!(
            "{} submitted {id}, so another manager or a human must approve",
            actor.name
        )));
    }
    if rule.to == Status::Done
        && let Some(subtask) = state.open_subtask(record)
    {
        return Err(Refusal::OpenSubtask { parent: id, subtask });
    }
    Ok(rule)
}

fn holds(record: &Record, actor: &Actor, lease: Option<LeaseId>) -> bool {
    match lease {
        Some(id) => record.lease.as_ref().is_some_and(|lease| lease.id == id),
        None => record.is_held_by(&actor.name),
    }
}

/// The transition along `rule`, with nothing added.
pub(super) fn along(rule: &Rule, from: Status) -> Transition {
    let verified = (rule.to == Status::Done).then_some(false);
    Transition { edge: rule.edge, from, to: rule.to, reason: None, lease: None, commit: None, verified }
}

impl Draft {
    pub(super) fn permit(&self, id: TaskId, edge: Edge, lease: Option<LeaseId>) -> Ruling<Transition> {
        Ok(along(permit(&self.state, &self.actor, id, edge, lease)?, self.state[id].status))
    }

    pub(super) fn claim_next(&mut self, ttl_secs: Option<u32>) -> Ruling {
        if self.actor.role() == Some(Role::Manager) {
            return Err(Refusal::Role("`claim` is for the worker or human, and you act as a manager".to_owned()));
        }
        let next = self
            .state
            .having(&Facet::Ready)
            .find(|record| record.is_free_for(&self.actor.name) && record.attempt().is_none());
        next.map(|record| record.id).map_or(Ok(()), |id| self.claim(id, ttl_secs))
    }

    pub(super) fn claim(&mut self, id: TaskId, ttl_secs: Option<u32>) -> Ruling {
        let transition = self.permit(id, Edge::Claim, None)?;
        let record = &self.state[id];
        if !record.is_free_for(&self.actor.name) {
            return Err(Refusal::Assigned { id, assignee: record.assigned_to.clone().unwrap_or_default() });
        }
        if record.spec.kind != Kind::Epic && record.lacks_a_document() {
            return Err(Refusal::SpecificationFirst(id));
        }
        if !record.is_ready() {
            return Err(Refusal::NotReady { id, why: self.why_not_ready(record) });
        }
        self.grant_lease(id, ttl_secs, transition)
    }

    pub(super) fn grant_lease(&mut self, id: TaskId, ttl_secs: Option<u32>, transition: Transition) -> Ruling {
        if self.state[id].attempt().is_some() {
            return Err(Refusal::AgentEnding(id));
        }
        let holder = self.actor.name.clone();
        let lease = Lease { id: LeaseId(self.state.seq() + 1), holder, expires_at: self.expiry(ttl_secs) };
        self.transit(id, Transition { lease: Some(lease), ..transition })
    }

    pub(super) fn renew(&mut self, id: TaskId, lease: Option<LeaseId>, ttl_secs: Option<u32>) -> Ruling {
        ensure_within_reach(&self.actor, id)?;
        if !holds(&self.state[id], &self.actor, lease) {
            return Err(Refusal::LeaseLost(id));
        }
        // An attempt's lease is the daemon's to keep alive.
        let expires_at = self.expiry(ttl_secs).filter(|_| !self.state[id].is_held_by_run());
        self.emit(id, Change::LeaseRenewed { expires_at })
    }

    pub(crate) fn submit(&mut self, id: TaskId, lease: Option<LeaseId>, evidence: Option<Evidence>) -> Ruling {
        let transition = self.permit(id, Edge::Submit, lease)?;
        let commit = match evidence {
            _ if self.state[id].lacks_a_document() => return Err(Refusal::SpecificationFirst(id)),
            Some(evidence) if evidence.verdict == Verdict::Fail => return Err(Refusal::GatesFailed(evidence.into())),
            Some(evidence) if evidence.stage != self.state[id].stage() => return Err(Refusal::Unjudged(id)),
            Some(evidence) => {
                let commit = evidence.commit.clone();
                self.as_daemon(|draft| {
                    draft.record_commit(id, evidence.commit.clone())?;
                    draft.record_evidence(id, evidence)
                })?;
                Some(commit)
            }
            None if self.state[id].work.branch.is_some() => return Err(Refusal::Unjudged(id)),
            None => None,
        };
        self.transit(id, Transition { commit, ..transition })
    }

    /// As `submit`, for the plan or specification that the holder has just written.
    pub(crate) fn submit_document(&mut self, id: TaskId) -> Ruling {
        self.transit(id, self.permit(id, Edge::Submit, None)?)
    }

    pub(super) fn unblock(&mut self, mut ids: Vec<TaskId>, reason: Option<String>) -> Ruling {
        bounds::items("the list of tasks", ids.len())?;
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().try_for_each(|id| self.take(id, Edge::Unblock, reason.clone(), None))
    }

    pub(super) fn take(&mut self, id: TaskId, edge: Edge, reason: Option<String>, lease: Option<LeaseId>) -> Ruling {
        match edge {
            Edge::Claim => return self.claim(id, None),
            Edge::Submit => return self.submit(id, lease, None),
            _ => {}
        }
        let rule = permit(&self.state, &self.actor, id, edge, lease)?;
        if edge == Edge::Validate || edge == Edge::Approve && self.state[id].work.branch.is_some() {
            return Err(Refusal::Unjudged(id));
        }
        if edge == Edge::Approve && self.state[id].lacks_a_document() {
            return Err(Refusal::NoProposal(id));
        }
        if edge == Edge::Approve && self.state[id].is_imported_without_work() {
            return Err(Refusal::ImportedWithoutWork(id));
        }
        if edge == Edge::Approve && self.state[id].spec.tdd {
            return Err(Refusal::TestsFirst(id));
        }
        let reason = reason.filter(|reason| !reason.trim().is_empty());
        match &reason {
            Some(reason) => bounds::text("the reason", reason)?,
            None if rule.needs_reason() => return Err(Refusal::NoReason(edge)),
            None => {}
        }
        self.transit(id, Transition { reason, ..along(rule, self.state[id].status) })?;
        if edge == Edge::Reopen { self.reopen_ancestors(id) } else { Ok(()) }
    }

    /// For a reason that comes from an agent or a tool.
    pub(crate) fn take_because(&mut self, id: TaskId, edge: Edge, reason: String) -> Ruling {
        self.take(id, edge, Some(bounds::clipped(reason)), None)
    }

    pub(super) fn expire_leases(&mut self) -> Ruling {
        for id in self.state.expired(self.now) {
            let reason = format!("the lease of {} ran out", self.state[id].holder_name().unwrap_or_default());
            self.take(id, Edge::Release, Some(reason), None)?;
        }
        Ok(())
    }

    pub(super) fn transit(&mut self, id: TaskId, transition: Transition) -> Ruling {
        let ended = !transition.to.is_open();
        self.emit(id, Change::TaskTransitioned(transition))?;
        self.complete_epics(self.state[id].parent.filter(|_| ended))
    }

    /// From `first` upwards, ends each epic whose subtasks have all ended, one at least as done.
    pub(super) fn complete_epics(&mut self, first: Option<TaskId>) -> Ruling {
        let mut next = first;
        while let Some(id) = next {
            let (state, record) = (&self.state, &self.state[id]);
            let complete = record.spec.kind == Kind::Epic
                && record.status.is_open()
                && !record.lacks_a_document()
                && record.open_subtasks == 0
                && state.subtasks(id).any(|subtask| state[subtask].status == Status::Done);
            if !complete {
                break;
            }
            next = record.parent;
            self.as_daemon(|draft| draft.emit(id, Change::TaskTransitioned(draft.permit(id, Edge::Complete, None)?)))?;
        }
        Ok(())
    }

    pub(crate) fn reopen_ancestors(&mut self, id: TaskId) -> Ruling {
        for ancestor in self.state.lineage(id).skip(1).map(|record| record.id).collect::<Vec<_>>() {
            ensure_not_merging(&self.state[ancestor])?;
            if !self.state[ancestor].status.is_open() {
                let reason = Some(format!("its subtask {id} was reopened"));
                self.transit(ancestor, Transition { reason, ..self.permit(ancestor, Edge::Reopen, None)? })?;
            }
        }
        Ok(())
    }

    fn expiry(&self, ttl_secs: Option<u32>) -> Option<Time> {
        ttl_secs.map(|secs| self.now.plus_secs(secs.into()))
    }

    fn why_not_ready(&self, record: &Record) -> String {
        if record.spec.kind == Kind::Epic {
            return "an epic is worked on through its subtasks".to_owned();
        }
        match self.state.open_subtask(record) {
            Some(subtask) => format!("its subtask {subtask} is open"),
            None => {
                let unmet = self.state.lineage(record.id).flat_map(|record| self.state.unmet_needs(record));
                format!("it waits for {}", list(unmet.take(10), ", "))
            }
        }
    }
}
