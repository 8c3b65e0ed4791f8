//! Flagged findings, and the phases of a TDD task.

use devrag_proto::{Finding, Gate};
use serde_json::json;

use super::*;

fn accepting(evidence: Evidence, accepted: &[(&str, &str)]) -> Action {
    let Action::Approve(landing) = approve(evidence, None) else { unreachable!() };
    Action::Approve(Box::new(Landing {
        accepted: accepted.iter().map(|&(a, b)| (a.into(), b.into())).collect(),
        ..*landing
    }))
}

#[test]
fn each_flag_is_accepted_by_name_and_with_a_reason() {
    let mut world = World::default();
    let id = world.submitted();
    let findings = vec![Finding::flag(Gate::Harness, "a"), Finding::flag(Gate::Scope, "b")];
    let flagged = Evidence { findings, ..evidence('a', Verdict::Flagged) };
    let both = [("harness", "meant"), ("scope", "meant")];
    for (actor, accepted, refusal) in [
        (human(), &both[..1], ErrorKind::GateError),
        (human(), &[both[0], ("scope", " ")], ErrorKind::UsageError),
        (human(), &[both[0], both[1], ("typo", "meant")], ErrorKind::UsageError),
        (worker(), &both, ErrorKind::RoleError),
    ] {
        assert_eq!(world.act(&actor, id, accepting(flagged.clone(), accepted)), Err(refusal));
    }
    world.act(&manager(), id, accepting(flagged, &both)).unwrap();
    assert!(world.state[id].merging.is_some() && world.state[id].open_flags().next().is_none());
}

#[test]
fn no_phase_of_a_tdd_task_can_be_skipped() {
    let mut world = World::default();
    let id = world.task();
    world.act(&human(), id, update(json!({"tdd": true}))).unwrap();
    let submit = |evidence| Action::Submit { lease: None, evidence: Some(evidence) };
    let red = Evidence { stage: Stage::Red, ..evidence('a', Verdict::Pass) };
    let green = Evidence { stage: Stage::Green { red: commit('a') }, ..evidence('b', Verdict::Pass) };

    world.take(&worker(), id, Edge::Claim).unwrap();
    world.act(&worker(), id, Action::RecordBranch("topic".parse().unwrap())).unwrap();
    assert_eq!(world.act(&worker(), id, submit(green.clone())), Err(ErrorKind::GateError));
    world.act(&worker(), id, submit(red.clone())).unwrap();
    assert_eq!(world.take(&human(), id, Edge::Validate), Err(ErrorKind::GateError));
    world.act(&manager(), id, approve(red.clone(), None)).unwrap();
    assert_eq!((world.status(id), world.state[id].red.clone()), (Status::Todo, Some(commit('a'))));

    world.take(&worker(), id, Edge::Claim).unwrap();
    assert_eq!(world.act(&worker(), id, submit(red)), Err(ErrorKind::GateError));
    world.act(&worker(), id, submit(green.clone())).unwrap();
    world.act(&manager(), id, approve(green, None)).unwrap();
    assert!(world.state[id].merging.is_some());
}
