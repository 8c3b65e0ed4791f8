//! Making a slot safe to reset: saving what a crash left in it, and what a person has edited there.

use devrag_engine::{Action, Actor};
use devrag_git::NewCommit;
use devrag_jobs::Workspace;
use devrag_proto::{AttemptEnd, CommitId, Edge, Result, Status, TaskId};

use super::loan::{self, Loan};
use super::{Saved, Site};

impl Site {
    /// The numbers of the slots that have a checkout.
    pub fn used_slots(&self) -> Vec<u32> {
        let entries = self.places.slots().read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// No run may be using any slot.
    pub fn salvage_all(&self) -> Result<()> {
        self.used_slots().into_iter().try_for_each(|slot| self.salvage(&self.slot(slot)))
    }

    /// Saves the work that a crash left of this task, for whoever takes it up outside a run.
    pub(super) fn salvage_task(&self, id: TaskId) -> Result<()> {
        for workspace in self.used_slots().into_iter().map(|slot| self.slot(slot)) {
            if Loan::of(&workspace.checkout)?.is_some_and(|loan| loan.task == id) {
                self.salvage(&workspace)?;
            }
        }
        Ok(())
    }

    pub(super) fn salvage(&self, workspace: &Workspace) -> Result<()> {
        if let Some(loan) = Loan::of(&workspace.checkout)? {
            return self.take_back_after_crash(workspace, &loan);
        }
        let is_safe = match loan::idle_at(&workspace.checkout) {
            Some(commit) => self.keep_edits(workspace, commit).unwrap_or(false),
            None => !loan::is_damaged(&workspace.checkout),
        };
        if !is_safe && workspace.path().exists() {
            workspace.checkout.set_all_aside()?;
        }
        Ok(())
    }

    fn take_back_after_crash(&self, workspace: &Workspace, loan: &Loan) -> Result<()> {
        let record = self.record(loan.task)?;
        let finished = record.reported == Some(AttemptEnd::Done) && record.status == Status::Todo;
        // Otherwise the attempt would be taken up as if all its work were on the branch.
        let action = match self.take_back(workspace, finished)?.0 {
            Saved::Refused(reason) if finished => {
                Action::FailAttempt { reason, max_attempts: self.config.max_attempts.get() }
            }
            Saved::NeedsHuman(reason) if record.status == Status::Todo => Action::take(Edge::Block, reason),
            _ => return Ok(()),
        };
        self.act(&Actor::daemon(), &record, action).map(drop)
    }

    /// Between attempts, a person may have edited it. Returns whether all of that is kept.
    fn keep_edits(&self, workspace: &Workspace, commit: CommitId) -> Result<bool> {
        let given = self.git.tree_of(&commit)?;
        let Some(captured) = workspace.capture(&given, &given)? else { return Ok(true) };
        if captured.has_changes {
            let edits = NewCommit { tree: &captured.tree, parents: &[commit], message: "Edits made between attempts" };
            let edits = self.git.snapshot(&edits)?;
            self.git.set_ref(&loan::unsaved_ref("edits", &edits), Some(&edits))?;
        }
        Ok(captured.withheld.is_empty())
    }
}
