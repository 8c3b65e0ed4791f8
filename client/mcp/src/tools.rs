//! Which tools there are, for whom. Every schema costs the agent context, so each has only the params that it needs.

use devrag_link::Link;
use devrag_proto::methods::{
    Attempting, Logs, MemoryAdd, MemorySearch, PlanGoal, Report, RunReport, RunStart, RunStatus, RunStop, TaskAnswer,
    TaskApprove, TaskBranch, TaskCheck, TaskClaim, TaskComment, TaskCreate, TaskDiff, TaskList, TaskRenew, TaskRevert,
    TaskSave, TaskShow, TaskSteer, TaskSubmit, TaskTransition, TaskUnblock, TaskUpdate,
};
use devrag_proto::{Method, Phase, Result, Role};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::Value;

use crate::schema;
use crate::trim::trimmed;

#[derive(Clone)]
pub struct Entry {
    pub tool: Tool,
    /// Params that the agent does not get to choose.
    fixed: JsonObject,
    relay: fn(&mut Link, Value) -> Result<Value>,
}

fn entry<M: Method>(description: &'static str, params: &str) -> Entry {
    let name = M::NAME.trim_start_matches("run.").replace('.', "_");
    let tool = Tool::new(name, description, schema::compact::<M>(params));
    let tool = if M::READS { tool.annotate(ToolAnnotations::new().read_only(true)) } else { tool };
    Entry { tool, fixed: JsonObject::new(), relay: Link::relay::<M> }
}

impl Entry {
    pub fn call(&self, link: &mut Link, arguments: JsonObject) -> Result<Value> {
        // The fixed ones last, so that they win.
        (self.relay)(link, arguments.into_iter().chain(self.fixed.clone()).collect()).map(trimmed)
    }

    fn with(mut self, param: &str, value: impl Into<Value>) -> Self {
        self.fixed.insert(param.to_owned(), value.into());
        self
    }
}

const LOG_BYTES: u64 = 8 << 10;
const CHECK: &str = "Dry run of the gates on the task's files as they are now. If pending, call again.";

/// For a person's own agent, which works a backlog or supervises a run.
pub fn interactive(role: Role) -> Vec<Entry> {
    let mut tools = vec![
        entry::<TaskCreate>("Add a task", "title body kind priority parent tdd spec criteria needs labels scope"),
        entry::<TaskList>("List tasks", "status parent label ready search limit"),
        entry::<TaskShow>("Show a task and its changelog", "id"),
        entry::<TaskUpdate>("Change a task", "id title body priority parent criteria add_needs remove_needs"),
        entry::<TaskComment>("Comment on a task", "id text"),
        entry::<TaskTransition>("Give a task back (todo), ask a human (devreview), or block it", "id status reason"),
        entry::<MemorySearch>("Search what earlier tasks have learned", "text"),
        entry::<RunStatus>("What is running, and what needs a human", ""),
        entry::<TaskDiff>("Show a task's change", "id"),
    ];
    if role != Role::Manager {
        tools.extend([
            entry::<TaskClaim>("Take a task; with worktree, work in the folder that this returns", "id worktree"),
            entry::<TaskRenew>("Extend your lease", "id"),
            entry::<TaskBranch>("Record your own branch, if you claimed without a worktree", "id name"),
            entry::<TaskSave>("Commit all the changes in the task's worktree", "id message"),
            entry::<TaskCheck>(CHECK, "id"),
            entry::<TaskSubmit>(
                "Hand in the task's commits; they must pass the gates. If pending, call again.",
                "id lease",
            ),
        ]);
    }
    if role != Role::Worker {
        tools.extend([
            entry::<TaskApprove>(
                "Approve a plan, a specification, or work to merge. If pending, call again.",
                "id accept reason",
            ),
            entry::<Report>("What has merged, what it cost, and what needs a human", "since"),
            entry::<Logs>("The end of what a task's latest agent printed", "id").with("tail", LOG_BYTES),
            entry::<TaskSteer>("Get a correction to a task's agent now", "id text"),
            entry::<TaskUnblock>("Make blocked tasks todo again", "ids reason"),
            entry::<TaskRevert>("Take a task's commit out of the base. If pending, call again.", "id reason"),
            entry::<MemoryAdd>("Keep a lesson for later tasks", "text"),
        ]);
    }
    if role == Role::Human {
        tools.extend([
            entry::<TaskAnswer>("Answer a task in devreview", "id text"),
            entry::<PlanGoal>("Have a goal planned; show the user the plan. If pending, call again.", "goal tdd spec"),
            entry::<RunStart>("Start a run, which goes on by itself", "workers budget_usd only").with("detach", true),
            entry::<RunStop>("End the run, and keep its work", ""),
        ]);
    }
    tools
}

/// For an agent in a run, which has one task.
pub fn in_a_run(attempt: &Attempting) -> Vec<Entry> {
    let own = |entry: Entry| entry.with("id", attempt.task.to_string());
    let mut tools = vec![
        own(entry::<TaskShow>("Show your task and its changelog", "")),
        own(entry::<TaskComment>("Comment on your task", "text")),
        entry::<TaskCreate>(
            "File a follow-up task, or a part of yours; a human decides on it",
            "title body kind criteria parent needs",
        ),
        entry::<MemorySearch>("Search what earlier tasks have learned", "text"),
    ];
    const ENDS: &str = "Say how you end: done, needs_human or blocked";
    match attempt.phase {
        _ if attempt.role == Role::Manager => tools.push(entry::<RunReport>(
            "Give your verdict: approve, rework or needs_human",
            "outcome message accept lessons",
        )),
        Some(Phase::Synthesize) => tools.push(entry::<RunReport>(ENDS, "outcome message lessons")),
        Some(phase) if phase.is_the_planners() => tools.push(entry::<RunReport>(ENDS, "outcome message document")),
        Some(Phase::Challenge) => tools.push(entry::<RunReport>(ENDS, "outcome message")),
        _ => tools
            .extend([own(entry::<TaskCheck>(CHECK, "")), entry::<RunReport>(ENDS, "outcome message proof lessons")]),
    }
    let outcomes: &[&str] = if attempt.role == Role::Manager {
        &["approve", "rework", "needs_human"]
    } else {
        &["done", "needs_human", "blocked"]
    };
    if let Some(report) = tools.last_mut() {
        std::sync::Arc::make_mut(&mut report.tool.input_schema)["properties"]["outcome"]["enum"] = outcomes.into();
    }
    tools
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_roles_schemas_stay_small() {
        for (role, bytes) in [(Role::Worker, 7000), (Role::Manager, 7000), (Role::Human, 11_000)] {
            let tools: Vec<_> = interactive(role).into_iter().map(|entry| entry.tool).collect();
            let text = serde_json::to_string(&tools).unwrap();
            assert!(
                text.len() < bytes && !text.contains("$ref") && !text.contains("null"),
                "{} bytes: {text}",
                text.len()
            );
        }
    }
}
