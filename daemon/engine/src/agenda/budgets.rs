//! What keeps a run from spending: budgets, usage limits and the circuit breaker.

use std::time::Duration;

use devrag_proto::methods::RunStart;
use devrag_proto::{AttemptEnd, Change, ErrorKind, Role, RunEnd, TaskId, Time, Usage};

use super::job::{AgentEnd, Job, JobId};
use super::memory::{ActiveRun, RunStage};
use super::planner::Planner;

/// For an agent that does not say when its limit resets.
const DEFAULT_LIMIT_PAUSE: Duration = Duration::from_secs(900);
/// No plan has a longer cycle than a week.
const LONGEST_LIMIT_PAUSE: Duration = Duration::from_secs(7 * 24 * 3600);
const BREAKER_TRIPS_AT: usize = 3;

/// What every agent's end means for the run, whatever it means for the task.
pub fn note_agent_end(planner: &mut Planner, role: Role, end: &AgentEnd) {
    let has_dollar_budget = planner.agenda.run.as_ref().is_some_and(|run| run.options.budget_usd.is_some());
    match end.end {
        AttemptEnd::Limit => {
            let pause = end.retry_after.unwrap_or(DEFAULT_LIMIT_PAUSE).min(LONGEST_LIMIT_PAUSE);
            let until = planner.now.plus_secs(pause.as_secs_f64().ceil().max(1.0) as u64);
            planner.apply(|draft| draft.limit_run(until));
        }
        AttemptEnd::Denied => planner.halt(end.message_or("the agent has no access")),
        AttemptEnd::Interrupted => {}
        _ if has_dollar_budget && end.usage.cost_usd.is_none() => {
            let mut message = format!("the {role} reported no dollars, so --budget-usd cannot be kept");
            if end.is_breakdown() {
                message += &format!(": {}", end.message_or("it broke down"));
            }
            let hint = "have it report `cost_usd`, or use --budget-attempts or --budget-secs";
            planner.begin_ending(RunEnd::Failed { error: ErrorKind::BudgetError.because(message).hint(hint) });
        }
        _ => {}
    }
}

/// For an agent that changes no files, and so has done no work if it breaks down.
pub fn note_reader(planner: &mut Planner, task: TaskId, end: &AgentEnd) {
    if !end.end.is_cut_short() {
        feed_breaker(planner, Role::Manager, task, end.is_breakdown().then(|| end.message_or("")));
    }
}

/// `breakdown` is the output of an agent that failed without doing any work. `None` is one that did some.
pub fn feed_breaker(planner: &mut Planner, role: Role, task: TaskId, breakdown: Option<String>) {
    let Some(run) = &mut planner.agenda.run else { return };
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
        planner.begin_ending(RunEnd::Failed { error: ErrorKind::CircuitBreakerError.because(message).hint(hint) });
    }
}

/// The budget that is used up, if one is. What running agents have used so far counts.
pub fn spent_budget(planner: &Planner) -> Option<String> {
    let (run, logged) = (planner.agenda.run.as_ref()?, planner.state().run()?);
    let (mut usage, mut attempts) = (logged.usage, logged.attempts);
    for effect in planner.agenda.effects() {
        usage += effect.usage;
        attempts += u32::from(matches!(effect.job, Job::Agent { phase, .. } if phase.is_work()));
    }
    let RunStart { budget_usd, budget_attempts, budget_secs, .. } = run.options;
    if let Some(dollars) = budget_usd.filter(|budget| usage.cost_usd.unwrap_or(0.0) >= *budget) {
        return Some(format!("${dollars}"));
    }
    if let Some(budget) = budget_attempts.filter(|budget| attempts >= *budget) {
        return Some(format!("{budget} attempts"));
    }
    budget_secs.filter(|_| time_budget_end(run).is_some_and(|end| end <= planner.now)).map(|secs| format!("{secs} s"))
}

pub fn time_budget_end(run: &ActiveRun) -> Option<Time> {
    let left = Duration::from_secs(run.options.budget_secs?.into()).saturating_sub(run.active_before);
    Some(run.started_at.plus_secs(left.as_secs_f64().ceil() as u64))
}

/// Under a budget, the log is told whenever an agent's cost has grown by a hundredth of that.
pub fn note_usage(planner: &mut Planner, id: JobId, usage: Usage) {
    let Some(effect) = planner.agenda.effects.get_mut(&id) else { return };
    effect.usage = usage;
    let (Some(task), Some(budget)) =
        (effect.job.task(), planner.agenda.run.as_ref().and_then(|run| run.options.budget_usd))
    else {
        return;
    };
    let logged = planner.state()[task].agent.running().and_then(|running| running.spent.cost_usd).unwrap_or(0.0);
    if logged < budget && usage.cost_usd.is_some_and(|dollars| dollars >= budget.min(logged + budget / 100.0)) {
        planner.apply(|draft| draft.emit(task, Change::AttemptSpent { usage }));
    }
}
