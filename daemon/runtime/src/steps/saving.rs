//! From the files that an agent left to one commit on the task's branch, with nothing lost.

use devrag_engine::{Fact, Outcome, Owner, Record, Refusal, Saved};
use devrag_executor::LeftOut;
use devrag_gates::{PathGlobs, conflict_markers};
use devrag_git::{GitError, Hook, NewCommit, TreeId};
use devrag_jobs::{Captured, Withheld, Workspace};
use devrag_proto::{CommitId, Role, Stage, TaskId};

use super::committing::{self, Hooked, Work};
use super::hooks;
use super::message::Headline;
use super::own_change::{OwnChange, own_change};
use super::refusals::HookProbe;
use super::reservation::{self, Reservation};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};
use crate::repository::now;

/// Saves what the task's agent has left in the slot.
pub(crate) fn save_slot(context: &RepoContext, slot: u32, id: TaskId, finished: bool) -> Result<Outcome> {
    let workspace = context.slot(slot);
    let _locked = context.repo.lock_checkout(workspace.path());
    // Whoever took the task over may have saved it first.
    let is_saved =
        reservation::idle_at(&workspace.checkout).is_some() && Reservation::of(&workspace.checkout)?.is_none();
    let (saved, changed) =
        if is_saved { (Saved::Committed, true) } else { save_and_free(context, &workspace, finished)? };
    let record = context.record(id)?;
    let tip = context.branch_tip(&record)?;
    Ok(Outcome::Saved { saved, changed, tip: tip.filter(|tip| !record.work.bases.contains(tip)) })
}

/// Saves what the checkout holds, and ends its reservation. Also says whether the files differ from those given.
/// No process may be left in it, and the caller holds its lock.
pub(super) fn save_and_free(context: &RepoContext, workspace: &Workspace, finished: bool) -> Result<(Saved, bool)> {
    let Some(mut reservation) = Reservation::of(&workspace.checkout)? else { return give_up(workspace) };
    // The same template as a merge, so that one `commit-msg` rule can pass both.
    let note = if finished { "The worker's change." } else { "Unfinished work." };
    let message =
        format!("{}\n\n{note}", Headline::of(&context.record(reservation.task)?).fill(&context.settings.merge.message));
    let (saved, worked) = save(context, workspace, &mut reservation, &message, finished)?;
    if let (Some(LeftOut { message, .. }), false) = (&reservation.set_aside, finished) {
        context.repo.record(Fact::SetAside { id: reservation.task, message: message.clone() })?;
    }
    if context.git.find_ref(&reservation::start_ref(reservation.task))?.is_some() {
        context.git.set_ref(&reservation::start_ref(reservation.task), None)?;
    }
    if workspace.path().exists() {
        reservation::mark_idle(&workspace.checkout, &reservation.start)?;
    }
    Ok((saved, worked))
}

/// For an agent that saves or submits its task itself, and may go on working.
pub fn save_now(context: &RepoContext, slot: u32, record: &Record, message: Option<&str>) -> Result<CommitId> {
    let workspace = context.slot(slot);
    let _locked = context.repo.lock_checkout(workspace.path());
    let reservation = Reservation::of(&workspace.checkout)?.filter(|reservation| reservation.task == record.id);
    let mut reservation = reservation.ok_or(Refusal::LeaseLost(record.id))?;
    let (saved, _) = save(
        context,
        &workspace,
        &mut reservation,
        message.unwrap_or(&Headline::of(record).fill(&context.settings.merge.message)),
        true,
    )?;
    if workspace.path().exists() {
        // The agent is told of it here.
        reservation.set_aside.take_if(|aside| !aside.needs_human);
        reservation.save(&workspace.checkout)?;
        workspace.checkout.renew_repository(&reservation.head(&context.base))?;
    }
    match saved {
        Saved::Committed => Ok(reservation.tip),
        Saved::Refused(why) | Saved::NeedsHuman(why) | Saved::Impossible(why) => Err(RuntimeError::NotCommitted(why)),
        Saved::Lost => Err(RuntimeError::CheckoutDeleted),
    }
}

/// What is left of a checkout that was deleted is not to be trusted, and may still be somebody's only copy.
fn give_up(workspace: &Workspace) -> Result<(Saved, bool)> {
    if workspace.path().exists() {
        workspace.checkout.set_all_aside()?;
    }
    workspace.checkout.discard()?;
    Ok((Saved::Lost, false))
}

