//! Git operations, in the caller's worktree and with the caller's environment.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BranchName, CommitId};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BranchReply {
    pub branch: BranchName,
}

/// Create a branch without switching to it
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct RepoCreateBranch {
    /// The new branch
    #[serde(alias = "branch")]
    pub name: BranchName,
    /// Where it starts [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub from: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BranchCreated {
    pub branch: BranchName,
    pub commit: CommitId,
}

/// Switch to a branch
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct RepoCheckout {
    /// A local branch
    #[serde(alias = "branch")]
    pub name: BranchName,
}

/// Commit what is staged
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct RepoCommit {
    /// The commit message
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: String,
    /// First stage everything that is not ignored
    #[arg(short, long)]
    #[serde(default)]
    pub all: bool,
    /// Commit these paths as they are now, and nothing else
    #[arg(value_name = "PATH")]
    #[serde(default)]
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Committed {
    pub commit: CommitId,
}

/// Push a branch to `repo.remote`
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct RepoPush {
    /// The branch [default: the current one]
    pub branch: Option<BranchName>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pushed {
    pub branch: BranchName,
    pub remote: String,
}

/// Merge one branch into another, without switching to either
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct RepoMerge {
    /// The branch to merge, or any other revision
    pub branch: String,
    /// The branch that moves [default: `repo.base_branch`]
    #[arg(long, value_name = "BASE")]
    pub into: Option<BranchName>,
}

/// A conflict is a result, and leaves every ref, index and file as it was.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Merge {
    pub success: bool,
    pub commit: Option<CommitId>,
    /// Sorted.
    pub conflicting_files: Vec<String>,
    /// There was nothing to merge, and `commit` is the tip as it was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub up_to_date: bool,
}

impl Merge {
    pub fn landed(commit: CommitId) -> Self {
        Self { success: true, commit: Some(commit), conflicting_files: Vec::new(), up_to_date: false }
    }

    pub fn conflicted(conflicting_files: Vec<String>) -> Self {
        Self { success: false, commit: None, conflicting_files, up_to_date: false }
    }
}

/// Delete a branch that has been merged
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct RepoDeleteBranch {
    /// A local branch
    #[serde(alias = "branch")]
    pub name: BranchName,
    /// Also if its commits are in neither the base nor HEAD
    #[arg(long)]
    #[serde(default)]
    pub force: bool,
}
