//! Giving an agent a slot's checkout, with the files that it is to start from.

use devrag_engine::Record;
use devrag_executor::AgentSeat;
use devrag_gates::tests_of_the_change;
use devrag_git::{Conflicts, Head, MergedTree, NewCommit};
use devrag_jobs::{JobError, Workspace};
use devrag_proto::{BranchName, CommitId, Evidence};

use super::forge::publishing;
use super::reservation::{self, Reservation};
use super::{branch, executing, history, salvage};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// A slot's checkout, ready for an agent.
pub struct Acquired {
    pub workspace: Workspace,
    /// Its twin on the executor, if the agent is to work there.
    pub seat: Option<AgentSeat>,
    pub setup_failure: Option<JobError>,
}

impl Acquired {
    /// It is set up only where the agent works.
    fn at(context: &RepoContext, slot: u32, mut workspace: Workspace, head: &Head) -> Result<Self> {
        let tree = context.git.tree_of(&head.commit)?;
        workspace.reset(&tree, head)?;
        if let Some(executor) = executing::executor(context, |executor| executor.runs_agents)? {
            let (seat, setup_failure) = executor.seat(workspace.settings(), head, slot as usize)?;
            return Ok(Self { workspace, seat: Some(seat), setup_failure });
        }
        let setup_failure = match workspace.set_up(&tree) {
            Err(failure @ JobError::Setup(_)) => Some(failure),
            other => other.map(|()| None)?,
        };
        Ok(Self { workspace, seat: None, setup_failure })
    }

    fn if_set_up(mut self) -> Result<Self> {
        self.setup_failure.take().map_or(Ok(self), |failure| Err(failure.into()))
    }
}

/// At `commit`, on no branch, for a reviewer.
pub fn acquire_for_review(context: &RepoContext, slot: u32, record: &Record, commit: &CommitId) -> Result<Acquired> {
    let base = Some((context.base.clone(), history::start_of(context, record, commit)?));
    Acquired::at(context, slot, vacate(context, slot)?, &Head { base, ..Head::detached(commit) })?.if_set_up()
}

/// At `commit`, for an agent that only reads it, and so can do without set-up.
pub fn acquire_for_reading(context: &RepoContext, slot: u32, commit: &CommitId) -> Result<Acquired> {
    Acquired::at(context, slot, vacate(context, slot)?, &Head::detached(commit))
}

/// With the base and the worker's tests. Also returns the commit that holds those. Set-up may fail, since it may build
/// the tests, which need the work.
pub fn acquire_for_challenge(context: &RepoContext, slot: u32, evidence: &Evidence) -> Result<(Acquired, CommitId)> {
    let (git, base, mut workspace) = (&context.git, &evidence.base, vacate(context, slot)?);
    let old = git.tree_of(base)?;
    workspace.reset(&old, &Head::detached(base))?;
    workspace.lay_over(&tests_of_the_change(&**git, base, &evidence.commit)?)?;
    let tree = workspace.capture(&old, &old)?.ok_or(RuntimeError::CheckoutDeleted)?.tree;
    let given =
        git.snapshot(&NewCommit { tree: &tree, parents: std::slice::from_ref(base), message: "The worker's tests" })?;
    Ok((Acquired::at(context, slot, workspace, &Head { shows_refs: false, ..Head::detached(&given) })?, given))
}

/// Discards what a reviewer or a planner has edited.
pub fn free_after_review(context: &RepoContext, slot: u32, commit: &CommitId) -> Result<()> {
    let mut workspace = context.slot(slot);
    workspace.reset(&context.git.tree_of(commit)?, &Head::detached(commit))?;
    reservation::mark_idle(&workspace.checkout, commit)
}

