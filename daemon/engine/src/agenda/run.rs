//! A run from its start to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use devrag_proto::methods::RunStart;
use devrag_proto::{ErrorKind, RunEnd};

use super::budgets::time_budget_end;
use super::job::{Job, Sponsor};
use super::memory::{ActiveRun, RunStage, Syncing};
use super::planner::Planner;
use super::{budgets, landing, remote, reviews};
use crate::MovedBy;
use crate::rules::Ruling;

/// With no `ActiveRun`, a run that the log shows as active is that of a daemon that died.
pub fn end_crashed_run(planner: &mut Planner) {
    if planner.agenda.run.is_none() && planner.state().active_run().is_some() {
        planner.apply(|draft| {
            draft.end_run(RunEnd::Crashed)?;
            draft.free_attempts("the daemon died during the attempt")
        });
    }
}

pub fn start_run(planner: &mut Planner, options: RunStart, warnings: Vec<String>) -> Ruling {
    let workers = options.workers.map_or(1, Into::into);
    options.only.map(|task| planner.state().get(task)).transpose()?;
    let last_end = planner.state().run().and_then(|run| run.end.clone());
    let pause = last_end.filter(|end| options.plans_only && matches!(end, RunEnd::Paused { .. }));
    planner.draft.start_run(workers, warnings, options.plans_only)?;
    planner.agenda.run = Some(ActiveRun {
        options,
        idle_end: pause.unwrap_or(RunEnd::Finished),
        workers,
        since: planner.state().seq(),
        started_at: planner.now,
        active_before: Duration::from_millis(planner.state().run().map_or(0, |run| run.active_millis)),
        escalations_before: planner.state().escalations(),
        stage: RunStage::Preparing,
        green_base: None,
        was_base_just_tested: false,
        foundations_checked: BTreeSet::new(),
        to_submit: Vec::new(),
        merge_tries: BTreeMap::new(),
        attempts_started: 0,
        worker_breakdowns: Vec::new(),
        manager_breakdowns: Vec::new(),
        retries: BTreeMap::new(),
        syncing: Syncing::default(),
        limits: BTreeMap::new(),
    });
    planner.start(Sponsor::Run, Job::Prepare { workers });
    Ok(())
}

pub fn prepared(planner: &mut Planner) {
    match planner.agenda.run.as_mut().filter(|run| run.stage == RunStage::Preparing) {
        Some(run) if planner.policy.syncs() => run.stage = RunStage::FirstSync,
        _ => start_working(planner, RunStage::Preparing),
    }
}

pub fn start_working(planner: &mut Planner, after: RunStage) {
    if let Some(run) = planner.agenda.run.as_mut().filter(|run| run.stage == after) {
        run.stage = RunStage::Working;
        planner.agenda.queue.push_due = Some(Sponsor::Run);
    }
}

pub fn stop_run(planner: &mut Planner) {
    let Some(run) = &mut planner.agenda.run else { return planner.apply(|draft| draft.end_run(RunEnd::Stopped)) };
    run.stage = match &run.stage {
        RunStage::Ending(end) | RunStage::Stopping(end) => RunStage::Stopping(end.clone()),
        RunStage::Preparing | RunStage::FirstSync | RunStage::Working => RunStage::Stopping(RunEnd::Stopped),
    };
}

/// Cuts short the jobs of a run that is stopped, and those whose task someone else has moved.
pub fn cancel_void_jobs(planner: &mut Planner) {
    let is_stopping = planner.agenda.run.as_ref().is_some_and(ActiveRun::is_stopping);
    let state = &planner.draft.state;
    for effect in planner.agenda.effects.values_mut().filter(|effect| effect.sponsor == Sponsor::Run) {
        let is_void = match effect.job {
            Job::Agent { task, .. } => state[task].agent.running().is_none_or(|agent| {
                let will_ask = planner.policy.agents.of(agent.attempt.phase, agent.is_fallback).asks_each_turn;
                let must_restart = agent.is_steered && !(will_ask && agent.can_be_corrected());
                must_restart || agent.moved_by == MovedBy::SomeoneElse
            }),
            Job::Judge { task, version, .. } => state[task].version != version,
            _ => false,
        };
        effect.is_wanted &= !is_stopping && !is_void;
    }
    if is_stopping {
        landing::interrupt_queue(planner, |sponsor| sponsor == Sponsor::Run);
    }
}

pub fn end_run_if_over(planner: &mut Planner) {
    let Some(run) = &planner.agenda.run else { return };
    let has_jobs = planner.agenda.effects().any(|effect| effect.sponsor == Sponsor::Run);
    // A merge that a caller has approved may make more tasks ready.
    let waits_for_queue = planner
        .agenda
        .queue
        .entries
        .values()
        .any(|entry| entry.sponsor == Sponsor::Run || run.stage == RunStage::Working);
    let has_work_waiting = !run.to_submit.is_empty() || planner.agenda.queue.push_due == Some(Sponsor::Run);
    if has_jobs || waits_for_queue || has_work_waiting && !run.is_stopping() {
        return;
    }
    if remote::holds_the_run(planner) {
        return;
    }
    let Some(run) = &planner.agenda.run else { return };
    let end = match &run.stage {
        RunStage::Ending(end) | RunStage::Stopping(end) => end.clone(),
        _ if planner.working_run().is_none() => RunEnd::Asked,
        // With one worker, other jobs hold up its own.
        _ if !planner.agenda.effects.is_empty() => return,
        _ if run.options.watch && budgets::spent_budget(planner).is_none() => {
            return time_budget_end(run).into_iter().for_each(|end| planner.wake_at(end));
        }
        _ if !reviews::needs_an_agent(planner) && !run.options.watch => run.idle_end.clone(),
        _ => match (budgets::spent_budget(planner), planner.limited_until()) {
            (Some(budget), _) => RunEnd::Paused { reason: format!("its budget of {budget} is spent") },
            (None, Some(until)) if run.options.no_wait => RunEnd::Paused {
                reason: format!(
                    "the agent is at its usage limit, or its provider is down, until {until}; `devrag stop` forgets that"
                ),
            },
            (None, _) => {
                if let Some(end) = time_budget_end(run) {
                    planner.wake_at(end);
                }
                return;
            }
        },
    };
    finish_run(planner, end);
}

fn finish_run(planner: &mut Planner, end: RunEnd) {
    let Some(run) = planner.agenda.run.take() else { return };
    planner.agenda.queue.push_due.take_if(|sponsor| *sponsor == Sponsor::Run);
    if matches!(&end, RunEnd::Failed { error } if error.kind == ErrorKind::CircuitBreakerError) {
        for task in run.worker_breakdowns {
            planner.apply(|draft| draft.refund_attempt(task));
        }
    }
    planner.apply(|draft| {
        draft.free_attempts("the run has ended")?;
        draft.end_run(end)
    });
}
