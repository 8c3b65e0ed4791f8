//! The wire: each method's params and result, tasks, events, errors and exit codes. No I/O.

pub mod agent;
mod caller;
mod document;
mod error;
mod event;
mod evidence;
mod glob;
mod ids;
mod lesson;
pub mod limits;
pub mod methods;
mod places;
mod run;
pub mod spans;
mod spec;
mod task;
mod text;
mod time;
pub mod trouble;

pub use caller::{Caller, Env, Role};
pub use document::{Behaviour, Citation, Document, DocumentStanding, Plan, PlannedTask, Proposal, Specification};
pub use error::{Error, ErrorKind, Exit, Result};
pub use event::{Change, Event, MergeFailure, SCHEMA_VERSION, Transition};
pub use evidence::{Basis, Challenge, Evidence, Finding, Gate, Note, Proof, RedTest, Severity, Stage, Tests, Verdict};
pub use glob::path_patterns;
pub use ids::{BranchName, CommitId, LeaseId, TaskId};
pub use lesson::{Lesson, LessonId};
pub use methods::Method;
pub use places::socket_path;
pub use run::{AttemptEnd, ClaimedProof, Phase, Run, RunEnd, Usage};
pub use spec::{Kind, Patch, Priority, Spec, Title};
pub use task::{Attempt, Counts, Edge, ForgeLink, Lease, Origin, Status, Task};
pub use text::{floor_char_boundary, harmless, steers_a_terminal};
pub use time::{Age, Time};

/// The version of this build, which client and daemon compare.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
