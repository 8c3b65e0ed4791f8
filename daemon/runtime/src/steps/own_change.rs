//! An agent that checks out or pulls another commit has that commit's files. Only what it changes there is its work.

use std::path::PathBuf;

use devrag_git::{Changes, MergedTree, NewCommit, TreeId};
use devrag_jobs::Workspace;

use super::reservation::{self, Reservation};
use crate::context::RepoContext;
use crate::error::Result;

pub(super) enum OwnChange {
    /// The files that it started from, with its change.
    Files(TreeId),
    /// Why that change cannot be made there. The work is kept.
    DoesNotFit(String),
}

pub(super) fn own_change(
    context: &RepoContext,
    workspace: &Workspace,
    reservation: &Reservation,
    files: TreeId,
) -> Result<OwnChange> {
    let checkout = &workspace.checkout;
    let Some(visit) =
        checkout.last_visit(&reservation.start).filter(|visit| visit.commits != [reservation.start.clone()])
    else {
        return Ok(OwnChange::Files(files));
    };
    for commit in &visit.commits {
        if !context.git.has_commit(commit)? {
            checkout.import(commit.as_str())?;
        }
    }
    let visited = &visit.commits[0];
    let is_within_its_work =
        context.git.contains(&reservation.start, visited)? && context.git.contains(visited, &reservation.fork)?;
    if is_within_its_work && visit.is_reset && visit.commits.len() == 1 {
        return Ok(OwnChange::Files(files));
    }
    let work = context.git.snapshot(&NewCommit {
        tree: &files,
        parents: &visit.commits,
        message: "Work on another commit",
    })?;
    let trouble = if visit.commits.len() > 1 {
        "has other commits merged into it".to_owned()
    } else {
        match context.git.merge_since(visited, [&reservation.start, &work], &reservation.fork)? {
            MergedTree::Clean(tree) => {
                return put_in_place(context, workspace, reservation, &tree).map(OwnChange::Files);
            }
            // It has gone back to the base, and done the task afresh.
            MergedTree::Conflicts(_) if is_within_its_work => return Ok(OwnChange::Files(files)),
            MergedTree::Conflicts(conflicts) => format!(
                "was done on {}, and conflicts with the commit that it started from in {}",
                visited.short(),
                conflicts.files.join(", ")
            ),
        }
    };
    context.git.set_ref(&reservation::unsaved_ref(reservation.task, &work), Some(&work))?;
    let advice = "Make the change again, and neither check out nor merge another commit.";
    Ok(OwnChange::DoesNotFit(format!("the work {trouble}. It is kept as {}. {advice}", work.short())))
}

/// Less the new files that are ignored here, and were not in the other commit.
fn put_in_place(
    context: &RepoContext,
    workspace: &Workspace,
    reservation: &Reservation,
    tree: &TreeId,
) -> Result<TreeId> {
    let checkout = &workspace.checkout;
    checkout.check_out(tree)?;
    let changes = context.git.changes(&context.git.tree_of(&reservation.start)?, tree)?;
    let added: Vec<PathBuf> =
        changes.into_iter().filter(|change| change.old.is_none()).map(|change| change.path.into()).collect();
    let ignored: Vec<PathBuf> = checkout.ignored_among(&added)?.into_iter().collect();
    for file in &ignored {
        devrag_git::disk::remove(&checkout.path().join(file)).map_err(devrag_git::GitError::File)?;
    }
    Ok(checkout.record(&Changes { files: ignored, ..Changes::default() })?)
}
