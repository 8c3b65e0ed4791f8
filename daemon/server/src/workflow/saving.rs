//! Lending a run's worktree to a task, and taking it back with nothing lost.

use std::fs;
use std::path::{Path, PathBuf};

use devrag_engine::{Action, Actor, Command, Record};
use devrag_gates::{GateError, Workspace, conflict_markers, nested_repositories};
use devrag_git::{Git, GitError, Owned, RepoBackend, TreeId};
use devrag_proto::{BranchName, CommitId, Finding, Result, Role, TaskId};

use super::{Site, agent_committer};
use crate::files;

/// A worktree with a task's branch checked out.
pub struct Desk {
    pub workspace: Workspace,
    /// The files that conflict with the base, left with their markers.
    pub conflicts: Vec<String>,
    /// How set-up failed on the task's own work, which the agent must then mend.
    pub setup_failure: Option<String>,
    /// The files as the agent is given them.
    given: TreeId,
    id: TaskId,
    branch: BranchName,
}

pub enum Saved {
    /// The branch has all the work.
    Committed,
    /// The work is kept, but is not fit to commit.
    Refused(String),
    /// It is kept too, but no commit can be made until a human mends the signer or the identity.
    Impossible(String),
}

/// While this file exists, the worktree holds work that is nowhere else. It names the task and the branch.
fn loan_file(tree: &Owned) -> PathBuf {
    tree.git().location().git_dir.join("devrag-loan")
}

/// Work that could not be committed on top of `tip`.
fn unsaved_ref(owner: impl std::fmt::Display, tip: &CommitId) -> String {
    format!("refs/devrag/unsaved/{owner}/{}", tip.short())
}

fn listed(findings: &[Finding]) -> Option<String> {
    findings.iter().map(ToString::to_string).reduce(|list, finding| list + "\n" + &finding)
}

impl Site {
    pub fn slot_path(&self, slot: u32) -> PathBuf {
        self.places.slots().join(slot.to_string())
    }

    /// The slot's worktree at `commit`, on no branch.
    pub fn clear_slot(&self, slot: u32, commit: &CommitId) -> Result<Workspace> {
        self.salvage(&self.slot_path(slot))?;
        Ok(Workspace::prepare(&self.gates()?, &self.slot_path(slot), commit, slot as usize)?)
    }

    /// The slot's worktree, with the task's work as the last attempt left it.
    pub fn lend(&self, slot: u32, record: &Record) -> Result<Desk> {
        let (path, settings) = (self.slot_path(slot), self.gates()?);
        self.salvage(&path)?;
        let (branch, tip) = self.take_branch(record)?;
        let mut workspace = Workspace::check_out(&settings, &path, &tip, slot as usize)?;
        let (tree, base) = (&workspace.tree, self.git.tip(&self.base)?);
        let unsaved = self.git.find_ref(&unsaved_ref(record.id, &tip))?;
        let (given, conflicts) = if let Some(unsaved) = &unsaved {
            let given = self.git.tree_of(unsaved)?;
            tree.show(&given, &self.git.parents(unsaved)?.iter().collect::<Vec<_>>())?;
            (given, Vec::new())
        } else if record.needs_base && !self.git.contains(&tip, &base)? {
            let conflicts = tree.start_merge(&base)?;
            (tree.peek()?, conflicts)
        } else {
            (self.git.tree_of(&tip)?, Vec::new())
        };
        let has_begun = unsaved.is_some() || !self.git.contains(&base, &tip)?;
        let setup_failure = match workspace.set_up(&settings, &given) {
            Err(failure @ GateError::Setup(_)) if has_begun => Some(failure.to_string()),
            other => other.map(|()| None)?,
        };
        let loan = loan_file(&workspace.tree);
        files::replace(&loan, &format!("{} {branch}", record.id)).map_err(files::failure(&loan))?;
        workspace.tree.attach(&branch)?;
        Ok(Desk { workspace, conflicts, setup_failure, given, id: record.id, branch })
    }

    /// Saves what the desk holds, and frees the branch. Also says whether the files differ from those given.
    /// No process may be left in it.
    pub fn take_back(&self, desk: &Desk, finished: bool) -> Result<(Saved, bool)> {
        let path = desk.workspace.path();
        let (tree, files) = match self.stage(desk) {
            Ok(staged) => staged,
            Err(why) => {
                let aside = self.git.set_aside(path)?;
                return Ok((
                    Saved::Refused(format!("{why}\nThe attempt's files are kept in {}.", aside.display())),
                    true,
                ));
            }
        };
        let record = self.record(desk.id)?;
        // The same template as a merge, so that one `commit-msg` rule can pass both.
        let message = format!(
            "{}\n\n{}",
            self.headline(&record),
            if finished { "The worker's change." } else { "Unfinished work." }
        );
        let unsaved = unsaved_ref(desk.id, &self.git.tip(&desk.branch)?);
        let saved = match self.unresolved(desk, tree.git(), &files)? {
            Some(why) => Saved::Refused(why),
            None => self.commit(&record, &tree, &files, &message)?,
        };
        tree.attach(&desk.branch)?;
        let (tip, base) = (self.git.tip(&desk.branch)?, self.git.tip(&self.base)?);
        if !matches!(saved, Saved::Committed) {
            self.git.set_ref(&unsaved_ref(desk.id, &tip), Some(&tree.snapshot(&files, &message)?))?;
            tree.reset(&tip)?;
        } else if self.git.find_ref(&unsaved)?.is_some() {
            self.git.set_ref(&unsaved, None)?;
        }
        if !self.git.contains(&base, &tip)? {
            self.project.write(&Actor::daemon(), Command::On(desk.id, Action::RecordCommit(tip)))?;
        }
        tree.detach()?;
        fs::remove_file(loan_file(&tree)).map_err(files::failure(path))?;
        Ok((saved, files != desk.given))
    }

