//! [`RepoBackend`], and [`Git`], which implements it.
//!
//! Reads happen in this process, through git2. Every write goes through the `git` program, because git2 silently
//! skips hooks, signing, filters and merge drivers, and damages sparse and shallow checkouts.

mod backend;
pub mod disk;
mod error;
mod git;
mod location;

pub use backend::{Advance, Conflicts, MergedTree, NewCommit, RepoBackend, Selection, TreeId, Worktree};
pub use error::{GitError, Result};
pub use git::{
    BlobId, Changes, Checkout, FileChange, Git, Head, HookSet, Identity, Keep, Shared, Visit, declares_submodule,
    folders_of, move_helper,
};
pub use location::{Location, Locator};
