//! From the files that an agent left to one commit on the task's branch, with nothing lost.

use std::fmt::Write;

use devrag_engine::{Action, Actor, Command, Record, Refusal};
use devrag_gates::conflict_markers;
use devrag_git::{GitError, HookSet, NewCommit, RepoBackend, TreeId};
use devrag_jobs::{Captured, Withheld, Workspace};
use devrag_proto::{CommitId, ErrorKind, Result, Role};

use super::Site;
use super::loan::{self, Loan, SetAside};
use super::wandering::OwnChange;

/// More paths than this are only counted in a message.
const PATHS_NAMED: usize = 20;

pub enum Saved {
    /// The branch has all the work.
    Committed,
    /// The work is kept, but the agent must put something right.
    Refused(String),
    /// It is kept too, and only a human can take it further.
    NeedsHuman(String),
    /// It is kept too, but no commit can be made until a human fixes the signer or the identity.
    Impossible(String),
    /// The checkout was deleted under the agent.
    Lost,
}

impl Site {
    /// Saves what the checkout holds, and ends its loan. Also says whether the files differ from those given.
    /// No process may be left in it.
    pub fn take_back(&self, workspace: &Workspace, finished: bool) -> Result<(Saved, bool)> {
        let name = workspace.path().to_string_lossy();
        let _held = self.project.checkouts.hold(&name);
        let Some(mut loan) = Loan::of(&workspace.checkout)? else { return self.give_up(workspace) };
        // The same template as a merge, so that one `commit-msg` rule can pass both.
        let note = if finished { "The worker's change." } else { "Unfinished work." };
        let message = format!("{}\n\n{note}", self.headline(&self.record(loan.task)?));
        let (saved, worked) = self.save(workspace, &mut loan, &message, finished)?;
        if let (Some(SetAside { message, .. }), false) = (&loan.set_aside, finished) {
            self.project.write(&Actor::daemon(), Command::On(loan.task, Action::Comment(message.clone())))?;
        }
        if self.git.find_ref(&loan::start_ref(loan.task))?.is_some() {
            self.git.set_ref(&loan::start_ref(loan.task), None)?;
        }
        if workspace.path().exists() {
            loan::mark_idle(&workspace.checkout, &loan.start)?;
        }
        Ok((saved, worked))
    }

    /// For an agent that saves or submits its task itself, and may go on working.
    pub fn save_now(&self, slot: u32, record: &Record, message: Option<&str>) -> Result<CommitId> {
        let workspace = self.slot(slot);
        let name = workspace.path().to_string_lossy();
        let _held = self.project.checkouts.hold(&name);
        let loan = Loan::of(&workspace.checkout)?.filter(|loan| loan.task == record.id);
        let mut loan = loan.ok_or(Refusal::LeaseLost(record.id))?;
        let (saved, _) = self.save(&workspace, &mut loan, message.unwrap_or(&self.headline(record)), true)?;
        if workspace.path().exists() {
            // The agent is told of it here.
            loan.set_aside.take_if(|aside| !aside.needs_human);
            loan.save(&workspace.checkout)?;
            workspace.checkout.renew_repository(&loan.head(&self.base))?;
        }
        match saved {
            Saved::Committed => Ok(loan.tip),
            Saved::Refused(why) | Saved::NeedsHuman(why) | Saved::Impossible(why) => {
                Err(ErrorKind::CommitError.because(why))
            }
            Saved::Lost => Err(ErrorKind::WorktreeError.because("the checkout has been deleted")),
        }
    }

    /// What is left of a checkout that was deleted is not to be trusted, and may still be somebody's only copy.
    fn give_up(&self, workspace: &Workspace) -> Result<(Saved, bool)> {
        if workspace.path().exists() {
            workspace.checkout.set_all_aside()?;
        }
        workspace.checkout.discard()?;
        Ok((Saved::Lost, false))
    }

