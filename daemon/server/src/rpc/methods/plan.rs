//! From a goal to a plan that waits for its approval.

use std::sync::Arc;

use devrag_engine::{Command, State};
use devrag_proto::methods::{PlanGoal, RunStart, RunWait, TaskReply};
use devrag_proto::{ErrorKind, Result, RunEnd, Spec, Status, TaskId};
use devrag_runtime::steps::preflight::check_agents;

use super::{run, task};
use crate::rpc::call::Call;

const TITLE_CHARS: usize = 72;

pub fn plan(call: &Call, PlanGoal { goal, yes, tdd, spec: specified, detach }: PlanGoal) -> Result<TaskReply> {
    let spec = Spec { tdd, specified, ..spec_of(goal.replace("\r\n", "\n").replace('\r', "\n").trim())? };
    let mut options = RunStart { plans_only: true, ..RunStart::default() };
    check_agents(&call.context()?, &options)?;
    let id = call.conclude(Command::Goal { spec, is_approved: yes }, task::newest)?.task.id;
    options.only = Some(id);
    loop {
        match run::begin(call, options.clone()) {
            // That run drafts it, unless it ends first.
            Err(error) if error.kind == ErrorKind::RunActiveError => {
                if !detach && is_left_unplanned(&*wait_for_planner(call, id)?, id) {
                    continue;
                }
            }
            Err(error) => return Err(error),
            Ok(_) if detach => {}
            Ok(_) => _ = run::wait(call, RunWait {})?,
        }
        return Ok(call.project.state().task(id)?.into());
    }
}

/// Its first line is the title, and the body has all of it if there is more.
fn spec_of(goal: &str) -> Result<Spec> {
    let first = goal.lines().next().unwrap_or_default().trim_start_matches('#').trim();
    if goal.is_empty() {
        return Err(ErrorKind::UsageError.because("the goal is blank").hint("give it as text, or with --file"));
    }
    let mut title: String = first.chars().take(TITLE_CHARS).collect();
    if title.len() < first.len() {
        title.replace_range(title.rfind(' ').unwrap_or(title.len()).., "…");
    }
    Ok(Spec { body: if title == goal { String::new() } else { goal.to_owned() }, ..Spec::titled(title.parse()?) })
}

fn is_due(state: &State, id: TaskId) -> bool {
    matches!(state[id].status, Status::Todo | Status::InProgress | Status::Review) && state[id].lacks_a_document()
}

/// A person who has stopped the run wants no other.
fn is_left_unplanned(state: &State, id: TaskId) -> bool {
    is_due(state, id) && state.run().is_some_and(|run| run.end != Some(RunEnd::Stopped))
}

/// Waits until the task has its plan or the active run ends.
fn wait_for_planner(call: &Call, id: TaskId) -> Result<Arc<State>> {
    let mut watch = call.project.log.watch();
    let ended = watch.wait_for(|state| !is_due(state, id) || state.active_run().is_none());
    let state = tokio::runtime::Handle::current().block_on(ended).map(|state| state.clone());
    state.map_err(|_| {
        ErrorKind::DaemonUnavailableError.because("the daemon is stopping").hint("`devrag run` drafts the plan")
    })
}
