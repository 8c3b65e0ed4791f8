//! All that the gates are told. They read no config of their own.

use std::path::PathBuf;
use std::time::Duration;

use devrag_git::Git;
use devrag_process::{Badge, Cancel, Ending, Limits, Program, Watcher};
use devrag_proto::Env;
use serde::{Deserialize, Serialize};

use crate::{GateError, Result};

#[derive(Clone, Debug)]
pub struct Settings {
    pub git: Git,
    /// The caller's environment.
    pub env: Env,
    /// The folder for the gates' worktrees and results.
    pub home: PathBuf,
    pub suite: Option<Suite>,
    /// For one test run or one set-up.
    pub timeout: Duration,
    /// How many test runs may go at once.
    pub concurrency: usize,
    /// The shell command that makes a worktree ready.
    pub setup: Option<String>,
    /// The names of ignored folders that stay in a worktree from one use to the next.
    pub keep: Vec<String>,
    pub cancel: Cancel,
    /// See [`Limits::lock`].
    pub lock: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suite {
    pub command: String,
    pub format: Format,
}

/// How a command reports its tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    ExitCode,
    Junit,
    Libtest,
    GoJson,
}

impl Settings {
    /// Runs code that an agent may have written.
    pub(crate) fn run(&self, program: Program, watcher: &mut dyn Watcher) -> Result<Ending> {
        let limits = Limits { timeout: self.timeout, stall: None, cancel: &self.cancel, lock: &self.lock };
        match (Program { badge: Some(Badge::least("gates")), ..program }).supervise(&limits, watcher)? {
            Ending::Cancelled => Err(GateError::Cancelled),
            ending => Ok(ending),
        }
    }
}
