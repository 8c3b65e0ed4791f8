//! Making a slot safe to reset: saving what a crash left in it, and what a person has edited there.

use std::sync::Arc;

use devrag_agents::PRESETS;
use devrag_engine::Fact;
use devrag_git::NewCommit;
use devrag_jobs::Workspace;
use devrag_process::find_program;
use devrag_proto::{AttemptEnd, CommitId, Status, TaskId};

use super::reservation::{self, Reservation};
use super::saving;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// The numbers of the slots that have a checkout.
fn used_slots(context: &RepoContext) -> Vec<u32> {
    let entries = context.places.slots().read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// What the idle checkouts are compared with, to tell whether a person has edited them.
pub(super) fn idle_commits(context: &RepoContext) -> Vec<CommitId> {
    used_slots(context).into_iter().filter_map(|slot| reservation::idle_at(&context.slot(slot).checkout)).collect()
}

/// Takes up a change of `worktree.dir`, once no run or unsaved work depends on the old folder.
pub fn follow_checkouts_setting(context: &mut RepoContext) -> Result<()> {
    let dir = context.settings.checkouts_dir.as_deref().map(|dir| context.expand(dir));
    if dir
        .as_ref()
        .is_some_and(|dir| dir.starts_with(&context.git.location().root) && !dir.iter().any(|part| part == ".."))
    {
        return Err(RuntimeError::Setting {
            key: "worktree.dir".into(),
            why: "it must lie outside the repository".into(),
        });
    }
    let wanted = context.places.checkouts_for(dir)?;
    if wanted == context.places.checkouts || context.state().active_run().is_some() {
        return Ok(());
    }
    for slot in used_slots(context) {
        if Reservation::of(&context.slot(slot).checkout)?.is_some() {
            return Ok(());
        }
    }
    let repo = Arc::clone(&context.repo);
    let _locked = repo.lock_checkout(&context.places.root);
    context.places.move_checkouts(wanted)
}

/// At the start of a run. The checkouts past `workers` are then removed.
pub(crate) fn prepare_slots(context: &RepoContext, workers: u32) -> Result<()> {
    for slot in used_slots(context) {
        let workspace = context.slot(slot);
        let _locked = context.repo.lock_checkout(workspace.path());
        salvage(context, &workspace)?;
        if slot > workers {
            workspace.checkout.discard()?;
        }
    }
    Ok(())
}

/// After a crash there may be no run to save what its agents left. One that starts meanwhile takes over.
pub fn salvage_without_a_run(context: &RepoContext) -> Result<()> {
    for workspace in used_slots(context).into_iter().map(|slot| context.slot(slot)) {
        let _locked = context.repo.lock_checkout(workspace.path());
        if context.state().active_run().is_none() {
            salvage(context, &workspace)?;
        }
    }
    Ok(())
}

/// Saves the work that an agent has left of this task, for whoever takes it up next.
pub(super) fn salvage_task(context: &RepoContext, id: TaskId) -> Result<()> {
    for workspace in used_slots(context).into_iter().map(|slot| context.slot(slot)) {
        let holds_it = || Reservation::of(&workspace.checkout).map(|found| found.is_some_and(|found| found.task == id));
        // The first look keeps us from waiting for the save of another task.
        if holds_it()? {
            let _locked = context.repo.lock_checkout(workspace.path());
            if holds_it()? {
                salvage(context, &workspace)?;
            }
        }
    }
    Ok(())
}

/// The caller holds the checkout's lock.
pub(super) fn salvage(context: &RepoContext, workspace: &Workspace) -> Result<()> {
    if let Some(Reservation { task: id, .. }) = Reservation::of(&workspace.checkout)? {
        // The daemon that launched the agent knew these secrets, and the config may name another agent by now.
        for preset in PRESETS.iter().filter(|preset| find_program(&context.env, preset.name).is_some()) {
            context.repo.secrets.learn_environment(&(preset.variables_from_files)(&context.env));
        }
        let record = context.record(id)?;
        let finished = record.agent.has_reported(AttemptEnd::Done) && record.status == Status::Todo;
        let (saved, _) = saving::save_and_free(context, workspace, finished)?;
        return context.repo.record(Fact::Salvaged { id, saved, max_attempts: context.settings.run.max_attempts });
    }
    let is_safe = match reservation::idle_at(&workspace.checkout) {
        Some(commit) => keep_edits(context, workspace, commit).unwrap_or(false),
        None => !reservation::exists(&workspace.checkout),
    };
    if !is_safe && workspace.path().exists() {
        workspace.checkout.set_all_aside()?;
    }
    Ok(())
}

/// Between attempts, a person may have edited it. Returns whether all of that is kept.
fn keep_edits(context: &RepoContext, workspace: &Workspace, commit: CommitId) -> Result<bool> {
    let given = context.git.tree_of(&commit)?;
    // A checkout that is too damaged to read may still hold edits.
    let Some(captured) = workspace.capture(&given, &given)? else { return Ok(false) };
    if captured.has_changes {
        let edits = NewCommit { tree: &captured.tree, parents: &[commit], message: "Edits made between attempts" };
        let edits = context.git.snapshot(&edits)?;
        context.git.set_ref(&reservation::unsaved_ref("edits", &edits), Some(&edits))?;
    }
    Ok(captured.withheld.is_empty())
}
