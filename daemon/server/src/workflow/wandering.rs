//! An agent that checks out or pulls another commit has that commit's files. Only what it changes there is its work.

use std::path::PathBuf;

use devrag_git::{Changes, MergedTree, NewCommit, TreeId};
use devrag_jobs::Workspace;
use devrag_proto::Result;

use super::Site;
use super::loan::{self, Loan};

pub(super) enum OwnChange {
    /// The files that it started from, with its change.
    Files(TreeId),
    /// Why that change cannot be made there. The work is kept.
    DoesNotFit(String),
}

impl Site {
    pub(super) fn own_change(&self, workspace: &Workspace, loan: &Loan, files: TreeId) -> Result<OwnChange> {
        let checkout = &workspace.checkout;
        let Some(visit) = checkout.last_visit(&loan.start).filter(|visit| visit.commits != [loan.start.clone()]) else {
            return Ok(OwnChange::Files(files));
        };
        for commit in &visit.commits {
            if !self.git.has_commit(commit)? {
                checkout.import(commit.as_str())?;
            }
        }
        let visited = &visit.commits[0];
        let is_within_its_work = self.git.contains(&loan.start, visited)? && self.git.contains(visited, &loan.fork)?;
        if is_within_its_work && visit.is_reset && visit.commits.len() == 1 {
            return Ok(OwnChange::Files(files));
        }
        let work = self.git.snapshot(&NewCommit {
            tree: &files,
            parents: &visit.commits,
            message: "Work on another commit",
        })?;
        let trouble = if visit.commits.len() > 1 {
            "has other commits merged into it".to_owned()
        } else {
            match self.git.merge_since(visited, [&loan.start, &work], &loan.fork)? {
                MergedTree::Clean(tree) => return self.put_in_place(workspace, loan, &tree).map(OwnChange::Files),
                // It has gone back to the base, and done the task afresh.
                MergedTree::Conflicts(_) if is_within_its_work => return Ok(OwnChange::Files(files)),
                MergedTree::Conflicts(conflicts) => format!(
                    "was done on {}, and conflicts with the commit that it started from in {}",
                    visited.short(),
                    conflicts.files.join(", ")
                ),
            }
        };
        self.git.set_ref(&loan::unsaved_ref(loan.task, &work), Some(&work))?;
        let advice = "Make the change again, and neither check out nor merge another commit.";
        Ok(OwnChange::DoesNotFit(format!("the work {trouble}. It is kept as {}. {advice}", work.short())))
    }

    /// Less the new files that are ignored here, and were not in the other commit.
    fn put_in_place(&self, workspace: &Workspace, loan: &Loan, tree: &TreeId) -> Result<TreeId> {
        let checkout = &workspace.checkout;
        checkout.check_out(tree)?;
        let changes = self.git.changes(&self.git.tree_of(&loan.start)?, tree)?;
        let added: Vec<PathBuf> =
            changes.into_iter().filter(|change| change.old.is_none()).map(|change| change.path.into()).collect();
        let ignored: Vec<PathBuf> = checkout.ignored_among(&added)?.into_iter().collect();
        for file in &ignored {
            devrag_git::disk::remove(&checkout.path().join(file)).map_err(devrag_git::GitError::File)?;
        }
        Ok(checkout.record(&Changes { files: ignored, ..Changes::default() })?)
    }
}
