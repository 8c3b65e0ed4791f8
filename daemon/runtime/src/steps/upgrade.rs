//! Release 0.1 ran agents and tests in linked worktrees of the user's repository. A worker's may still hold work.

use std::fs;
use std::path::Path;

use devrag_git::disk;
use devrag_jobs::Workspace;
use devrag_process::files;

use super::history;
use super::reservation::{self, Reservation};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// In the worktree's own Git directory. It holds the task's id and its branch.
const LOAN_FILE: &str = "devrag-loan";

/// Makes private checkouts of the workers' worktrees, with their files as they are, and removes the others.
pub fn convert_linked_worktrees(context: &RepoContext) -> Result<()> {
    let is_old = |root: &Path| root.starts_with(&context.places.root) && !context.places.is_claim(root);
    if !context.git.worktree_dirs()?.iter().any(|(_, root)| is_old(root)) {
        return Ok(());
    }
    let _converting = context.repo.lock_checkout(&context.places.root);
    for (git_dir, root) in context.git.worktree_dirs()?.into_iter().filter(|(_, root)| is_old(root)) {
        let workspace = Workspace::at(&context.jobs(), &root, 0);
        if !root.starts_with(context.places.slots()) || !root.exists() {
            workspace.checkout.discard()?;
        } else if convert_slot(context, &workspace, &git_dir).is_err() {
            workspace.checkout.set_all_aside()?;
        }
        disk::remove(&git_dir).map_err(files::failure(&git_dir))?;
    }
    Ok(())
}

fn convert_slot(context: &RepoContext, workspace: &Workspace, git_dir: &Path) -> Result<()> {
    let git = context.git.at(workspace.path())?;
    let head = git.resolve("HEAD")?;
    workspace.adopt(git_dir, &git.tree_of(&head)?)?;
    let note = fs::read_to_string(git_dir.join(LOAN_FILE)).unwrap_or_default();
    let Some((task, branch)) = note.split_once(' ') else {
        if git.has_unsaved_work()? {
            context.git.set_ref(&reservation::unsaved_ref("edits", &head), Some(&head))?;
        }
        return reservation::mark_idle(&workspace.checkout, &head);
    };
    let (record, branch) =
        (context.record(task.parse().map_err(RuntimeError::Config)?)?, branch.parse().map_err(RuntimeError::Config)?);
    let merging = git.merge_head()?;
    let fork = history::fork_of(context, &record, &context.base_tip()?, merging.as_ref().unwrap_or(&head))?;
    let (tip, parents) = (context.git.tip(&branch)?, [head.clone()].into_iter().chain(merging).collect());
    let reservation = Reservation {
        task: record.id,
        branch,
        tip,
        start: head,
        fork,
        parents,
        conflicts: Vec::new(),
        set_aside: None,
    };
    reservation.save(&workspace.checkout)
}
