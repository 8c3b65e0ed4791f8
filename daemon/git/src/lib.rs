//! [`RepoBackend`], and its implementation with Git, which [`open`] gives.
//!
//! Reads happen in this process, through git2. Every write goes through the `git` program, because git2 silently
//! skips hooks, signing, filters and merge drivers, and damages sparse and shallow checkouts.

mod backend;
pub mod disk;
mod error;
mod git;
mod location;
mod trust;
mod values;

pub use backend::{Branches, History, Hooks, Merges, Repo, RepoBackend, Transfers, Worktrees};
pub use error::{GitError, Result};
pub use git::{
    Changes, Checkout, Head, Keep, Shared, Visit, declares_submodule, folders_of, move_helper, neutral_env, open,
    open_mirror,
};
pub use location::{Location, Locator};
pub use trust::{ensure_trusted, found_by_environment};
pub use values::{
    Advance, BlobId, Conflicts, FileChange, Hook, HookRefusal, HookResult, MergedTree, NewCommit, Selection, TreeId,
    Worktree,
};
