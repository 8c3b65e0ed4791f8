//! A worker's step: claim, checkout, agent, commit, gates, submit.

use devrag_engine::{Action, Actor, Record};
use devrag_proto::{AttemptEnd, Change, Edge, Error, ErrorKind, Evidence, Phase, Result, Role, Stage, Status};

use super::attempt::{Shift, Sign};
use super::prompt;
use crate::agent::Outcome;
use crate::workflow::{Lent, Saved};

impl Shift {
    pub fn work(&self, record: &Record) -> Result<Sign> {
        if let Some(red) = self.site.red_base()? {
            return Ok(Sign::Halt(red));
        }
        if let Some(reason) = self.site.lost_foundation(&self.site.project.state(), record.id)?
            && !self.was_blocked_for(record, &reason)?
        {
            return self.take(record, Edge::Block, reason).map(|()| Sign::None);
        }
        // What the agent had finished before a crash or a stop is not paid for twice.
        let resumed = record.reported == Some(AttemptEnd::Done);
        let held = match record.stage() {
            _ if resumed => self.act(&self.actor(Role::Worker), record, Action::ResumeAttempt)?,
            Stage::Work => self.start(record, Phase::Work)?,
            Stage::Red => self.start(record, Phase::Red)?,
            Stage::Green { .. } => self.start(record, Phase::Green)?,
        };
        self.carry_out(&held, resumed).or_else(|error| {
            self.abandon(&held, &error);
            match error.kind {
                // It concerns this task alone.
                ErrorKind::CheckoutError
                | ErrorKind::BranchExistsError
                | ErrorKind::MergeError
                | ErrorKind::CommitError => self.take(&held, Edge::Escalate, error.to_string()).map(|()| Sign::None),
                _ => {
                    _ = self.take(&held, Edge::Release, error.to_string());
                    Err(error)
                }
            }
        })
    }

    /// If so, a human has since decided to go on.
    fn was_blocked_for(&self, record: &Record, reason: &str) -> Result<bool> {
        let changelog = self.site.project.changelog(record.id, &self.site.project.state())?;
        Ok(changelog.iter().any(
            |event| matches!(&event.change, Change::TaskTransitioned(step) if step.reason.as_deref() == Some(reason)),
        ))
    }

    fn carry_out(&self, held: &Record, resumed: bool) -> Result<Sign> {
        let site = &self.site;
        let lent = site.lend(self.slot, held)?;
        let outcome = if resumed { Ok(Outcome::bare(AttemptEnd::Done, None)) } else { self.ask_worker(held, &lent) };
        let finished = outcome.as_ref().is_ok_and(|outcome| outcome.end == AttemptEnd::Done);
        let (saved, worked) = site.take_back(&lent.workspace, finished)?;
        let (outcome, now) = (outcome?, site.record(held.id)?);

        if now.taken_away {
            return Ok(Sign::None);
        }
        if now.turn != held.turn {
            self.follow_own_move(&now)?;
        } else if matches!(saved, Saved::Lost) || resumed && lent.loan.start == lent.loan.fork {
            // As the worker, so that what it reported is forgotten.
            let output = "its checkout was deleted during the attempt".to_owned();
            self.act(&self.actor(Role::Worker), held, Action::take(Edge::Release, &output))?;
            return Ok(Sign::BrokeDown { manager: false, output });
        } else if let Saved::Impossible(why) = saved {
            self.take(held, Edge::Release, &why)?;
            return Ok(Sign::Halt(why));
        } else {
            self.follow_outcome(&now, &outcome, saved)?;
        }
        if resumed { Ok(Sign::None) } else { self.sign(Role::Worker, &outcome, worked) }
    }

    fn ask_worker(&self, held: &Record, lent: &Lent) -> Result<Outcome> {
        let outcome = self.launch(held, &lent.workspace, prompt::for_worker(&self.site, held.id, lent)?)?;
        self.finish(held, &outcome)?;
        Ok(outcome)
    }

    fn follow_outcome(&self, held: &Record, outcome: &Outcome, saved: Saved) -> Result<()> {
        let (worker, daemon) = (self.actor(Role::Worker), Actor::daemon());
        let message = |otherwise: &str| outcome.message.clone().unwrap_or_else(|| otherwise.to_owned());
        let note = if let Saved::Refused(why) | Saved::NeedsHuman(why) = &saved {
            format!("\nNot all its work is on the branch: {why}")
        } else {
            String::new()
        };
        let set_aside =
            |edge, otherwise| self.act(&worker, held, Action::take(edge, message(otherwise) + &note)).map(drop);
        match (outcome.end, saved) {
            (AttemptEnd::Done, Saved::Committed | Saved::Lost) => self.submit(held),
            (AttemptEnd::Done, Saved::NeedsHuman(why)) => self.take(held, Edge::Escalate, why),
            (AttemptEnd::Done, Saved::Refused(why) | Saved::Impossible(why)) => self.fail(&daemon, held, why),
            (AttemptEnd::Blocked, _) => set_aside(Edge::Block, "the worker gave no reason"),
            (AttemptEnd::NeedsHuman, _) => set_aside(Edge::Escalate, "the worker asks for a human, without a question"),
            (AttemptEnd::Limit, _) => self.take(held, Edge::Release, "the agent met its usage limit"),
            (AttemptEnd::Denied, _) => self.take(held, Edge::Release, message("")),
            (AttemptEnd::Interrupted, _) => self.take(held, Edge::Release, "the run was stopped"),
            (end @ (AttemptEnd::Approve | AttemptEnd::Rework), _) => {
                self.fail(&daemon, held, format!("`{end}` is a manager's outcome; a worker reports `done`"))
            }
            (AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled, _) => {
                self.fail(&daemon, held, message(""))
            }
        }
    }

    fn submit(&self, held: &Record) -> Result<()> {
        let branch = held.branch.as_ref().ok_or(devrag_engine::Refusal::Moved(held.id))?;
        match self.site.project.write(&self.actor(Role::Worker), self.site.submission(held, branch, None)?) {
            Err(refusal) if refusal.kind == ErrorKind::GateError => {
                self.fail(&Actor::daemon(), held, findings(refusal))
            }
            other => other.map(drop),
        }
    }

    /// The agent moved its task over the socket. Handing it back counts, or it could do so for ever.
    fn follow_own_move(&self, now: &Record) -> Result<()> {
        if now.status != Status::Todo {
            return Ok(());
        }
        self.fail(&Actor::daemon(), now, now.reason.clone().unwrap_or_else(|| "the worker gave the task back".into()))
    }
}

/// What a `GateError` found, one finding after another.
pub fn findings(refusal: Error) -> String {
    match refusal.data.and_then(|data| serde_json::from_value::<Evidence>(*data).ok()) {
        Some(evidence) => evidence.findings.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
        None => refusal.message,
    }
}
