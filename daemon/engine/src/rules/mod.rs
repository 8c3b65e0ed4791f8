//! From a command to its events. A rule checks, then emits; a refusal drops whatever was emitted.

mod attempts;
mod backlog;
mod bounds;
mod import;
mod merges;
mod moves;

use devrag_proto::{Change, Event, Role, RunEnd, SCHEMA_VERSION, TaskId, Time};

pub use self::import::import;
pub use self::moves::{edge_to, permit};
use crate::{Action, Actor, Authority, Command, Record, Refusal, State};

type Ruling<T = ()> = Result<T, Refusal>;

/// The events of an accepted command, and the state with them applied.
#[derive(Debug)]
pub struct Decision {
    pub events: Vec<Event>,
    pub state: State,
}

impl Decision {
    /// The first task that it changed: the one created or claimed, say.
    pub fn subject(&self) -> Option<TaskId> {
        self.events.first()?.task
    }
}

pub fn decide(state: &State, actor: &Actor, command: Command, now: Time) -> Result<Decision, Refusal> {
    let mut draft = Draft::new(state, actor, now);
    draft.command(command)?;
    Ok(Decision { events: draft.events, state: draft.state })
}

/// A decision in the making. Each event is applied as it is emitted, so later rules see it.
struct Draft {
    state: State,
    events: Vec<Event>,
    actor: Actor,
    now: Time,
}

impl Draft {
    fn new(state: &State, actor: &Actor, now: Time) -> Self {
        Self { state: state.clone(), events: Vec::new(), actor: actor.clone(), now }
    }

    fn command(&mut self, command: Command) -> Ruling {
        match command {
            Command::Create { spec, parent, needs } => self.create(spec, parent, &needs, None),
            Command::Fork(id) => self.fork(id),
            Command::ClaimNext { ttl_secs } => self.claim_next(ttl_secs),
            Command::InTurn { id, turn, .. } if self.state.get(id)?.turn != turn => Err(Refusal::Moved(id)),
            Command::On(id, action) | Command::InTurn { id, action, .. } => self.action(self.state.get(id)?.id, action),
            Command::Several(id, actions) => {
                actions.into_iter().try_for_each(|it| self.action(self.state.get(id)?.id, it))
            }
            Command::ExpireLeases => self.expire_leases(),
            Command::StartRun { workers, warnings } => self.start_run(workers, warnings),
            Command::LimitRun { until } => self.limit_run(until),
            Command::EndRun(end) => self.end_run(end),
            Command::FinishPush { error } => self.emit(None, Change::PushFinished { error }),
            Command::FreeAttempts => self.free_attempts("the run has ended"),
            Command::Recover => {
                self.end_run(RunEnd::Crashed)?;
                self.free_attempts("the daemon died during the attempt")
            }
        }
    }

    fn action(&mut self, id: TaskId, action: Action) -> Ruling {
        match action {
            Action::Update(update) => self.update(id, *update),
            Action::Assign(name) => self.assign(id, name),
            Action::Comment(text) => self.comment(id, text),
            Action::RecordCommit(commit) => self.record_commit(id, commit),
            Action::RecordBranch(branch) => self.record_branch(id, branch),
            Action::AddSubtasks(children) => self.add_subtasks(id, &children),
            Action::AssignWorktree { path, base } => self.emit(id, Change::WorktreeAssigned { path, base: Some(base) }),
            Action::Claim { ttl_secs } => self.claim(id, ttl_secs),
            Action::Renew { lease, ttl_secs } => self.renew(id, lease, ttl_secs),
            Action::Submit { lease, evidence } => self.submit(id, lease, evidence),
            Action::Take { edge, reason, lease } => self.take(id, edge, reason, lease),
            Action::RecordEvidence(evidence) => self.record_evidence(id, evidence),
            Action::Approve(landing) => self.approve(id, *landing),
            Action::PrepareMerge { candidate, verified } => self.prepare_merge(id, candidate, verified),
            Action::FinishMerge { commit } => self.finish_merge(id, commit),
            Action::FailMerge { cause, reason, max_attempts, resolve_once } => {
                self.fail_merge(id, cause, reason, max_attempts, resolve_once)
            }
            Action::StartAttempt { phase, slot, base } => self.start_attempt(id, phase, slot, base),
            Action::ResumeAttempt => self.claim(id, None).and_then(|()| self.emit(id, Change::AttemptResumed)),
            Action::FinishAttempt { outcome, message, usage } => self.finish_attempt(id, outcome, message, usage),
            Action::FailAttempt { reason, max_attempts } => self.fail_attempt(id, reason, max_attempts),
            Action::RefundAttempt => self.refund_attempt(id),
        }
    }

    /// Returns a `Ruling` so that a rule can end with it.
    fn emit(&mut self, task: impl Into<Option<TaskId>>, change: Change) -> Ruling {
        let event = Event {
            seq: self.state.seq() + 1,
            schema_version: SCHEMA_VERSION,
            time: self.now,
            actor: self.actor.name.clone(),
            role: self.actor.role(),
            task: task.into(),
            change,
        };
        self.state.apply(&event).expect("a rule emits only what follows from the state");
        self.events.push(event);
        Ok(())
    }

    /// For the consequences of a command, which the log puts down to the daemon.
    fn as_daemon(&mut self, rule: impl FnOnce(&mut Self) -> Ruling) -> Ruling {
        let actor = std::mem::replace(&mut self.actor, Actor::daemon());
        let ruling = rule(self);
        self.actor = actor;
        ruling
    }

    fn is_worker(&self) -> bool {
        self.actor.role() == Some(Role::Worker)
    }
}

fn ensure_within_reach(actor: &Actor, id: TaskId) -> Ruling {
    match actor.authority {
        Authority::Spawned { task, .. } if task != Some(id) => {
            Err(Refusal::Role(format!("a process that devrag started may change only its own task, not {id}")))
        }
        _ => Ok(()),
    }
}

fn ensure_not_merging(record: &Record) -> Ruling {
    if record.merging.is_some() { Err(Refusal::Busy(record.id)) } else { Ok(()) }
}
