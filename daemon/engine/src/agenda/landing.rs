//! How an entry leaves the merge queue: it lands, is refused, has to wait, or is settled after a crash.

use devrag_proto::{BranchName, Change, CommitId, Error, ErrorKind, MergeFailure, Status, TaskId};

use super::builder::StepBuilder;
use super::job::{Candidate, Departure, Job, Settlement, Sponsor};
use super::memory::{Entry, TestResult};
use super::remote;
use crate::rules::Ruling;
use crate::{Actor, MergeCommit, Published, Refusal, Reversal};

/// The log names each commit before the base moves, so that a crash can be settled from the refs.
pub fn land(builder: &mut StepBuilder, branch: BranchName, from: CommitId, batch: Vec<(TaskId, CommitId)>) {
    let Some((last, to)) = batch.last().cloned() else { return };
    let verified = matches!(builder.agenda.queue.tests.get(&to), Some(TestResult::Passed { verified: true, .. }));
    let (sponsor, entry) = (builder.agenda.queue.entries[&last].sponsor, builder.state()[last].delivery.queued());
    // What the base has already needs no request.
    if let Some(work) = entry.filter(|_| builder.policy.opens_requests && to != from).map(|entry| entry.commit.clone())
    {
        return builder.start(sponsor, Job::Publish { task: last, from, head: to, work, verified });
    }
    for (task, commit) in &batch {
        let batch_head = (*commit != to).then(|| to.clone());
        builder.apply(|draft| draft.prepare_merge(*task, MergeCommit { commit: commit.clone(), verified, batch_head }));
    }
    let tasks = batch.into_iter().map(|(task, _)| task).collect();
    builder.start(sponsor, Job::Land { branch, from, to, tasks });
}

pub fn published(builder: &mut StepBuilder, task: TaskId, request: Published) {
    builder.apply(|draft| draft.record_request(task, request));
    let queue = &mut builder.agenda.queue;
    if builder.draft.state[task].delivery.queued().is_none() && queue.entries.remove(&task).is_some() {
        queue.departures.push((task, Departure::Published, 0));
    }
    remote::note_publication(builder);
}

pub fn land_ended(builder: &mut StepBuilder, to: CommitId, tasks: &[TaskId], settlement: Settlement) {
    match settlement {
        Settlement::Landed => {
            let (queue, slots) = (&mut builder.agenda.queue, builder.policy.test_slots);
            queue.window = queue.window.map(|window| window + 1).filter(|window| *window < slots);
            queue.root = Some(to.clone());
            if let Some(run) = &mut builder.agenda.run {
                run.green_base = Some(to.clone());
            }
            tasks.iter().for_each(|task| finish_merge(builder, *task));
        }
        // Someone else moved the base first, and the entries are built again.
        Settlement::NotLanded => {
            if let Some(first) = builder.agenda.queue.entries.get_mut(&tasks[0]) {
                first.overtakes += 1;
            }
            builder.agenda.queue.root = None;
            builder.agenda.queue.narrow_window(builder.policy.test_slots);
        }
        Settlement::Unclear(why) => {
            for task in tasks {
                fail_merge(builder, *task, MergeFailure::Unsettled, ErrorKind::MergeError.because(&why));
            }
        }
    }
}

fn finish_merge(builder: &mut StepBuilder, task: TaskId) {
    let Some(entry) = builder.state()[task].delivery.queued().cloned() else { return };
    let Some(merged) = entry.prepared else { return };
    let policy = builder.policy;
    match &entry.revert {
        None => builder.apply(|draft| draft.finish_merge(task, merged.clone(), policy)),
        Some(revert) => {
            builder.apply(|draft| draft.finish_revert(task, merged.commit.clone(), revert.reason.clone()));
            builder.apply(|draft| draft.reopen_ancestors(task));
        }
    }
    let queue = &mut builder.agenda.queue;
    queue.landings += 1;
    let Some(sponsor) = queue.entries.remove(&task).map(|entry| entry.sponsor) else { return };
    queue.departures.push((task, Departure::Merged(merged.commit), queue.landings));
    queue.push_due = Some(sponsor);
    if let Some(run) = &mut builder.agenda.run {
        run.merge_tries.remove(&task);
    }
    if entry.revert.is_none() {
        builder.start(sponsor, Job::Tidy { task, tip: entry.commit });
    }
}

