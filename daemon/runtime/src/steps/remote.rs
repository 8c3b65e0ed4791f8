//! Following the remote's branch. A ref of devrag's own says where that was last seen.

use devrag_engine::{Fact, Unpushed};
use devrag_git::{GitError, NewCommit, Repo};
use devrag_process::ProcessIdentity;
use devrag_proto::{BranchName, CommitId};

use super::hooks;
use crate::context::{RepoContext, seen_ref};
use crate::error::{Result, RuntimeError};

/// What became of a push of the base.
pub(super) enum Pushed {
    Done,
    /// Someone else was first.
    Overtaken,
    /// By a rule or a hook.
    Refused(GitError),
}

/// Leads to each tip that the remote's branch had before a force-push.
fn dropped_ref(branch: &BranchName) -> String {
    format!("refs/devrag/dropped/{branch}")
}

fn outgoing(context: &RepoContext) -> Repo {
    context.git.with_process_identity(ProcessIdentity::least("hook")).with_cancel(context.cancel.clone())
}

pub(super) fn fetch(context: &RepoContext, branch: &BranchName) -> Result<Option<CommitId>> {
    let _locked = context.repo.remote_locks.hold(seen_ref(branch));
    let (git, before) = (&context.git, context.git.find_ref(&seen_ref(branch))?);
    let now = outgoing(context).fetch(&context.settings.remote, branch, &seen_ref(branch))?;
    if let (Some(before), Some(now)) = (before, &now)
        && *branch == context.base
        && !git.contains(now, &before)?
    {
        let parents: Vec<_> = [before].into_iter().chain(git.find_ref(&dropped_ref(branch))?).collect();
        let all = git.snapshot(&NewCommit { tree: &git.tree_of(now)?, parents: &parents, message: "Dropped" })?;
        git.set_ref(&dropped_ref(branch), Some(&all))?;
    }
    Ok(now)
}

/// Does nothing unless the remote is followed.
pub fn fetch_base(context: &RepoContext) -> Result<()> {
    let (base, remote) = (&context.base, &context.settings.remote);
    match context.settings.follows_remote().then(|| fetch(context, base)).transpose()? {
        Some(Some(tip)) => catch_up(context, base, &tip),
        // The first branch that is pushed would become the forge's default.
        Some(None) if context.settings.opens_requests() => {
            let why = format!("{remote} has no branch {base} to open pull requests for; `git push {remote} {base}`");
            return Err(RuntimeError::Setting { key: "repo.base_branch".to_owned(), why });
        }
        _ => {}
    }
    Ok(())
}

/// The last commit that `head` has of those that a force-push has taken off the remote's base.
pub(super) fn dropped_commit_in(context: &RepoContext, head: &CommitId) -> Result<Option<CommitId>> {
    let Some(dropped) = context.git.find_ref(&dropped_ref(&context.base))? else { return Ok(None) };
    match context.git.merge_base(&dropped, head)? {
        Some(common) if !context.git.contains(&context.base_tip()?, &common)? => Ok(Some(common)),
        _ => Ok(None),
    }
}

/// Fast-forwards the user's branch. It stays where it is if it has commits of its own, or edits are in the way.
pub(super) fn catch_up(context: &RepoContext, branch: &BranchName, to: &CommitId) {
    let git = context.git.with_process_identity(ProcessIdentity::least("hook"));
    let advance = |git: &Repo| match git.tip(branch)? {
        local if local != *to && git.contains(to, &local)? => git.advance(branch, &local, to).map(drop),
        _ => Ok(()),
    };
    if let Err(error) = hooks::with_base_hooks(context, &git, advance) {
        tracing::info!(%error, "the local base stays behind");
    }
}

pub(super) fn push(context: &RepoContext, commit: &CommitId, branch: &BranchName) -> Result<(), GitError> {
    // Or a fetch that began earlier could put the ref back.
    let _locked = context.repo.remote_locks.hold(seen_ref(branch));
    outgoing(context).push_commit(&context.settings.remote, commit, branch)?;
    context.git.set_ref(&seen_ref(branch), Some(commit))
}

/// Git's words differ from server to server, and its reply may be lost, so a fetch says what a failure was.
pub(super) fn push_base(context: &RepoContext, branch: &BranchName, from: &CommitId, to: &CommitId) -> Result<Pushed> {
    let Err(error) = push(context, to, branch) else { return Ok(Pushed::Done) };
    Ok(match fetch(context, branch)? {
        Some(theirs) if context.git.contains(&theirs, to)? => Pushed::Done,
        _ if context.tip_of(branch)? != *from => Pushed::Overtaken,
        _ => Pushed::Refused(error),
    })
}

/// For merges that the remote has refused so far. The user's own commits on top of them stay here.
pub(crate) fn push_owed(context: &RepoContext, owed: &Unpushed) -> Result<()> {
    if has_arrived(context, owed)? { Ok(()) } else { Ok(push(context, &owed.commit, &owed.branch)?) }
}

/// As far as has been fetched. A person may have rebased it before they pushed.
fn has_arrived(context: &RepoContext, Unpushed { branch, remote, commit, .. }: &Unpushed) -> Result<bool> {
    let git = &context.git;
    for name in [seen_ref(branch), format!("refs/remotes/{remote}/{branch}")] {
        if let Some(theirs) = git.find_ref(&name)?
            && (git.contains(&theirs, commit)? || git.contains(&theirs, &git.tip(branch)?)?)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Forgets a rejected push once the remote has its commit.
pub fn note_arrival(context: &RepoContext) -> Result<()> {
    match context.state().unpushed() {
        Some(owed) if has_arrived(context, owed)? => {
            context.repo.record(Fact::Pushed { branch: owed.branch.clone(), remote: owed.remote.clone() })
        }
        _ => Ok(()),
    }
}

/// Says so if tasks will lack commits that the user has here. It fetches nothing.
pub fn stale_base_warning(context: &RepoContext) -> Option<String> {
    let (git, base, remote) = (&context.git, &context.base, &context.settings.remote);
    let (local, theirs) = (git.tip(base).ok()?, git.find_ref(&format!("refs/remotes/{remote}/{base}")).ok()??);
    if context.settings.follows_remote() {
        let is_ours = context.state().unpushed().is_some_and(|owed| owed.commit == local);
        (!is_ours && !git.contains(&theirs, &local).ok()?)
            .then(|| format!("{base} has commits that are not pushed; tasks start from {remote}/{base}, without them"))
    } else {
        (!git.contains(&local, &theirs).ok()?)
            .then(|| format!("{base} is behind {remote}/{base}; `devrag repo merge {remote}/{base}` brings that in"))
    }
}
