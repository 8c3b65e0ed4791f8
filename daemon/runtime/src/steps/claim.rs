//! A worktree for a worker that claimed a task over the socket.

use std::path::{Path, PathBuf};

use devrag_engine::{Fact, Record, Refusal};
use devrag_jobs::Workspace;

use super::{branch, salvage};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// If it cannot be made, the claim is given up too.
pub fn create_worktree(context: &RepoContext, record: &Record) -> Result<PathBuf> {
    make_worktree(context, record).inspect_err(|error| {
        _ = context.repo.record(Fact::WorktreeFailed {
            id: record.id,
            version: record.version,
            why: error.to_string(),
        });
    })
}

/// Removes the worktrees of tasks that have ended, unless they hold unsaved work.
pub fn remove_stale_claims(context: &RepoContext) {
    let state = context.state();
    for (id, path) in context.places.claims() {
        if state.get(id).is_ok_and(|record| !record.status.is_open()) {
            _ = context.git.remove_worktree(&path);
        }
    }
}

/// Stages all the changes in a claim's worktree, without what set-up made there.
pub fn stage_work(context: &RepoContext, path: &Path) -> Result<()> {
    let git = context.git.at(path)?;
    git.refuse_unmerged()?;
    let withheld = Workspace::linked(&context.jobs(), path)?.stage(&git.tree_of(&git.resolve("HEAD")?)?)?;
    match withheld.first() {
        Some((path, why)) => Err(RuntimeError::NotCommitted(format!("{}: {why}", path.display()))),
        None => Ok(()),
    }
}

fn make_worktree(context: &RepoContext, record: &Record) -> Result<PathBuf> {
    // The same worker as last time finds its files as it left them.
    let base = context.base_tip()?;
    if let Some(path) = context.places.worktree_of(record)
        && let Ok(git) = context.git.at(path)
        && git.current_branch()? == record.work.branch
    {
        if record.work.needs_base && !git.is_dirty()? {
            git.start_merge(&base)?;
        }
        return Ok(path.clone());
    }
    salvage::salvage_task(context, record.id)?;
    let lease = record.lease.as_ref().ok_or(Refusal::LeaseLost(record.id))?;
    let path = context.places.claim(record.id, lease.id);
    let (branch, tip) = branch::take_branch(context, record, &base)?;
    context.repo.record(Fact::WorktreeChosen {
        id: record.id,
        version: record.version,
        path: path.clone(),
        base: base.clone(),
    })?;
    let make = || -> Result<()> {
        context.git.add_worktree(&path, &branch)?;
        let mut workspace = Workspace::linked(&context.jobs(), &path)?;
        workspace.include()?;
        Ok(workspace.set_up(&context.git.tree_of(&tip)?)?)
    };
    make().inspect_err(|_| _ = context.git.discard_worktree(&path))?;
    if record.work.needs_base {
        context.git.at(&path)?.start_merge(&base)?;
    }
    Ok(path)
}
