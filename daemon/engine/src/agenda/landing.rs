//! How an entry leaves the merge queue: it lands, is refused, has to wait, or is settled after a crash.

use devrag_proto::{BranchName, Change, CommitId, Error, ErrorKind, MergeFailure, Status, TaskId};

use super::job::{Candidate, Departure, Job, Settlement, Sponsor};
use super::memory::{Entry, TestResult};
use super::planner::Planner;
use super::remote;
use crate::rules::Ruling;
use crate::{Actor, MergeCommit, Published, Refusal, Reversal};

/// The log names each commit before the base moves, so that a crash can be settled from the refs.
pub fn land(planner: &mut Planner, branch: BranchName, from: CommitId, batch: Vec<(TaskId, CommitId)>) {
    let Some((last, to)) = batch.last().cloned() else { return };
    let verified = matches!(planner.agenda.queue.tests.get(&to), Some(TestResult::Passed { verified: true, .. }));
    let (sponsor, entry) = (planner.agenda.queue.entries[&last].sponsor, planner.state()[last].delivery.queued());
    // What the base has already needs no request.
    if let Some(work) = entry.filter(|_| planner.policy.opens_requests && to != from).map(|entry| entry.commit.clone())
    {
        return planner.start(sponsor, Job::Publish { task: last, from, head: to, work, verified });
    }
    for (task, commit) in &batch {
        let batch_head = (*commit != to).then(|| to.clone());
        planner.apply(|draft| draft.prepare_merge(*task, MergeCommit { commit: commit.clone(), verified, batch_head }));
    }
    let tasks = batch.into_iter().map(|(task, _)| task).collect();
    planner.start(sponsor, Job::Land { branch, from, to, tasks });
}

pub fn published(planner: &mut Planner, task: TaskId, request: Published) {
    planner.apply(|draft| draft.record_request(task, request));
    let queue = &mut planner.agenda.queue;
    if planner.draft.state[task].delivery.queued().is_none() && queue.entries.remove(&task).is_some() {
        queue.departures.push((task, Departure::Published, 0));
    }
    remote::note_publication(planner);
}

pub fn land_ended(planner: &mut Planner, to: CommitId, tasks: &[TaskId], settlement: Settlement) {
    match settlement {
        Settlement::Landed => {
            let (queue, slots) = (&mut planner.agenda.queue, planner.policy.test_slots);
            queue.window = queue.window.map(|window| window + 1).filter(|window| *window < slots);
            queue.root = Some(to.clone());
            planner.agenda.run.iter_mut().for_each(|run| run.green_base = Some(to.clone()));
            tasks.iter().for_each(|task| finish_merge(planner, *task));
        }
        // Someone else moved the base first, and the entries are built again.
        Settlement::NotLanded => {
            if let Some(first) = planner.agenda.queue.entries.get_mut(&tasks[0]) {
                first.overtakes += 1;
            }
            planner.agenda.queue.root = None;
            planner.agenda.queue.narrow_window(planner.policy.test_slots);
        }
        Settlement::Unclear(why) => {
            for task in tasks {
                fail_merge(planner, *task, MergeFailure::Unsettled, ErrorKind::MergeError.because(&why));
            }
        }
    }
}

fn finish_merge(planner: &mut Planner, task: TaskId) {
    let Some(entry) = planner.state()[task].delivery.queued().cloned() else { return };
    let Some(merged) = entry.prepared else { return };
    let policy = planner.policy;
    match &entry.revert {
        None => planner.apply(|draft| draft.finish_merge(task, merged.clone(), policy)),
        Some(revert) => {
            planner.apply(|draft| draft.finish_revert(task, merged.commit.clone(), revert.reason.clone()));
            planner.apply(|draft| draft.reopen_ancestors(task));
        }
    }
    let queue = &mut planner.agenda.queue;
    queue.landings += 1;
    let Some(sponsor) = queue.entries.remove(&task).map(|entry| entry.sponsor) else { return };
    queue.departures.push((task, Departure::Merged(merged.commit), queue.landings));
    queue.push_due = Some(sponsor);
    planner.agenda.run.iter_mut().for_each(|run| _ = run.merge_tries.remove(&task));
    if entry.revert.is_none() {
        planner.start(sponsor, Job::Tidy { task, tip: entry.commit });
    }
}

