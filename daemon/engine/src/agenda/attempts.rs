//! What follows a worker: its work is saved, the gates judge it, and it is submitted or the attempt fails.

use devrag_proto::{AttemptEnd, CommitId, Edge, Evidence, Phase, Role, Status, TaskId, Verdict};

use super::job::{AgentEnd, Job, Purpose, RedBase, Sponsor};
use super::planner::Planner;
use super::{budgets, moves, reviews};
use crate::rules::OUTDATED;
use crate::{Actor, MovedBy, Saved};

pub const NOTHING_TO_CHANGE: &str = "its worker says that nothing is left to change: ";
const LOST: &str = "its checkout was deleted during the attempt";

pub fn agent_ended(planner: &mut Planner, task: TaskId, slot: u32, phase: Phase, mut end: AgentEnd) {
    let Some(agent) = planner.state()[task].agent.running().cloned() else { return };
    let role = if phase.is_work() { Role::Worker } else { Role::Manager };
    if agent.is_steered && end.end == AttemptEnd::Interrupted {
        end.message = Some("it was steered, and starts again with the correction".to_owned());
    }
    budgets::note_agent_end(planner, &agent, &end);
    planner.apply(|draft| draft.finish_attempt(task, end.end, end.message.clone(), end.usage));
    let record = &planner.state()[task];
    let is_current = record.revision < agent.briefed_at;

    // A manager that approves the tests of a TDD task makes it `todo` too.
    let has_frozen_tests = role == Role::Manager && record.delivery.submitted().is_none();
    // Handing the task back over the socket counts, or an agent could do so for ever.
    if agent.moved_by == MovedBy::ItsAgent && record.status == Status::Todo && !has_frozen_tests {
        let reason = record.reason.clone().unwrap_or_else(|| format!("the {role} gave the task back"));
        moves::fail_attempt(planner, task, reason);
    }
    if role == Role::Manager {
        let commit =
            planner.state()[task].work.evidence.as_ref().map_or(agent.base, |evidence| evidence.commit.clone());
        planner.start(Sponsor::Run, Job::Discard { slot, commit });
        budgets::note_reader(planner, task, &end);
        match phase {
            _ if agent.moved_by != MovedBy::Nobody || !is_current => {}
            Phase::Challenge => reviews::follow_challenger(planner, task, end),
            _ => reviews::follow_verdict(planner, task, &Actor::new(agent.actor, role), end),
        }
    } else {
        if end.end == AttemptEnd::Done && !end.proof.is_empty() && is_current {
            planner.apply(|draft| draft.claim_proof(task, end.proof.clone()));
        }
        if let Some(lessons) = end.lessons.as_ref().filter(|_| end.end == AttemptEnd::Done && is_current) {
            planner.apply(|draft| draft.propose_lessons(task, lessons));
        }
        // Whatever has become of the task, the work is kept.
        let version = (agent.moved_by != MovedBy::SomeoneElse).then_some(planner.state()[task].version);
        planner.start(Sponsor::Run, Job::Save { task, slot, end: Box::new(end), version });
    }
}

pub fn note_worker(planner: &mut Planner, task: TaskId, end: &AgentEnd, saved: &Saved, changed: bool) {
    match end.end {
        _ if end.end.is_cut_short() => {}
        _ if *saved == Saved::Lost => budgets::feed_breaker(planner, Role::Worker, task, Some(LOST.to_owned())),
        _ if end.is_breakdown() && !changed => {
            budgets::feed_breaker(planner, Role::Worker, task, Some(end.message_or("")))
        }
        _ => budgets::feed_breaker(planner, Role::Worker, task, None),
    }
}

pub fn resumed(planner: &mut Planner, task: TaskId, version: u64, saved: Saved, tip: Option<CommitId>) {
    // Work that was finished and is not there has gone with its checkout.
    let saved = if tip.is_none() && saved == Saved::Committed { Saved::Lost } else { saved };
    work_saved(planner, task, Some(version), &AgentEnd::bare(AttemptEnd::Done, None), saved, tip);
}