    /// Fails with why Git cannot take the files as they are.
    fn stage(&self, desk: &Desk) -> Result<(Owned, TreeId), String> {
        let staged = || -> Result<_, GateError> {
            let tree = Workspace::existing(&self.git, desk.workspace.path())?.tree;
            tree.clear_leftovers()?;
            // The agent may have switched branches, or deleted its own. The files are what counts.
            if self.git.find_ref(&desk.branch.reference())?.is_none() {
                self.git
                    .create_branch(&desk.branch, tree.git().resolve("HEAD").or(self.git.tip(&self.base))?.as_str())?;
            }
            tree.attach(&desk.branch)?;
            let files = tree.stage_all()?;
            let nested = nested_repositories(&self.git, &self.git.changes(&desk.given, &files)?, &files)?;
            Ok(listed(&nested).map_or(Ok((tree, files)), Err))
        };
        staged().map_err(|error| error.to_string())?
    }

    fn unresolved(&self, desk: &Desk, git: &Git, files: &TreeId) -> Result<Option<String>> {
        let Some(theirs) = git.merge_head()? else { return Ok(None) };
        let markers_since = |commit: &CommitId| conflict_markers(git, &git.changes(&git.tree_of(commit)?, files)?);
        let (ours, mut left) = (markers_since(&git.resolve("HEAD")?)?, markers_since(&theirs)?);
        left.retain(|finding| ours.contains(finding));
        // A binary file, or one that a side deleted, has no markers to go by.
        let untouched = (!desk.conflicts.is_empty() && *files == desk.given).then(|| {
            format!(
                "nothing was done about the conflicts in {}; if they are right as they are, report done again",
                desk.conflicts.join(", ")
            )
        });
        Ok(listed(&left).or(untouched))
    }

    fn commit(&self, record: &Record, tree: &Owned, files: &TreeId, message: &str) -> Result<Saved> {
        let (head, base) = (tree.git().resolve("HEAD")?, self.git.tip(&self.base)?);
        let has_more = *files != self.git.tree_of(&head)? || tree.git().merge_head()?.is_some();
        // What the agent committed by itself went past its own version of the hooks, or none.
        let unchecked =
            self.git.commits_since(&base, &head)?.iter().any(|(_, name)| *name == agent_committer(record.id));
        if !has_more && !unchecked {
            return Ok(Saved::Committed);
        }
        let git = self.for_hooks(tree.git(), record, Role::Worker).with_cancel(self.cancel.clone());
        let committed = self.with_base_hooks(&git, |git| {
            if has_more {
                git.commit_staged(message)?;
            }
            let fork = git.merge_base(&base, &git.resolve("HEAD")?)?;
            fork.filter(|_| unchecked).map_or(Ok(()), |fork| tree.move_head(&fork).and_then(|()| git.run_pre_commit()))
        });
        match committed {
            Ok(()) | Err(GitError::NothingToCommit) => Ok(Saved::Committed),
            Err(refusal @ GitError::CommitRejected(_)) => Ok(Saved::Refused(refusal.to_string())),
            Err(GitError::Command { output, .. }) if !git.signs()? => {
                Ok(Saved::Refused(format!("a commit hook had {output}")))
            }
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

    /// Makes a slot safe to reset.
    pub(super) fn salvage(&self, path: &Path) -> Result<()> {
        let Ok(workspace) = Workspace::existing(&self.git, path) else { return Ok(()) };
        let (tree, loan) = (&workspace.tree, fs::read_to_string(loan_file(&workspace.tree)).unwrap_or_default());
        if let Some((id, branch)) = loan.split_once(' ') {
            let (id, branch, given) = (id.parse()?, branch.parse()?, self.git.tree_of(&self.git.tip(&self.base)?)?);
            let desk = Desk { workspace, conflicts: Vec::new(), setup_failure: None, given, id, branch };
            return self.take_back(&desk, false).map(drop);
        }
        Ok(self.keep_edits(tree).or_else(|_| self.git.set_aside(path).map(drop))?)
    }

    /// Between attempts, a person may have edited it or committed in it.
    fn keep_edits(&self, tree: &Owned) -> Result<(), GitError> {
        tree.clear_leftovers()?;
        let head = tree.git().resolve("HEAD")?;
        let files = tree.git().is_dirty()?.then(|| tree.stage_all()).transpose()?;
        let is_recorded = || self.project.state().records().any(|record| record.commits.contains(&head));
        let kept = match files {
            Some(files) if files != self.git.tree_of(&head)? => {
                Some(tree.snapshot(&files, "Edits made between attempts")?)
            }
            _ if self.git.contains(&self.git.tip(&self.base)?, &head)? || is_recorded() => None,
            _ => Some(head),
        };
        kept.iter().try_for_each(|commit| self.git.set_ref(&unsaved_ref("edits", commit), Some(commit)))?;
        tree.detach()
    }
}
