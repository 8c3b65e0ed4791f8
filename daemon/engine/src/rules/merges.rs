//! From an approval to a commit on the base: intent, then outcome.

use devrag_proto::{
    Basis, Change, CommitId, Edge, Evidence, MergeFailure, Role, Stage, Status, TaskId, Transition, Verdict,
};

use super::moves::along;
use super::{Draft, Ruling, bounds, permit};
use crate::{Actor, Landing, Merging, Refusal};

impl Draft {
    pub(super) fn record_evidence(&mut self, id: TaskId, evidence: Evidence) -> Ruling {
        if self.state[id].evidence.as_deref() == Some(&evidence) {
            return Ok(());
        }
        self.emit(id, Change::GatesJudged { evidence })
    }

    pub(super) fn approve(&mut self, id: TaskId, landing: Landing) -> Ruling {
        let Landing { evidence, reviewed, accepted, base, push_to } = landing;
        let (record, tip) = (&self.state[id], evidence.commit.clone());
        // The daemon carries out an approval that stands with the authority of a human, who may have given it.
        let stands = self.actor.role().is_none() && record.approved.as_ref() == Some(&tip);
        let approver = if stands { &Actor::new("", Role::Human) } else { &self.actor };
        permit(&self.state, approver, id, Edge::Approve, None)?;

        if let Some(reviewed) = reviewed.or(record.submitted.clone()).filter(|reviewed| *reviewed != tip) {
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
    fn accept_findings(&mut self, id: TaskId, accepted: Vec<(String, String)>) -> Ruling {
        let evidence = self.state[id].evidence.clone().ok_or(Refusal::Unjudged(id))?;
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

    pub(super) fn prepare_merge(&mut self, id: TaskId, candidate: CommitId, verified: bool) -> Ruling {
        self.merging(id)?;
        self.emit(id, Change::MergePrepared { candidate, verified })
    }

    pub(super) fn finish_merge(&mut self, id: TaskId, commit: CommitId) -> Ruling {
        let verified = self.merging(id)?.verified;
        self.emit(id, Change::MergeFinished { commit, verified })?;
        // Permission was given at the start, and the task could not change since.
        let from = self.state[id].status;
        let rule = crate::edges::leaving(from).find(|rule| rule.edge == Edge::Approve).ok_or(Refusal::Moved(id))?;
        self.transit(id, Transition { verified: Some(verified), ..along(rule, from) })
    }

    pub(super) fn fail_merge(
        &mut self,
        id: TaskId,
        cause: MergeFailure,
        reason: String,
        max_attempts: u32,
        resolve_once: bool,
    ) -> Ruling {
        self.merging(id)?;
        self.emit(id, Change::MergeFailed { cause, reason: reason.clone() })?;
        let record = &self.state[id];
        match cause {
            MergeFailure::Waiting | MergeFailure::Interrupted => Ok(()),
            MergeFailure::Rejected => self.fail_attempt(id, reason, max_attempts),
            _ if record.status == Status::Devreview => Ok(()),
            MergeFailure::Conflict if resolve_once && record.conflicts == 1 => {
                self.take(id, Edge::Rework, Some(reason), None)
            }
            MergeFailure::Conflict | MergeFailure::Unsettled => self.take(id, Edge::Escalate, Some(reason), None),
        }
    }

    fn merging(&self, id: TaskId) -> Ruling<&Merging> {
        self.state[id].merging.as_deref().ok_or(Refusal::Moved(id))
    }
}
