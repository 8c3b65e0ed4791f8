//! Making a commit through the user's hooks, in a checkout that is set up.

use std::collections::HashSet;
use std::path::Path;

use devrag_gates::{PathGlobs, changed_hook_settings};
use devrag_git::{GitError, Head, Hook, HookRefusal, HookResult, NewCommit, Repo, TreeId};
use devrag_jobs::{JobError, Workspace};
use devrag_proto::{BranchName, CommitId};

use super::hooks::with_base_hooks;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// One fixer may undo another's work, so a hook that keeps changing files has refused.
const TRIES_WITH_FIXES: usize = 3;
/// The stage's `DEVRAG_SLOT`, which no worker or test run has.
const STAGE_SLOT: usize = 100;

pub enum Hooked {
    Made(CommitId),
    /// With the files as the hooks have left them.
    Refused(HookRefusal, TreeId),
}

/// What is to be committed.
pub(super) struct Work<'a> {
    pub commit: NewCommit<'a>,
    pub branch: &'a BranchName,
    /// The tree that it started from. What that holds already is no secret.
    pub public: &'a TreeId,
    pub scope: PathGlobs,
}

/// As a person would run `git commit` in `workspace`, and again after a hook has fixed files and failed.
pub(super) fn commit(context: &RepoContext, git: &Repo, workspace: &Workspace, work: &Work) -> Result<Hooked> {
    let Work { commit, branch, public, .. } = *work;
    with_base_hooks(context, git, |git| {
        // Hooks run unconfined, so none runs with an agent's settings. The gates flag those.
        if !git.has_hooks(Hook::OF_A_COMMIT)? || !changed_hook_settings(&**git, public, commit.tree)?.is_empty() {
            return Ok(Hooked::Made(git.commit_tree(&commit)?));
        }
        // Only the agent's checkout on the executor has been set up. The hooks may need nothing of it.
        if context.settings.runs_agents_elsewhere() && context.settings.may_set_up_here() {
            match workspace.reopen().set_up(commit.tree) {
                Ok(()) | Err(JobError::Setup(_)) => {}
                Err(other) => return Err(other.into()),
            }
        }
        let (in_workspace, mut tree, mut tries) = (git.with_env(&workspace.env()), commit.tree.clone(), 0);
        loop {
            tries += 1;
            match in_workspace.run_hooks(
                &workspace.checkout,
                Hook::OF_A_COMMIT,
                &NewCommit { tree: &tree, ..commit },
                Some(branch),
            )? {
                HookResult::Refused(refusal) => match workspace.capture_fixes(public)? {
                    Some(fixed) if fixed != tree && tries < TRIES_WITH_FIXES => tree = fixed,
                    fixed => {
                        return Ok(Hooked::Refused(
                            refusal,
                            without_strays(git, workspace, work, fixed.unwrap_or(tree))?,
                        ));
                    }
                },
                HookResult::Passed { message, restaged } => {
                    // A hook's `git add` knows nothing of set-up's files or of secrets.
                    let Some(tree) = workspace.capture_more(restaged, public)? else {
                        let output = "it has staged what cannot be committed".to_owned();
                        return Ok(Hooked::Refused(HookRefusal { hook: Hook::PreCommit, output }, tree));
                    };
                    return Ok(Hooked::Made(git.commit_tree(&NewCommit {
                        tree: &without_strays(git, workspace, work, tree)?,
                        message: &message,
                        ..commit
                    })?));
                }
            }
        }
    })
}

/// `fixed`, less the hooks' edits to files that are neither in the scope nor part of the work. A hook that formats the
/// whole repository would otherwise fail every task that has a scope.
fn without_strays(git: &Repo, workspace: &Workspace, work: &Work, fixed: TreeId) -> Result<TreeId> {
    let paths = |old, new| Ok::<_, GitError>(git.changes(old, new)?.into_iter().map(|change| change.path));
    let of_the_work: HashSet<String> = paths(work.public, work.commit.tree)?.collect();
    let (fixes, strays): (Vec<_>, Vec<_>) =
        paths(work.commit.tree, &fixed)?.partition(|path| work.scope.matches(path) || of_the_work.contains(path));
    if strays.is_empty() {
        return Ok(fixed);
    }
    workspace.checkout.rebuild_index(work.commit.tree)?;
    let tree = workspace.capture_more(fixes.into_iter().map(Into::into).collect(), work.public)?;
    let tree =
        tree.ok_or_else(|| RuntimeError::NotCommitted("a hook has written a secret into the work".to_owned()))?;
    workspace.reopen().reset(&tree, &Head::detached(&work.commit.parents[0]))?;
    Ok(tree)
}

/// As `git merge` would. Its hooks are shown the merged files in the private checkout at `stage`.
pub fn commit_merge(
    context: &RepoContext,
    git: &Repo,
    stage: &Path,
    merge: &NewCommit,
    branch: Option<BranchName>,
) -> Result<Hooked> {
    Ok(match try_hooks(context, git, stage, Hook::OF_A_MERGE, merge, branch)? {
        HookResult::Passed { message, .. } => {
            Hooked::Made(git.commit_tree(&NewCommit { message: &message, ..*merge })?)
        }
        HookResult::Refused(refusal) => Hooked::Refused(refusal, merge.tree.clone()),
    })
}

/// Shows `commit` to these hooks, in the private checkout at `stage`.
pub(super) fn try_hooks(
    context: &RepoContext,
    git: &Repo,
    stage: &Path,
    hooks: &[Hook],
    commit: &NewCommit,
    branch: Option<BranchName>,
) -> Result<HookResult> {
    if !with_base_hooks(context, git, |git| git.has_hooks(hooks))? {
        return Ok(HookResult::Passed { message: commit.message.to_owned(), restaged: Vec::new() });
    }
    let _locked = context.repo.lock_checkout(stage);
    let mut workspace = stage_at(context, stage);
    workspace.reset(commit.tree, &Head::detached(&commit.parents[0]))?;
    // The hooks may need nothing of it, and the tests will say whose failure that is.
    let setup_failure = match context.settings.may_set_up_here().then(|| workspace.set_up(commit.tree)) {
        Some(Err(failure @ JobError::Setup(_))) => format!("\nBefore that, {failure}"),
        other => other.transpose().map(|_| String::new())?,
    };
    let run =
        |git: &Repo| git.with_env(&workspace.env()).run_hooks(&workspace.checkout, hooks, commit, branch.as_ref());
    Ok(match with_base_hooks(context, git, run)? {
        HookResult::Refused(refusal) => {
            HookResult::Refused(HookRefusal { output: refusal.output + &setup_failure, ..refusal })
        }
        passed => passed,
    })
}

pub(super) fn stage_at(context: &RepoContext, path: &Path) -> Workspace {
    Workspace::at(&context.jobs(), path, STAGE_SLOT)
}