fn save(
    context: &RepoContext,
    workspace: &Workspace,
    reservation: &mut Reservation,
    message: &str,
    finished: bool,
) -> Result<(Saved, bool)> {
    let (given, public) = (context.git.tree_of(&reservation.start)?, context.git.tree_of(&reservation.fork)?);
    let mut captured = workspace.capture(&given, &public);
    if captured.is_err() {
        ensure_machine_can_save(context, workspace, reservation, &given)?;
        captured = workspace.capture(&given, &public);
    }
    let captured = match captured {
        Ok(Some(captured)) => captured,
        Ok(None) => return give_up(workspace),
        // The machine is in order, so the files are at fault, and would fail every later try.
        Err(error) => {
            let shelf = workspace.checkout.set_all_aside()?;
            let message = format!("{error}\nThe attempt's files are kept in {}.", shelf.display());
            reservation.set_aside = Some(LeftOut { message: message.clone(), needs_human: false });
            return Ok((Saved::Refused(message), true));
        }
    };
    let worked = captured.tree != given || !captured.withheld.is_empty() || reservation.set_aside.is_some();
    move_withheld(workspace, &captured, |left_out| {
        reservation.set_aside = Some(left_out);
        reservation.save(&workspace.checkout)
    })?;
    let saved = match own_change(context, workspace, reservation, captured.tree)? {
        // The next attempt brings the base in again, and so is told of any conflicts too.
        OwnChange::Files(files) if files == given && !finished => Saved::Committed,
        OwnChange::Files(files) => commit_or_keep(context, workspace, reservation, files, message)?,
        OwnChange::DoesNotFit(why) => Saved::Refused(why),
    };
    let saved = match (reservation.set_aside.clone(), saved) {
        (None, saved) => saved,
        (Some(LeftOut { message, needs_human: true }), _) => Saved::NeedsHuman(message),
        (Some(LeftOut { message, .. }), Saved::Refused(why)) => Saved::Refused(format!("{message}\n{why}")),
        (Some(LeftOut { message, .. }), Saved::NeedsHuman(why)) => Saved::NeedsHuman(format!("{message}\n{why}")),
        (Some(LeftOut { message, .. }), _) => Saved::Refused(message),
    };
    Ok((saved, worked))
}

/// Makes the writes of a save with none of the agent's files. An error is the machine's, such as a full disk: the work
/// stays in the checkout, and the save is tried again.
fn ensure_machine_can_save(
    context: &RepoContext,
    workspace: &Workspace,
    reservation: &Reservation,
    given: &TreeId,
) -> Result<()> {
    reservation.save(&workspace.checkout)?;
    // The time makes it a new object, which Git must write.
    match context.git.snapshot(&NewCommit { tree: given, parents: &[], message: &format!("A probe at {}", now()) }) {
        Ok(_) => Ok(()),
        // A snapshot needs neither the signer nor the user's identity.
        Err(GitError::CannotCommit(output)) => {
            Err(GitError::Command { command: "commit-tree".to_owned(), output }.into())
        }
        Err(error) => Err(error.into()),
    }
}

/// Work that does not get onto the branch is kept beside it, where the next attempt finds it.
fn commit_or_keep(
    context: &RepoContext,
    workspace: &Workspace,
    reservation: &mut Reservation,
    mut files: TreeId,
    message: &str,
) -> Result<Saved> {
    let unsaved = reservation::unsaved_ref(reservation.task, &reservation.tip);
    let saved = match unresolved(context, reservation, &files)? {
        Some(why) => Saved::Refused(why),
        None => commit(context, workspace, reservation, &mut files, message)?,
    };
    if !matches!(saved, Saved::Committed) {
        let kept = context.git.snapshot(&NewCommit { tree: &files, parents: &reservation.parents, message })?;
        context.git.set_ref(&unsaved, Some(&kept))?;
    } else if context.git.find_ref(&unsaved)?.is_some() {
        context.git.set_ref(&unsaved, None)?;
    }
    Ok(saved)
}

