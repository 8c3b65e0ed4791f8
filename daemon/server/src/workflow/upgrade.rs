//! Release 0.1 ran agents and tests in linked worktrees of the user's repository. A worker's may still hold work.

use std::fs;
use std::path::Path;

use devrag_git::disk;
use devrag_jobs::Workspace;
use devrag_proto::Result;

use super::Site;
use super::loan::{self, Loan};
use crate::files;

/// In the worktree's own Git directory. It holds the task's id and its branch.
const LOAN_FILE: &str = "devrag-loan";

impl Site {
    /// Makes private checkouts of the workers' worktrees, with their files as they are, and removes the others.
    pub(super) fn convert_linked_worktrees(&self) -> Result<()> {
        static CONVERTING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let is_old = |root: &Path| root.starts_with(&self.places.root) && !self.places.is_claim(root);
        if !self.git.worktree_dirs()?.iter().any(|(_, root)| is_old(root)) {
            return Ok(());
        }
        let _converting = CONVERTING.lock();
        for (git_dir, root) in self.git.worktree_dirs()?.into_iter().filter(|(_, root)| is_old(root)) {
            let workspace = Workspace::at(&self.jobs(), &root, 0);
            if !root.starts_with(self.places.slots()) || !root.exists() {
                workspace.checkout.discard()?;
            } else if self.convert_slot(&workspace, &git_dir).is_err() {
                workspace.checkout.set_all_aside()?;
            }
            disk::remove(&git_dir).map_err(files::failure(&git_dir))?;
        }
        Ok(())
    }

    fn convert_slot(&self, workspace: &Workspace, git_dir: &Path) -> Result<()> {
        let git = self.git.at(workspace.path())?;
        let head = git.resolve("HEAD")?;
        workspace.adopt(git_dir, &git.tree_of(&head)?)?;
        let note = fs::read_to_string(git_dir.join(LOAN_FILE)).unwrap_or_default();
        let Some((task, branch)) = note.split_once(' ') else {
            if git.has_unsaved_work()? {
                self.git.set_ref(&loan::unsaved_ref("edits", &head), Some(&head))?;
            }
            return loan::mark_idle(&workspace.checkout, &head);
        };
        let (record, branch) = (self.record(task.parse()?)?, branch.parse()?);
        let merging = git.merge_head()?;
        let fork = self.fork_of(&record, &self.git.tip(&self.base)?, merging.as_ref().unwrap_or(&head))?;
        let (tip, parents) = (self.git.tip(&branch)?, [head.clone()].into_iter().chain(merging).collect());
        let loan =
            Loan { task: record.id, branch, tip, start: head, fork, parents, conflicts: Vec::new(), set_aside: None };
        loan.save(&workspace.checkout)
    }
}