pub fn revert(builder: &mut StepBuilder, actor: &Actor, reversal: Reversal) -> Ruling {
    let task = reversal.id;
    if builder.policy.opens_requests {
        return Err(Refusal::Usage("work lands by pull request here, so revert it on the forge".to_owned()));
    }
    builder.apply_as(actor, |draft| draft.start_revert(reversal))?;
    builder.agenda.queue.entries.insert(task, Entry::new(Sponsor::Approver(task)));
    Ok(())
}

pub fn refuse(builder: &mut StepBuilder, task: TaskId, branch: &BranchName, candidate: Candidate) {
    match candidate {
        Candidate::Conflicts(files) => {
            let mut reason = format!("it conflicts with {branch} in {}", files.join(", "));
            if !builder.policy.resolve_conflicts && builder.state()[task].status != Status::Done {
                reason +=
                    "\nAn answer has a worker resolve that. With merge.resolve_conflicts, one tries without asking.";
            }
            leave(builder, task, MergeFailure::Conflict, reason, Departure::Conflicts(files));
        }
        Candidate::Rejected(error) => fail_merge(builder, task, MergeFailure::Rejected, error),
        Candidate::Commit(_) => unreachable!("a commit is no refusal"),
    }
}

/// The first entry has failed on `base`. No task can be blamed where the base fails by itself.
pub fn blamed(builder: &mut StepBuilder, task: TaskId, base: CommitId, commit: &CommitId, red_base: Option<String>) {
    let (queue, record) = (&builder.agenda.queue, &builder.state()[task]);
    let (Some(entry), Some(queued)) = (queue.entries.get(&task), record.delivery.queued()) else { return };
    let Some(TestResult::Failed(why)) = queue.tests.get(commit).filter(|_| queue.root.as_ref() == Some(&base)) else {
        return;
    };
    match red_base.filter(|_| !(entry.sponsor == Sponsor::Run && builder.may_fix_the_base())) {
        Some(red) => {
            if entry.sponsor == Sponsor::Run {
                builder.halt(red.clone());
            }
            builder.agenda.queue.red_base = Some((base, red.clone()));
            wait(builder, task, ErrorKind::GateError.because(red));
        }
        None => {
            let message = match queued.revert {
                None => format!("merged with {} as it is now, it fails: {why}", queued.base),
                Some(_) => format!("without {task}, {} would fail: {why}", queued.base),
            };
            builder.agenda.queue.narrow_window(builder.policy.test_slots);
            fail_merge(builder, task, MergeFailure::Rejected, ErrorKind::GateError.because(message));
        }
    }
}

/// Something outside the task is in the way. Its approval stands.
pub fn wait(builder: &mut StepBuilder, task: TaskId, error: Error) {
    if builder.landing().is_some_and(|(_, tasks)| tasks.contains(&task)) {
        return;
    }
    if let Some(run) = &mut builder.agenda.run {
        run.merge_tries.insert(task, (builder.now, run.attempts_started));
    }
    fail_merge(builder, task, MergeFailure::Waiting, error);
}

/// Takes out the entries of these sponsors, but for those that the base is being moved for.
pub fn interrupt_queue(builder: &mut StepBuilder, is_ending: impl Fn(Sponsor) -> bool) {
    let landing = builder.landing().map(|(_, tasks)| tasks.to_vec()).unwrap_or_default();
    let entries =
        builder.agenda.queue.entries.iter().filter(|(task, entry)| is_ending(entry.sponsor) && !landing.contains(task));
    for task in entries.map(|(task, _)| *task).collect::<Vec<_>>() {
        let error = ErrorKind::DaemonUnavailableError.because("the work was stopped").hint("try again");
        fail_merge(builder, task, MergeFailure::Interrupted, error);
    }
}