/// The slot's checkout, with the task's work as the last attempt left it, and brought onto `base` if it fits there.
pub fn acquire_for_work(
    context: &RepoContext,
    slot: u32,
    record: &Record,
    base: &CommitId,
) -> Result<(Acquired, Reservation)> {
    // After a failed save another slot may still hold its work, which would later replace this attempt's.
    salvage::salvage_task(context, record.id)?;
    let workspace = vacate(context, slot)?;
    // Salvaging may have added an attempt.
    let mut record = record.clone();
    record.work = context.record(record.id)?.work;
    let record = &record;
    let (branch, tip) = branch::take_branch(context, record, base)?;
    let tip = publishing::resume_from_request(context, record, &branch, tip)?;
    let (reservation, conflicts) = plan_start(context, record, branch, tip, base)?;
    let mut acquired = Acquired::at(context, slot, workspace, &Head { conflicts, ..reservation.head(&context.base) })?;
    // Where set-up fails on the task's own work, the agent must fix that.
    if reservation.start == reservation.fork {
        acquired = acquired.if_set_up()?;
    }
    reservation.save(&acquired.workspace.checkout)?;
    Ok((acquired, reservation))
}

fn vacate(context: &RepoContext, slot: u32) -> Result<Workspace> {
    let workspace = context.slot(slot);
    let _locked = context.repo.lock_checkout(workspace.path());
    salvage::salvage(context, &workspace)?;
    reservation::mark_busy(&workspace.checkout)?;
    Ok(workspace)
}

fn plan_start(
    context: &RepoContext,
    record: &Record,
    branch: BranchName,
    tip: CommitId,
    base: &CommitId,
) -> Result<(Reservation, Option<Conflicts>)> {
    let unsaved = context.git.find_ref(&reservation::unsaved_ref(record.id, &tip))?;
    let is_replaced = unsaved.is_some() || record.work.attempts.contains(&tip);
    let start = unsaved.unwrap_or(tip.clone());
    let parents = if is_replaced { context.git.parents(&start)? } else { vec![tip.clone()] };
    let fork = history::fork_of(context, record, base, &start)?;
    let mut reservation =
        Reservation { task: record.id, branch, tip, start, fork, parents, conflicts: Vec::new(), set_aside: None };

    let is_rewritten = !context.git.contains(base, &reservation.fork)?;
    // Unsaved work may hold the markers of an earlier merge, and is finished first.
    let is_saved = reservation.start == reservation.tip;
    if reservation.fork == *base || !(is_rewritten || is_saved) {
        return Ok((reservation, None));
    }
    let merged = context.git.merge_since(&reservation.fork, [&reservation.start, base], base)?;
    // An agent is given conflicts only once the queue or a human has sent the task back for that.
    if matches!(merged, MergedTree::Conflicts(_)) && !is_rewritten && !record.work.needs_base {
        return Ok((reservation, None));
    }
    let conflicts = bring_in_base(context, &mut reservation, base, merged, is_rewritten)?;
    Ok((reservation, conflicts))
}

fn bring_in_base(
    context: &RepoContext,
    reservation: &mut Reservation,
    base: &CommitId,
    merged: MergedTree,
    is_rewritten: bool,
) -> Result<Option<Conflicts>> {
    let (tree, conflicts) = match merged {
        MergedTree::Clean(tree) => (tree, None),
        MergedTree::Conflicts(conflicts) => (conflicts.tree.clone(), Some(conflicts)),
    };
    let below = reservation.parents[0].clone();
    let has_own_commits = !context.git.contains(&reservation.fork, &below)?;
    reservation.parents = vec![base.clone()];
    if has_own_commits && is_rewritten {
        // A person's commits would bring back what was dropped, so only their sum goes on.
        context.git.set_ref(&reservation::attempt_ref(reservation.task, &below), Some(&below))?;
    } else if has_own_commits {
        reservation.parents.insert(0, below);
    }
    (reservation.fork, reservation.start) = (base.clone(), base.clone());
    if tree != context.git.tree_of(base)? || reservation.parents.len() > 1 || conflicts.is_some() {
        reservation.start = context.git.snapshot(&NewCommit {
            tree: &tree,
            parents: &reservation.parents,
            message: "The work so far",
        })?;
        context.git.set_ref(&reservation::start_ref(reservation.task), Some(&reservation.start))?;
    }
    reservation.conflicts = conflicts.iter().flat_map(|conflicts| conflicts.files.clone()).collect();
    Ok(conflicts)
}
