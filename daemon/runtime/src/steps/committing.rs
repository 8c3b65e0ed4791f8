//! Making a commit through the user's hooks, in a checkout that is set up.

use std::path::Path;

use devrag_gates::changed_hook_settings;
use devrag_git::{Head, Hook, HookRefusal, HookResult, NewCommit, Repo, TreeId};
use devrag_jobs::{JobError, Workspace};
use devrag_proto::{BranchName, CommitId};

use super::hooks::with_base_hooks;
use crate::context::RepoContext;
use crate::error::Result;

/// One fixer may undo another's work, so a hook that keeps changing files has refused.
const TRIES_WITH_FIXES: usize = 3;
/// The stage's `DEVRAG_SLOT`, which no worker or test run has.
const STAGE_SLOT: usize = 100;

pub enum Hooked {
    Made(CommitId),
    /// With the files as the hooks have left them.
    Refused(HookRefusal, TreeId),
}

/// As a person would run `git commit` in `workspace`, and again after a hook has fixed files and failed. What `public`
/// holds already is no secret.
pub(super) fn commit(
    context: &RepoContext,
    git: &Repo,
    workspace: &Workspace,
    commit: NewCommit,
    branch: &BranchName,
    public: &TreeId,
) -> Result<Hooked> {
    with_base_hooks(context, git, |git| {
        // Hooks run unconfined, so none runs with an agent's settings. The gates flag those.
        if !git.has_hooks(Hook::OF_A_COMMIT)? || !changed_hook_settings(&**git, public, commit.tree)?.is_empty() {
            return Ok(Hooked::Made(git.commit_tree(&commit)?));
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
                    fixed => return Ok(Hooked::Refused(refusal, fixed.unwrap_or(tree))),
                },
                HookResult::Passed { message, restaged } => {
                    // A hook's `git add` knows nothing of set-up's files or of secrets.
                    let Some(tree) = workspace.capture_more(restaged, public)? else {
                        let output = "it has staged what cannot be committed".to_owned();
                        return Ok(Hooked::Refused(HookRefusal { hook: Hook::PreCommit, output }, tree));
                    };
                    return Ok(Hooked::Made(git.commit_tree(&NewCommit {
                        tree: &tree,
                        message: &message,
                        ..commit
                    })?));
                }
            }
        }
    })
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
    let setup_failure = match workspace.set_up(commit.tree) {
        Err(failure @ JobError::Setup(_)) => format!("\nBefore that, {failure}"),
        other => other.map(|()| String::new())?,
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