/// A human has cancelled or sent back these tasks.
pub fn drop_withdrawn(builder: &mut StepBuilder) {
    let (queue, state) = (&mut builder.agenda.queue, &builder.draft.state);
    let withdrawn: Vec<TaskId> =
        queue.entries.keys().copied().filter(|task| state[*task].delivery.queued().is_none()).collect();
    for task in withdrawn {
        queue.entries.remove(&task);
        queue.departures.push((task, Departure::Failed(Refusal::Moved(task).into()), 0));
    }
    for effect in builder.agenda.effects.values_mut().filter(|effect| effect.job.is_speculative()) {
        effect.is_wanted &= effect.job.task().is_some_and(|task| queue.entries.contains_key(&task));
    }
}

/// An entry of the log that the agenda does not know is from a daemon that died.
pub fn settle_orphans(builder: &mut StepBuilder) {
    let orphans = builder.state().queue().filter(|(task, _)| !builder.agenda.queue.entries.contains_key(task));
    // One at a time, so that they end in the order that they landed in.
    let Some((task, entry)) = orphans.map(|(task, entry)| (task, entry.clone())).next() else { return };
    match entry.prepared {
        Some(_) if builder.has_job_for(task) => {}
        Some(MergeCommit { commit, .. }) => {
            builder.start(Sponsor::Nobody, Job::Settle { task, branch: entry.base, candidate: commit })
        }
        None => settled(builder, task, Settlement::NotLanded),
    }
}

pub fn settled(builder: &mut StepBuilder, task: TaskId, settlement: Settlement) {
    let (cause, reason) = match settlement {
        Settlement::Landed => return finish_merge(builder, task),
        Settlement::NotLanded => (MergeFailure::Interrupted, "the daemon died before the base moved".to_owned()),
        Settlement::Unclear(why) => {
            (MergeFailure::Unsettled, format!("the daemon died while moving the base, and {why}"))
        }
    };
    fail_merge(builder, task, cause, ErrorKind::MergeError.because(reason));
}

fn fail_merge(builder: &mut StepBuilder, task: TaskId, cause: MergeFailure, error: Error) {
    leave(builder, task, cause, error.message.clone(), Departure::Failed(error));
}

fn leave(builder: &mut StepBuilder, task: TaskId, cause: MergeFailure, reason: String, departure: Departure) {
    let policy = builder.policy;
    builder.apply(|draft| draft.fail_merge(task, cause, reason, policy));
    if builder.agenda.queue.entries.remove(&task).is_some() {
        builder.agenda.queue.departures.push((task, departure, 0));
    }
}

pub fn start_push(builder: &mut StepBuilder) {
    if builder.agenda.jobs().any(|job| matches!(job, Job::Push { .. })) {
        return;
    }
    let (Some(sponsor), landings) = (builder.agenda.queue.push_due.take(), builder.agenda.queue.landings) else {
        builder.agenda.queue.pushed_landings = builder.agenda.queue.landings;
        return;
    };
    match builder.state().unpushed() {
        Some(_) if builder.policy.push_to.is_some() => return builder.start(sponsor, Job::Push { landings }),
        Some(_) => builder.apply(|draft| draft.emit(None, Change::PushDropped)),
        None => {}
    }
    builder.agenda.queue.pushed_landings = landings;
}

/// A push that began before the latest landing has not delivered that, and the next one is recorded instead.
pub fn pushed(builder: &mut StepBuilder, landings: u64, error: Option<String>) {
    builder.agenda.queue.pushed_landings = landings;
    if error.is_some() || landings == builder.agenda.queue.landings {
        builder.apply(|draft| draft.emit(None, Change::PushFinished { error }));
    }
}

pub fn finished_departures(builder: &mut StepBuilder) -> Vec<(TaskId, Departure)> {
    let tidying: Vec<TaskId> =
        builder.agenda.jobs().filter(|job| matches!(job, Job::Tidy { .. })).filter_map(Job::task).collect();
    let queue = &mut builder.agenda.queue;
    let pushed = queue.pushed_landings;
    let is_over = |(task, _, landing): &mut (TaskId, Departure, u64)| *landing <= pushed && !tidying.contains(task);
    queue.departures.extract_if(.., is_over).map(|(task, departure, _)| (task, departure)).collect()
}
