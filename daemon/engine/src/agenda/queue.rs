//! The merge queue's builds and tests: starting those that `speculation` asks for, and noting their results.

use std::collections::BTreeMap;

use devrag_proto::methods::QueueState;
use devrag_proto::{BranchName, CommitId, ErrorKind, TaskId};

use super::job::{Candidate, Job, Purpose};
use super::memory::TestResult;
use super::planner::Planner;
use super::speculation::{Head, Limits};
use super::{landing, speculation};

/// How often others may move the base under one entry before it waits.
const MAX_OVERTAKES: u32 = 20;
/// For each entry. If a failure ahead turns out to be a flake, its earlier commit is of use again.
const CANDIDATES_KEPT: usize = 4;

pub fn advance_queue(planner: &mut Planner) {
    planner.agenda.queue.forget_unused_tests();
    let mut wanted = Vec::new();
    if planner.agenda.queue.entries.is_empty() {
        let queue = &mut planner.agenda.queue;
        (queue.root, queue.red_base, queue.is_draining) = (None, None, false);
    } else if !planner.is_filling_a_batch() {
        planner.agenda.queue.is_draining = true;
        wanted = plan_queue(planner).unwrap_or_default();
    }
    for effect in planner.agenda.effects.values_mut().filter(|effect| effect.job.is_speculative()) {
        effect.is_wanted &= wanted.iter().any(|job| is_same_work(job, &effect.job));
    }
    for job in wanted {
        let is_started = planner.agenda.jobs().any(|started| is_same_work(started, &job));
        let sponsor = job.task().and_then(|task| planner.agenda.queue.entries.get(&task)).map(|entry| entry.sponsor);
        if let Some(sponsor) = sponsor.filter(|_| !is_started && (!job.is_test_run() || planner.has_free_test_slot())) {
            planner.start(sponsor, job);
        }
    }
}

/// Acts on what is decided about the first entries, and returns the jobs that the rest need.
fn plan_queue(planner: &mut Planner) -> Option<Vec<Job>> {
    loop {
        let (branch, order) = entries_for_one_branch(planner)?;
        let tip = queue_root(planner, &branch, order[0])?;
        let is_being_tested = |commit: &CommitId| {
            let mut effects = planner.agenda.effects().filter(|effect| effect.is_wanted);
            effects.any(|effect| matches!(&effect.job, Job::Test { commit: tested, .. } if tested == commit))
        };
        let red_base = planner.agenda.queue.red_base.clone().filter(|(commit, _)| *commit == tip).map(|(_, why)| why);
        let limits = Limits {
            is_base_red: red_base.is_some(),
            batch_size: planner.policy.batch_size,
            window: planner.agenda.queue.window.unwrap_or(planner.policy.test_slots),
            awaits_more: planner.policy.batch_size > 1 && has_submits_under_way(planner),
            is_being_tested: &is_being_tested,
        };
        let mut plan = speculation::plan(&planner.agenda.queue, &order, &tip, &limits);
        show(planner, &plan.shown);
        match plan.head {
            _ if planner.landing().is_some() => {}
            Head::Undecided => {}
            Head::Passed(batch) => landing::land(planner, branch, tip, batch),
            Head::Failed(task, commit) => match red_base {
                Some(why) => {
                    landing::wait(planner, task, ErrorKind::GateError.because(why));
                    continue;
                }
                None => plan.jobs.insert(0, Job::Blame { task, base: tip, commit }),
            },
            Head::Refused(task, candidate) => {
                landing::refuse(planner, task, &branch, candidate);
                continue;
            }
        }
        return Some(plan.jobs);
    }
}

/// In order. Entries for another branch than the first one's wait, and so do all while one is an orphan.
fn entries_for_one_branch(planner: &Planner) -> Option<(BranchName, Vec<TaskId>)> {
    let branch = &planner.state().queue().next()?.1.base;
    if !planner.state().queue().all(|(task, _)| planner.agenda.queue.entries.contains_key(&task)) {
        return None;
    }
    let order = planner.state().queue().filter(|(_, entry)| entry.base == *branch).map(|(task, _)| task);
    // A pull request holds no other task's work.
    Some((branch.clone(), order.take(if planner.policy.opens_requests { 1 } else { usize::MAX }).collect()))
}

/// The commit that the first entry goes on.
fn queue_root(planner: &mut Planner, branch: &BranchName, first: TaskId) -> Option<CommitId> {
    // While it is being moved, the branch may be seen at either end.
    if let Some((from, _)) = planner.landing() {
        return Some(from.clone());
    }
    let tip = match planner.tips.get(branch)? {
        Ok(tip) => tip.clone(),
        Err(error) => {
            landing::wait(planner, first, error.clone());
            return None;
        }
    };
    let queue = &mut planner.agenda.queue;
    let is_overtaken = queue.root.replace(tip.clone()).is_some_and(|root| root != tip);
    if is_overtaken {
        queue.narrow_window(planner.policy.test_slots);
    }
    let entry = queue.entries.get_mut(&first)?;
    entry.overtakes += u32::from(is_overtaken);
    if entry.overtakes > MAX_OVERTAKES {
        landing::wait(planner, first, ErrorKind::MergeError.because(format!("{branch} keeps moving")));
        return None;
    }
    Some(tip)
}

fn show(planner: &mut Planner, shown: &[(TaskId, QueueState)]) {
    let landing = planner.landing().map(|(_, tasks)| tasks.to_vec()).unwrap_or_default();
    let shown: BTreeMap<TaskId, QueueState> = shown.iter().copied().collect();
    for (task, entry) in &mut planner.agenda.queue.entries {
        entry.shown = if landing.contains(task) {
            QueueState::Landing
        } else {
            shown.get(task).copied().unwrap_or(QueueState::Waiting)
        };
    }
}

fn has_submits_under_way(planner: &Planner) -> bool {
    let is_waiting = planner.agenda.run.as_ref().is_some_and(|run| !run.to_submit.is_empty() && !run.is_stopping());
    is_waiting || planner.agenda.jobs().any(|job| matches!(job, Job::Judge { purpose: Purpose::Submit, .. }))
}

/// With one worker, a batch that is not full is tested once the run has nothing more to put into it.
pub fn drain_if_no_more_will_come(planner: &mut Planner) {
    if planner.agenda.effects.is_empty() && !planner.agenda.queue.entries.is_empty() {
        planner.agenda.queue.is_draining = true;
    }
}

pub fn built(planner: &mut Planner, task: TaskId, parent: CommitId, candidate: Candidate) {
    let Some(entry) = planner.agenda.queue.entries.get_mut(&task) else { return };
    if entry.candidates.len() == CANDIDATES_KEPT {
        entry.candidates.remove(0);
    }
    entry.candidates.push((parent, candidate));
}

pub fn tested(
    planner: &mut Planner,
    [since, commit]: [CommitId; 2],
    with_retries: bool,
    failure: Option<String>,
    verified: bool,
) {
    let queue = &mut planner.agenda.queue;
    queue.is_flaky |= with_retries && failure.is_none();
    let result = match failure {
        None => TestResult::Passed { verified, since, is_blocked: false },
        Some(why) if with_retries => TestResult::Failed(why),
        Some(_) => TestResult::FailedOnce,
    };
    queue.tests.insert(commit, result);
}

/// A test stays of use when the start of its batch has landed.
fn is_same_work(a: &Job, b: &Job) -> bool {
    match (a, b) {
        (Job::Test { commit: a, .. }, Job::Test { commit: b, .. }) => a == b,
        _ => a == b,
    }
}
