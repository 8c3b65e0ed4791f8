//! A worktree for a worker that claimed a task over the socket.

use std::path::{Path, PathBuf};

use devrag_engine::{Action, Actor, Record, Refusal};
use devrag_git::RepoBackend;
use devrag_jobs::Workspace;
use devrag_proto::{Edge, ErrorKind, Result};

use super::Site;

impl Site {
    /// If it cannot be made, the claim is given up too.
    pub fn create_worktree(&self, record: &Record) -> Result<PathBuf> {
        self.make_worktree(record).inspect_err(|error| {
            _ = self.act(&Actor::daemon(), record, Action::take(Edge::Release, format!("no worktree: {error}")));
        })
    }

    /// Removes the worktrees of tasks that have ended, unless they hold unsaved work.
    pub fn remove_stale_claims(&self) {
        let state = self.project.state();
        for (id, path) in self.places.claims() {
            if state.get(id).is_ok_and(|record| !record.status.is_open()) {
                _ = self.git.remove_worktree(&path);
            }
        }
    }

    /// The worktree of the task's claim, if it is there. In a copy of a repository, the log names the original's.
    pub fn worktree_of<'r>(&self, record: &'r Record) -> Option<&'r PathBuf> {
        record.worktree.as_ref().filter(|path| self.places.is_claim(path) && path.exists())
    }

    /// Stages all the changes in a claim's worktree, without what set-up made there.
    pub fn stage_work(&self, path: &Path) -> Result<()> {
        let git = self.git.at(path)?;
        git.refuse_unmerged()?;
        let withheld = Workspace::linked(&self.jobs(), path)?.stage(&git.tree_of(&git.resolve("HEAD")?)?)?;
        match withheld.first() {
            Some((path, why)) => Err(ErrorKind::CommitError.because(format!("{}: {why}", path.display()))),
            None => Ok(()),
        }
    }

    fn make_worktree(&self, record: &Record) -> Result<PathBuf> {
        // The same worker as last time finds its files as it left them.
        let base = self.git.tip(&self.base)?;
        if let Some(path) = self.worktree_of(record)
            && let Ok(git) = self.git.at(path)
            && git.current_branch()? == record.branch
        {
            if record.needs_base && !git.is_dirty()? {
                git.start_merge(&base)?;
            }
            return Ok(path.clone());
        }
        self.salvage_task(record.id)?;
        let lease = record.lease.as_ref().ok_or(Refusal::LeaseLost(record.id))?;
        let path = self.places.claim(record.id, lease.id);
        let (branch, tip) = self.take_branch(record, &base)?;
        self.act(&Actor::daemon(), record, Action::AssignWorktree { path: path.clone(), base: base.clone() })?;
        let make = || -> Result<()> {
            self.git.add_worktree(&path, &branch)?;
            let mut workspace = Workspace::linked(&self.jobs(), &path)?;
            workspace.include()?;
            Ok(workspace.set_up(&self.git.tree_of(&tip)?)?)
        };
        make().inspect_err(|_| _ = self.git.discard_worktree(&path))?;
        if record.needs_base {
            self.git.at(&path)?.start_merge(&base)?;
        }
        Ok(path)
    }
}
