//! What follows a worker: its work is saved, the gates judge it, and it is submitted or the attempt fails.

use devrag_proto::{AttemptEnd, CommitId, Edge, Evidence, Phase, Role, Status, TaskId, Verdict};

use super::builder::StepBuilder;
use super::job::{AgentEnd, Job, Purpose, RedBase, Sponsor};
use super::{budgets, moves, reviews};
use crate::rules::OUTDATED;
use crate::{Actor, MovedBy, Saved};

pub const NOTHING_TO_CHANGE: &str = "its worker says that nothing is left to change: ";
const LOST: &str = "its checkout was deleted during the attempt";

pub fn agent_ended(builder: &mut StepBuilder, task: TaskId, slot: u32, phase: Phase, mut end: AgentEnd) {
    let Some(agent) = builder.state()[task].agent.running().cloned() else { return };
    let role = if phase.is_work() { Role::Worker } else { Role::Manager };
    if agent.is_steered && end.end == AttemptEnd::Interrupted {
        end.message = Some("it was steered, and starts again with the correction".to_owned());
    }
    budgets::note_agent_end(builder, &agent, &end);
    builder.apply(|draft| draft.finish_attempt(task, end.end, end.message.clone(), end.usage));
    let record = &builder.state()[task];
    let is_current = record.revision < agent.briefed_at;

    // A manager that approves the tests of a TDD task makes it `todo` too.
    let has_frozen_tests = role == Role::Manager && record.delivery.submitted().is_none();
    // Handing the task back over the socket counts, or an agent could do so for ever.
    if agent.moved_by == MovedBy::ItsAgent && record.status == Status::Todo && !has_frozen_tests {
        let reason = record.reason.clone().unwrap_or_else(|| format!("the {role} gave the task back"));
        moves::fail_attempt(builder, task, reason);
    }
    if role == Role::Manager {
        let commit =
            builder.state()[task].work.evidence.as_ref().map_or(agent.base, |evidence| evidence.commit.clone());
        builder.start(Sponsor::Run, Job::Discard { slot, commit });
        budgets::note_reader(builder, task, &end);
        match phase {
            _ if agent.moved_by != MovedBy::Nobody || !is_current => {}
            Phase::Challenge => reviews::follow_challenger(builder, task, end),
            _ => reviews::follow_verdict(builder, task, &Actor::new(agent.actor, role), end),
        }
    } else {
        if end.end == AttemptEnd::Done && !end.proof.is_empty() && is_current {
            builder.apply(|draft| draft.claim_proof(task, end.proof.clone()));
        }
        if let Some(lessons) = end.lessons.as_ref().filter(|_| end.end == AttemptEnd::Done && is_current) {
            builder.apply(|draft| draft.propose_lessons(task, lessons));
        }
        // Whatever has become of the task, the work is kept.
        let version = (agent.moved_by != MovedBy::SomeoneElse).then_some(builder.state()[task].version);
        builder.start(Sponsor::Run, Job::Save { task, slot, end: Box::new(end), version });
    }
}

pub fn note_worker(builder: &mut StepBuilder, task: TaskId, end: &AgentEnd, saved: &Saved, changed: bool) {
    match end.end {
        _ if end.end.is_cut_short() => {}
        _ if *saved == Saved::Lost => budgets::feed_breaker(builder, Role::Worker, task, Some(LOST.to_owned())),
        _ if end.is_breakdown() && !changed => {
            budgets::feed_breaker(builder, Role::Worker, task, Some(end.message_or("")))
        }
        _ => budgets::feed_breaker(builder, Role::Worker, task, None),
    }
}

pub fn resumed(builder: &mut StepBuilder, task: TaskId, version: u64, saved: Saved, tip: Option<CommitId>) {
    // Work that was finished and is not there has gone with its checkout.
    let saved = if tip.is_none() && saved == Saved::Committed { Saved::Lost } else { saved };
    work_saved(builder, task, Some(version), &AgentEnd::bare(AttemptEnd::Done, None), saved, tip);
}

