//! Where a task's change begins, how it lands, and whether it is still in the base.

use devrag_engine::{Record, State};
use devrag_git::MergedTree;
use devrag_proto::{CommitId, Result, Status, TaskId};

use super::Site;
use crate::config::Strategy;

pub(super) fn trailer(id: TaskId) -> String {
    format!("Devrag-Task: {id}")
}

impl Site {
    /// The newest commit below `head` that the task has been given as its base. Once the user has rewritten the base,
    /// the plain merge base lies further back, and what they dropped would count as the task's work.
    pub(super) fn fork_of(&self, record: &Record, base: &CommitId, head: &CommitId) -> Result<CommitId> {
        let mut fork = self.git.merge_base(base, head)?;
        for given in record.bases.iter().filter(|given| *given != base) {
            if self.git.has_commit(given)?
                && let Some(common) = self.git.merge_base(given, head)?
                && fork.as_ref().map_or(Ok(true), |fork| self.git.contains(&common, fork))?
            {
                fork = Some(common);
            }
        }
        Ok(fork.map_or_else(|| self.git.fork_point(base, head), Ok)?)
    }

    /// The commit that the task's work at `head` is measured from.
    pub(super) fn start_of(&self, record: &Record, head: &CommitId) -> Result<CommitId> {
        let fork = self.fork_of(record, &self.git.tip(&self.base)?, head)?;
        // Once someone has merged it by hand, only the last evidence knows where it began.
        let merged_by_hand = fork == *head && record.status != Status::InProgress;
        match record.evidence.as_deref() {
            Some(evidence) if merged_by_hand && evidence.base != evidence.commit => Ok(evidence.base.clone()),
            _ => Ok(fork),
        }
    }

    /// Whether the branch lands with its commits. Only a person's do, and never on top of an agent's attempt, which
    /// may hold what a reviewer had removed.
    pub(super) fn keeps_commits(&self, record: &Record, start: &CommitId, tip: &CommitId) -> Result<bool> {
        if self.config.merge_strategy == Strategy::Squash {
            return Ok(false);
        }
        if record.attempts.is_empty() {
            return Ok(true);
        }
        if record.attempts.contains(tip) && self.git.parents(tip)? == [start.clone()] {
            return Ok(false);
        }
        let below = self.git.commits_since(start, tip)?;
        Ok(!below.iter().any(|commit| commit != tip && record.attempts.contains(commit)))
    }

    /// Says so if the task builds on a `done` one whose change is no longer in the base.
    pub fn lost_foundation(&self, state: &State, id: TaskId) -> Result<Option<String>> {
        for Record { id: need, merged, .. } in state.foundations(id) {
            if let Some(commit) = merged
                && self.has_left_the_base(*need, commit)?
            {
                return Ok(Some(format!(
                    "it builds on {need}, whose commit {} has left {}: reopen {need}, or unblock {id} to go on without it",
                    commit.short(),
                    self.base
                )));
            }
        }
        Ok(None)
    }

    fn has_left_the_base(&self, id: TaskId, commit: &CommitId) -> Result<bool> {
        let (git, base) = (&self.git, self.git.tip(&self.base)?);
        if !git.has_commit(commit)? {
            return Ok(!git.has_message_line(None, &base, &trailer(id))?);
        }
        let common = git.merge_base(&base, commit)?;
        let says = |line: &str| git.has_message_line(common.as_ref(), &base, line);
        let is_in_history = common.as_ref() == Some(commit) || says(&trailer(id))?;
        if is_in_history && !says(&format!("This reverts commit {commit}.*"))? {
            return Ok(false);
        }
        // It may have been squashed or put back by hand.
        let Some(before) = git.parents(commit)?.into_iter().next() else { return Ok(!is_in_history) };
        Ok(git.merge_since(&before, [&base, commit], &base)? != MergedTree::Clean(git.tree_of(&base)?))
    }
}
