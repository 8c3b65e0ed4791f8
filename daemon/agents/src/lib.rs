//! Launching an agent, what it is told, and how it ended: by what it reports, and never by its prose.

mod agent;
#[cfg(test)]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
mod launch;
mod lines;
mod log;
mod presets;
pub mod prompt;
mod shell;
mod stream;

pub use agent::{Agent, mcp_program};
pub use launch::{Launch, Live};
pub use presets::{Hookup, PRESETS, Preset};
