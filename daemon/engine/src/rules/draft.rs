//! A decision, how one is put together, and the checks that many rules share.

use devrag_proto::{Change, Event, Role, SCHEMA_VERSION, TaskId, Time};

use crate::{Actor, Authority, Policy, Record, Refusal, State};

pub(crate) type Ruling<T = ()> = Result<T, Refusal>;

/// The events of an accepted command, and the state with them applied.
#[derive(Clone, Debug)]
pub struct Decision {
    pub events: Vec<Event>,
    pub state: State,
}

impl Decision {
    pub fn empty(state: &State) -> Self {
        Self { events: Vec::new(), state: state.clone() }
    }

    /// The first task that it changed: the one created or claimed, say.
    pub fn subject(&self) -> Option<TaskId> {
        self.events.first()?.task
    }
}

/// A decision in the making. Each event is applied as it is emitted, so later rules see it.
pub(crate) struct Draft {
    pub state: State,
    pub(super) events: Vec<Event>,
    pub(super) actor: Actor,
    pub(super) now: Time,
}

impl Draft {
    pub fn new(state: &State, actor: &Actor, now: Time) -> Self {
        Self { state: state.clone(), events: Vec::new(), actor: actor.clone(), now }
    }

    pub fn into_decision(self) -> Decision {
        Decision { events: self.events, state: self.state }
    }

    /// Applies `rule` as `actor`. If it is refused, what it has emitted is dropped.
    pub fn all_or_nothing(&mut self, actor: &Actor, rule: impl FnOnce(&mut Self) -> Ruling) -> Ruling {
        let mut trial = Self::new(&self.state, actor, self.now);
        rule(&mut trial)?;
        self.state = trial.state;
        self.events.append(&mut trial.events);
        Ok(())
    }

    pub(super) fn ensure_version(&self, id: TaskId, version: u64) -> Ruling {
        if self.state.get(id)?.version == version { Ok(()) } else { Err(Refusal::Moved(id)) }
    }

    /// Returns a `Ruling` so that a rule can end with it.
    pub fn emit(&mut self, task: impl Into<Option<TaskId>>, change: Change) -> Ruling {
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
    pub(super) fn as_daemon(&mut self, rule: impl FnOnce(&mut Self) -> Ruling) -> Ruling {
        let actor = std::mem::replace(&mut self.actor, Actor::daemon());
        let ruling = rule(self);
        self.actor = actor;
        ruling
    }

    /// For what reaches beyond one attempt, and so is not for the agents of a run.
    pub(super) fn ensure_supervisor(&self, what: &str) -> Ruling {
        if self.is_worker() || self.actor.is_spawned() {
            return Err(Refusal::Role(format!("only a human, or a manager outside a run, may {what}")));
        }
        Ok(())
    }

    /// Whether the actor is an agent that read the task before its last revision.
    pub(super) fn is_agent_behind(&self, record: &Record) -> bool {
        self.actor.is_spawned() && record.attempt().is_some_and(|attempt| attempt.seq < record.revision)
    }

    pub(super) fn is_worker(&self) -> bool {
        self.actor.role() == Some(Role::Worker)
    }
}

pub(super) fn ensure_within_reach(actor: &Actor, id: TaskId) -> Ruling {
    match actor.authority {
        Authority::Spawned { task, .. } if task != Some(id) => {
            Err(Refusal::Role(format!("a process that devrag started may change only its own task, not {id}")))
        }
        _ => Ok(()),
    }
}

pub(super) fn ensure_not_merging(record: &Record) -> Ruling {
    if record.delivery.queued().is_some() { Err(Refusal::Busy(record.id)) } else { Ok(()) }
}

/// Only a task's first conflict goes back to a worker. The one just met must have been emitted.
pub(super) fn worker_may_resolve(record: &Record, policy: &Policy) -> bool {
    policy.resolve_conflicts && record.conflicts == 1
}
