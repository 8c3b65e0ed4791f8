//! Git operations, in the caller's worktree and with the caller's environment.

use devrag_engine::{Actor, Command, Refusal};
use devrag_git::{Git, GitError, RepoBackend, Selection};
use devrag_proto::methods::{
    BranchCreated, BranchReply, Committed, Merge, Pushed, RepoCheckout, RepoCommit, RepoCreateBranch, RepoDeleteBranch,
    RepoMerge, RepoPush, TaskSave,
};
use devrag_proto::{BranchName, ErrorKind, Result, Role, limits};

use crate::rpc::call::Call;
use crate::workflow::Site;

pub fn create_branch(call: &Call, RepoCreateBranch { name, from }: RepoCreateBranch) -> Result<BranchCreated> {
    let commit = call.repo(&call.site()?)?.create_branch(&name, from.as_deref().unwrap_or("HEAD"))?;
    Ok(BranchCreated { branch: name, commit })
}

pub fn checkout(call: &Call, RepoCheckout { name }: RepoCheckout) -> Result<BranchReply> {
    call.repo(&call.site()?)?.checkout(&name)?;
    Ok(BranchReply { branch: name })
}

pub fn commit(call: &Call, params: RepoCommit) -> Result<Committed> {
    let site = call.site()?;
    commit_in(call, &site, &call.repo(&site)?, params, call.badge.is_some())
}

/// For an agent whose sandbox cannot write to the Git directory.
pub fn save(call: &Call, TaskSave { id, message }: TaskSave) -> Result<Committed> {
    let site = call.site()?;
    let record = site.record(id)?;
    if !record.is_held_by(&call.actor()?.name) {
        return Err(Refusal::LeaseLost(id).into());
    }
    check_message(&message)?;
    if let Some(attempt) = record.attempt.as_deref().filter(|_| record.is_held_by_attempt()) {
        return Ok(Committed { commit: site.save_now(attempt.slot, &record, Some(&message))? });
    }
    let worktree = site.worktree_of(&record);
    let git = worktree.map_or_else(|| call.repo(&site), |path| Ok(call.repo(&site)?.at(path)?))?;
    if record.branch.is_none() || git.current_branch()? != record.branch {
        let message = format!("{id} has no worktree, and its branch is not checked out here");
        return Err(ErrorKind::CheckoutError.because(message).hint("claim with a worktree, or record your branch"));
    }
    if let Some(path) = worktree {
        site.stage_work(path)?;
    }
    commit_in(call, &site, &git, RepoCommit { message, all: worktree.is_none(), paths: Vec::new() }, true)
}

fn check_message(message: &str) -> Result<()> {
    if message.trim().is_empty() {
        return Err(ErrorKind::UsageError.because("the commit message is blank"));
    } else if message.len() > limits::TEXT_BYTES {
        return Err(ErrorKind::LimitError.because(format!("a commit message may have {} bytes", limits::TEXT_BYTES)));
    }
    Ok(())
}

fn commit_in(call: &Call, site: &Site, git: &Git, params: RepoCommit, by_agent: bool) -> Result<Committed> {
    let RepoCommit { message, all, paths } = params;
    check_message(&message)?;
    let message = call.project.secrets.mask(&message);
    let selection = match (all, &paths[..]) {
        (false, []) => Selection::Staged,
        (true, []) => Selection::All,
        (_, paths) => Selection::Paths(paths),
    };
    git.current_branch()?.iter().try_for_each(|branch| guard_base(call, site, branch, "commit to"))?;
    let commit = match by_agent {
        true => site.with_base_hooks(git, |git| git.commit(&message, selection)),
        false => git.commit(&message, selection),
    };
    Ok(Committed { commit: commit? })
}

pub fn push(call: &Call, RepoPush { branch }: RepoPush) -> Result<Pushed> {
    let site = call.site()?;
    let (git, remote) = (call.repo(&site)?, site.config.remote.to_string());
    let branch = branch.map_or_else(|| git.current_branch()?.ok_or(GitError::Detached), Ok)?;
    guard_base(call, &site, &branch, "push")?;
    git.push(&remote, &branch)?;
    let is_owed =
        |owed: &devrag_engine::Unpushed| owed.error.is_some() && owed.branch == branch && owed.remote == remote;
    if call.project.state().unpushed().is_some_and(is_owed) {
        call.project.write(&Actor::daemon(), Command::FinishPush { error: None })?;
    }
    Ok(Pushed { branch, remote })
}

pub fn merge(call: &Call, RepoMerge { branch, into }: RepoMerge) -> Result<Merge> {
    let site = call.site()?;
    let stage = site.places.stage().with_extension("manual");
    Ok(call.repo(&site)?.merge(&branch, into.as_ref().unwrap_or(&site.base), &stage)?)
}

pub fn delete_branch(call: &Call, RepoDeleteBranch { name, force }: RepoDeleteBranch) -> Result<BranchReply> {
    let site = call.site()?;
    call.repo(&site)?.delete_branch(&name, Some(&site.base).filter(|_| !force))?;
    Ok(BranchReply { branch: name })
}

fn guard_base(call: &Call, site: &Site, branch: &BranchName, verb: &str) -> Result<()> {
    if *branch == site.base && (call.role == Role::Worker || call.badge.is_some()) {
        let hint = "work on a branch of your own: `devrag task claim --worktree` makes one";
        return Err(ErrorKind::RoleError.because(format!("an agent may not {verb} the base, {branch}")).hint(hint));
    }
    Ok(())
}
