//! Which tools there are, for whom. Every schema costs the agent context, so each has only the params that it needs.

use devrag_link::Link;
use devrag_proto::methods::{
    Attempting, RunReport, TaskAnswer, TaskApprove, TaskBranch, TaskCheck, TaskClaim, TaskComment, TaskCreate,
    TaskList, TaskRenew, TaskSave, TaskShow, TaskSubmit, TaskTransition, TaskUpdate,
};
use devrag_proto::{Method, Result, Role};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::Value;

use crate::schema;

pub struct Entry {
    pub tool: Tool,
    /// Params that the agent does not get to choose.
    pub fixed: JsonObject,
    pub call: fn(&mut Link, Value) -> Result<Value>,
}

fn entry<M: Method>(description: &'static str, params: &str) -> Entry {
    let name = M::NAME.trim_start_matches("run.").replace('.', "_");
    let tool = Tool::new(name, description, schema::compact::<M>(params));
    let tool = if M::READS { tool.annotate(ToolAnnotations::new().read_only(true)) } else { tool };
    Entry { tool, fixed: JsonObject::new(), call: Link::relay::<M> }
}

const CHECK: &str = "Dry run of the gates on the task's files as they are now. If pending, call again.";

/// For a person's own agent, which plans a backlog or works one.
pub fn interactive(role: Role) -> Vec<Entry> {
    let mut tools = vec![
        entry::<TaskCreate>("Add a task", "title body kind priority parent tdd criteria needs labels scope"),
        entry::<TaskList>("List tasks", "status parent label ready search limit"),
        entry::<TaskShow>("Show a task and its changelog", "id"),
        entry::<TaskUpdate>("Change a task", "id title body priority parent criteria add_needs remove_needs"),
        entry::<TaskComment>("Comment on a task", "id text"),
        entry::<TaskTransition>("Give a task back (todo), ask a human (devreview), or block it", "id status reason"),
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
        tools.push(entry::<TaskApprove>("Approve and merge. If pending, call again.", "id accept reason"));
    }
    if role == Role::Human {
        tools.push(entry::<TaskAnswer>("Answer a task in devreview", "id text"));
    }
    tools
}

/// For an agent in a run, which has one task.
pub fn in_a_run(attempt: &Attempting) -> Vec<Entry> {
    let own = |entry| Entry { fixed: JsonObject::from_iter([("id".into(), attempt.task.to_string().into())]), ..entry };
    let mut tools = vec![
        own(entry::<TaskShow>("Show your task and its changelog", "")),
        own(entry::<TaskComment>("Comment on your task", "text")),
        entry::<TaskCreate>("File a follow-up task; a human decides on it", "title body kind criteria"),
    ];
    if attempt.role == Role::Manager {
        tools.push(entry::<RunReport>("Give your verdict: approve, rework or needs_human", "outcome message accept"));
    } else {
        tools.push(own(entry::<TaskCheck>(CHECK, "")));
        tools.push(entry::<RunReport>("Say how you end: done, needs_human or blocked", "outcome message"));
    }
    tools
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_roles_schemas_stay_small() {
        for role in [Role::Worker, Role::Manager, Role::Human] {
            let tools: Vec<_> = interactive(role).into_iter().map(|entry| entry.tool).collect();
            let text = serde_json::to_string(&tools).unwrap();
            assert!(
                text.len() < 8000 && !text.contains("$ref") && !text.contains("null"),
                "{} bytes: {text}",
                text.len()
            );
        }
    }
}
