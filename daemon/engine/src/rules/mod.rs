//! From a command to its events. A rule checks, then emits; a refusal drops whatever was emitted.

mod attempts;
mod backlog;
mod bounds;
mod documents;
mod draft;
mod facts;
mod forge;
mod import;
mod lessons;
mod merges;
mod moves;

use devrag_proto::{TaskId, Time};

pub(crate) use self::backlog::OUTDATED;
pub use self::documents::check_spec;
pub use self::draft::Decision;
pub(crate) use self::draft::{Draft, Ruling};
pub use self::import::import;
pub use self::moves::{edge_to, permit};
use crate::{Action, Actor, Command, Fact, Refusal, State};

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

impl Draft {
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
}