    fn save(&self, workspace: &Workspace, loan: &mut Loan, message: &str, finished: bool) -> Result<(Saved, bool)> {
        let (given, public) = (self.git.tree_of(&loan.start)?, self.git.tree_of(&loan.fork)?);
        let captured = match workspace.capture(&given, &public) {
            Ok(Some(captured)) => captured,
            Ok(None) => return self.give_up(workspace),
            Err(error) => {
                let shelf = workspace.checkout.set_all_aside()?;
                let message = format!("{error}\nThe attempt's files are kept in {}.", shelf.display());
                loan.set_aside = Some(SetAside { message: message.clone(), needs_human: false });
                return Ok((Saved::Refused(message), true));
            }
        };
        let worked = captured.tree != given || !captured.withheld.is_empty();
        set_aside(workspace, loan, &captured)?;
        let saved = match self.own_change(workspace, loan, captured.tree)? {
            // The next attempt merges again, and so is told of the conflicts too.
            OwnChange::Files(files) if files == given && !loan.conflicts.is_empty() && !finished => Saved::Committed,
            OwnChange::Files(files) => self.commit_or_keep(workspace, loan, &files, message)?,
            OwnChange::DoesNotFit(why) => Saved::Refused(why),
        };
        let saved = match (loan.set_aside.clone(), saved) {
            (None, saved) => saved,
            (Some(SetAside { message, needs_human: true }), _) => Saved::NeedsHuman(message),
            (Some(SetAside { message, .. }), Saved::Refused(why)) => Saved::Refused(format!("{message}\n{why}")),
            (Some(SetAside { message, .. }), Saved::NeedsHuman(why)) => Saved::NeedsHuman(format!("{message}\n{why}")),
            (Some(SetAside { message, .. }), _) => Saved::Refused(message),
        };
        Ok((saved, worked))
    }

    /// Work that does not get onto the branch is kept beside it, where the next attempt finds it.
    fn commit_or_keep(&self, workspace: &Workspace, loan: &mut Loan, files: &TreeId, message: &str) -> Result<Saved> {
        let unsaved = loan::unsaved_ref(loan.task, &loan.tip);
        let saved = match self.unresolved(loan, files)? {
            Some(why) => Saved::Refused(why),
            None => self.commit(workspace, loan, files, message)?,
        };
        if !matches!(saved, Saved::Committed) {
            let kept = self.git.snapshot(&NewCommit { tree: files, parents: &loan.parents, message })?;
            self.git.set_ref(&unsaved, Some(&kept))?;
        } else if self.git.find_ref(&unsaved)?.is_some() {
            self.git.set_ref(&unsaved, None)?;
        }
        Ok(saved)
    }

