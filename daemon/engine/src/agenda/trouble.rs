//! What follows when a job could not be carried out. That is never the work's fault.

use devrag_proto::{AttemptEnd, RunEnd, Status, TaskId, Usage};

use super::builder::StepBuilder;
use super::job::{Job, Owner, Settlement, Sponsor, Trouble};
use super::memory::TestResult;
use super::{landing, moves, remote};

pub fn troubled(builder: &mut StepBuilder, job: Job, is_wanted: bool, usage: Usage, trouble: Trouble) {
    if trouble.owner == Owner::Remote && is_wanted && !matches!(job, Job::Sync { .. } | Job::Push { .. }) {
        remote::lost(builder, trouble.error.message.clone());
    }
    match job {
        Job::Build { task, .. } | Job::Test { task, .. } | Job::Blame { task, .. } if is_wanted => {
            queue_troubled(builder, task, trouble);
        }
        Job::Build { .. } | Job::Test { .. } | Job::Blame { .. } => {}
        Job::Land { to, tasks, .. } => match builder.agenda.queue.tests.get_mut(&to) {
            // It may be in the way of only one of them, which bisecting will find.
            Some(TestResult::Passed { is_blocked, .. }) if tasks.len() > 1 && trouble.owner == Owner::Task => {
                *is_blocked = true
            }
            _ => tasks.into_iter().for_each(|task| landing::wait(builder, task, trouble.error.clone())),
        },
        Job::Publish { task, .. } => landing::wait(builder, task, trouble.error),
        Job::Sync { .. } if is_wanted => remote::sync_troubled(builder, trouble),
        Job::Sync { .. } => {}
        Job::Settle { task, .. } => landing::settled(builder, task, Settlement::Unclear(trouble.error.message)),
        Job::Push { landings, .. } => landing::pushed(builder, landings, Some(trouble.error.message)),
        job => run_troubled(builder, job, is_wanted, usage, trouble),
    }
}

/// A job of the run could not be carried out. Whoever owns the trouble, the task's attempts stay as they are.
fn run_troubled(builder: &mut StepBuilder, job: Job, is_wanted: bool, usage: Usage, Trouble { owner, error }: Trouble) {
    let task = job.task();
    if let Job::Agent { task, .. } = job {
        builder.apply(|draft| draft.finish_attempt(task, AttemptEnd::Interrupted, Some(error.message.clone()), usage));
    }
    let Some(run) = builder.agenda.run.as_mut().filter(|_| is_wanted) else {
        return moves::release_if_held(builder, task, "the run was stopped");
    };
    if run.may_retry(task, owner) {
        return match job {
            // The rules find these by themselves, or the task once it is free again.
            Job::CheckBase { .. } | Job::CheckFoundations { .. } | Job::Agent { .. } => {
                moves::release_if_held(builder, task, &error.message)
            }
            job => builder.start(Sponsor::Run, job),
        };
    }
    match (owner, task.map(|task| (task, builder.state()[task].status))) {
        (Owner::Task | Owner::Executor, Some((task, Status::Review))) => moves::escalate(builder, task, error.message),
        (Owner::Task | Owner::Executor, Some((task, Status::InProgress))) if builder.state()[task].is_held_by_run() => {
            moves::escalate(builder, task, error.message);
        }
        (Owner::Task | Owner::Committer, Some((task, _))) => {
            moves::release_if_held(builder, Some(task), &error.message);
            builder.halt(format!("{task} cannot go on: {error}"));
        }
        _ => {
            moves::release_if_held(builder, task, &error.message);
            builder.begin_ending(RunEnd::Failed { error });
        }
    }
}

fn queue_troubled(builder: &mut StepBuilder, task: TaskId, Trouble { owner, error }: Trouble) {
    let Some(entry) = builder.agenda.queue.entries.get_mut(&task) else { return };
    entry.retries += 1;
    if entry.retries <= owner.retries() {
        return;
    }
    if owner == Owner::Committer && entry.sponsor == Sponsor::Run {
        builder.halt(error.message.clone());
    }
    landing::wait(builder, task, error);
}