/// `version` is the task's when its agent ended, unless someone else had taken it by then.
pub fn work_saved(
    planner: &mut Planner,
    task: TaskId,
    version: Option<u64>,
    end: &AgentEnd,
    saved: Saved,
    tip: Option<CommitId>,
) {
    let record = &planner.state()[task];
    if version != Some(record.version) {
        return;
    }
    if !record.is_held_by_run() {
        return follow_own_submit(planner, task, saved, tip);
    }
    let worker = Actor::new(record.holder_name().unwrap_or_default(), Role::Worker);
    let note = match &saved {
        Saved::Refused(why) | Saved::NeedsHuman(why) => format!("\nNot all its work is on the branch: {why}"),
        _ => String::new(),
    };
    match (end.end, saved) {
        // As the worker, so that what it reported is forgotten.
        (_, Saved::Lost) => moves::move_as(planner, &worker, task, Edge::Release, LOST.to_owned()),
        // A hook that was cut short has said nothing.
        (_, Saved::Impossible(_)) if planner.agenda.run.as_ref().is_some_and(|run| run.is_stopping()) => {
            moves::release_if_held(planner, Some(task), "the run was stopped");
        }
        (_, Saved::Impossible(why)) => {
            moves::release_if_held(planner, Some(task), &why);
            planner.halt(why);
        }
        (AttemptEnd::Done, Saved::Committed) => follow_done(planner, task, &worker, end, tip.is_some()),
        (AttemptEnd::Done, Saved::Refused(why)) => moves::fail_attempt(planner, task, why),
        (AttemptEnd::Done, Saved::NeedsHuman(why)) => moves::escalate(planner, task, why),
        (AttemptEnd::Blocked, _) => {
            moves::move_as(planner, &worker, task, Edge::Block, end.message_or("the worker gave no reason") + &note)
        }
        (AttemptEnd::NeedsHuman, _) => {
            let question = end.message_or("the worker asks for a human, without a question");
            moves::move_as(planner, &worker, task, Edge::Escalate, question + &note);
        }
        (AttemptEnd::Limit, _) => {
            moves::release_if_held(planner, Some(task), &end.message_or("the agent met its usage limit"))
        }
        (AttemptEnd::Denied, _) => {
            moves::release_if_held(planner, Some(task), &end.message_or("the agent has no access"))
        }
        (AttemptEnd::Interrupted, _) => {
            moves::release_if_held(planner, Some(task), &end.message_or("the run was stopped"))
        }
        (verdict @ (AttemptEnd::Approve | AttemptEnd::Rework), _) => {
            moves::fail_attempt(planner, task, format!("`{verdict}` is a manager's outcome; a worker reports `done`"));
        }
        (AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled, _) => {
            moves::fail_attempt(planner, task, end.message_or("the agent failed"));
        }
    }
}

fn follow_done(planner: &mut Planner, task: TaskId, worker: &Actor, end: &AgentEnd, has_work: bool) {
    let record = &planner.state()[task];
    match &end.message {
        _ if record.is_outdated() => moves::release_if_held(planner, Some(task), OUTDATED),
        // What it has finished is taken up once they have ended.
        _ if record.open_subtasks > 0 && has_work => {
            moves::release_if_held(planner, Some(task), "its own work is done, and waits for the parts that it filed")
        }
        _ if record.open_subtasks > 0 => {
            moves::move_as(planner, worker, task, Edge::Release, "its worker has split it up".to_owned());
            planner.apply(|draft| draft.make_epic(task));
        }
        // With no word of why, the gates refuse it.
        Some(why) if !has_work => {
            moves::move_as(planner, worker, task, Edge::Escalate, format!("{NOTHING_TO_CHANGE}{why}"))
        }
        _ => {
            let version = record.version;
            planner.agenda.run.iter_mut().for_each(|run| run.to_submit.push((task, version)));
        }
    }
}

/// An agent that submitted over the socket may have gone on editing.
fn follow_own_submit(planner: &mut Planner, task: TaskId, saved: Saved, tip: Option<CommitId>) {
    let record = &planner.state()[task];
    match saved {
        _ if record.status != Status::Review => {}
        Saved::Refused(why) => moves::fail_attempt(planner, task, why),
        Saved::NeedsHuman(why) => moves::escalate(planner, task, why),
        Saved::Committed if tip.as_ref() != record.delivery.submitted() => {
            moves::fail_attempt(planner, task, "the work has changed since it was submitted".to_owned());
        }
        _ => {}
    }
}

pub fn start_submits(planner: &mut Planner) {
    while planner.has_free_test_slot()
        && let Some(run) = planner.agenda.run.as_mut().filter(|run| !run.is_stopping() && !run.to_submit.is_empty())
    {
        let (task, version) = run.to_submit.remove(0);
        let record = &planner.state()[task];
        if record.version != version {
            continue;
        }
        if record.is_outdated() {
            moves::release_if_held(planner, Some(task), OUTDATED);
        } else {
            planner
                .start(Sponsor::Run, Job::Judge { task, version, revision: record.revision, purpose: Purpose::Submit });
        }
    }
}

pub fn judged_for_submit(planner: &mut Planner, task: TaskId, evidence: Evidence, red_base: Option<RedBase>) {
    planner.agenda.run.iter_mut().for_each(|run| run.forget_trouble(Some(task)));
    let record = &planner.state()[task];
    if record.is_outdated() {
        return moves::release_if_held(planner, Some(task), OUTDATED);
    }
    let worker = Actor::new(record.holder_name().unwrap_or_default(), Role::Worker);
    if evidence.verdict == Verdict::Fail {
        return moves::follow_failure(planner, task, evidence, red_base);
    }
    match planner.apply_as(&worker, |draft| draft.submit(task, None, Some(evidence.clone()))) {
        Ok(()) => reviews::approve_by_gates(planner, task, evidence),
        Err(refusal) => moves::escalate(planner, task, format!("it cannot be submitted: {refusal}")),
    }
}
