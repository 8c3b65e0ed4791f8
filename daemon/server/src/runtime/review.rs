//! The step after a submit: the manager's verdict where one is wanted, then the merge queue.

use devrag_engine::{Action, Actor, Record, Refusal};
use devrag_proto::{AttemptEnd, Basis, BranchName, CommitId, Edge, ErrorKind, Phase, Result, Role, Status};

use super::attempt::{Shift, Sign};
use super::prompt;
use super::work::findings;
use crate::config::{Config, ReviewBy};
use crate::workflow::{Approval, Landed};

const REASON_BYTES: usize = 64 << 10;

pub fn needs_manager(config: &Config, record: &Record) -> bool {
    let decided = record.approved.is_some() || record.reported == Some(AttemptEnd::Approve);
    config.review_by == ReviewBy::Agent && !decided && is_tested(record)
}

fn is_tested(record: &Record) -> bool {
    record.evidence.as_ref().is_some_and(|evidence| evidence.tests.basis != Basis::None)
}

fn flagged(record: &Record) -> String {
    let mut text = "the gates flagged it:".to_owned();
    for flag in record.open_flags() {
        if text.len() > REASON_BYTES {
            return format!("{text}\n`devrag task show {}` has the rest", record.id);
        }
        text += &format!("\n{flag}");
    }
    text
}

impl Shift {
    pub fn review(&self, record: &Record) -> Result<Sign> {
        let (site, daemon) = (&self.site, Actor::daemon());
        let branch = record.branch.as_ref().ok_or(Refusal::Moved(record.id))?;
        let reviewed = record.approved.as_ref().or(record.submitted.as_ref());
        let tip = site.git.find_ref(&branch.reference())?;
        let hand_over = |reason: &str| self.take(record, Edge::Escalate, reason).map(|()| Sign::None);
        let Some(commit) = reviewed.filter(|_| tip.as_ref() == reviewed) else {
            let reason = format!("{branch} has changed since it was submitted");
            return self.fail(&daemon, record, reason).map(|()| Sign::None);
        };
        match site.config.review_by {
            _ if record.approved.is_some() => self.land(&daemon, record, branch, Vec::new()),
            _ if !is_tested(record) => hand_over("no test command is set, so nothing is verified"),
            ReviewBy::Human => hand_over("it passed the gates, and waits for your approval"),
            ReviewBy::Gates if record.open_flags().next().is_some() => hand_over(&flagged(record)),
            ReviewBy::Gates => self.land(&daemon, record, branch, Vec::new()),
            ReviewBy::Agent if needs_manager(&site.config, record) => self.consult(record, branch, commit),
            ReviewBy::Agent => self.land(&self.actor(Role::Manager), record, branch, Vec::new()),
        }
    }

    fn consult(&self, record: &Record, branch: &BranchName, commit: &CommitId) -> Result<Sign> {
        let (site, manager) = (&self.site, self.actor(Role::Manager));
        let started = self.start(record, Phase::Review)?;
        // It gets the commit on no branch, and whatever it edits is discarded.
        let ask =
            |workspace| Ok((self.launch(&started, &workspace, prompt::for_manager(site, record.id)?)?, workspace));
        let asked = site.lend_to_reviewer(self.slot, record, commit).and_then(ask);
        let (outcome, workspace) = asked.inspect_err(|error| self.abandon(&started, error))?;
        let now = self.finish(&started, &outcome)?;
        site.take_back_from_reviewer(workspace, commit)?;

        let message = |otherwise: &str| outcome.message.clone().unwrap_or_else(|| otherwise.to_owned());
        match outcome.end {
            _ if now.taken_away || now.merging.is_some() => {}
            // It sent the task back over the socket.
            _ if now.status == Status::Todo => self.fail(&manager, &now, now.reason.clone().unwrap_or_default())?,
            _ if now.turn != started.turn => {}
            AttemptEnd::Limit | AttemptEnd::Denied | AttemptEnd::Interrupted => {}
            AttemptEnd::Approve => {
                if let halt @ Sign::Halt(_) = self.land(&manager, &now, branch, outcome.accepted.clone())? {
                    return Ok(halt);
                }
            }
            AttemptEnd::Rework => self.fail(&manager, &now, message("the manager sent it back, without a reason"))?,
            AttemptEnd::NeedsHuman | AttemptEnd::Blocked => {
                self.act(&manager, &now, Action::take(Edge::Escalate, message("the manager asks for a human")))?;
            }
            AttemptEnd::Done | AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled => {
                let reason = format!("the manager gave no verdict: {}", message("it reported none"));
                self.take(&now, Edge::Escalate, reason)?;
            }
        }
        self.sign(Role::Manager, &outcome, false)
    }

    fn land(
        &self,
        approver: &Actor,
        record: &Record,
        branch: &BranchName,
        accepted: Vec<(String, String)>,
    ) -> Result<Sign> {
        match self.site.approve(approver, record, branch, Approval { reviewed: None, accepted }) {
            Ok(Landed::Not(error)) if error.kind == ErrorKind::CommitError => return Ok(Sign::Halt(error.message)),
            Ok(_) => {}
            // The gates refuse it now, under today's config.
            Err(refusal) if refusal.data.is_some() => self.fail(&Actor::daemon(), record, findings(refusal))?,
            Err(error) if self.site.cancel.is_cancelled() => return Err(error),
            Err(error) if record.status != Status::Review => {
                return Ok(Sign::Halt(format!("{} cannot be merged: {error}", record.id)));
            }
            Err(error) => self.take(record, Edge::Escalate, format!("it cannot be merged: {error}"))?,
        }
        Ok(Sign::None)
    }
}
