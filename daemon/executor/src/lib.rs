//! Agents and tests on another machine. `near` is the daemon's side, and `far` is `devragd runner`, which carries out
//! the same jobs with the same code. Only a pair of streams connects the two: a commit goes in, and files come out.

mod channel;
pub mod far;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod kubernetes;
mod left_out;
mod near;
mod protocol;
mod settings;

pub use left_out::LeftOut;
pub use near::{AgentSeat, Executor, Relay, Runners};
pub use settings::{ExecutorSettings, Kubernetes, Launcher};
