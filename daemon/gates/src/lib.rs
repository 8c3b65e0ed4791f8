//! Test runs and checks on a diff, giving a verdict. No model is involved, and nothing here knows of tasks.

mod allowed_edits;
mod detect;
pub mod diff;
mod experiments;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod held_out;
mod hook_settings;
mod judge;
mod markers;
mod naming;
mod objections;
mod parallel;
mod path_globs;
mod pool;
mod probes;
mod proposal;
mod range;
mod red;
mod report;
mod results;
mod settings;
mod snapshot;
mod suite;
mod word_index;

pub use allowed_edits::TestId;
pub use detect::{Detected, Project, ProposedCheck, detect};
use devrag_jobs::Result;
pub use experiments::tests_of_the_change;
pub use hook_settings::changed_hook_settings;
pub use markers::conflict_markers;
pub use path_globs::{BadGlob, PathGlobs, check_scope};
pub use proposal::{Brief, Proposal};
pub use range::changes_product;
pub use settings::{Check, Settings, test_names};
pub use suite::{Elsewhere, Format, Run, Suite, TestJob, TestRunner, old_results};
