//! The ways in which a run gives a task back, fails it or hands it to a human.

use devrag_proto::{Edge, Evidence, TaskId};

use super::job::RedBase;
use super::planner::Planner;
use crate::Actor;
use crate::refusal::list;

pub fn release_if_held(planner: &mut Planner, task: Option<TaskId>, reason: &str) {
    if let Some(task) = task.filter(|task| planner.state()[*task].is_held_by_run()) {
        planner.apply(|draft| draft.take_because(task, Edge::Release, reason.to_owned()));
    }
}

pub fn escalate(planner: &mut Planner, task: TaskId, reason: String) {
    planner.apply(|draft| draft.take_because(task, Edge::Escalate, reason));
}

/// The gates refuse the work. That is not its fault where the base fails the same commands.
pub fn follow_failure(planner: &mut Planner, task: TaskId, evidence: Evidence, red_base: Option<RedBase>) {
    let record = &planner.state()[task];
    let has_newer_base =
        matches!(planner.tips.get(&planner.policy.base), Some(Ok(tip)) if !record.work.bases.contains(tip));
    match red_base {
        Some(RedBase::Now(why)) if !planner.may_fix_the_base() => {
            release_if_held(planner, Some(task), "the base does not pass as it is");
            return planner.halt(why);
        }
        // Its work is finished, so it is resumed on the newer base with no agent.
        Some(RedBase::AtTheFork) if has_newer_base && record.is_held_by_run() => {
            return release_if_held(planner, Some(task), "it was begun on a base that has been fixed since");
        }
        _ => {}
    }
    let findings = list(&evidence.findings, "\n");
    planner.apply(|draft| draft.record_evidence(task, evidence));
    fail_attempt(planner, task, findings);
}

pub fn fail_attempt(planner: &mut Planner, task: TaskId, reason: String) {
    let max_attempts = planner.policy.max_attempts;
    planner.apply(|draft| draft.fail_attempt(task, reason, max_attempts));
}

pub fn move_as(planner: &mut Planner, actor: &Actor, task: TaskId, edge: Edge, reason: String) {
    _ = planner.apply_as(actor, |draft| draft.take_because(task, edge, reason));
}
