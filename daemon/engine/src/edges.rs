//! The state machine, as one table. The diagram in the docs is generated from it.

use devrag_proto::Status::{Blocked, Cancelled, Devreview, Done, InProgress, Review, Todo};
use devrag_proto::{Edge, Status};

use self::Who::{Daemon, Holder, Human, Manager, Worker};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Who {
    Worker,
    /// Whoever holds the lease, in any role.
    Holder,
    Manager,
    Human,
    Daemon,
}

impl Who {
    pub fn name(self) -> &'static str {
        match self {
            Worker => "worker",
            Holder => "holder",
            Manager => "manager",
            Human => "human",
            Daemon => "daemon",
        }
    }
}

#[derive(Debug)]
pub struct Rule {
    pub edge: Edge,
    pub from: &'static [Status],
    pub to: Status,
    pub who: &'static [Who],
}

impl Rule {
    pub fn needs_reason(&self) -> bool {
        matches!(self.edge, Edge::Rework | Edge::Escalate | Edge::Block | Edge::Close)
    }

    /// Whether `task transition` takes it. `close` skips every check and `validate` is an approval, so both go by name.
    pub(crate) fn is_by_status(&self) -> bool {
        !matches!(self.edge, Edge::Close | Edge::Validate) && self.who != [Daemon]
    }
}

const OPEN: &[Status] = &[Todo, InProgress, Review, Devreview, Blocked];

const fn rule(edge: Edge, from: &'static [Status], to: Status, who: &'static [Who]) -> Rule {
    Rule { edge, from, to, who }
}

#[rustfmt::skip]
pub const EDGES: &[Rule] = &[
    rule(Edge::Claim,    &[Todo],              InProgress, &[Worker, Human]),
    rule(Edge::Release,  &[InProgress],        Todo,       &[Holder, Manager, Human, Daemon]),
    rule(Edge::Submit,   &[InProgress],        Review,     &[Holder]),
    rule(Edge::Rework,   &[Review],            Todo,       &[Manager, Human, Daemon]),
    rule(Edge::Rework,   &[Devreview],         Todo,       &[Daemon]),
    rule(Edge::Approve,  &[Review],            Done,       &[Manager, Human, Daemon]),
    rule(Edge::Approve,  &[Devreview],         Done,       &[Human]),
    rule(Edge::Validate, &[Review],            Todo,       &[Manager, Human, Daemon]),
    rule(Edge::Validate, &[Devreview],         Todo,       &[Human]),
    rule(Edge::Escalate, &[InProgress],        Devreview,  &[Holder, Manager, Human, Daemon]),
    rule(Edge::Escalate, &[Review],            Devreview,  &[Manager, Human, Daemon]),
    rule(Edge::Answer,   &[Devreview],         Todo,       &[Human]),
    rule(Edge::Block,    &[Todo],              Blocked,    &[Worker, Manager, Human, Daemon]),
    rule(Edge::Block,    &[InProgress],        Blocked,    &[Holder, Manager, Human, Daemon]),
    rule(Edge::Block,    &[Review, Devreview], Blocked,    &[Daemon]),
    rule(Edge::Unblock,  &[Blocked],           Todo,       &[Manager, Human, Daemon]),
    rule(Edge::Cancel,   OPEN,                 Cancelled,  &[Manager, Human, Daemon]),
    rule(Edge::Reopen,   &[Done, Cancelled],   Todo,       &[Human, Daemon]),
    rule(Edge::Revert,   &[Done],              Blocked,    &[Daemon]),
    rule(Edge::Close,    OPEN,                 Done,       &[Human]),
    rule(Edge::Complete, OPEN,                 Done,       &[Daemon]),
];

pub(crate) fn leaving(status: Status) -> impl Iterator<Item = &'static Rule> {
    EDGES.iter().filter(move |rule| rule.from.contains(&status))
}
