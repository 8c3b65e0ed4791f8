//! The ways in which a run gives a task back, fails it or hands it to a human.

use devrag_proto::{Edge, Evidence, TaskId};

use super::builder::StepBuilder;
use super::job::RedBase;
use crate::Actor;
use crate::refusal::list;

pub fn release_if_held(builder: &mut StepBuilder, task: Option<TaskId>, reason: &str) {
    if let Some(task) = task.filter(|task| builder.state()[*task].is_held_by_run()) {
        builder.apply(|draft| draft.take_because(task, Edge::Release, reason.to_owned()));
    }
}

pub fn escalate(builder: &mut StepBuilder, task: TaskId, reason: String) {
    builder.apply(|draft| draft.take_because(task, Edge::Escalate, reason));
}

/// The gates refuse the work. That is not its fault where the base fails the same commands.
pub fn follow_failure(builder: &mut StepBuilder, task: TaskId, evidence: Evidence, red_base: Option<RedBase>) {
    let record = &builder.state()[task];
    let has_newer_base =
        matches!(builder.tips.get(&builder.policy.base), Some(Ok(tip)) if !record.work.bases.contains(tip));
    match red_base {
        Some(RedBase::Now(why)) if !builder.may_fix_the_base() => {
            release_if_held(builder, Some(task), "the base does not pass as it is");
            return builder.halt(why);
        }
        // Its work is finished, so it is resumed on the newer base with no agent.
        Some(RedBase::AtTheFork) if has_newer_base && record.is_held_by_run() => {
            return release_if_held(builder, Some(task), "it was begun on a base that has been fixed since");
        }
        _ => {}
    }
    let findings = list(&evidence.findings, "\n");
    builder.apply(|draft| draft.record_evidence(task, evidence));
    fail_attempt(builder, task, findings);
}

pub fn fail_attempt(builder: &mut StepBuilder, task: TaskId, reason: String) {
    let max_attempts = builder.policy.max_attempts;
    builder.apply(|draft| draft.fail_attempt(task, reason, max_attempts));
}

pub fn move_as(builder: &mut StepBuilder, actor: &Actor, task: TaskId, edge: Edge, reason: String) {
    _ = builder.apply_as(actor, |draft| draft.take_because(task, edge, reason));
}
