//! Launching an agent, what it is told, and how it ended: by what it reports, and never by its prose.

mod agent;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod job;
mod kinds;
mod launch;
mod lines;
mod log;
mod own;
mod presets;
pub mod prompt;
mod shell;
mod stream;
mod transcript;

pub use agent::{AGENT_PROGRAM, Abilities, Agent, AgentSpec, companion};
pub use job::{AgentJob, JobContext};
pub use launch::{Launch, Live};
pub use presets::PRESETS;
pub use transcript::Transcript;