pub fn revert(planner: &mut Planner, actor: &Actor, reversal: Reversal) -> Ruling {
    let task = reversal.id;
    if planner.policy.opens_requests {
        return Err(Refusal::Usage("work lands by pull request here, so revert it on the forge".to_owned()));
    }
    planner.apply_as(actor, |draft| draft.start_revert(reversal))?;
    planner.agenda.queue.entries.insert(task, Entry::new(Sponsor::Approver(task)));
    Ok(())
}

pub fn refuse(planner: &mut Planner, task: TaskId, branch: &BranchName, candidate: Candidate) {
    match candidate {
        Candidate::Conflicts(files) => {
            let mut reason = format!("it conflicts with {branch} in {}", files.join(", "));
            if !planner.policy.resolve_conflicts && planner.state()[task].status != Status::Done {
                reason +=
                    "\nAn answer has a worker resolve that. With merge.resolve_conflicts, one tries without asking.";
            }
            leave(planner, task, MergeFailure::Conflict, reason, Departure::Conflicts(files));
        }
        Candidate::Rejected(error) => fail_merge(planner, task, MergeFailure::Rejected, error),
        Candidate::Commit(_) => unreachable!("a commit is no refusal"),
    }
}

/// The first entry has failed on `base`. No task can be blamed where the base fails by itself.
pub fn blamed(planner: &mut Planner, task: TaskId, base: CommitId, commit: &CommitId, red_base: Option<String>) {
    let (queue, record) = (&planner.agenda.queue, &planner.state()[task]);
    let (Some(entry), Some(queued)) = (queue.entries.get(&task), record.delivery.queued()) else { return };
    let Some(TestResult::Failed(why)) = queue.tests.get(commit).filter(|_| queue.root.as_ref() == Some(&base)) else {
        return;
    };
    match red_base.filter(|_| !(entry.sponsor == Sponsor::Run && planner.may_fix_the_base())) {
        Some(red) => {
            if entry.sponsor == Sponsor::Run {
                planner.halt(red.clone());
            }
            planner.agenda.queue.red_base = Some((base, red.clone()));
            wait(planner, task, ErrorKind::GateError.because(red));
        }
        None => {
            let message = match queued.revert {
                None => format!("merged with {} as it is now, it fails: {why}", queued.base),
                Some(_) => format!("without {task}, {} would fail: {why}", queued.base),
            };
            planner.agenda.queue.narrow_window(planner.policy.test_slots);
            fail_merge(planner, task, MergeFailure::Rejected, ErrorKind::GateError.because(message));
        }
    }
}

/// Something outside the task is in the way. Its approval stands.
pub fn wait(planner: &mut Planner, task: TaskId, error: Error) {
    if planner.landing().is_some_and(|(_, tasks)| tasks.contains(&task)) {
        return;
    }
    if let Some(run) = &mut planner.agenda.run {
        run.merge_tries.insert(task, (planner.now, run.attempts_started));
    }
    fail_merge(planner, task, MergeFailure::Waiting, error);
}

/// Takes out the entries of these sponsors, but for those that the base is being moved for.
pub fn interrupt_queue(planner: &mut Planner, is_ending: impl Fn(Sponsor) -> bool) {
    let landing = planner.landing().map(|(_, tasks)| tasks.to_vec()).unwrap_or_default();
    let entries =
        planner.agenda.queue.entries.iter().filter(|(task, entry)| is_ending(entry.sponsor) && !landing.contains(task));
    for task in entries.map(|(task, _)| *task).collect::<Vec<_>>() {
        let error = ErrorKind::DaemonUnavailableError.because("the work was stopped").hint("try again");
        fail_merge(planner, task, MergeFailure::Interrupted, error);
    }
}

