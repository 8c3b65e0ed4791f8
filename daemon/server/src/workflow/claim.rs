//! A worktree for a worker that claimed a task over the socket.

use std::path::PathBuf;

use devrag_engine::{Action, Actor, Record, Refusal};
use devrag_gates::Workspace;
use devrag_git::RepoBackend;
use devrag_proto::{Edge, Result};

use super::Site;

impl Site {
    /// If it cannot be made, the claim is given up too.
    pub fn furnish(&self, record: &Record) -> Result<PathBuf> {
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

    fn make_worktree(&self, record: &Record) -> Result<PathBuf> {
        // The same worker as last time finds its files as it left them.
        if let Some(path) = &record.worktree
            && let Ok(workspace) = Workspace::existing(&self.git, path)
            && workspace.tree.git().current_branch()? == record.branch
        {
            if record.needs_base && !workspace.tree.git().is_dirty()? {
                workspace.tree.start_merge(&self.git.tip(&self.base)?)?;
            }
            return Ok(path.clone());
        }
        let lease = record.lease.as_ref().ok_or(Refusal::LeaseLost(record.id))?;
        let path = self.places.claim(record.id, lease.id);
        let (branch, tip) = self.take_branch(record)?;
        self.act(&Actor::daemon(), record, Action::AssignWorktree(path.clone()))?;
        let workspace = Workspace::prepare(&self.gates()?, &path, &tip, 0).inspect_err(|_| {
            _ = self.git.discard_worktree(&path);
        })?;
        workspace.tree.attach(&branch)?;
        if record.needs_base {
            workspace.tree.start_merge(&self.git.tip(&self.base)?)?;
        }
        Ok(path)
    }
}
