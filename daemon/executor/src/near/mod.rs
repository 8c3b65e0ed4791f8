//! The daemon's side: it starts runners, keeps them for the next job, and trusts nothing that they send.

mod agent;
mod executor;
mod objects;
mod pool;
mod relay;
pub(crate) mod returned;
mod runner;
mod start;
mod stderr;

pub use agent::AgentSeat;
pub use executor::Executor;
pub use pool::Runners;
pub use relay::Relay;
