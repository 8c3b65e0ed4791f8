//! Creating, reading and changing tasks.

use devrag_engine::{Action, Command, Decision, State};
use devrag_proto::methods::{
    Diff, Neighbourhood, TaskAssign, TaskBranch, TaskComment, TaskCommit, TaskCreate, TaskDetail, TaskDiff, TaskFork,
    TaskGraph, TaskList, TaskPage, TaskReply, TaskShow, TaskSteer, TaskSubtasks, TaskUpdate,
};
use devrag_proto::{Change, Edge, ErrorKind, Result, Role, Spec, Status, TaskId, Transition};
use devrag_runtime::steps::{branch, review};

use super::verify::check_scope;
use crate::rpc::call::Call;

const DIFF_BYTES: usize = 8 << 20;
const SHORT_HISTORY_EVENTS: u32 = 32;

pub fn create(call: &Call, params: TaskCreate) -> Result<TaskReply> {
    let TaskCreate { title, body, kind, priority, parent, tdd, spec: specified, criteria, needs, labels, scope } =
        params;
    let (body, kind, priority) = (body.unwrap_or_default(), kind.unwrap_or_default(), priority.unwrap_or_default());
    check_scope(&scope)?;
    let spec = Spec { title, body, kind, priority, labels, criteria, scope, tdd, specified };
    call.conclude(Command::Create { spec, parent, needs }, newest)
}

pub fn fork(call: &Call, TaskFork { id }: TaskFork) -> Result<TaskReply> {
    call.conclude(Command::Fork(id), newest)
}

pub fn show(call: &Call, TaskShow { id }: TaskShow) -> Result<TaskDetail> {
    let state = call.project.state();
    Ok(TaskDetail {
        task: state.task(id)?,
        changelog: call.project.log.changelog(id, &state)?,
        needed_by: state.dependents(id).collect(),
        awaits_approval: state[id].awaits_approval() || state.proposed_parts(&state[id]).next().is_some(),
    })
}

pub fn graph(call: &Call, around: TaskGraph) -> Result<Neighbourhood> {
    Ok(call.project.state().neighbourhood(around)?)
}

pub fn is_short_history(TaskShow { id }: &TaskShow, state: &State) -> bool {
    state.get_in_memory(*id).is_some_and(|record| record.events <= SHORT_HISTORY_EVENTS)
}

pub fn list(call: &Call, query: TaskList) -> Result<TaskPage> {
    Ok(call.project.state().list(&query)?)
}

/// One that an index in memory gives at once.
pub fn is_short_list(query: &TaskList, state: &State) -> bool {
    let counted = [query.ready, query.status.is_some(), query.role.is_some()];
    let scanned = [&query.search, &query.label, &query.assignee].map(Option::is_some);
    let by_id = query.parent.is_some() || query.among.is_some();
    let is_scan = by_id || scanned.contains(&true) || counted.iter().filter(|it| **it).count() > 1;
    let is_all_open = query.ready || query.role.is_some() || query.status.is_some_and(Status::is_open);
    !is_scan && (is_all_open || state.snapshot_seq() == 0) && query.limit.is_none_or(|limit| (1..=100).contains(&limit))
}

pub fn diff(call: &Call, TaskDiff { id, attempt, known }: TaskDiff) -> Result<Diff> {
    let context = call.context()?;
    call.ensure_may_see_work()?;
    let record = context.record(id)?;
    let (base, commit) = review::range(&context, &record, attempt)?;
    let attempts = record.work.attempts.clone();
    if known.as_ref() == Some(&commit) {
        return Ok(Diff { base, commit, text: String::new(), truncated: false, attempts });
    }
    Ok(Diff { attempts, ..review::diff(&context, base, commit, DIFF_BYTES)? })
}

pub fn update(call: &Call, update: TaskUpdate) -> Result<TaskReply> {
    update.scope.iter().chain([&update.add_scope]).try_for_each(|globs| check_scope(globs))?;
    change(call, update.id, Action::Update(Box::new(update)))
}

