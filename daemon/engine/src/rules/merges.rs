//! From an approval to a commit on the base: intent, then outcome.

use devrag_proto::{
    Basis, Change, CommitId, Edge, Evidence, MergeFailure, Phase, Role, Stage, Status, TaskId, Transition, Verdict,
};

use super::bounds;
use super::draft::{Draft, Ruling, ensure_not_merging, worker_may_resolve};
use super::moves::{along, permit};
use crate::{Actor, Approval, MergeCommit, Policy, Refusal, Reversal};

impl Draft {
    pub(crate) fn record_evidence(&mut self, id: TaskId, evidence: Evidence) -> Ruling {
        if self.state[id].work.evidence.as_deref() == Some(&evidence) {
            return Ok(());
        }
        self.emit(id, Change::GatesJudged { evidence })
    }

    pub(crate) fn approve(&mut self, approval: Approval) -> Ruling {
        let Approval { id, version, revision, evidence, reviewed, accepted, base, push_to } = approval;
        self.ensure_version(id, version)?;
        let (record, tip) = (&self.state[id], evidence.commit.clone());
        // The daemon carries out an approval that stands with the authority of a human, who may have given it.
        let stands = self.actor.role().is_none() && record.delivery.approved() == Some(&tip);
        let approver = if stands { &Actor::new("", Role::Human) } else { &self.actor };
        permit(&self.state, approver, id, Edge::Approve, None)?;

        if record.lacks_a_document() {
            return Err(Refusal::SpecificationFirst(id));
        }
        if record.revision != revision || self.is_agent_behind(record) {
            return Err(Refusal::Revised(id));
        }
        if let Some(reviewed) = reviewed.or(record.delivery.submitted().cloned()).filter(|reviewed| *reviewed != tip) {
            return Err(Refusal::Stale { id, reviewed, tip });
        }
        if evidence.stage != record.stage() {
            return Err(Refusal::Unjudged(id));
        }
        if evidence.verdict == Verdict::Fail {
            return Err(Refusal::GatesFailed(evidence.into()));
        }
        if evidence.tests.basis == Basis::None && approver.role() != Some(Role::Human) {
            return Err(Refusal::Unverified(id));
        }
        self.as_daemon(|draft| draft.record_evidence(id, evidence))?;
        self.accept_findings(id, accepted)?;
        if self.state[id].stage() == Stage::Red {
            self.transit(id, Transition { commit: Some(tip), ..self.permit(id, Edge::Validate, None)? })
        } else {
            self.emit(id, Change::MergeStarted { commit: tip, base, push_to })
        }
    }

    /// Each flagged finding must be accepted, now or earlier for the same evidence.
    pub(crate) fn accept_findings(&mut self, id: TaskId, accepted: Vec<(String, String)>) -> Ruling {
        let evidence = self.state[id].work.evidence.clone().ok_or(Refusal::Unjudged(id))?;
        for (finding, reason) in accepted {
            if !evidence.flags().any(|flag| flag.name == finding) {
                return Err(Refusal::Usage(format!("no flagged finding of {id} is named {finding:?}")));
            }
            bounds::text("the reason for accepting a finding", &reason)?;
            self.emit(id, Change::FindingAccepted { commit: evidence.commit.clone(), finding, reason })?;
        }
        let open: Vec<_> = self.state[id].open_flags().cloned().collect();
        if open.is_empty() { Ok(()) } else { Err(Refusal::Flagged(id, open)) }
    }

    pub(crate) fn prepare_merge(
        &mut self,
        id: TaskId,
        MergeCommit { commit, verified, batch_head }: MergeCommit,
    ) -> Ruling {
        self.ensure_queued(id)?;
        self.emit(id, Change::MergePrepared { candidate: commit, verified, batch_head })
    }

    pub(crate) fn finish_merge(
        &mut self,
        id: TaskId,
        MergeCommit { commit, verified, batch_head }: MergeCommit,
        policy: &Policy,
    ) -> Ruling {
        self.ensure_queued(id)?;
        self.emit(id, Change::MergeFinished { commit, verified, batch_head })?;
        self.learn_lessons(id, policy.lesson_secs)?;
        // Permission was given at the start, and the task could not change since.
        let from = self.state[id].status;
        let rule = crate::edges::leaving(from).find(|rule| rule.edge == Edge::Approve).ok_or(Refusal::Moved(id))?;
        self.transit(id, Transition { verified: Some(verified), ..along(rule, from) })
    }

    pub(crate) fn start_revert(&mut self, Reversal { id, reason, base, push_to }: Reversal) -> Ruling {
        self.ensure_supervisor("revert a task")?;
        let record = self.state.get(id)?;
        ensure_not_merging(record)?;
        if record.delivery.merged().is_none() {
            return Err(if record.work.landed.is_some() { Refusal::TakenUpAgain(id) } else { Refusal::NotLanded(id) });
        }
        if record.attempt().is_some_and(|attempt| attempt.phase != Phase::Synthesize) {
            return Err(Refusal::AgentEnding(id));
        }
        bounds::text("the reason", &reason)?;
        self.emit(id, Change::RevertStarted { base, push_to, reason })
    }

    pub(crate) fn finish_revert(&mut self, id: TaskId, commit: CommitId, reason: String) -> Ruling {
        self.emit(id, Change::RevertFinished { commit })?;
        self.forget_lessons_of(id)?;
        self.take(id, Edge::Revert, Some(reason), None)
    }

    pub(crate) fn fail_merge(&mut self, id: TaskId, cause: MergeFailure, reason: String, policy: &Policy) -> Ruling {
        self.ensure_queued(id)?;
        let reason = bounds::clipped(reason);
        self.emit(id, Change::MergeFailed { cause, reason: reason.clone() })?;
        let record = &self.state[id];
        match cause {
            // It was to be reverted, and stays as it is.
            _ if record.status == Status::Done => Ok(()),
            MergeFailure::Waiting | MergeFailure::Interrupted => Ok(()),
            MergeFailure::Rejected => self.fail_attempt(id, reason, policy.max_attempts),
            _ if record.status == Status::Devreview => Ok(()),
            MergeFailure::Conflict if worker_may_resolve(record, policy) => {
                self.take(id, Edge::Rework, Some(reason), None)
            }
            MergeFailure::Conflict | MergeFailure::Unsettled => self.take(id, Edge::Escalate, Some(reason), None),
        }
    }

    /// A human may stop a task until the base is being moved for it.
    pub(super) fn withdraw_from_queue(&mut self, id: TaskId, edge: Edge) -> Ruling {
        let is_a_stop =
            self.actor.role() == Some(Role::Human) && matches!(edge, Edge::Cancel | Edge::Block | Edge::Rework);
        if !is_a_stop || self.state[id].delivery.queued().is_none_or(|entry| entry.prepared.is_some()) {
            return Ok(());
        }
        self.emit(
            id,
            Change::MergeFailed { cause: MergeFailure::Interrupted, reason: "it was taken out of the queue".into() },
        )
    }

    fn ensure_queued(&self, id: TaskId) -> Ruling {
        self.state[id].delivery.queued().map(drop).ok_or(Refusal::Moved(id))
    }
}
