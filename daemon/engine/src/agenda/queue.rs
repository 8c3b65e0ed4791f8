//! The merge queue's builds and tests: starting those that `speculation` asks for, and noting their results.

use std::collections::BTreeMap;

use devrag_proto::methods::QueueState;
use devrag_proto::{BranchName, CommitId, ErrorKind, TaskId};

use super::builder::StepBuilder;
use super::job::{Candidate, Job, Purpose};
use super::memory::TestResult;
use super::speculation::{Head, Limits};
use super::{landing, speculation};

/// How often others may move the base under one entry before it waits.
const MAX_OVERTAKES: u32 = 20;
/// For each entry. If a failure ahead turns out to be a flake, its earlier commit is of use again.
const CANDIDATES_KEPT: usize = 4;

pub fn advance_queue(builder: &mut StepBuilder) {
    builder.agenda.queue.forget_unused_tests();
    let mut wanted = Vec::new();
    if builder.agenda.queue.entries.is_empty() {
        let queue = &mut builder.agenda.queue;
        (queue.root, queue.red_base, queue.is_draining) = (None, None, false);
    } else if !builder.is_filling_a_batch() {
        builder.agenda.queue.is_draining = true;
        wanted = plan_queue(builder).unwrap_or_default();
    }
    for effect in builder.agenda.effects.values_mut().filter(|effect| effect.job.is_speculative()) {
        effect.is_wanted &= wanted.iter().any(|job| is_same_work(job, &effect.job));
    }
    for job in wanted {
        let is_started = builder.agenda.jobs().any(|started| is_same_work(started, &job));
        let sponsor = job.task().and_then(|task| builder.agenda.queue.entries.get(&task)).map(|entry| entry.sponsor);
        if let Some(sponsor) = sponsor.filter(|_| !is_started && (!job.is_test_run() || builder.has_free_test_slot())) {
            builder.start(sponsor, job);
        }
    }
}

/// Acts on what is decided about the first entries, and returns the jobs that the rest need.
fn plan_queue(builder: &mut StepBuilder) -> Option<Vec<Job>> {
    loop {
        let (branch, order) = entries_for_one_branch(builder)?;
        let tip = queue_root(builder, &branch, order[0])?;
        let is_being_tested = |commit: &CommitId| {
            let mut effects = builder.agenda.effects().filter(|effect| effect.is_wanted);
            effects.any(|effect| matches!(&effect.job, Job::Test { commit: tested, .. } if tested == commit))
        };
        let red_base = builder.agenda.queue.red_base.clone().filter(|(commit, _)| *commit == tip).map(|(_, why)| why);
        let limits = Limits {
            is_base_red: red_base.is_some(),
            batch_size: builder.policy.batch_size,
            window: builder.agenda.queue.window.unwrap_or(builder.policy.test_slots),
            awaits_more: builder.policy.batch_size > 1 && has_submits_under_way(builder),
            is_being_tested: &is_being_tested,
        };
        let mut plan = speculation::plan(&builder.agenda.queue, &order, &tip, &limits);
        show(builder, &plan.shown);
        match plan.head {
            _ if builder.landing().is_some() => {}
            Head::Undecided => {}
            Head::Passed(batch) => landing::land(builder, branch, tip, batch),
            Head::Failed(task, commit) => match red_base {
                Some(why) => {
                    landing::wait(builder, task, ErrorKind::GateError.because(why));
                    continue;
                }
                None => plan.jobs.insert(0, Job::Blame { task, base: tip, commit }),
            },
            Head::Refused(task, candidate) => {
                landing::refuse(builder, task, &branch, candidate);
                continue;
            }
        }
        return Some(plan.jobs);
    }
}

/// In order. Entries for another branch than the first one's wait, and so do all while one is an orphan.
fn entries_for_one_branch(builder: &StepBuilder) -> Option<(BranchName, Vec<TaskId>)> {
    let branch = &builder.state().queue().next()?.1.base;
    if !builder.state().queue().all(|(task, _)| builder.agenda.queue.entries.contains_key(&task)) {
        return None;
    }
    let order = builder.state().queue().filter(|(_, entry)| entry.base == *branch).map(|(task, _)| task);
    // A pull request holds no other task's work.
    Some((branch.clone(), order.take(if builder.policy.opens_requests { 1 } else { usize::MAX }).collect()))
}

/// The commit that the first entry goes on.
fn queue_root(builder: &mut StepBuilder, branch: &BranchName, first: TaskId) -> Option<CommitId> {
    // While it is being moved, the branch may be seen at either end.
    if let Some((from, _)) = builder.landing() {
        return Some(from.clone());
    }
    let tip = match builder.tips.get(branch)? {
        Ok(tip) => tip.clone(),
        Err(error) => {
            landing::wait(builder, first, error.clone());
            return None;
        }
    };
    let queue = &mut builder.agenda.queue;
    let is_overtaken = queue.root.replace(tip.clone()).is_some_and(|root| root != tip);
    if is_overtaken {
        queue.narrow_window(builder.policy.test_slots);
    }
    let entry = queue.entries.get_mut(&first)?;
    entry.overtakes += u32::from(is_overtaken);
    if entry.overtakes > MAX_OVERTAKES {
        landing::wait(builder, first, ErrorKind::MergeError.because(format!("{branch} keeps moving")));
        return None;
    }
    Some(tip)
}

fn show(builder: &mut StepBuilder, shown: &[(TaskId, QueueState)]) {
    let landing = builder.landing().map(|(_, tasks)| tasks.to_vec()).unwrap_or_default();
    let shown: BTreeMap<TaskId, QueueState> = shown.iter().copied().collect();
    for (task, entry) in &mut builder.agenda.queue.entries {
        entry.shown = if landing.contains(task) {
            QueueState::Landing
        } else {
            shown.get(task).copied().unwrap_or(QueueState::Waiting)
        };
    }
}

fn has_submits_under_way(builder: &StepBuilder) -> bool {
    let is_waiting = builder.agenda.run.as_ref().is_some_and(|run| !run.to_submit.is_empty() && !run.is_stopping());
    is_waiting || builder.agenda.jobs().any(|job| matches!(job, Job::Judge { purpose: Purpose::Submit, .. }))
}

/// With one worker, a batch that is not full is tested once the run has nothing more to put into it.
pub fn drain_if_no_more_will_come(builder: &mut StepBuilder) {
    if builder.agenda.effects.is_empty() && !builder.agenda.queue.entries.is_empty() {
        builder.agenda.queue.is_draining = true;
    }
}

pub fn built(builder: &mut StepBuilder, task: TaskId, parent: CommitId, candidate: Candidate) {
    let Some(entry) = builder.agenda.queue.entries.get_mut(&task) else { return };
    if entry.candidates.len() == CANDIDATES_KEPT {
        entry.candidates.remove(0);
    }
    entry.candidates.push((parent, candidate));
}

pub fn tested(
    builder: &mut StepBuilder,
    [since, commit]: [CommitId; 2],
    with_retries: bool,
    failure: Option<String>,
    verified: bool,
) {
    let queue = &mut builder.agenda.queue;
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
