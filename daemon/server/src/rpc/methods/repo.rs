//! Git operations, in the caller's worktree and with the caller's environment.

use devrag_engine::{Fact, Refusal};
use devrag_git::{GitError, NewCommit, Repo, Selection};
use devrag_proto::methods::{
    BranchCreated, BranchReply, Committed, Merge, Pushed, RepoCheckout, RepoCommit, RepoCreateBranch, RepoDeleteBranch,
    RepoMerge, RepoPush, TaskSave,
};
use devrag_proto::{BranchName, ErrorKind, Result, Role, limits};
use devrag_runtime::steps::committing::{self, Hooked};
use devrag_runtime::steps::{claim, hooks, saving};
use devrag_runtime::{RepoContext, RuntimeError};

use crate::rpc::call::Call;

pub fn create_branch(call: &Call, RepoCreateBranch { name, from }: RepoCreateBranch) -> Result<BranchCreated> {
    let commit = call.repo(&call.context()?)?.create_branch(&name, from.as_deref().unwrap_or("HEAD"))?;
    Ok(BranchCreated { branch: name, commit })
}

pub fn checkout(call: &Call, RepoCheckout { name }: RepoCheckout) -> Result<BranchReply> {
    call.repo(&call.context()?)?.checkout(&name)?;
    Ok(BranchReply { branch: name })
}

pub fn commit(call: &Call, params: RepoCommit) -> Result<Committed> {
    let context = call.context()?;
    commit_in(call, &context, &call.repo(&context)?, params, call.identity.is_some())
}

/// For an agent whose sandbox cannot write to the Git directory.
pub fn save(call: &Call, TaskSave { id, message }: TaskSave) -> Result<Committed> {
    let context = call.context()?;
    let record = context.record(id)?;
    if !record.is_held_by(&call.actor()?.name) {
        return Err(Refusal::LeaseLost(id).into());
    }
    check_message(&message)?;
    if let Some(attempt) = record.attempt().filter(|_| record.is_held_by_run()) {
        return Ok(Committed { commit: saving::save_now(&context, attempt.slot, &record, Some(&message))? });
    }
    let worktree = context.places.worktree_of(&record);
    let git = worktree.map_or_else(|| call.repo(&context), |path| Ok(call.repo(&context)?.at(path)?))?;
    if record.work.branch.is_none() || git.current_branch()? != record.work.branch {
        let message = format!("{id} has no worktree, and its branch is not checked out here");
        return Err(ErrorKind::CheckoutError.because(message).hint("claim with a worktree, or record your branch"));
    }
    if let Some(path) = worktree {
        claim::stage_work(&context, path)?;
    }
    commit_in(call, &context, &git, RepoCommit { message, all: worktree.is_none(), paths: Vec::new() }, true)
}

fn check_message(message: &str) -> Result<()> {
    if message.trim().is_empty() {
        return Err(ErrorKind::UsageError.because("the commit message is blank"));
    } else if message.len() > limits::TEXT_BYTES {
        return Err(ErrorKind::LimitError.because(format!("a commit message may have {} bytes", limits::TEXT_BYTES)));
    }
    Ok(())
}

fn commit_in(call: &Call, context: &RepoContext, git: &Repo, params: RepoCommit, by_agent: bool) -> Result<Committed> {
    let RepoCommit { message, all, paths } = params;
    check_message(&message)?;
    let message = call.project.repo.secrets.mask(&message);
    let selection = match (all, &paths[..]) {
        (false, []) => Selection::Staged,
        (true, []) => Selection::All,
        (_, paths) => Selection::Paths(paths),
    };
    git.current_branch()?.iter().try_for_each(|branch| guard_base(call, context, branch, "commit to"))?;
    let commit = match by_agent {
        true => hooks::with_base_hooks(context, git, |git| git.commit(&message, selection)),
        false => git.commit(&message, selection),
    };
    Ok(Committed { commit: commit? })
}

pub fn push(call: &Call, RepoPush { branch }: RepoPush) -> Result<Pushed> {
    let context = call.context()?;
    let (git, remote) = (call.repo(&context)?, context.settings.remote.clone());
    let branch = branch.map_or_else(|| git.current_branch()?.ok_or(GitError::Detached), Ok)?;
    guard_base(call, &context, &branch, "push")?;
    git.push(&remote, &branch)?;
    context.repo.record(Fact::Pushed { branch: branch.clone(), remote: remote.clone() })?;
    Ok(Pushed { branch, remote })
}

pub fn merge(call: &Call, RepoMerge { branch, into }: RepoMerge) -> Result<Merge> {
    let context = call.context()?;
    let stage = context.places.stage().with_extension("manual");
    let (git, into) = (call.repo(&context)?, into.unwrap_or(context.base.clone()));
    let commit = |merge: &NewCommit| match committing::commit_merge(&context, &git, &stage, merge, Some(into.clone())) {
        Ok(Hooked::Made(commit)) => Ok(commit),
        Ok(Hooked::Refused(refusal, _)) => Err(GitError::MergeRejected(refusal.to_string())),
        Err(RuntimeError::Git(error)) => Err(error),
        Err(other) => Err(GitError::Merge(other.to_string())),
    };
    Ok(git.merge(&branch, &into, &commit)?)
}

pub fn delete_branch(call: &Call, RepoDeleteBranch { name, force }: RepoDeleteBranch) -> Result<BranchReply> {
    let context = call.context()?;
    call.repo(&context)?.delete_branch(&name, Some(&context.base).filter(|_| !force))?;
    Ok(BranchReply { branch: name })
}

fn guard_base(call: &Call, context: &RepoContext, branch: &BranchName, verb: &str) -> Result<()> {
    if *branch == context.base && (call.role == Role::Worker || call.identity.is_some()) {
        let hint = "work on a branch of your own: `devrag task claim --worktree` makes one";
        return Err(ErrorKind::RoleError.because(format!("an agent may not {verb} the base, {branch}")).hint(hint));
    }
    Ok(())
}
