//! One run of a test command, as data. It is carried out by the same code here and on another machine.

use std::fmt::Debug;

use devrag_jobs::JobSettings;
use devrag_proto::CommitId;
use serde::{Deserialize, Serialize};

use super::run::{Overlay, Run, Variant};
use crate::{Result, Suite};

#[derive(Clone, Serialize, Deserialize)]
pub struct TestJob {
    pub commit: CommitId,
    /// For `DEVRAG_SLOT`.
    pub slot: usize,
    pub(super) suite: Suite,
    pub(super) variant: Variant,
    /// The variant's, which that does not serialise.
    pub(super) overlay: Overlay,
    pub(super) excuses_failures: bool,
}

/// An executor that runs tests.
pub trait Elsewhere: Debug + Send + Sync {
    /// A result from one is not reused for another.
    fn identity(&self) -> String;

    fn run(&self, jobs: &JobSettings, job: &TestJob) -> Result<Run>;
}
