//! One run of a test command, as data. It is carried out by the same code here and on another machine.

use std::fmt::Debug;
use std::path::Path;

use devrag_git::Head;
use devrag_jobs::{JobSettings, Workspace};
use devrag_proto::CommitId;
use serde::{Deserialize, Serialize};

use super::execution;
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

impl TestJob {
    pub fn run(&self, jobs: &JobSettings, checkout: &Path, head: &Head) -> Result<Run> {
        let (mut workspace, tree) = (Workspace::at(jobs, checkout, self.slot), jobs.git.tree_of(&self.commit)?);
        workspace.reset(&tree, head)?;
        workspace.set_up(&tree)?;
        workspace.lay_over(&self.overlay)?;
        let run = execution::execute(self, &workspace);
        if !self.overlay.is_empty() {
            // Held-out tests must not lie about.
            workspace.reset(&tree, head)?;
        }
        run
    }
}
