//! The TransitionEngine: every rule about tasks, as a pure function.
//!
//! [`decide`] turns a command into events, and [`State::apply`] is the only code that sets a field. There is no
//! clock, file, Git or randomness in here: they are inputs.

mod actor;
mod command;
mod edges;
mod plan;
mod refusal;
mod rules;
mod state;
#[cfg(test)]
mod tests;

pub use actor::{Actor, Authority};
pub use command::{Action, Command, Landing};
pub use edges::{EDGES, Rule, Who};
pub use plan::{Item, Plan, Remark, Schedule, Tally, schedule};
pub use refusal::Refusal;
pub use rules::{Decision, decide, edge_to, import, permit};
pub use state::{BadEvent, Facet, Merging, Record, State, Unpushed};