/// `version` is the task's when its agent ended, unless someone else had taken it by then.
pub fn work_saved(
    builder: &mut StepBuilder,
    task: TaskId,
    version: Option<u64>,
    end: &AgentEnd,
    saved: Saved,
    tip: Option<CommitId>,
) {
    let record = &builder.state()[task];
    if version != Some(record.version) {
        return;
    }
    if !record.is_held_by_run() {
        return follow_own_submit(builder, task, saved, tip);
    }
    let worker = Actor::new(record.holder_name().unwrap_or_default(), Role::Worker);
    let note = match &saved {
        Saved::Refused(why) | Saved::NeedsHuman(why) => format!("\nNot all its work is on the branch: {why}"),
        _ => String::new(),
    };
    match (end.end, saved) {
        // As the worker, so that what it reported is forgotten.
        (_, Saved::Lost) => moves::move_as(builder, &worker, task, Edge::Release, LOST.to_owned()),
        // A hook that was cut short has said nothing.
        (_, Saved::Impossible(_)) if builder.agenda.run.as_ref().is_some_and(|run| run.is_stopping()) => {
            moves::release_if_held(builder, Some(task), "the run was stopped");
        }
        (_, Saved::Impossible(why)) => {
            moves::release_if_held(builder, Some(task), &why);
            builder.halt(why);
        }
        (AttemptEnd::Done, Saved::Committed) => follow_done(builder, task, &worker, end, tip.is_some()),
        (AttemptEnd::Done, Saved::Refused(why)) => moves::fail_attempt(builder, task, why),
        (AttemptEnd::Done, Saved::NeedsHuman(why)) => moves::escalate(builder, task, why),
        (AttemptEnd::Blocked, _) => {
            moves::move_as(builder, &worker, task, Edge::Block, end.message_or("the worker gave no reason") + &note)
        }
        (AttemptEnd::NeedsHuman, _) => {
            let question = end.message_or("the worker asks for a human, without a question");
            moves::move_as(builder, &worker, task, Edge::Escalate, question + &note);
        }
        (AttemptEnd::Limit, _) => {
            moves::release_if_held(builder, Some(task), &end.message_or("the agent met its usage limit"))
        }
        (AttemptEnd::Denied, _) => {
            moves::release_if_held(builder, Some(task), &end.message_or("the agent has no access"))
        }
        (AttemptEnd::Interrupted, _) => {
            moves::release_if_held(builder, Some(task), &end.message_or("the run was stopped"))
        }
        (verdict @ (AttemptEnd::Approve | AttemptEnd::Rework), _) => {
            moves::fail_attempt(builder, task, format!("`{verdict}` is a manager's outcome; a worker reports `done`"));
        }
        (AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled, _) => {
            moves::fail_attempt(builder, task, end.message_or("the agent failed"));
        }
    }
}

fn follow_done(builder: &mut StepBuilder, task: TaskId, worker: &Actor, end: &AgentEnd, has_work: bool) {
    let record = &builder.state()[task];
    match &end.message {
        _ if record.is_outdated() => moves::release_if_held(builder, Some(task), OUTDATED),
        // What it has finished is taken up once they have ended.
        _ if record.open_subtasks > 0 && has_work => {
            moves::release_if_held(builder, Some(task), "its own work is done, and waits for the parts that it filed")
        }
        _ if record.open_subtasks > 0 => {
            moves::move_as(builder, worker, task, Edge::Release, "its worker has split it up".to_owned());
            builder.apply(|draft| draft.make_epic(task));
        }
        // A worker that changed nothing and says why needs a human. If it says nothing, the gates fail the attempt.
        Some(why) if !has_work => {
            moves::move_as(builder, worker, task, Edge::Escalate, format!("{NOTHING_TO_CHANGE}{why}"))
        }
        _ => {
            let version = record.version;
            if let Some(run) = &mut builder.agenda.run {
                run.to_submit.push((task, version));
            }
        }
    }
}

/// An agent that submitted over the socket may have gone on editing.
fn follow_own_submit(builder: &mut StepBuilder, task: TaskId, saved: Saved, tip: Option<CommitId>) {
    let record = &builder.state()[task];
    match saved {
        _ if record.status != Status::Review => {}
        Saved::Refused(why) => moves::fail_attempt(builder, task, why),
        Saved::NeedsHuman(why) => moves::escalate(builder, task, why),
        Saved::Committed if tip.as_ref() != record.delivery.submitted() => {
            moves::fail_attempt(builder, task, "the work has changed since it was submitted".to_owned());
        }
        _ => {}
    }
}

pub fn start_submits(builder: &mut StepBuilder) {
    while builder.has_free_test_slot()
        && let Some(run) = builder.agenda.run.as_mut().filter(|run| !run.is_stopping() && !run.to_submit.is_empty())
    {
        let (task, version) = run.to_submit.remove(0);
        let record = &builder.state()[task];
        if record.version != version {
            continue;
        }
        if record.is_outdated() {
            moves::release_if_held(builder, Some(task), OUTDATED);
        } else {
            builder
                .start(Sponsor::Run, Job::Judge { task, version, revision: record.revision, purpose: Purpose::Submit });
        }
    }
}

pub fn judged_for_submit(builder: &mut StepBuilder, task: TaskId, evidence: Evidence, red_base: Option<RedBase>) {
    if let Some(run) = &mut builder.agenda.run {
        run.forget_trouble(Some(task));
    }
    let record = &builder.state()[task];
    if record.is_outdated() {
        return moves::release_if_held(builder, Some(task), OUTDATED);
    }
    let worker = Actor::new(record.holder_name().unwrap_or_default(), Role::Worker);
    if evidence.verdict == Verdict::Fail {
        return moves::follow_failure(builder, task, evidence, red_base);
    }
    match builder.apply_as(&worker, |draft| draft.submit(task, None, Some(evidence.clone()))) {
        Ok(()) => reviews::approve_by_gates(builder, task, evidence),
        Err(refusal) => moves::escalate(builder, task, format!("it cannot be submitted: {refusal}")),
    }
}