pub fn assign(call: &Call, TaskAssign { id, name }: TaskAssign) -> Result<TaskReply> {
    change(call, id, Action::Assign(name))
}

pub fn comment(call: &Call, TaskComment { id, text }: TaskComment) -> Result<TaskReply> {
    change(call, id, Action::Comment(text))
}

pub fn steer(call: &Call, TaskSteer { id, text }: TaskSteer) -> Result<TaskReply> {
    if text.trim().to_uppercase().starts_with("T-") && text.trim().parse::<TaskId>().is_ok() {
        return Err(ErrorKind::UsageError.because("the correction is only a task's id").hint("put its text last"));
    }
    change(call, id, Action::Steer(text))
}

pub fn commit(call: &Call, TaskCommit { id, rev }: TaskCommit) -> Result<TaskReply> {
    call.project.state().get(id)?;
    change(call, id, Action::RecordCommit(call.resolve(&rev)?))
}

pub fn branch(call: &Call, TaskBranch { id, name }: TaskBranch) -> Result<TaskReply> {
    let record = call.project.state().get(id)?.clone();
    let name = match name.or(record.work.branch.clone()) {
        Some(name) => name,
        None => branch::default_branch(&call.context()?, &record)?,
    };
    change(call, id, Action::RecordBranch(name))
}

pub fn subtasks(call: &Call, TaskSubtasks { id, children }: TaskSubtasks) -> Result<TaskReply> {
    change(call, id, Action::AddSubtasks(children))
}

fn change(call: &Call, id: TaskId, action: Action) -> Result<TaskReply> {
    call.conclude(Command::On(id, action), move |decision| changed(id, decision))
}

pub(super) fn changed(id: TaskId, decision: &Decision) -> Result<TaskReply> {
    Ok(TaskReply { task: decision.state.task(id)?, notice: notice(id, decision) })
}

/// Whether, and when, the task's agent hears of what a supervisor has just said or changed.
fn notice(id: TaskId, Decision { events, state }: &Decision) -> Option<String> {
    let (record, event) = (&state[id], events.first().filter(|event| event.role != Some(Role::Worker))?);
    let is_running = record.agent.running().is_some_and(|running| running.actor != event.actor);
    let frozen = match record.work.red {
        Some(_) => format!(
            " Its tests stay frozen; to write them again, `devrag task update {id} --tdd false`, then `--tdd true`."
        ),
        None => String::new(),
    };
    Some(match event.change {
        Change::TaskTransitioned(Transition { edge: Edge::Answer, .. }) => {
            format!("It goes back with this, and the next run takes it up.{frozen}")
        }
        Change::TaskSteered { .. } if is_running => {
            format!(
                "Its agent starts again with this now; the built-in one gets it before its next turn. Its work is kept, and no attempt is spent.{frozen}"
            )
        }
        Change::TaskSteered { .. } if state.open_subtask(record).is_some() => {
            "Its open subtasks get this too, and any of their agents start again with it now.".into()
        }
        Change::TaskSteered { .. } if record.lease.is_some() && !record.is_held_by_run() => {
            format!("{} holds it outside a run, and sees this only in `task show`.", record.holder_name()?)
        }
        Change::TaskSteered { .. } => format!("No agent is at work on it. The next one gets this.{frozen}"),
        Change::TaskCommented { .. } if is_running => {
            format!(
                "Its agent has started, and will not see this; only a later one will. `devrag task steer {id} TEXT` reaches it now."
            )
        }
        _ if is_running && record.revision >= event.seq => format!(
            "Its agent has started, and will not see this. Once it ends, another goes on from there with the new text, at no cost in attempts. `devrag task steer {id} TEXT` does that now."
        ),
        _ => return None,
    })
}

pub(super) fn newest(Decision { state, .. }: &Decision) -> Result<TaskReply> {
    Ok(state.task(TaskId(state.next_id().0 - 1))?.into())
}
