//! Runs and attempts. They are events, so their counts survive a restart.

use devrag_proto::{AttemptEnd, Change, ClaimedProof, CommitId, Edge, Phase, RunEnd, Status, TaskId, Time, Usage};

use super::bounds;
use super::draft::{Draft, Ruling, ensure_not_merging};
use crate::{Facet, Refusal};

impl Draft {
    /// One that only plans continues the last, so that the report and the budgets of that one stand.
    pub(crate) fn start_run(&mut self, workers: u32, warnings: Vec<String>, plans_only: bool) -> Ruling {
        let run = match self.state.run().map(|run| (run.number, &run.end)) {
            None => 1,
            Some((_, None)) => return Err(Refusal::RunActive),
            Some((number, Some(end))) if end.is_unfinished() || plans_only => number,
            Some((number, Some(_))) => number + 1,
        };
        self.emit(None, Change::RunStarted { run, workers, warnings })
    }

    pub(crate) fn limit_run(&mut self, until: Time) -> Ruling {
        match self.state.active_run() {
            Some(run) if run.limited_until < Some(until) => self.emit(None, Change::RunLimited { until }),
            _ => Ok(()),
        }
    }

    /// `stop` also ends a run that is paused, so that the next one starts afresh.
    pub(crate) fn end_run(&mut self, end: RunEnd) -> Ruling {
        let ends = |last: &RunEnd| end == RunEnd::Stopped && last.is_unfinished();
        match self.state.run().filter(|run| run.end.as_ref().is_none_or(ends)) {
            Some(run) => self.emit(None, Change::RunFinished { run: run.number, end, counts: self.state.counts() }),
            None => Ok(()),
        }
    }

    pub(crate) fn start_attempt(
        &mut self,
        id: TaskId,
        phase: Phase,
        slot: u32,
        base: CommitId,
        fallback: bool,
    ) -> Ruling {
        let record = &self.state[id];
        ensure_not_merging(record)?;
        let is_due = match phase {
            _ if phase.is_the_planners() => record.awaits_planner(),
            Phase::Challenge | Phase::Review => record.status == Status::Review,
            _ => true,
        };
        if record.attempt().is_some() || !is_due {
            return Err(Refusal::Moved(id));
        }
        let attempt = record.failures + 1;
        if phase.is_work() {
            self.claim(id, None)?;
        } else if phase.claims() {
            self.grant_lease(id, None, self.permit(id, Edge::Claim, None)?)?;
        }
        self.emit(id, Change::AttemptStarted { attempt, phase, slot, base, fallback })
    }

    /// Claims a task whose agent has reported it done, to carry on from there.
    pub(crate) fn resume_attempt(&mut self, id: TaskId, base: CommitId) -> Ruling {
        self.claim(id, None)?;
        self.emit(id, Change::AttemptResumed { base: Some(base) })
    }

    pub(crate) fn finish_attempt(
        &mut self,
        id: TaskId,
        outcome: AttemptEnd,
        message: Option<String>,
        usage: Usage,
    ) -> Ruling {
        let Some(attempt) = self.state[id].attempt() else { return Err(Refusal::Moved(id)) };
        self.emit(
            id,
            Change::AttemptFinished { attempt: attempt.number, phase: attempt.phase, outcome, message, usage },
        )
    }

    pub(crate) fn claim_proof(&mut self, id: TaskId, proof: ClaimedProof) -> Ruling {
        self.emit(id, Change::ProofClaimed { proof })
    }

    pub(crate) fn record_challenge(&mut self, id: TaskId, tests: CommitId) -> Ruling {
        let commit = self.state[id].work.evidence.as_ref().ok_or(Refusal::Unjudged(id))?.commit.clone();
        self.emit(id, Change::Challenged { commit, tests })
    }

    /// Counts the failure, and sends the task back or, once its attempts are spent, blocks it.
    pub(crate) fn fail_attempt(&mut self, id: TaskId, reason: String, max_attempts: u32) -> Ruling {
        ensure_not_merging(&self.state[id])?;
        let reason = bounds::clipped(reason);
        let (attempt, status) = (self.state[id].failures + 1, self.state[id].status);
        self.emit(id, Change::AttemptFailed { attempt, reason: reason.clone() })?;
        let (edge, reason) = match status {
            _ if attempt >= max_attempts => {
                (Edge::Block, format!("attempt {attempt} of {max_attempts} failed: {reason}"))
            }
            Status::Todo => return Ok(()),
            Status::InProgress => (Edge::Release, reason),
            _ => (Edge::Rework, reason),
        };
        if edge == Edge::Block {
            self.as_daemon(|draft| draft.take(id, edge, Some(reason), None))
        } else {
            self.take(id, edge, Some(reason), None)
        }
    }

    pub(crate) fn refund_attempt(&mut self, id: TaskId) -> Ruling {
        if self.state[id].failures == 0 {
            return Ok(());
        }
        self.emit(id, Change::AttemptRefunded)?;
        if self.state[id].status == Status::Blocked { self.take(id, Edge::Unblock, None, None) } else { Ok(()) }
    }

    pub(crate) fn free_attempts(&mut self, reason: &str) -> Ruling {
        for id in self.ids(&Facet::Attempted) {
            let spent = self.state[id].agent.running().map(|running| running.spent).unwrap_or_default();
            self.finish_attempt(id, AttemptEnd::Interrupted, None, spent)?;
        }
        for id in self.ids(&Facet::Status(Status::InProgress)) {
            if self.state[id].is_held_by_run() {
                self.take(id, Edge::Release, Some(reason.to_owned()), None)?;
            }
        }
        Ok(())
    }

    fn ids(&self, facet: &Facet) -> Vec<TaskId> {
        self.state.having(facet).map(|record| record.id).collect()
    }
}
