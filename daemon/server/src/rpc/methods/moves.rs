//! Moving a task. `transition` and the named commands share one way to each edge.

use std::num::NonZeroU32;

use devrag_engine::{Action, Command, Decision, Departure, Refusal, State, edge_to, permit};
use devrag_proto::methods::{
    Claimed, Merge, Moved, TaskAnswer, TaskApprove, TaskClaim, TaskClose, TaskRenew, TaskRevert, TaskSubmit,
    TaskTransition, TaskUnblock, Tasks,
};
use devrag_proto::{Edge, ErrorKind, LeaseId, Result, Role, Stage, TaskId};
use devrag_runtime::steps::{claim, history, remote, revert, review};

use crate::rpc::call::Call;

pub fn transition(call: &Call, TaskTransition { id, status, reason, lease }: TaskTransition) -> Result<Moved> {
    match edge_to(call.project.state().get(id)?, status)? {
        Edge::Claim => moved(call, id, Command::On(id, Action::Claim { ttl_secs: ttl_secs(call, None)? })),
        Edge::Submit => submit(call, TaskSubmit { id, lease }),
        Edge::Approve if call.project.state()[id].lacks_a_document() => Err(Refusal::SpecificationFirst(id).into()),
        Edge::Approve if call.project.state()[id].stage() == Stage::Red => Err(Refusal::TestsFirst(id).into()),
        Edge::Approve => approve(call, TaskApprove { id, commit: None, document: None, accept: Vec::new(), reason }),
        edge => take(call, id, edge, reason, lease),
    }
}

pub fn claim(call: &Call, TaskClaim { id, ttl, worktree }: TaskClaim) -> Result<Claimed> {
    let ttl_secs = ttl_secs(call, ttl)?;
    let command = id.map_or(Command::ClaimNext { ttl_secs }, |id| Command::On(id, Action::Claim { ttl_secs }));
    if !worktree {
        let reply = call.conclude(command, |decision| claimed(&decision.state, decision.subject()))?;
        return Ok(with_warnings(call, reply));
    }
    let context = call.context()?;
    let stale =
        remote::fetch_base(&context).err().map(|error| format!("it starts from the base as last seen: {error}"));
    context.base_tip()?;
    let decision = call.project.write(call.actor()?, command)?;
    if let Some(id) = decision.subject() {
        claim::create_worktree(&context, &decision.state[id])?;
    }
    let reply =
        Claimed { warnings: stale.into_iter().collect(), ..claimed(&call.project.state(), decision.subject())? };
    Ok(with_warnings(call, reply))
}

/// The claim is made by now, so a failure to look is a warning too.
fn with_warnings(call: &Call, mut reply: Claimed) -> Claimed {
    let state = call.project.state();
    if let Some(id) = reply.task.as_ref().map(|task| task.id)
        && state.foundations(id).any(|need| need.delivery.merged().is_some())
    {
        let lost = call.context().and_then(|context| Ok(history::lost_foundation(&context, &state, id)?));
        reply
            .warnings
            .extend(lost.unwrap_or_else(|error| Some(format!("what it needs could not be checked: {error}"))));
    }
    reply
}

pub fn renew(call: &Call, TaskRenew { id, lease, ttl }: TaskRenew) -> Result<Claimed> {
    let renew = Action::Renew { lease, ttl_secs: ttl_secs(call, ttl)? };
    call.conclude(Command::On(id, renew), move |decision| claimed(&decision.state, Some(id)))
}

pub fn submit(call: &Call, TaskSubmit { id, lease }: TaskSubmit) -> Result<Moved> {
    let state = call.project.state();
    permit(&state, &call.actor()?, id, Edge::Submit, lease)?;
    let command = match &state[id].work.branch {
        Some(_) => review::submission(&call.context()?, &state[id], lease)?,
        None => Command::On(id, Action::Submit { lease, evidence: None }),
    };
    moved(call, id, command)
}

