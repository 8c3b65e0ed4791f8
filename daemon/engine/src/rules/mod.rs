//! From a command to its events. A rule checks, then emits; a refusal drops whatever was emitted.

mod attempts;
mod backlog;
mod bounds;
mod documents;
mod facts;
mod forge;
mod import;
mod lessons;
mod merges;
mod moves;

use devrag_proto::{Change, Event, Role, SCHEMA_VERSION, TaskId, Time};

pub(crate) use self::backlog::OUTDATED;
pub use self::documents::check_spec;
pub use self::import::import;
pub use self::moves::{edge_to, permit};
use crate::{Action, Actor, Authority, Command, Fact, Record, Refusal, State};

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

pub fn decide(state: &State, actor: &Actor, command: Command, now: Time) -> Result<Decision, Refusal> {
    let mut draft = Draft::new(state, actor, now);
    draft.command(command)?;
    Ok(draft.into_decision())
}

pub fn record(state: &State, fact: Fact, now: Time) -> Result<Decision, Refusal> {
    let mut draft = Draft::new(state, &Actor::daemon(), now);
    draft.fact(fact)?;
    Ok(draft.into_decision())
}

/// A decision in the making. Each event is applied as it is emitted, so later rules see it.
pub(crate) struct Draft {
    pub state: State,
    events: Vec<Event>,
    actor: Actor,
    now: Time,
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

    fn ensure_version(&self, id: TaskId, version: u64) -> Ruling {
        if self.state.get(id)?.version == version { Ok(()) } else { Err(Refusal::Moved(id)) }
    }

    fn command(&mut self, command: Command) -> Ruling {
        match command {
            Command::Create { spec, parent, needs } => self.create(spec, parent, &needs, None),
            Command::Goal { spec, is_approved } => self.create_goal(spec, is_approved),
            Command::Unblock { ids, reason } => self.unblock(ids, reason),
            Command::Remember { text, lifetime } => self.remember(&text, lifetime),
            Command::Forget(id) => self.forget(id),
            Command::Fork(id) => self.fork(id),
            Command::ClaimNext { ttl_secs } => self.claim_next(ttl_secs),
            Command::On(id, action) => self.action(self.state.get(id)?.id, action),
            Command::AtVersion { id, version, action } => {
                self.ensure_version(id, version)?;
                self.action(id, action)
            }
            Command::Several(id, actions) => {
                actions.into_iter().try_for_each(|it| self.action(self.state.get(id)?.id, it))
            }
        }
    }

    fn action(&mut self, id: TaskId, action: Action) -> Ruling {
        match action {
            Action::Update(update) => self.update(id, *update),
            Action::Assign(name) => self.assign(id, name),
            Action::Comment(text) => self.comment(id, text),
            Action::Steer(text) => self.steer(id, text),
            Action::Redraft { text, proposal } => self.redraft(id, text, *proposal),
            Action::ApproveDocument => self.approve_document(id),
            Action::RecordCommit(commit) => self.record_commit(id, commit),
            Action::RecordBranch(branch) => self.record_branch(id, branch),
            Action::AddSubtasks(children) => self.add_subtasks(id, &children),
            Action::Claim { ttl_secs } => self.claim(id, ttl_secs),
            Action::Renew { lease, ttl_secs } => self.renew(id, lease, ttl_secs),
            Action::Submit { lease, evidence } => self.submit(id, lease, evidence.map(|evidence| *evidence)),
            Action::Take { edge, reason, lease } => {
                self.withdraw_from_queue(id, edge)?;
                self.take(id, edge, reason, lease)
            }
        }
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
    fn as_daemon(&mut self, rule: impl FnOnce(&mut Self) -> Ruling) -> Ruling {
        let actor = std::mem::replace(&mut self.actor, Actor::daemon());
        let ruling = rule(self);
        self.actor = actor;
        ruling
    }

    /// For what reaches beyond one attempt, and so is not for the agents of a run.
    fn ensure_supervisor(&self, what: &str) -> Ruling {
        if self.is_worker() || self.actor.is_spawned() {
            return Err(Refusal::Role(format!("only a human, or a manager outside a run, may {what}")));
        }
        Ok(())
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
    if record.delivery.queued().is_some() { Err(Refusal::Busy(record.id)) } else { Ok(()) }
}
