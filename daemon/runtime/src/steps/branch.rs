//! A task's branch: its name, its start and its end.

use devrag_engine::{Fact, Record, State};
use devrag_git::GitError;
use devrag_proto::{BranchName, CommitId, TaskId};

use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};
use crate::slug::slug;

pub fn default_branch(context: &RepoContext, record: &Record) -> Result<BranchName> {
    let slug = slug(record.spec.title.as_str(), context.settings.slug_max_length);
    let suffix = slug.map(|slug| format!("-{slug}")).unwrap_or_default();
    format!("{}t-{}{suffix}", context.settings.branch_prefix, record.id.0).parse().map_err(RuntimeError::Config)
}

/// The task's branch and its tip, made from `base` if need be, and checked out nowhere.
pub(super) fn take_branch(context: &RepoContext, record: &Record, base: &CommitId) -> Result<(BranchName, CommitId)> {
    let branch = match &record.work.branch {
        Some(branch) => branch.clone(),
        None => {
            ensure_prefix_is_free(context)?;
            let branch = unused_branch(context, record)?;
            context.repo.record(Fact::BranchChosen {
                id: record.id,
                version: record.version,
                branch: branch.clone(),
            })?;
            branch
        }
    };
    if branch == context.base {
        return Err(GitError::InTheWay(format!("{} has the base, {branch}, as its branch", record.id)).into());
    }
    let Some(tip) = context.git.find_ref(&branch.reference())? else {
        return Ok((branch.clone(), context.git.create_branch(&branch, base.as_str())?));
    };
    match context.git.checkout_of(&branch)? {
        None => Ok((branch, tip)),
        // Whoever lost the task keeps the files, but can no longer commit to its branch.
        Some(path) if context.places.is_claim(&path) => {
            context.git.at(&path)?.detach()?;
            Ok((branch, tip))
        }
        Some(path) => Err(GitError::InTheWay(format!("{branch} is checked out in {}", path.display())).into()),
    }
}

/// Git cannot have both `task` and `task/t-1`.
pub fn ensure_prefix_is_free(context: &RepoContext) -> Result<()> {
    let prefix = &context.settings.branch_prefix;
    for branch in prefix.match_indices('/').map(|(at, _)| &prefix[..at]) {
        if context.git.find_ref(&format!("refs/heads/{branch}"))?.is_some() {
            return Err(RuntimeError::PrefixTaken { prefix: prefix.clone(), branch: branch.to_owned() });
        }
    }
    Ok(())
}

/// A branch of the default name that the task does not know of is someone else's work.
fn unused_branch(context: &RepoContext, record: &Record) -> Result<BranchName> {
    let stem = default_branch(context, record)?;
    let (mut branch, mut number) = (stem.clone(), 1);
    while context.git.find_ref(&branch.reference())?.is_some() {
        number += 1;
        branch = format!("{stem}-{number}").parse().map_err(RuntimeError::Config)?;
    }
    Ok(branch)
}

/// Removes what devrag made for a task that has landed as `tip`, unless it holds anything more.
pub(crate) fn tidy(context: &RepoContext, record: &Record, tip: &CommitId) -> Result<()> {
    if let Some(worktree) = context.places.worktree_of(record) {
        context.git.remove_worktree(worktree)?;
    }
    let prefix = format!("{}t-{}", context.settings.branch_prefix, record.id.0);
    if let Some(branch) = record.work.branch.as_ref().filter(|branch| branch.as_str().starts_with(&prefix))
        && context.git.tip(branch)? == *tip
    {
        context.git.delete_branch(branch, None)?;
    }
    Ok(())
}

/// For the tasks that a crash left between their merge and its tidying.
pub(crate) fn tidy_merged(context: &RepoContext, state: &State) -> Result<()> {
    let prefix = format!("{}t-", context.settings.branch_prefix);
    for name in context.git.branches_starting(&prefix)? {
        let number = name[prefix.len()..].split('-').next().and_then(|digits| digits.parse().ok());
        if let Some(record) = number.and_then(|number| state.get(TaskId(number)).ok())
            && let (Some(_), Some(evidence)) = (record.delivery.merged(), &record.work.evidence)
        {
            // One that holds more than what landed stays.
            _ = tidy(context, record, &evidence.commit);
        }
    }
    Ok(())
}
