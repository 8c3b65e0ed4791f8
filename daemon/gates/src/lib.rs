//! Test runs and checks on a diff, giving a verdict. No model is involved, and nothing here knows of tasks.

mod confinement;
mod detect;
pub mod diff;
mod error;
#[cfg(test)]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
mod judge;
mod markers;
mod pool;
mod probes;
mod red;
mod report;
mod results;
mod settings;
mod snapshot;
mod suite;
mod workspace;

pub use detect::{Detected, detect};
pub use error::{GateError, Result};
pub use judge::Proposal;
pub use markers::{conflict_markers, nested_repositories};
pub use settings::{Check, Format, Settings, Suite, globs};
pub use suite::Bench;
pub use workspace::Workspace;
