//! When a run looks at the remote and the forge, and what it does while they cannot be reached.

use devrag_proto::{Change, RunEnd, Status};

use super::budgets;
use super::builder::StepBuilder;
use super::job::{Job, Owner, Sponsor, Trouble};
use super::memory::RunStage;
use crate::Facet;

/// After news from the forge. It doubles with each look that brings none.
const SHORTEST_GAP_SECS: u64 = 2;
const LONGEST_BACKOFF_SECS: u64 = 300;
/// A remote that is not there at the start is more likely a mistake than an outage, and someone is at the keyboard.
const TRIES_AT_THE_START: u32 = 4;
const LOOKS_AFTER_PUBLISHING: u32 = 2;

pub fn start_sync(builder: &mut StepBuilder) {
    let Some(run) = &builder.agenda.run else { return };
    let is_wanted = run.stage == RunStage::FirstSync || run.stage == RunStage::Working && builder.policy.syncs();
    if !is_wanted || builder.agenda.jobs().any(|job| matches!(job, Job::Sync { .. })) {
        return;
    }
    match run.syncing.due_at {
        due_at if due_at > builder.now => builder.wake_at(due_at),
        _ => builder.start(Sponsor::Run, Job::Sync { seq: builder.state().seq() }),
    }
}

pub fn synced(builder: &mut StepBuilder, seq: u64, has_news: bool) {
    let (was_lost, policy) = (outage(builder).is_some(), builder.policy);
    let Some(run) = &mut builder.agenda.run else { return };
    let syncing = &mut run.syncing;
    let gap = if has_news { SHORTEST_GAP_SECS } else { (syncing.gap_secs * 2).max(SHORTEST_GAP_SECS) };
    syncing.gap_secs = if policy.has_forge { gap.min(policy.poll_secs) } else { policy.poll_secs };
    (syncing.due_at, syncing.seen) = (builder.now.plus_secs(syncing.gap_secs), seq);
    syncing.looks_left = syncing.looks_left.saturating_sub(1);
    if was_lost {
        run.merge_tries.clear();
        builder.apply(|draft| draft.emit(None, Change::RemoteBack));
    } else {
        syncing.losses = 0;
    }
    builder.start_working(RunStage::FirstSync);
}

pub fn sync_troubled(builder: &mut StepBuilder, Trouble { owner, error }: Trouble) {
    match owner {
        Owner::Remote | Owner::Machine => lost(builder, error.message),
        _ => builder.begin_ending(RunEnd::Failed { error }),
    }
}

pub fn lost(builder: &mut StepBuilder, reason: String) {
    let (is_news, is_spent) = (outage(builder).is_none(), budgets::spent_budget(builder).is_some());
    let Some(run) = &mut builder.agenda.run else { return };
    let backoff = 2_u64.saturating_pow(run.syncing.losses).min(LONGEST_BACKOFF_SECS);
    (run.syncing.due_at, run.syncing.losses) = (builder.now.plus_secs(backoff), run.syncing.losses + 1);
    let is_first = run.stage == RunStage::FirstSync;
    if run.options.no_wait || is_spent {
        builder.begin_ending(RunEnd::Paused { reason });
    } else if is_first && run.syncing.losses >= TRIES_AT_THE_START && !run.options.watch {
        builder.halt(reason);
    } else if is_news {
        builder.apply(|draft| draft.emit(None, Change::RemoteLost { reason }));
    }
}

pub fn outage<'a>(builder: &'a StepBuilder) -> Option<&'a str> {
    builder.state().active_run()?.outage.as_deref()
}

pub fn note_publication(builder: &mut StepBuilder) {
    if let Some(run) = builder.agenda.run.as_mut().filter(|_| builder.policy.merges_requests) {
        (run.syncing.gap_secs, run.syncing.due_at, run.syncing.looks_left) =
            (0, builder.now, LOOKS_AFTER_PUBLISHING + 1);
    }
}

/// For a run that has nothing else to do. Returns whether it must go on for the remote's sake.
pub fn holds_the_run(builder: &mut StepBuilder) -> bool {
    let (state, has_forge) = (builder.state(), builder.policy.has_forge);
    let Some(run) = &builder.agenda.run else { return false };
    if run.stage != RunStage::Working {
        return run.stage == RunStage::FirstSync;
    }
    if outage(builder).is_some() {
        let mut submitted =
            [Status::Review, Status::Devreview].into_iter().flat_map(|it| state.having(&Facet::Status(it)));
        return has_forge || submitted.any(|record| record.delivery.is_waiting());
    }
    // The forge may have a question to be told, or a request to be closed.
    if has_forge && run.syncing.seen < state.seq() {
        builder.start(Sponsor::Run, Job::Sync { seq: state.seq() });
        return true;
    }
    run.syncing.looks_left > 0 && state.having(&Facet::OnTheForge).any(|record| record.waits_at_the_forge())
}
