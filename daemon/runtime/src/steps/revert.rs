//! Taking a task's commit out of the base again.

use devrag_engine::{Record, Refusal, Reversal};
use devrag_git::MergedTree;
use devrag_proto::CommitId;

use super::message;
use crate::context::RepoContext;
use crate::error::Result;

/// Work that someone had merged by hand is recorded with the base's tip of that time, which is not the task's commit.
pub fn reversal(context: &RepoContext, record: &Record, reason: String) -> Result<Reversal> {
    let (id, policy) = (record.id, context.policy());
    if let Some(merged) = record.delivery.merged()
        && !is_own_commit(context, record, &merged.commit)?
    {
        return Err(Refusal::NotLanded(id).into());
    }
    Ok(Reversal { id, reason, base: policy.base, push_to: policy.push_to })
}

pub(super) fn is_own_commit(context: &RepoContext, record: &Record, commit: &CommitId) -> Result<bool> {
    Ok(context.git.has_commit(commit)? && message::task_of(&context.git.message_of(commit)?) == Some(record.id))
}

/// `parent` without the change that `landed` made.
pub(super) fn inverse(context: &RepoContext, landed: &CommitId, parent: &CommitId) -> Result<MergedTree> {
    let before = context.git.parents(landed)?.into_iter().next().unwrap_or(landed.clone());
    Ok(context.git.merge_since(landed, [parent, &before], parent)?)
}
