//! What keeps a run from spending: budgets, usage limits and the circuit breaker.

use std::time::Duration;

use devrag_proto::methods::RunStart;
use devrag_proto::{AttemptEnd, Change, ErrorKind, Role, RunEnd, TaskId, Time, Usage};

use super::builder::StepBuilder;
use super::job::{AgentEnd, Job, JobId};
use super::memory::{ActiveRun, Agenda, RunStage};
use crate::{Running, State};

/// For an agent that does not say when its limit resets.
const DEFAULT_LIMIT_PAUSE: Duration = Duration::from_secs(900);
/// No plan has a longer cycle than a week.
const LONGEST_LIMIT_PAUSE: Duration = Duration::from_secs(7 * 24 * 3600);
const BREAKER_TRIPS_AT: usize = 3;

/// What every agent's end means for the run, whatever it means for the task.
pub fn note_agent_end(builder: &mut StepBuilder, agent: &Running, end: &AgentEnd) {
    let has_dollar_budget = builder.agenda.run.as_ref().is_some_and(|run| run.options.budget_usd.is_some());
    match end.end {
        AttemptEnd::Limit => {
            let pause = end.retry_after.unwrap_or(DEFAULT_LIMIT_PAUSE).min(LONGEST_LIMIT_PAUSE);
            let until = builder.now.plus_secs(pause.as_secs_f64().ceil().max(1.0) as u64);
            note_limit(builder, agent, until);
        }
        AttemptEnd::Denied => builder.halt(end.message_or("the agent has no access")),
        AttemptEnd::Interrupted => {}
        _ if has_dollar_budget && end.usage.cost_usd.is_none() => {
            let mut message =
                format!("the {} reported no dollars, so --budget-usd cannot be kept", agent.attempt.phase.agent());
            if end.is_breakdown() {
                message += &format!(": {}", end.message_or("it broke down"));
            }
            let hint = "have it report `cost_usd`, or use --budget-attempts or --budget-secs";
            builder.begin_ending(RunEnd::Failed { error: ErrorKind::BudgetError.because(message).hint(hint) });
        }
        _ => {}
    }
}

/// The fallback stands in until then. Where there is none, or it is at its limit too, the run waits for the first reset.
fn note_limit(builder: &mut StepBuilder, agent: &Running, until: Time) {
    let (agents, now) = (&builder.policy.agents, builder.now);
    let Some(run) = &mut builder.agenda.run else { return };
    let own = &agents.of(agent.attempt.phase, false).name;
    let own_until = match &agents.fallback {
        Some(fallback) if !agent.is_fallback && fallback.name != *own => {
            run.limits.insert(own.clone(), until);
            return;
        }
        _ if agent.is_fallback => run.limits.get(own).copied().unwrap_or(now),
        _ => until,
    };
    if own_until > now {
        builder.apply(|draft| draft.limit_run(until.min(own_until)));
    }
}

/// For an agent that changes no files, and so has done no work if it breaks down.
pub fn note_reader(builder: &mut StepBuilder, task: TaskId, end: &AgentEnd) {
    if !end.end.is_cut_short() {
        feed_breaker(builder, Role::Manager, task, end.is_breakdown().then(|| end.message_or("")));
    }
}

/// `breakdown` is the output of an agent that failed without doing any work. `None` is one that did some.
pub fn feed_breaker(builder: &mut StepBuilder, role: Role, task: TaskId, breakdown: Option<String>) {
    let Some(run) = &mut builder.agenda.run else { return };
    let is_working = run.stage == RunStage::Working;
    let streak = if role == Role::Manager { &mut run.manager_breakdowns } else { &mut run.worker_breakdowns };
    let Some(output) = breakdown else {
        // Once the breaker has tripped, its tasks are owed their attempts.
        streak.retain(|_| !is_working);
        return;
    };
    streak.push(task);
    if streak.len() >= BREAKER_TRIPS_AT {
        let message = format!("{} agents in a row failed without doing any work. Last, {output}", streak.len());
        let setting = if role == Role::Manager { "agent.manager or agent.planner," } else { "agent.worker" };
        let hint = format!("fix {setting} or its login; `devrag logs {task}` has all that it printed");
        builder.begin_ending(RunEnd::Failed { error: ErrorKind::CircuitBreakerError.because(message).hint(hint) });
    }
}

impl Agenda {
    /// `latest` is what one task's agent has used by now, which the engine may not have heard yet.
    pub fn are_dollars_spent(&self, state: &State, latest: Option<(TaskId, Usage)>) -> bool {
        let Some((budget, logged)) = self.run.as_ref().and_then(|run| run.options.budget_usd).zip(state.run()) else {
            return false;
        };
        let mut usage = logged.usage;
        for effect in self.effects() {
            match (&effect.job, latest) {
                (Job::Agent { task, .. }, Some((asking, spent))) if *task == asking => usage += spent,
                // The log may be a step ahead of this agenda.
                (Job::Agent { task, .. }, _) if state[*task].attempt().is_some() => usage += effect.usage,
                _ => {}
            }
        }
        usage.cost_usd.unwrap_or(0.0) >= budget
    }
}

/// The budget that is used up, if one is. What running agents have used so far counts.
pub fn spent_budget(builder: &StepBuilder) -> Option<String> {
    let (run, logged) = (builder.agenda.run.as_ref()?, builder.state().run()?);
    let is_a_worker = |job: &&Job| matches!(job, Job::Agent { phase, .. } if phase.is_work());
    let attempts = logged.attempts + builder.agenda.jobs().filter(is_a_worker).count() as u32;
    let RunStart { budget_usd, budget_attempts, budget_secs, .. } = run.options;
    if let Some(dollars) = budget_usd.filter(|_| builder.agenda.are_dollars_spent(builder.state(), None)) {
        return Some(format!("${dollars}"));
    }
    if let Some(budget) = budget_attempts.filter(|budget| attempts >= *budget) {
        return Some(format!("{budget} attempts"));
    }
    budget_secs.filter(|_| time_budget_end(run).is_some_and(|end| end <= builder.now)).map(|secs| format!("{secs} s"))
}

pub fn time_budget_end(run: &ActiveRun) -> Option<Time> {
    let left = Duration::from_secs(run.options.budget_secs?.into()).saturating_sub(run.active_before);
    Some(run.started_at.plus_secs(left.as_secs_f64().ceil() as u64))
}

/// Under a budget, the log is told whenever an agent's cost has grown by a hundredth of that.
pub fn note_usage(builder: &mut StepBuilder, id: JobId, usage: Usage) {
    let Some(effect) = builder.agenda.effects.get_mut(&id) else { return };
    effect.usage = usage;
    let (Some(task), Some(budget)) =
        (effect.job.task(), builder.agenda.run.as_ref().and_then(|run| run.options.budget_usd))
    else {
        return;
    };
    let logged = builder.state()[task].agent.running().and_then(|running| running.spent.cost_usd).unwrap_or(0.0);
    if logged < budget && usage.cost_usd.is_some_and(|dollars| dollars >= budget.min(logged + budget / 100.0)) {
        builder.apply(|draft| draft.emit(task, Change::AttemptSpent { usage }));
    }
}