    fn unresolved(&self, loan: &Loan, files: &TreeId) -> Result<Option<String>> {
        let markers = conflict_markers(&self.git, &self.git.changes(&self.git.tree_of(&loan.fork)?, files)?)?;
        if !markers.is_empty() {
            return Ok(Some(markers.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")));
        }
        // A binary file, or one that a side deleted, has no markers to go by.
        if !loan.conflicts.is_empty() && *files == self.git.tree_of(&loan.start)? {
            let files = loan.conflicts.join(", ");
            return Ok(Some(format!(
                "nothing was done about the conflicts in {files}; if they are right as they are, report done again"
            )));
        }
        Ok(None)
    }

    fn commit(&self, workspace: &Workspace, loan: &mut Loan, files: &TreeId, message: &str) -> Result<Saved> {
        let (record, branch) = (self.record(loan.task)?, &loan.branch.clone());
        let tip = match self.git.find_ref(&branch.reference())? {
            Some(tip) => tip,
            None => self.git.create_branch(branch, loan.tip.as_str())?,
        };
        // The second is an earlier try of this very save, which a crash cut short.
        let is_saved = loan.start == tip || record.attempts.last() == Some(&tip) && tip != loan.tip;
        if is_saved && *files == self.git.tree_of(&tip)? {
            return Ok(Saved::Committed);
        }
        let kept = format!("The agent's work is kept as {}.", loan::unsaved_ref(loan.task, &loan.tip));
        if tip != loan.tip && record.attempts.last() != Some(&tip) {
            return Ok(Saved::NeedsHuman(format!("{branch} was changed during the attempt. {kept}")));
        }
        match self.git.checkout_of(branch) {
            Ok(None) => {}
            Ok(Some(path)) => {
                return Ok(Saved::NeedsHuman(format!("{branch} is checked out in {}. {kept}", path.display())));
            }
            Err(error) => return Ok(Saved::NeedsHuman(format!("{error}. {kept}"))),
        }

        if loan.parents.len() == 1 && *files == self.git.tree_of(&loan.parents[0])? {
            self.git.replace_tip(branch, &tip, &loan.parents[0], None)?;
            (loan.tip, loan.start) = (loan.parents[0].clone(), loan.parents[0].clone());
            return Ok(Saved::Committed);
        }
        let git = self.for_hooks(&self.git, &record, Role::Worker).with_cancel(self.cancel.clone());
        let commit = match self.with_base_hooks(&git, |git| self.write_commit(git, workspace, loan, files, message)) {
            Ok(commit) => commit,
            Err(refusal @ GitError::CommitRejected(_)) => return Ok(Saved::Refused(refusal.to_string())),
            Err(fault @ (GitError::CannotCommit(_) | GitError::Command { .. })) => {
                return Ok(Saved::Impossible(fault.to_string()));
            }
            Err(other) => return Err(other.into()),
        };
        self.project.write(&Actor::daemon(), Command::On(loan.task, Action::RecordCommit(commit.clone())))?;
        self.git.replace_tip(branch, &tip, &commit, Some(&loan::attempt_ref(loan.task, &commit)))?;
        self.with_base_hooks(&git, |git| workspace.checkout.run_post_commit(git, &commit, branch))?;
        (loan.tip, loan.start, loan.conflicts) = (commit.clone(), commit, Vec::new());
        Ok(Saved::Committed)
    }

    fn write_commit(
        &self,
        git: &devrag_git::Git,
        workspace: &Workspace,
        loan: &Loan,
        files: &TreeId,
        message: &str,
    ) -> Result<CommitId, GitError> {
        let commit = NewCommit { tree: files, parents: &loan.parents, message };
        if !git.has_hooks(HookSet::Commit)? {
            return git.commit_tree(&commit);
        }
        let hooked = workspace.checkout.run_hooks(git, HookSet::Commit, &commit, Some(&loan.branch))?;
        let mut tree = files.clone();
        if !hooked.restaged.is_empty() {
            // A hook's `git add` knows nothing of set-up's files or of secrets.
            tree = match workspace.capture_more(hooked.restaged, &git.tree_of(&loan.fork)?) {
                Ok(Some(tree)) => tree,
                _ => return Err(GitError::CommitRejected("a hook has staged what cannot be committed".into())),
            };
        }
        git.commit_tree(&NewCommit { tree: &tree, message: &hooked.message, ..commit })
    }
}

/// Moves what was withheld out of the checkout, and notes that on the loan first, so that a crash cannot hide it.
pub(super) fn set_aside(workspace: &Workspace, loan: &mut Loan, Captured { withheld, .. }: &Captured) -> Result<()> {
    if withheld.is_empty() {
        return Ok(());
    }
    let (shelf, mut message) = (workspace.checkout.new_shelf()?, String::new());
    for (path, why) in withheld.iter().take(PATHS_NAMED) {
        _ = writeln!(message, "{}: {why}", path.display());
    }
    if withheld.len() > PATHS_NAMED {
        _ = writeln!(message, "(and {} more)", withheld.len() - PATHS_NAMED);
    }
    _ = write!(message, "That is left out of the task's change, and kept in {}.", shelf.display());
    let needs_human = withheld.iter().any(|(_, why)| *why == Withheld::EditedSubmodule);
    loan.set_aside = Some(SetAside { message, needs_human });
    loan.save(&workspace.checkout)?;
    Ok(workspace.checkout.set_aside(&withheld.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>(), &shelf)?)
}
