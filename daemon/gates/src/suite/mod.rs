//! Running a test command on one commit, in a checkout that no agent works in.

mod command;
mod execution;
mod instrument;
mod job;
mod junit_files;
mod run;
mod runner;

pub use self::command::{Format, Suite};
pub use self::job::{Elsewhere, TestJob};
pub(crate) use self::run::Variant;
pub use self::run::{Overlay, Run};
pub use self::runner::{TestRunner, old_results};