/// A human has cancelled or sent back these tasks.
pub fn drop_withdrawn(planner: &mut Planner) {
    let (queue, state) = (&mut planner.agenda.queue, &planner.draft.state);
    let withdrawn: Vec<TaskId> =
        queue.entries.keys().copied().filter(|task| state[*task].delivery.queued().is_none()).collect();
    for task in withdrawn {
        queue.entries.remove(&task);
        queue.departures.push((task, Departure::Failed(Refusal::Moved(task).into()), 0));
    }
    for effect in planner.agenda.effects.values_mut().filter(|effect| effect.job.is_speculative()) {
        effect.is_wanted &= effect.job.task().is_some_and(|task| queue.entries.contains_key(&task));
    }
}

/// An entry of the log that the agenda does not know is from a daemon that died.
pub fn settle_orphans(planner: &mut Planner) {
    let orphans = planner.state().queue().filter(|(task, _)| !planner.agenda.queue.entries.contains_key(task));
    // One at a time, so that they end in the order that they landed in.
    let Some((task, entry)) = orphans.map(|(task, entry)| (task, entry.clone())).next() else { return };
    match entry.prepared {
        Some(_) if planner.has_job_for(task) => {}
        Some(MergeCommit { commit, .. }) => {
            planner.start(Sponsor::Nobody, Job::Settle { task, branch: entry.base, candidate: commit })
        }
        None => settled(planner, task, Settlement::NotLanded),
    }
}

pub fn settled(planner: &mut Planner, task: TaskId, settlement: Settlement) {
    let (cause, reason) = match settlement {
        Settlement::Landed => return finish_merge(planner, task),
        Settlement::NotLanded => (MergeFailure::Interrupted, "the daemon died before the base moved".to_owned()),
        Settlement::Unclear(why) => {
            (MergeFailure::Unsettled, format!("the daemon died while moving the base, and {why}"))
        }
    };
    fail_merge(planner, task, cause, ErrorKind::MergeError.because(reason));
}

fn fail_merge(planner: &mut Planner, task: TaskId, cause: MergeFailure, error: Error) {
    leave(planner, task, cause, error.message.clone(), Departure::Failed(error));
}

fn leave(planner: &mut Planner, task: TaskId, cause: MergeFailure, reason: String, departure: Departure) {
    let policy = planner.policy;
    planner.apply(|draft| draft.fail_merge(task, cause, reason, policy));
    if planner.agenda.queue.entries.remove(&task).is_some() {
        planner.agenda.queue.departures.push((task, departure, 0));
    }
}

pub fn start_push(planner: &mut Planner) {
    if planner.agenda.jobs().any(|job| matches!(job, Job::Push { .. })) {
        return;
    }
    let (Some(sponsor), landings) = (planner.agenda.queue.push_due.take(), planner.agenda.queue.landings) else {
        planner.agenda.queue.pushed_landings = planner.agenda.queue.landings;
        return;
    };
    match planner.state().unpushed() {
        Some(_) if planner.policy.push_to.is_some() => return planner.start(sponsor, Job::Push { landings }),
        Some(_) => planner.apply(|draft| draft.emit(None, Change::PushDropped)),
        None => {}
    }
    planner.agenda.queue.pushed_landings = landings;
}

/// A push that began before the latest landing has not delivered that, and the next one is recorded instead.
pub fn pushed(planner: &mut Planner, landings: u64, error: Option<String>) {
    planner.agenda.queue.pushed_landings = landings;
    if error.is_some() || landings == planner.agenda.queue.landings {
        planner.apply(|draft| draft.emit(None, Change::PushFinished { error }));
    }
}

pub fn finished_departures(planner: &mut Planner) -> Vec<(TaskId, Departure)> {
    let tidying: Vec<TaskId> =
        planner.agenda.jobs().filter(|job| matches!(job, Job::Tidy { .. })).filter_map(Job::task).collect();
    let queue = &mut planner.agenda.queue;
    let pushed = queue.pushed_landings;
    let is_over = |(task, _, landing): &mut (TaskId, Departure, u64)| *landing <= pushed && !tidying.contains(task);
    queue.departures.extract_if(.., is_over).map(|(task, departure, _)| (task, departure)).collect()
}
