//! What devrag asks of a repository.

use std::path::{Path, PathBuf};

use devrag_proto::methods::Merge;
use devrag_proto::{BranchName, CommitId};

use crate::Result;

/// The operations act in one worktree, with one caller's environment. Hooks, signing and filters apply, and
/// uncommitted work is never lost: an operation that it is in the way of fails, and changes nothing.
pub trait RepoBackend {
    /// Does not switch to it.
    fn create_branch(&self, name: &BranchName, from: &str) -> Result<CommitId>;

    fn checkout(&self, name: &BranchName) -> Result<()>;

    fn commit(&self, message: &str, selection: Selection) -> Result<CommitId>;

    /// Never forces.
    fn push(&self, remote: &str, branch: &BranchName) -> Result<()>;

    /// Switches no branch. A conflict is a result. `stage` is where a merge hook may be shown the merged files.
    fn merge(&self, branch: &BranchName, into: &BranchName, stage: &Path) -> Result<Merge>;

    /// Unless `keeper` is `None`, refuses a branch whose commits are in neither that branch nor HEAD.
    fn delete_branch(&self, name: &BranchName, keeper: Option<&BranchName>) -> Result<()>;

    fn worktrees(&self) -> Result<Vec<Worktree>>;

    /// With a detached HEAD, and no files yet.
    fn add_worktree(&self, path: &Path, commit: &CommitId) -> Result<()>;

    /// Refuses one that holds unsaved work.
    fn remove_worktree(&self, path: &Path) -> Result<()>;
}

/// What goes into a commit.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    Staged,
    /// Everything that is not ignored.
    All,
    Paths(&'a [String]),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: Option<BranchName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TreeId(pub(crate) String);

impl TreeId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, PartialEq)]
pub enum MergedTree {
    Clean(TreeId),
    /// The files, sorted.
    Conflicts(Vec<String>),
}

/// A commit that joins a change to a branch; with one parent, a squash.
#[derive(Debug)]
pub struct MergeCommit<'a> {
    pub tree: &'a TreeId,
    pub parents: &'a [&'a CommitId],
    pub message: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Advance {
    Done,
    /// Someone else moved the branch first; nothing has changed.
    Overtaken,
}
