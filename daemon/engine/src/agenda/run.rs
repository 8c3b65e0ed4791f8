//! A run from its start to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use devrag_proto::methods::RunStart;
use devrag_proto::{ErrorKind, RunEnd};

use super::budgets::time_budget_end;
use super::builder::StepBuilder;
use super::job::{Job, Sponsor};
use super::memory::{ActiveRun, RunStage, Syncing};
use super::{budgets, landing, remote, reviews};
use crate::MovedBy;
use crate::rules::Ruling;

/// With no `ActiveRun`, a run that the log shows as active is that of a daemon that died.
pub fn end_crashed_run(builder: &mut StepBuilder) {
    if builder.agenda.run.is_none() && builder.state().active_run().is_some() {
        builder.apply(|draft| {
            draft.end_run(RunEnd::Crashed)?;
            draft.free_attempts("the daemon died during the attempt")
        });
    }
}

pub fn start_run(builder: &mut StepBuilder, options: RunStart, warnings: Vec<String>) -> Ruling {
    let workers = options.workers.map_or(1, Into::into);
    options.only.map(|task| builder.state().get(task)).transpose()?;
    let last_end = builder.state().run().and_then(|run| run.end.clone());
    let pause = last_end.filter(|end| options.plans_only && matches!(end, RunEnd::Paused { .. }));
    builder.draft.start_run(workers, warnings, options.plans_only)?;
    builder.agenda.run = Some(ActiveRun {
        options,
        idle_end: pause.unwrap_or(RunEnd::Finished),
        workers,
        since: builder.state().seq(),
        started_at: builder.now,
        active_before: Duration::from_millis(builder.state().run().map_or(0, |run| run.active_millis)),
        escalations_before: builder.state().escalations(),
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
    builder.start(Sponsor::Run, Job::Prepare { workers });
    Ok(())
}

pub fn prepared(builder: &mut StepBuilder) {
    match builder.agenda.run.as_mut().filter(|run| run.stage == RunStage::Preparing) {
        Some(run) if builder.policy.syncs() => run.stage = RunStage::FirstSync,
        _ => builder.start_working(RunStage::Preparing),
    }
}

pub fn stop_run(builder: &mut StepBuilder) {
    let Some(run) = &mut builder.agenda.run else { return builder.apply(|draft| draft.end_run(RunEnd::Stopped)) };
    run.stage = match &run.stage {
        RunStage::Ending(end) | RunStage::Stopping(end) => RunStage::Stopping(end.clone()),
        RunStage::Preparing | RunStage::FirstSync | RunStage::Working => RunStage::Stopping(RunEnd::Stopped),
    };
}

/// Cuts short the jobs of a run that is stopped, and those whose task someone else has moved.
pub fn cancel_void_jobs(builder: &mut StepBuilder) {
    let is_stopping = builder.agenda.run.as_ref().is_some_and(ActiveRun::is_stopping);
    let state = &builder.draft.state;
    for effect in builder.agenda.effects.values_mut().filter(|effect| effect.sponsor == Sponsor::Run) {
        let is_void = match effect.job {
            Job::Agent { task, .. } => state[task].agent.running().is_none_or(|agent| {
                let will_ask = builder.policy.agents.of(agent.attempt.phase, agent.is_fallback).asks_each_turn;
                let must_restart = agent.is_steered && !(will_ask && agent.can_be_corrected());
                must_restart || agent.moved_by == MovedBy::SomeoneElse
            }),
            Job::Judge { task, version, .. } => state[task].version != version,
            _ => false,
        };
        effect.is_wanted &= !is_stopping && !is_void;
    }
    if is_stopping {
        landing::interrupt_queue(builder, |sponsor| sponsor == Sponsor::Run);
    }
}

pub fn end_run_if_over(builder: &mut StepBuilder) {
    let Some(run) = &builder.agenda.run else { return };
    let has_jobs = builder.agenda.effects().any(|effect| effect.sponsor == Sponsor::Run);
    // A merge that a caller has approved may make more tasks ready.
    let waits_for_queue = builder
        .agenda
        .queue
        .entries
        .values()
        .any(|entry| entry.sponsor == Sponsor::Run || run.stage == RunStage::Working);
    let has_work_waiting = !run.to_submit.is_empty() || builder.agenda.queue.push_due == Some(Sponsor::Run);
    if has_jobs || waits_for_queue || has_work_waiting && !run.is_stopping() {
        return;
    }
    if remote::holds_the_run(builder) {
        return;
    }
    let Some(run) = &builder.agenda.run else { return };
    let end = match &run.stage {
        RunStage::Ending(end) | RunStage::Stopping(end) => end.clone(),
        _ if builder.working_run().is_none() => RunEnd::Asked,
        // With one worker, other jobs hold up its own.
        _ if !builder.agenda.effects.is_empty() => return,
        _ if run.options.watch && budgets::spent_budget(builder).is_none() => {
            if let Some(end) = time_budget_end(run) {
                builder.wake_at(end);
            }
            return;
        }
        _ if !reviews::needs_an_agent(builder) && !run.options.watch => run.idle_end.clone(),
        _ => match (budgets::spent_budget(builder), builder.limited_until()) {
            (Some(budget), _) => RunEnd::Paused { reason: format!("its budget of {budget} is spent") },
            (None, Some(until)) if run.options.no_wait => RunEnd::Paused {
                reason: format!(
                    "the agent is at its usage limit, or its provider is down, until {until}; `devrag stop` forgets that"
                ),
            },
            (None, _) => {
                if let Some(end) = time_budget_end(run) {
                    builder.wake_at(end);
                }
                return;
            }
        },
    };
    finish_run(builder, end);
}

fn finish_run(builder: &mut StepBuilder, end: RunEnd) {
    let Some(run) = builder.agenda.run.take() else { return };
    builder.agenda.queue.push_due.take_if(|sponsor| *sponsor == Sponsor::Run);
    if matches!(&end, RunEnd::Failed { error } if error.kind == ErrorKind::CircuitBreakerError) {
        for task in run.worker_breakdowns {
            builder.apply(|draft| draft.refund_attempt(task));
        }
    }
    builder.apply(|draft| {
        draft.free_attempts("the run has ended")?;
        draft.end_run(end)
    });
}
