//! What follows a planner: its document is filed, and goes on to the next phase, to its review, or back.

use devrag_proto::{AttemptEnd, Edge, Phase, Proposal, Role, Status, TaskId};

use super::builder::StepBuilder;
use super::job::{AgentEnd, Job, Sponsor};
use super::{budgets, moves};
use crate::refusal::list;
use crate::rules::OUTDATED;
use crate::{Actor, MovedBy, Running};

pub fn planner_ended(builder: &mut StepBuilder, task: TaskId, slot: u32, end: AgentEnd) {
    let Some(agent) = builder.state()[task].agent.running().cloned() else { return };
    budgets::note_agent_end(builder, &agent, &end);
    let Running { attempt, base, actor, moved_by, briefed_at, .. } = agent;
    builder.apply(|draft| draft.finish_attempt(task, end.end, end.message.clone(), end.usage));
    builder.start(Sponsor::Run, Job::Discard { slot, commit: base });
    budgets::note_reader(builder, task, &end);
    let (record, author) = (&builder.state()[task], Actor::new(actor, Role::Worker));
    match end.end {
        // Handing the task back over the socket counts, or an agent could do so for ever.
        _ if moved_by == MovedBy::ItsAgent && record.status == Status::Todo => {
            moves::fail_attempt(builder, task, "the planner gave the task back".to_owned())
        }
        _ if moved_by != MovedBy::Nobody => {}
        AttemptEnd::Done if attempt.phase == Phase::Synthesize => synthesized(builder, task, end),
        AttemptEnd::NeedsHuman | AttemptEnd::Blocked if attempt.phase == Phase::Synthesize => {
            builder.apply(|draft| draft.file_concern(task, end.message_or("the planner asks for a human")));
            synthesized(builder, task, end)
        }
        _ if attempt.phase == Phase::Synthesize => {}
        _ if record.revision > briefed_at => moves::release_if_held(builder, Some(task), OUTDATED),
        AttemptEnd::Done => written(builder, task, attempt.phase, &author, end),
        AttemptEnd::NeedsHuman => {
            moves::move_as(builder, &author, task, Edge::Escalate, end.message_or("the planner asks for a human"))
        }
        AttemptEnd::Blocked => {
            moves::move_as(builder, &author, task, Edge::Block, end.message_or("the planner gave no reason"))
        }
        AttemptEnd::Limit | AttemptEnd::Denied | AttemptEnd::Interrupted => {
            moves::release_if_held(builder, Some(task), &end.message_or("the run was stopped"))
        }
        AttemptEnd::Approve | AttemptEnd::Rework => {
            moves::fail_attempt(builder, task, "a planner reports `done`, with its document".to_owned())
        }
        AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled => {
            moves::fail_attempt(builder, task, end.message_or("the planner failed"))
        }
    }
}

fn synthesized(builder: &mut StepBuilder, task: TaskId, end: AgentEnd) {
    let (text, lifetime) = (end.document.or(end.message).unwrap_or_default(), builder.policy.lesson_secs);
    builder.apply(|draft| {
        draft.write_document(task, Phase::Synthesize, text, None)?;
        draft.propose_lessons(task, &end.lessons.unwrap_or_default())?;
        draft.learn_lessons(task, lifetime)
    });
}

fn written(builder: &mut StepBuilder, task: TaskId, phase: Phase, author: &Actor, end: AgentEnd) {
    let Some(text) = end.document.filter(|text| !text.trim().is_empty()) else {
        let why = "the planner gave no `document`; it must end with the outcome `done`, and the `document` in that";
        return moves::fail_attempt(builder, task, why.to_owned());
    };
    let proposal = end.linted.clone().and_then(Result::ok);
    _ = builder.apply_as(author, |draft| draft.write_document(task, phase, text, proposal));
    match end.linted {
        None => moves::release_if_held(builder, Some(task), "its research is done"),
        Some(Err(findings)) => moves::fail_attempt(builder, task, findings),
        Some(Ok(Proposal::Specification(specification))) if !specification.questions.is_empty() => {
            moves::move_as(builder, author, task, Edge::Escalate, list(specification.questions, "\n"))
        }
        Some(Ok(proposal)) => {
            _ = builder.apply_as(author, |draft| draft.submit_document(task));
            if let Proposal::Plan(plan) = proposal {
                follow_plan(builder, task, plan.tasks.len());
            }
        }
    }
}

/// A plan is a person's to approve, whatever `review.by` says.
fn follow_plan(builder: &mut StepBuilder, goal: TaskId, tasks: usize) {
    if builder.state()[goal].planning.as_ref().and_then(|planning| planning.goal).is_some_and(|goal| goal.is_approved) {
        approve(builder, &Actor::daemon(), goal);
    } else {
        let tasks = if tasks == 1 { "one task".to_owned() } else { format!("{tasks} tasks") };
        moves::escalate(builder, goal, format!("its plan has {tasks}, and waits for your approval"));
    }
}

pub fn approve(builder: &mut StepBuilder, actor: &Actor, task: TaskId) {
    if let Err(refusal) = builder.apply_as(actor, |draft| draft.approve_document(task)) {
        moves::escalate(builder, task, format!("it cannot be approved: {refusal}"));
    }
}
