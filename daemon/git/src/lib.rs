//! [`RepoBackend`], and [`Git`], which implements it.
//!
//! Reads happen in this process, through git2. Every write goes through the `git` program, because git2 silently
//! skips hooks, signing, filters and merge drivers, and damages sparse and shallow checkouts.

mod backend;
mod error;
mod git;
mod location;

pub use backend::{Advance, MergeCommit, MergedTree, RepoBackend, Selection, TreeId, Worktree};
pub use error::{GitError, Result};
pub use git::{BlobId, FileChange, Git, Identity, Owned, Shared};
pub use location::{Location, Locator};
