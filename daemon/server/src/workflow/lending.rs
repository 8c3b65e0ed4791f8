//! Giving an agent a slot's checkout, with the files that it is to start from.

use std::path::PathBuf;

use devrag_engine::{Record, Refusal};
use devrag_git::{Conflicts, Head, MergedTree, NewCommit};
use devrag_jobs::{JobError, Workspace};
use devrag_proto::{BranchName, CommitId, Result};

use super::Site;
use super::loan::{self, Loan};

/// A checkout with a task's work in it.
pub struct Lent {
    pub workspace: Workspace,
    pub loan: Loan,
    /// How set-up failed on the task's own work, which the agent must then fix.
    pub setup_failure: Option<String>,
}

impl Site {
    pub fn slot_path(&self, slot: u32) -> PathBuf {
        self.places.slots().join(slot.to_string())
    }

    pub fn slot(&self, slot: u32) -> Workspace {
        Workspace::at(&self.jobs(), &self.slot_path(slot), slot as usize)
    }

    /// The slot's checkout at `commit`, on no branch, for a reviewer.
    pub fn lend_to_reviewer(&self, slot: u32, record: &Record, commit: &CommitId) -> Result<Workspace> {
        let mut workspace = self.vacate(slot)?;
        let (tree, base) = (self.git.tree_of(commit)?, Some((self.base.clone(), self.start_of(record, commit)?)));
        workspace.reset(&tree, &Head { base, ..Head::detached(commit) })?;
        workspace.set_up(&tree)?;
        Ok(workspace)
    }

    /// Discards what a reviewer has edited.
    pub fn take_back_from_reviewer(&self, mut workspace: Workspace, commit: &CommitId) -> Result<()> {
        workspace.reset(&self.git.tree_of(commit)?, &Head::detached(commit))?;
        loan::mark_idle(&workspace.checkout, commit)
    }

    /// The slot's checkout, with the task's work as the last attempt left it.
    pub fn lend(&self, slot: u32, record: &Record) -> Result<Lent> {
        let mut workspace = self.vacate(slot)?;
        let base = record.attempt_base.as_ref().ok_or(Refusal::Moved(record.id))?;
        let (branch, tip) = self.take_branch(record, base)?;
        let (loan, conflicts) = self.plan_start(record, branch, tip, base)?;
        let given = self.git.tree_of(&loan.start)?;
        workspace.reset(&given, &Head { conflicts, ..loan.head(&self.base) })?;
        let setup_failure = match workspace.set_up(&given) {
            Err(failure @ JobError::Setup(_)) if loan.start != loan.fork => Some(failure.to_string()),
            other => other.map(|()| None)?,
        };
        loan.save(&workspace.checkout)?;
        Ok(Lent { workspace, loan, setup_failure })
    }

    fn vacate(&self, slot: u32) -> Result<Workspace> {
        let workspace = self.slot(slot);
        self.salvage(&workspace)?;
        loan::mark_busy(&workspace.checkout)?;
        Ok(workspace)
    }

    fn plan_start(
        &self,
        record: &Record,
        branch: BranchName,
        tip: CommitId,
        base: &CommitId,
    ) -> Result<(Loan, Option<Conflicts>)> {
        let unsaved = self.git.find_ref(&loan::unsaved_ref(record.id, &tip))?;
        let is_replaced = unsaved.is_some() || record.attempts.contains(&tip);
        let start = unsaved.unwrap_or(tip.clone());
        let parents = if is_replaced { self.git.parents(&start)? } else { vec![tip.clone()] };
        let fork = self.fork_of(record, base, &start)?;
        let mut loan =
            Loan { task: record.id, branch, tip, start, fork, parents, conflicts: Vec::new(), set_aside: None };

        let is_rewritten = !self.git.contains(base, &loan.fork)?;
        let has_no_work = loan.start == loan.fork;
        // Unsaved work may hold the markers of an earlier merge, and is finished first.
        let is_due = record.needs_base && loan.start == loan.tip;
        if loan.fork == *base || !(is_rewritten || has_no_work || is_due) {
            return Ok((loan, None));
        }
        let conflicts = self.bring_in_base(&mut loan, base, is_rewritten)?;
        Ok((loan, conflicts))
    }

    fn bring_in_base(&self, loan: &mut Loan, base: &CommitId, is_rewritten: bool) -> Result<Option<Conflicts>> {
        let (tree, conflicts) = match self.git.merge_since(&loan.fork, [&loan.start, base], base)? {
            MergedTree::Clean(tree) => (tree, None),
            MergedTree::Conflicts(conflicts) => (conflicts.tree.clone(), Some(conflicts)),
        };
        let below = loan.parents[0].clone();
        let has_own_commits = !self.git.contains(&loan.fork, &below)?;
        loan.parents = vec![base.clone()];
        if has_own_commits && is_rewritten {
            // A person's commits would bring back what was dropped, so only their sum goes on.
            self.git.set_ref(&loan::attempt_ref(loan.task, &below), Some(&below))?;
        } else if has_own_commits {
            loan.parents.insert(0, below);
        }
        (loan.fork, loan.start) = (base.clone(), base.clone());
        if tree != self.git.tree_of(base)? || loan.parents.len() > 1 || conflicts.is_some() {
            loan.start =
                self.git.snapshot(&NewCommit { tree: &tree, parents: &loan.parents, message: "The work so far" })?;
            self.git.set_ref(&loan::start_ref(loan.task), Some(&loan.start))?;
        }
        loan.conflicts = conflicts.iter().flat_map(|conflicts| conflicts.files.clone()).collect();
        Ok(conflicts)
    }
}