fn unresolved(context: &RepoContext, reservation: &Reservation, files: &TreeId) -> Result<Option<String>> {
    let markers =
        conflict_markers(&*context.git, &context.git.changes(&context.git.tree_of(&reservation.fork)?, files)?)?;
    if !markers.is_empty() {
        return Ok(Some(markers.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")));
    }
    // A binary file, or one that a side deleted, has no markers to go by.
    if !reservation.conflicts.is_empty() && *files == context.git.tree_of(&reservation.start)? {
        let files = reservation.conflicts.join(", ");
        return Ok(Some(format!(
            "nothing was done about the conflicts in {files}; if they are right as they are, report done again"
        )));
    }
    Ok(None)
}

/// Where a hook refuses them, `files` gets what it has fixed.
fn commit(
    context: &RepoContext,
    workspace: &Workspace,
    reservation: &mut Reservation,
    files: &mut TreeId,
    message: &str,
) -> Result<Saved> {
    let (record, branch) = (context.record(reservation.task)?, &reservation.branch.clone());
    let tip = match context.git.find_ref(&branch.reference())? {
        Some(tip) => tip,
        None => context.git.create_branch(branch, reservation.tip.as_str())?,
    };
    // The second is an earlier try of this very save, which a crash cut short.
    let is_saved = reservation.start == tip || record.work.attempts.last() == Some(&tip) && tip != reservation.tip;
    if is_saved && *files == context.git.tree_of(&tip)? {
        return Ok(Saved::Committed);
    }
    let kept = format!("The agent's work is kept as {}.", reservation::unsaved_ref(reservation.task, &reservation.tip));
    if tip != reservation.tip && record.work.attempts.last() != Some(&tip) {
        return Ok(Saved::NeedsHuman(format!("{branch} was changed during the attempt. {kept}")));
    }
    match context.git.checkout_of(branch) {
        Ok(None) => {}
        Ok(Some(path)) => {
            return Ok(Saved::NeedsHuman(format!("{branch} is checked out in {}. {kept}", path.display())));
        }
        Err(error) => return Ok(Saved::NeedsHuman(format!("{error}. {kept}"))),
    }

    if reservation.parents.len() == 1 && *files == context.git.tree_of(&reservation.parents[0])? {
        context.git.replace_tip(branch, &tip, &reservation.parents[0], None)?;
        (reservation.tip, reservation.start) = (reservation.parents[0].clone(), reservation.parents[0].clone());
        return Ok(Saved::Committed);
    }
    let git = hooks::git_for_task(context, &record, Role::Worker).with_cancel(context.cancel.clone());
    let new = NewCommit { tree: files, parents: &reservation.parents, message };
    // The gates name a malformed scope.
    let (public, scope) = (&git.tree_of(&reservation.fork)?, PathGlobs::new(&record.spec.scope).unwrap_or_default());
    let commit = match committing::commit(context, &git, workspace, &Work { commit: new, branch, public, scope }) {
        Ok(Hooked::Made(commit)) => commit,
        // New tests must fail, and may not compile. The hook is shown them again with the work.
        Ok(Hooked::Refused(refusal, fixed)) if record.stage() == Stage::Red && refusal.hook == Hook::PreCommit => {
            git.commit_tree(&NewCommit { tree: &fixed, ..new })?
        }
        Ok(Hooked::Refused(refusal, fixed)) => {
            *files = fixed;
            let probe = HookProbe { context, git: &git, headline: Headline::of(&record), base: &reservation.fork };
            return Ok(match probe.ensure_caused_by_the_work(&refusal, files) {
                Ok(()) => Saved::Refused(GitError::CommitRejected(refusal.to_string()).to_string()),
                Err(fault) if fault.owner() == Owner::Task => Saved::NeedsHuman(fault.to_string()),
                Err(fault) => Saved::Impossible(fault.to_string()),
            });
        }
        Err(RuntimeError::Git(fault @ (GitError::CannotCommit(_) | GitError::Command { .. }))) => {
            return Ok(Saved::Impossible(fault.to_string()));
        }
        Err(other) => return Err(other),
    };
    context.repo.record(Fact::AttemptCommitted { id: reservation.task, commit: commit.clone() })?;
    context.git.replace_tip(branch, &tip, &commit, Some(&reservation::attempt_ref(reservation.task, &commit)))?;
    hooks::with_base_hooks(context, &git, |git| git.run_post_commit(&workspace.checkout, &commit, branch))?;
    (reservation.tip, reservation.start, reservation.conflicts) = (commit.clone(), commit, Vec::new());
    Ok(Saved::Committed)
}

/// Moves what was withheld out of the checkout. `note` is told first, so that a crash cannot hide it.
pub(super) fn move_withheld(
    workspace: &Workspace,
    Captured { withheld, .. }: &Captured,
    note: impl FnOnce(LeftOut) -> Result<()>,
) -> Result<()> {
    let needs_human = withheld.iter().any(|(_, why)| *why == Withheld::EditedSubmodule);
    let Some(listed) = LeftOut::listing(withheld.iter().map(|(path, why)| (path, why)), needs_human) else {
        return Ok(());
    };
    let shelf = workspace.checkout.new_shelf()?;
    note(listed.kept_in(shelf.display()))?;
    Ok(workspace.checkout.set_aside(&withheld.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>(), &shelf)?)
}
