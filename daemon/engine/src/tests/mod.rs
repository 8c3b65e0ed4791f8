//! The rules, tested where it is fast: feed a command, and look at what comes out.

mod backlog;
mod gates;
mod property;
mod workflow;

use devrag_proto::methods::TaskUpdate;
use devrag_proto::{
    Basis, CommitId, Edge, Error, ErrorKind, Event, Evidence, Kind, Role, Spec, Stage, Status, TaskId, Tests, Time,
    Verdict,
};

use crate::rules::{Draft, Ruling};
use crate::{Action, Actor, Approval, Command, Facet, Policy, State, decide};

#[derive(Default)]
struct World {
    state: State,
    log: Vec<Event>,
    now: Time,
}

impl World {
    fn try_to(&mut self, actor: &Actor, command: Command) -> Result<(), ErrorKind> {
        let decision = decide(&self.state, actor, command, self.now).map_err(|refusal| Error::from(refusal).kind)?;
        self.state = decision.state;
        self.log.extend(decision.events);
        Ok(())
    }

    /// For the rules that only runs and the queue call.
    fn apply(&mut self, actor: &Actor, rule: impl FnOnce(&mut Draft) -> Ruling) -> Result<(), ErrorKind> {
        let mut draft = Draft::new(&self.state, actor, self.now);
        rule(&mut draft).map_err(|refusal| Error::from(refusal).kind)?;
        let decision = draft.into_decision();
        self.state = decision.state;
        self.log.extend(decision.events);
        Ok(())
    }

    fn approval(&self, id: TaskId, evidence: Evidence) -> Approval {
        let (version, revision, base) = (self.state[id].version, self.state[id].revision, Policy::default().base);
        Approval { id, version, revision, evidence, reviewed: None, accepted: Vec::new(), base, push_to: None }
    }

    fn approve(&mut self, actor: &Actor, id: TaskId, evidence: Evidence) -> Result<(), ErrorKind> {
        let approval = self.approval(id, evidence);
        self.apply(actor, |draft| draft.approve(approval))
    }

    fn act(&mut self, actor: &Actor, id: TaskId, action: Action) -> Result<(), ErrorKind> {
        self.try_to(actor, Command::On(id, action))
    }

    fn take(&mut self, actor: &Actor, id: TaskId, edge: Edge) -> Result<(), ErrorKind> {
        self.act(actor, id, Action::take(edge, "because"))
    }

    fn create(&mut self, kind: Kind, parent: Option<TaskId>, needs: &[TaskId]) -> TaskId {
        let id = self.state.next_id();
        self.try_to(&human(), Command::Create { spec: spec(kind), parent, needs: needs.to_vec() }).unwrap();
        id
    }

    fn task(&mut self) -> TaskId {
        self.create(Kind::Task, None, &[])
    }

    /// A task whose branch the worker has submitted at `commit('a')`.
    fn submitted(&mut self) -> TaskId {
        let id = self.task();
        self.take(&worker(), id, Edge::Claim).unwrap();
        self.act(&worker(), id, Action::RecordBranch("topic".parse().unwrap())).unwrap();
        self.act(&worker(), id, Action::Submit { lease: None, evidence: Some(evidence('a', Verdict::Pass).into()) })
            .unwrap();
        id
    }

    fn status(&self, id: TaskId) -> Status {
        self.state[id].status
    }

    fn ready(&self) -> Vec<TaskId> {
        self.state.having(&Facet::Ready).map(|record| record.id).collect()
    }
}

fn human() -> Actor {
    Actor::new("ada", Role::Human)
}

fn manager() -> Actor {
    Actor::new("m1", Role::Manager)
}

fn worker() -> Actor {
    Actor::new("w1", Role::Worker)
}

fn spec(kind: Kind) -> Spec {
    Spec { kind, ..Spec::titled("Work".parse().unwrap()) }
}

fn commit(digit: char) -> CommitId {
    digit.to_string().repeat(40).parse().unwrap()
}

fn evidence(digit: char, verdict: Verdict) -> Evidence {
    let tests = Tests { basis: Basis::ExitCode, ..Tests::default() };
    Evidence { verdict, tests, ..Evidence::empty(commit(digit), commit('0'), Stage::Work) }
}

/// An update, from its params on the wire.
fn update(mut params: serde_json::Value) -> Action {
    params["id"] = "T-1".into();
    Action::Update(Box::new(serde_json::from_value::<TaskUpdate>(params).unwrap()))
}
