//! Random commands from random actors, checked after each against the rules as the manual states them.
//! Runs and merges are left to the simulation.

use std::collections::BTreeSet;

use devrag_proto::Change;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;
use crate::{Authority, EDGES, Record};

fn any_id() -> impl Strategy<Value = TaskId> + Clone {
    (1..7u32).prop_map(TaskId)
}

fn any_actor() -> impl Strategy<Value = Actor> {
    let authority = Authority::Spawned { role: Role::Worker, task: Some(TaskId(1)) };
    select(vec![human(), human(), human(), manager(), worker(), Actor { name: "w1".into(), authority }])
}

fn any_kind() -> impl Strategy<Value = Kind> {
    select(vec![Kind::Task, Kind::Task, Kind::Epic])
}

fn any_action() -> impl Strategy<Value = Action> {
    let evidence =
        || select(vec![Verdict::Pass, Verdict::Pass, Verdict::Fail]).prop_map(|verdict| evidence('a', verdict));
    prop_oneof![
        8 => select(EDGES.iter().map(|rule| rule.edge).collect::<Vec<_>>()).prop_map(|edge| Action::take(edge, "why")),
        3 => proptest::option::of(1..20u32).prop_map(|ttl_secs| Action::Claim { ttl_secs }),
        4 => proptest::option::of(evidence()).prop_map(|evidence| Action::Submit { lease: None, evidence: evidence.map(Box::new) }),
        2 => any_id().prop_map(|need| update(json!({"add_needs": [need]}))),
        2 => any_id().prop_map(|child| Action::AddSubtasks(vec![child])),
        1 => any_id().prop_map(|need| update(json!({"remove_needs": [need], "no_parent": true}))),
        1 => (any_kind(), 0..5u8).prop_map(|(kind, priority)| update(json!({"kind": kind, "priority": priority}))),
        1 => Just(Action::RecordBranch("topic".parse().unwrap())),
        1 => Just(Action::Assign(Some("w1".into()))),
        1 => Just(Action::Renew { lease: None, ttl_secs: Some(5) }),
    ]
}

fn any_step() -> impl Strategy<Value = (Actor, Command)> {
    let create = (any_kind(), proptest::option::of(any_id()), proptest::collection::vec(any_id(), 0..2))
        .prop_map(|(kind, parent, needs)| Command::Create { spec: spec(kind), parent, needs });
    prop_oneof![
        2 => (any_actor(), create),
        16 => (any_actor(), (any_id(), any_action()).prop_map(|(id, action)| Command::On(id, action))),
    ]
}

/// What must end before the task can: its subtasks, and all that it and its ancestors need.
fn prerequisites(state: &State, record: &Record) -> Vec<TaskId> {
    let subtasks = state.records().filter(|other| other.parent == Some(record.id)).map(|other| other.id);
    let lineage = state.lineage(record.id).take(state.records().count());
    subtasks.chain(lineage.flat_map(|record| record.needs.clone())).collect()
}

fn check(state: &State) {
    for record in state.records() {
        let open_subtask = state.records().any(|other| other.parent == Some(record.id) && other.status.is_open());
        let met = state.lineage(record.id).flat_map(|it| &it.needs).all(|need| state[*need].status == Status::Done);
        let ready = record.status == Status::Todo && record.spec.kind != Kind::Epic && !open_subtask && met;
        assert_eq!(state.having(&Facet::Ready).any(|it| it.id == record.id), ready);
        assert!(state.having(&Facet::Status(record.status)).any(|it| it.id == record.id));
        assert!(record.status != Status::Done || !open_subtask);
        assert_eq!(record.lease.is_some(), record.status == Status::InProgress);
        assert!(record.delivery.queued().is_none() || matches!(record.status, Status::Review | Status::Devreview));
    }
    assert_eq!(state.counts().values().sum::<usize>(), state.records().count());

    let mut can_end = BTreeSet::new();
    while let Some(next) = state.records().find(|record| {
        !can_end.contains(&record.id) && prerequisites(state, record).iter().all(|id| can_end.contains(id))
    }) {
        can_end.insert(next.id);
    }
    assert_eq!(can_end.len(), state.records().count(), "some task waits for itself");
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_invalid_state_is_reachable_and_replay_equals_live(steps in proptest::collection::vec(any_step(), 50..250)) {
        let mut world = World::default();
        for (actor, command) in steps {
            world.now = world.now.plus_secs(1);
            let expiry = crate::record(&world.state, crate::Fact::TimePassed, world.now).unwrap();
            world.state = expiry.state;
            world.log.extend(expiry.events);
            if world.try_to(&actor, command).is_ok() {
                check(&world.state);
            }
        }
        let mut replayed = State::default();
        for event in &world.log {
            if let Change::TaskTransitioned(step) = &event.change {
                prop_assert!(EDGES.iter().any(|it| it.edge == step.edge && it.from.contains(&step.from) && it.to == step.to));
                if step.edge == Edge::Approve {
                    let record = &replayed[event.task.unwrap()];
                    prop_assert!(record.work.branch.is_none() || record.delivery.merged().is_some(), "approved without a merge");
                }
            }
            replayed.apply(&serde_json::from_str(&serde_json::to_string(event).unwrap()).unwrap()).unwrap();
        }
        prop_assert_eq!(replayed, world.state);
    }
}