pub fn approve(
    call: &Call,
    TaskApprove { id, commit, document: reviewed, accept, reason }: TaskApprove,
) -> Result<Moved> {
    let (state, actor) = (call.project.state(), call.actor()?);
    let record = state.get(id)?;
    if reviewed.is_some_and(|text| record.proposed().is_none_or(|document| document.text != text)) {
        return Err(ErrorKind::TaskBusyError.because(format!("what {id} waits with has changed since you read it")));
    }
    // It is stored just before the approval, so that an agent that this starts is shown it.
    let note = reason.clone().filter(|note| accept.is_empty() && !note.trim().is_empty());
    let store_note = || match note {
        Some(note) => call.project.write(actor.clone(), Command::On(id, Action::Comment(note))).map(drop),
        None => Ok(()),
    };
    if let Some(document) = record.proposed() {
        if commit.is_some() || !accept.is_empty() {
            let noun = document.proposal.noun();
            return Err(ErrorKind::UsageError.because(format!("{id} has a {noun} to approve, and no commit or flag")));
        }
        if permit(&state, &actor, id, Edge::Approve, None).is_ok() {
            store_note()?;
        }
        return moved(call, id, Command::AtVersion { id, version: record.version, action: Action::ApproveDocument });
    }
    let parts: Vec<_> = state.proposed_parts(record).collect();
    if !parts.is_empty() {
        store_note()?;
        return moved(call, id, Command::Unblock { ids: parts, reason: None });
    }
    permit(&state, &actor, id, Edge::Approve, None)?;
    if record.lacks_a_document() {
        return Err(Refusal::NoProposal(id).into());
    }
    if state[id].work.branch.is_none() {
        return match commit {
            Some(_) => {
                Err(ErrorKind::UsageError.because(format!("{id} has no branch, so there is no commit to approve")))
            }
            None => store_note().and_then(|()| take(call, id, Edge::Approve, None, None)),
        };
    }
    let reviewed = commit.map(|rev| call.resolve(&rev)).transpose()?;
    let accepted = accept.into_iter().map(|name| (name, reason.clone().unwrap_or_default())).collect();
    let context = call.context()?;
    remote::fetch_base(&context)?;
    let approval = review::approval(&context, &state[id], reviewed, accepted)?;
    store_note()?;
    departed(call, id, call.project.driver.approve(context, actor, approval)?)
}

pub fn revert(call: &Call, TaskRevert { id, reason }: TaskRevert) -> Result<Moved> {
    let context = call.context()?;
    remote::fetch_base(&context)?;
    let reversal = revert::reversal(&context, &context.record(id)?, reason)?;
    match call.project.driver.revert(context, call.actor()?, reversal)? {
        Some(Departure::Conflicts(files)) => Err(ErrorKind::MergeError
            .because(format!("later changes to {} are in the way, so {id} is not reverted", files.join(", ")))
            .hint("revert the later tasks first, or use `git revert`")),
        departure => departed(call, id, departure),
    }
}

pub fn unblock(call: &Call, TaskUnblock { ids, reason }: TaskUnblock) -> Result<Tasks> {
    call.conclude(Command::Unblock { ids: ids.clone(), reason }, move |Decision { state, .. }| {
        Ok(Tasks { tasks: ids.iter().map(|id| state.row(&state[*id])).collect() })
    })
}

fn departed(call: &Call, id: TaskId, departure: Option<Departure>) -> Result<Moved> {
    let merge = match departure {
        Some(Departure::Merged(commit)) => Some(Merge::landed(commit)),
        Some(Departure::Conflicts(files)) => Some(Merge::conflicted(files)),
        Some(Departure::Failed(error)) => return Err(error),
        Some(Departure::Published) | None => None,
    };
    Ok(Moved { task: call.project.state().task(id)?, merge })
}

pub fn answer(call: &Call, TaskAnswer { id, text }: TaskAnswer) -> Result<Moved> {
    if text.trim().is_empty() {
        return Err(ErrorKind::UsageError.because("the answer is blank"));
    }
    take(call, id, Edge::Answer, Some(text), None)
}

pub fn close(call: &Call, TaskClose { id, reason }: TaskClose) -> Result<Moved> {
    take(call, id, Edge::Close, reason, None)
}

fn take(call: &Call, id: TaskId, edge: Edge, reason: Option<String>, lease: Option<LeaseId>) -> Result<Moved> {
    moved(call, id, Command::On(id, Action::Take { edge, reason, lease }))
}

fn moved(call: &Call, id: TaskId, command: Command) -> Result<Moved> {
    call.conclude(command, move |Decision { state, .. }| Ok(Moved { task: state.task(id)?, merge: None }))
}

fn claimed(state: &State, id: Option<TaskId>) -> Result<Claimed> {
    let Some(task) = id.map(|id| state.task(id)).transpose()? else { return Ok(Claimed::default()) };
    Ok(Claimed {
        lease: task.lease.as_ref().map(|lease| lease.id),
        worktree: task.worktree.clone(),
        task: Some(task),
        warnings: Vec::new(),
    })
}

/// A human's lease does not run out unless they ask for that.
fn ttl_secs(call: &Call, given: Option<NonZeroU32>) -> Result<Option<u32>> {
    Ok(match given {
        None if call.role != Role::Human => Some(call.config()?.claim_ttl_secs.get()),
        given => given.map(NonZeroU32::get),
    })
}
