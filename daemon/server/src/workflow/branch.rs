//! A task's branch: its name, its start and its end.

use devrag_engine::{Action, Actor, Record};
use devrag_git::{GitError, RepoBackend};
use devrag_proto::{BranchName, CommitId, Result};

use super::Site;
use crate::slug::slug;

impl Site {
    pub fn default_branch(&self, record: &Record) -> Result<BranchName> {
        let slug = slug(record.spec.title.as_str(), self.config.slug_max_length.get() as usize);
        let suffix = slug.map(|slug| format!("-{slug}")).unwrap_or_default();
        format!("{}t-{}{suffix}", self.config.branch_prefix.0, record.id.0).parse()
    }

    /// The task's branch and its tip, made from `base` if need be, and checked out nowhere.
    pub(super) fn take_branch(&self, record: &Record, base: &CommitId) -> Result<(BranchName, CommitId)> {
        let branch = match &record.branch {
            Some(branch) => branch.clone(),
            None => {
                let branch = self.unused_branch(record)?;
                self.act(&Actor::daemon(), record, Action::RecordBranch(branch.clone()))?;
                branch
            }
        };
        if branch == self.base {
            return Err(GitError::InTheWay(format!("{} has the base, {branch}, as its branch", record.id)).into());
        }
        let Some(tip) = self.git.find_ref(&branch.reference())? else {
            return Ok((branch.clone(), self.git.create_branch(&branch, base.as_str())?));
        };
        match self.git.checkout_of(&branch)? {
            None => Ok((branch, tip)),
            // Whoever lost the task keeps the files, but can no longer commit to its branch.
            Some(path) if self.places.is_claim(&path) => {
                self.git.at(&path)?.detach()?;
                Ok((branch, tip))
            }
            Some(path) => Err(GitError::InTheWay(format!("{branch} is checked out in {}", path.display())).into()),
        }
    }

    /// A branch of the default name that the task does not know of is someone else's work.
    fn unused_branch(&self, record: &Record) -> Result<BranchName> {
        let stem = self.default_branch(record)?;
        let (mut branch, mut number) = (stem.clone(), 1);
        while self.git.find_ref(&branch.reference())?.is_some() {
            number += 1;
            branch = format!("{stem}-{number}").parse()?;
        }
        Ok(branch)
    }

    /// Removes what devrag made for a task that has landed as `tip`, unless it holds anything more.
    pub(super) fn tidy(&self, record: &Record, tip: &CommitId) -> Result<()> {
        if let Some(worktree) = self.worktree_of(record) {
            self.git.remove_worktree(worktree)?;
        }
        let prefix = format!("{}t-{}", self.config.branch_prefix.0, record.id.0);
        if let Some(branch) = record.branch.as_ref().filter(|branch| branch.as_str().starts_with(&prefix))
            && self.git.tip(branch)? == *tip
        {
            self.git.delete_branch(branch, None)?;
        }
        Ok(())
    }
}
