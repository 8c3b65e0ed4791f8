//! The daemon itself, and setting a repository up.

use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::Setting;
use crate::{Age, BranchName};

/// Describe every method, as an OpenRPC document
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Discover {}

/// Say whether a daemon is running, without starting one
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct DaemonStatus {}

/// Its fields stay as they are in every version, so that any client can read them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DaemonInfo {
    pub running: bool,
    pub pid: u32,
    pub version: String,
    pub socket: PathBuf,
}

/// Stop the daemon, and its runs with it
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct DaemonStop {
    /// Leave it alone if a run, a call or a subscription is active
    #[arg(long)]
    pub if_idle: bool,
}

/// The daemon holds the connection open until its process ends.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Stopping {
    pub stopping: bool,
}

/// Create the store, and detect the base branch and the test runner
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Init {
    /// The branch that tasks are merged into
    #[arg(long, value_name = "BRANCH")]
    pub base: Option<BranchName>,
    /// A TOML file of settings to copy into the repository's config
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Do not try the project's linters, and so run none of its code
    #[arg(long)]
    pub no_checks: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Initialized {
    /// False where the store was there already.
    pub created: bool,
    /// The folder of the store and of `config.toml`.
    pub path: PathBuf,
    pub base_branch: BranchName,
    /// The settings that this call chose.
    pub detected: Vec<Setting>,
    /// The linters that the project configures and that did not pass on the base, each with why.
    pub left_out: Vec<String>,
    /// What is left to do before a first run.
    pub next_steps: Vec<String>,
}

/// Check the store, Git, the config and the agents
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Doctor {
    /// Also take a harmless change through set-up, hooks, tests and a merge, with no agent; nothing lands
    #[arg(long)]
    pub trial: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Checkup {
    /// Whether no check failed.
    pub healthy: bool,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub health: Health,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

/// Delete the logs and refs of tasks that ended long ago, and old test results. Unsaved work stays
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Gc {
    /// Such as 7d, or 0s for all that have ended [default: gc.keep_days]
    #[arg(long, value_name = "AGE")]
    pub older_than: Option<Age>,
    /// Only count what would go
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Collected {
    /// The number of tasks whose logs and transcripts went.
    pub logs: usize,
    pub refs: usize,
    pub test_results: usize,
    /// Of the logs and the test results.
    pub bytes: u64,
    /// The refs and folders that may hold the only copy of some work. Only you delete those.
    pub unsaved: Vec<String>,
    pub dry_run: bool,
}
