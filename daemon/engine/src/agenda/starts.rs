//! Which ready task a free worker takes, and what is checked before its agent is paid.

use devrag_proto::{AttemptEnd, CommitId, Edge, Phase, Role, TaskId};

use super::budgets;
use super::builder::{StepBuilder, agent_actor, planner_actor};
use super::job::{Job, Sponsor};
use super::memory::ActiveRun;
use crate::{Record, may_share_a_file};

/// How many ready tasks are searched for one whose scope is free.
const LOOKAHEAD: usize = 256;
/// For each worker, how many finished tasks may wait for tests or in the queue. More would only grow stale there.
const UNLANDED_PER_WORKER: usize = 4;
/// Scopes with more pairs of globs than this are taken to overlap.
const MAX_GLOB_PAIRS: usize = 1024;

pub fn start_attempts(builder: &mut StepBuilder) {
    while let Some((task, slot)) = next_attempt(builder) {
        let Some(phase) = builder.state()[task].next_phase() else { break };
        if phase.is_the_planners() {
            if start_planner(builder, task, phase, slot) {
                continue;
            }
            break;
        }
        if must_check_foundations(builder, task) {
            builder.start(Sponsor::Run, Job::CheckFoundations { task, slot });
            continue;
        }
        let Some(base) = usable_base(builder) else { break };
        if !claim(builder, task, phase, slot, base) {
            break;
        }
    }
    if let Some(run) = &mut builder.agenda.run {
        run.was_base_just_tested = false;
    }
    if let Some(until) = builder.limited_until().filter(|_| builder.working_run().is_some()) {
        builder.wake_at(until);
    }
}

fn next_attempt(builder: &StepBuilder) -> Option<(TaskId, u32)> {
    let run = builder.working_run()?;
    let room = UNLANDED_PER_WORKER * run.workers as usize + builder.policy.batch_size * builder.policy.test_slots;
    if builder.limited_until().is_some() || budgets::spent_budget(builder).is_some() {
        return None;
    }
    if run.to_submit.len() + builder.agenda.queue.entries.len() >= room {
        return None;
    }
    let slot = builder.free_slot()?;
    Some((pick(builder, run)?, slot))
}

/// By priority and then id, but the first that shares no file with work under way.
fn pick(builder: &StepBuilder, run: &ActiveRun) -> Option<TaskId> {
    let mut ready: Vec<&Record> = builder.ready_tasks().take(LOOKAHEAD).collect();
    // After a breakdown another task goes first, which tells a broken agent from a task that breaks it.
    ready.sort_by_key(|record| run.worker_breakdowns.contains(&record.id));
    let under_way = builder.agenda.jobs().filter(|job| !matches!(job, Job::Tidy { .. })).filter_map(Job::task);
    let under_way = under_way
        .chain(run.to_submit.iter().map(|(task, _)| *task))
        .chain(builder.agenda.queue.entries.keys().copied());
    let busy: Vec<&[String]> =
        under_way.map(|task| &builder.state()[task].spec.scope[..]).filter(|scope| !scope.is_empty()).collect();
    let is_free = |record: &&&Record| busy.iter().all(|scope| !overlap(scope, &record.spec.scope));
    ready.iter().find(is_free).or(ready.first()).map(|record| record.id)
}

fn must_check_foundations(builder: &StepBuilder, task: TaskId) -> bool {
    let is_checked = builder.agenda.run.as_ref().is_some_and(|run| run.foundations_checked.contains(&task));
    !is_checked && builder.state().foundations(task).any(|record| record.delivery.merged().is_some())
}

pub fn foundations_checked(builder: &mut StepBuilder, task: TaskId, lost: Option<String>) {
    let record = &builder.state()[task];
    // A person who unblocks it has decided to go on without.
    match lost.filter(|why| record.overruled.as_deref() != Some(why)) {
        Some(why) if record.is_ready() => builder.apply(|draft| draft.take_because(task, Edge::Block, why)),
        Some(_) => {}
        None => {
            if let Some(run) = &mut builder.agenda.run {
                run.foundations_checked.insert(task);
            }
        }
    }
}

/// A commit of the base that is known to pass. If there is none, this starts its test.
fn usable_base(builder: &mut StepBuilder) -> Option<CommitId> {
    let tip = builder.base_tip()?;
    let run = builder.agenda.run.as_ref()?;
    if run.options.allow_red_base || run.green_base.as_ref() == Some(&tip) || builder.agenda.queue.has_passed(&tip) {
        return Some(tip);
    }
    if run.was_base_just_tested {
        return run.green_base.clone();
    }
    if builder.has_free_test_slot() && !builder.agenda.jobs().any(|job| matches!(job, Job::CheckBase { .. })) {
        builder.start(Sponsor::Run, Job::CheckBase { commit: tip });
    }
    None
}

pub fn base_checked(builder: &mut StepBuilder, commit: CommitId, objection: Option<String>) {
    let is_still_the_base = matches!(builder.tips.get(&builder.policy.base), Some(Ok(tip)) if *tip == commit);
    match (objection, &mut builder.agenda.run) {
        (Some(why), _) if is_still_the_base => builder.halt(why),
        (None, Some(run)) => {
            (run.green_base, run.was_base_just_tested) = (Some(commit), true);
            run.forget_trouble(None);
        }
        _ => {}
    }
}

/// It only reads, so the base need not pass. Returns whether it has started.
fn start_planner(builder: &mut StepBuilder, task: TaskId, phase: Phase, slot: u32) -> bool {
    let Some(base) = builder.base_tip() else { return false };
    let fallback = builder.falls_back(phase);
    let has_started =
        builder.apply_as(&planner_actor(slot), |draft| draft.start_attempt(task, phase, slot, base, fallback)).is_ok();
    if has_started {
        builder.start(Sponsor::Run, Job::Agent { task, slot, phase });
    }
    has_started
}

/// Returns whether the task could be claimed.
fn claim(builder: &mut StepBuilder, task: TaskId, phase: Phase, slot: u32, base: CommitId) -> bool {
    let (worker, record) = (agent_actor(Role::Worker, slot), &builder.state()[task]);
    let (is_finished, fallback) = (record.agent.has_reported(AttemptEnd::Done), builder.falls_back(phase));
    let claimed = builder.apply_as(&worker, |draft| {
        if is_finished {
            draft.resume_attempt(task, base.clone())
        } else {
            draft.start_attempt(task, phase, slot, base.clone(), fallback)
        }
    });
    if claimed.is_err() {
        return false;
    }
    let version = builder.state()[task].version;
    builder.start(
        Sponsor::Run,
        if is_finished { Job::Resume { task, slot, base, version } } else { Job::Agent { task, slot, phase } },
    );
    if let Some(run) = &mut builder.agenda.run {
        run.foundations_checked.remove(&task);
        run.attempts_started += 1;
    }
    true
}

fn overlap(first: &[String], second: &[String]) -> bool {
    first.len() * second.len() > MAX_GLOB_PAIRS || first.iter().any(|a| second.iter().any(|b| may_share_a_file(a, b)))
}
