//! The TransitionEngine: every rule about tasks, runs and the merge queue, as pure functions.
//!
//! [`decide`] turns a caller's command into events, [`record`] does the same for a fact of the daemon's, and [`next`]
//! says what should be under way. [`State::apply`] is the only code that sets a field of a task. There is no clock,
//! file, Git or randomness in here: they are inputs.

mod actor;
mod agenda;
mod command;
mod edges;
mod history;
mod moments;
mod plan;
mod policy;
mod refusal;
mod rules;
mod scope;
#[cfg(test)]
mod simulation;
mod state;
#[cfg(test)]
mod tests;

pub use actor::{Actor, Authority};
pub use agenda::{
    Agenda, AgentEnd, Candidate, Departure, Effect, Input, Job, JobId, NOTHING_TO_CHANGE, Outcome, Owner, Purpose,
    RedBase, Settlement, Sponsor, Step, Trouble, next,
};
pub use command::{Action, Approval, Command, Fact, Objection, RequestNews, Reversal, Saved};
pub use edges::{EDGES, Rule, Who};
pub use history::{accepted_findings, latest_work, summary_of};
pub use plan::{Item, Plan, Remark, Schedule, Tally, schedule};
pub use policy::{AgentTraits, Agents, DEFAULT_LESSON_DAYS, Policy, ReviewBy, Tips};
pub use refusal::Refusal;
pub use rules::{Decision, check_spec, decide, edge_to, import, permit, record};
pub use scope::may_share_a_file;
pub use state::{
    AgentState, BadEvent, Delivery, Facet, ForgeLinks, Head, Holder, MergeCommit, MovedBy, Published, Queued, Rank,
    Record, RequestStanding, Revert, Running, Snapshot, State, Tag, Unpushed, Work,
};
