//! Test runs and checks on a diff, giving a verdict. No model is involved, and nothing here knows of tasks.

mod bench;
mod detect;
pub mod diff;
mod error;
mod judge;
mod markers;
mod pool;
mod settings;
mod workspace;

pub use bench::{Bench, TestRun};
pub use detect::{Detected, detect};
pub use error::{GateError, Result};
pub use judge::Proposal;
pub use markers::conflict_markers;
pub use settings::{Format, Settings, Suite};
pub use workspace::Workspace;
