//! Where a task's change begins, how it lands, and whether it is still in the base.

use devrag_engine::{MergeCommit, Record, State};
use devrag_git::MergedTree;
use devrag_proto::{CommitId, Status, TaskId};

use super::message::trailer;
use crate::context::RepoContext;
use crate::error::Result;

/// The newest commit below `head` that the task has been given as its base. Once the user has rewritten the base,
/// the plain merge base lies further back, and what they dropped would count as the task's work.
pub(super) fn fork_of(context: &RepoContext, record: &Record, base: &CommitId, head: &CommitId) -> Result<CommitId> {
    let mut fork = context.git.merge_base(base, head)?;
    for given in record.work.bases.iter().filter(|given| *given != base) {
        if context.git.has_commit(given)?
            && let Some(common) = context.git.merge_base(given, head)?
            && fork.as_ref().map_or(Ok(true), |fork| context.git.contains(&common, fork))?
        {
            fork = Some(common);
        }
    }
    Ok(fork.map_or_else(|| context.git.fork_point(base, head), Ok)?)
}

/// The commit that the task's work at `head` is measured from.
pub(super) fn start_of(context: &RepoContext, record: &Record, head: &CommitId) -> Result<CommitId> {
    let fork = fork_of(context, record, &context.base_tip()?, head)?;
    // Once someone has merged it by hand, only the last evidence knows where it began.
    let merged_by_hand = fork == *head && record.status != Status::InProgress;
    match record.work.evidence.as_deref() {
        Some(evidence) if merged_by_hand && evidence.base != evidence.commit => Ok(evidence.base.clone()),
        _ => Ok(fork),
    }
}

/// Whether the branch lands with its commits. Only a person's do, and never on top of an agent's attempt, which
/// may hold what a reviewer had removed.
pub(super) fn keeps_commits(context: &RepoContext, record: &Record, start: &CommitId, tip: &CommitId) -> Result<bool> {
    if context.settings.merge.squashes {
        return Ok(false);
    }
    if record.work.attempts.is_empty() {
        return Ok(true);
    }
    if record.work.attempts.contains(tip) && context.git.parents(tip)? == [start.clone()] {
        return Ok(false);
    }
    let below = context.git.commits_since(start, tip)?;
    Ok(!below.iter().any(|commit| commit != tip && record.work.attempts.contains(commit)))
}

/// Says so if the task builds on a `done` one whose change is no longer in the base.
pub fn lost_foundation(context: &RepoContext, state: &State, id: TaskId) -> Result<Option<String>> {
    for Record { id: need, delivery, .. } in state.foundations(id) {
        if let Some(MergeCommit { commit, .. }) = delivery.merged()
            && has_left_the_base(context, *need, commit)?
        {
            return Ok(Some(format!(
                "it builds on {need}, whose commit {} has left {}: reopen {need}, or unblock {id} to go on without it",
                commit.short(),
                context.base
            )));
        }
    }
    Ok(None)
}

fn has_left_the_base(context: &RepoContext, id: TaskId, commit: &CommitId) -> Result<bool> {
    let (git, base) = (&context.git, context.base_tip()?);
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
