//! Lending a run's worktree to a task, and taking it back with nothing lost.

use std::fs;
use std::path::{Path, PathBuf};

use devrag_engine::Record;
use devrag_gates::{Workspace, conflict_markers};
use devrag_git::{GitError, RepoBackend, Selection, TreeId};
use devrag_process::Badge;
use devrag_proto::{BranchName, CommitId, Result, TaskId};

use super::Site;
use crate::files;

/// A worktree with a task's branch checked out.
pub struct Desk {
    pub workspace: Workspace,
    /// The files that conflict with the base, left with their markers.
    pub conflicts: Vec<String>,
    /// The files as the agent is given them.
    given: TreeId,
    id: TaskId,
    branch: BranchName,
}

pub enum Saved {
    /// The branch has all the work.
    Committed,
    /// The work is kept for the next attempt, but is not fit to commit.
    Refused(String),
    /// It is kept too, but no commit can be made until a human mends the signer or the identity.
    Impossible(String),
}

/// While this file exists, the worktree holds work that is nowhere else. It names the task and the branch.
fn loan_file(workspace: &Workspace) -> PathBuf {
    workspace.tree.git().location().git_dir.join("devrag-loan")
}

/// Work that could not be committed on top of `tip`.
fn unsaved_ref(id: TaskId, tip: &CommitId) -> String {
    format!("refs/devrag/unsaved/{id}/{}", tip.short())
}

impl Site {
    pub fn slot_path(&self, slot: u32) -> PathBuf {
        self.places.slots().join(slot.to_string())
    }

    /// The slot's worktree at `commit`, on no branch.
    pub fn clear_slot(&self, slot: u32, commit: &CommitId) -> Result<Workspace> {
        let path = self.slot_path(slot);
        self.salvage(&path)?;
        Ok(Workspace::prepare(&self.gates(), &path, commit, slot as usize)?)
    }

    /// The slot's worktree, with the task's work as the last attempt left it.
    pub fn lend(&self, slot: u32, record: &Record) -> Result<Desk> {
        self.salvage(&self.slot_path(slot))?;
        let (branch, tip) = self.take_branch(record)?;
        let workspace = self.clear_slot(slot, &tip)?;
        let (tree, base) = (&workspace.tree, self.git.tip(&self.base)?);
        let (given, conflicts) = if let Some(unsaved) = self.git.find_ref(&unsaved_ref(record.id, &tip))? {
            let given = self.git.tree_of(&unsaved)?;
            tree.show(&given, &self.git.parents(&unsaved)?.iter().collect::<Vec<_>>())?;
            (given, Vec::new())
        } else if record.needs_base && !self.git.contains(&tip, &base)? {
            let conflicts = tree.start_merge(&base)?;
            (tree.stage_all()?, conflicts)
        } else {
            (self.git.tree_of(&tip)?, Vec::new())
        };
        let loan = loan_file(&workspace);
        files::replace(&loan, &format!("{} {branch}", record.id)).map_err(files::failure(&loan))?;
        tree.attach(&branch)?;
        Ok(Desk { workspace, conflicts, given, id: record.id, branch })
    }

    /// Saves what the desk holds, and frees the branch. Also says whether the files differ from those given.
    /// No process may be left in it.
    pub fn take_back(&self, desk: &Desk, message: &str) -> Result<(Saved, bool)> {
        let tree = &desk.workspace.tree;
        tree.clear_leftovers()?;
        // The agent may have switched branches, or deleted its own. The files are what counts.
        if self.git.find_ref(&desk.branch.reference())?.is_none() {
            self.git.create_branch(&desk.branch, tree.git().resolve("HEAD").or(self.git.tip(&self.base))?.as_str())?;
        }
        tree.attach(&desk.branch)?;
        let (files, unsaved) = (tree.stage_all()?, unsaved_ref(desk.id, &self.git.tip(&desk.branch)?));
        let saved = self.commit(desk, &files, message)?;
        if !matches!(saved, Saved::Committed) {
            self.git.set_ref(&unsaved, Some(&tree.snapshot(&files, message)?))?;
        } else if self.git.find_ref(&unsaved)?.is_some() {
            self.git.set_ref(&unsaved, None)?;
        }
        tree.detach()?;
        let loan = loan_file(&desk.workspace);
        fs::remove_file(&loan).map_err(files::failure(&loan))?;
        Ok((saved, files != desk.given))
    }

    fn commit(&self, desk: &Desk, files: &TreeId, message: &str) -> Result<Saved> {
        let git = desk.workspace.tree.git();
        let (before, merging) = (git.tree_of(&git.resolve("HEAD")?)?, git.merge_head()?);
        if *files == before && merging.is_none() {
            return Ok(Saved::Committed);
        }
        if let Some(theirs) = merging {
            let ours = conflict_markers(git, &git.changes(&before, files)?)?;
            let mut left = conflict_markers(git, &git.changes(&git.tree_of(&theirs)?, files)?)?;
            left.retain(|finding| ours.contains(finding));
            if !left.is_empty() {
                return Ok(Saved::Refused(left.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")));
            }
        }
        // A hook may run the agent's code.
        let git = git.clone().with_badge(Badge::least("hooks"));
        match self.with_base_hooks(&git, |git| git.commit(message, Selection::Staged)) {
            Ok(_) => Ok(Saved::Committed),
            Err(refusal @ GitError::CommitRejected(_)) => Ok(Saved::Refused(refusal.to_string())),
            // The latter is a hook or a signer that never ended.
            Err(fault @ (GitError::CannotCommit(_) | GitError::Command { .. })) => {
                Ok(Saved::Impossible(fault.to_string()))
            }
            Err(other) => Err(other.into()),
        }
    }

    /// Takes back the worktrees that a crash left on loan. No run may be using any.
    pub fn salvage_all(&self) -> Result<()> {
        fs::read_dir(self.places.slots())
            .into_iter()
            .flatten()
            .flatten()
            .try_for_each(|slot| self.salvage(&slot.path()))
    }

    pub(super) fn salvage(&self, path: &Path) -> Result<()> {
        if !path.join(".git").exists() {
            return Ok(());
        }
        let workspace = Workspace::existing(&self.git, path)?;
        let loan = fs::read_to_string(loan_file(&workspace)).unwrap_or_default();
        let Some((id, branch)) = loan.split_once(' ') else { return Ok(()) };
        let given = self.git.tree_of(&self.git.tip(&self.base)?)?;
        let desk = Desk { workspace, conflicts: Vec::new(), given, id: id.parse()?, branch: branch.parse()? };
        self.take_back(&desk, &self.work_message(&self.record(desk.id)?, false)).map(drop)
    }

    /// Follows the same template as a merge, so that one `commit-msg` rule can pass both.
    pub fn work_message(&self, record: &Record, finished: bool) -> String {
        let state = if finished { "" } else { ", unfinished" };
        format!("{}\n\nAttempt {}{state}.", self.headline(record), record.failures + 1)
    }
}
