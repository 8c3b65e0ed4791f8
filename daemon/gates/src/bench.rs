//! Running the tests on one commit, in a worktree that no agent works in.

use std::fs;

use devrag_process::{Ending, Excerpt, Program};
use devrag_proto::CommitId;
use sha2::{Digest, Sha256};

use crate::pool::Pool;
use crate::{GateError, Result, Settings, Suite, Workspace};

/// One repository's test worktrees.
#[derive(Debug, Default)]
pub struct Bench {
    pool: Pool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TestRun {
    Passed,
    /// How it ended, and what it printed.
    Failed(String),
}

impl Bench {
    /// A tree that has passed is not tested again. A failure is not kept: its cause may lie outside the tree.
    pub fn test(&self, settings: &Settings, suite: &Suite, commit: &CommitId) -> Result<TestRun> {
        let inputs = serde_json::json!([settings.git.tree_of(commit)?.as_str(), suite, settings.setup]);
        let key = format!("{:x}", Sha256::digest(inputs.to_string()));
        let passed = settings.home.join("passed").join(&key);
        if passed.exists() {
            return Ok(TestRun::Passed);
        }
        let seat = self.pool.take(settings.concurrency, &key, &settings.cancel)?;
        if passed.exists() {
            return Ok(TestRun::Passed);
        }
        let path = settings.home.join(seat.number.to_string());
        let workspace = match Workspace::prepare(settings, &path, commit, seat.number) {
            Err(failure @ GateError::Setup(_)) => return Ok(TestRun::Failed(failure.to_string())),
            other => other?,
        };
        let mut output = Excerpt::default();
        let ending = settings.run(Program::shell(&suite.command, &path, workspace.env()), &mut output)?;
        if ending != Ending::Exited(0) {
            return Ok(TestRun::Failed(format!("`{}` {ending}:\n{output}", suite.command)));
        }
        fs::create_dir_all(settings.home.join("passed"))?;
        fs::write(passed, "")?;
        Ok(TestRun::Passed)
    }
}
