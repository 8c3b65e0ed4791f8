//! Flagged findings, and the phases of a TDD task.

use devrag_proto::{Finding, Gate};
use serde_json::json;

use super::*;

fn approve_accepting(
    world: &mut World,
    actor: &Actor,
    id: TaskId,
    evidence: Evidence,
    accepted: &[(&str, &str)],
) -> Result<(), ErrorKind> {
    let accepted = accepted.iter().map(|&(name, why)| (name.into(), why.into())).collect();
    let approval = Approval { accepted, ..world.approval(id, evidence) };
    world.apply(actor, |draft| draft.approve(approval))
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
        assert_eq!(approve_accepting(&mut world, &actor, id, flagged.clone(), accepted), Err(refusal));
    }
    approve_accepting(&mut world, &manager(), id, flagged, &both).unwrap();
    assert!(world.state[id].delivery.queued().is_some() && world.state[id].open_flags().next().is_none());
}

#[test]
fn no_phase_of_a_tdd_task_can_be_skipped() {
    let mut world = World::default();
    let id = world.task();
    world.act(&human(), id, update(json!({"tdd": true}))).unwrap();
    let submit = |evidence| Action::Submit { lease: None, evidence: Some(Box::new(evidence)) };
    let red = Evidence { stage: Stage::Red, ..evidence('a', Verdict::Pass) };
    let green = Evidence { stage: Stage::Green { red: commit('a') }, ..evidence('b', Verdict::Pass) };

    world.take(&worker(), id, Edge::Claim).unwrap();
    world.act(&worker(), id, Action::RecordBranch("topic".parse().unwrap())).unwrap();
    assert_eq!(world.act(&worker(), id, submit(green.clone())), Err(ErrorKind::GateError));
    world.act(&worker(), id, submit(red.clone())).unwrap();
    assert_eq!(world.take(&human(), id, Edge::Validate), Err(ErrorKind::GateError));
    world.approve(&manager(), id, red.clone()).unwrap();
    assert_eq!((world.status(id), world.state[id].work.red.clone()), (Status::Todo, Some(commit('a'))));

    assert!(!world.state[id].has_outdated_tests());
    world.act(&human(), id, update(json!({"body": "The opposite"}))).unwrap();
    assert!(world.state[id].has_outdated_tests());

    world.take(&worker(), id, Edge::Claim).unwrap();
    assert_eq!(world.act(&worker(), id, submit(red)), Err(ErrorKind::GateError));
    world.act(&worker(), id, submit(green.clone())).unwrap();
    world.approve(&manager(), id, green).unwrap();
    assert!(world.state[id].delivery.queued().is_some());
}
