use devrag_proto::ErrorKind::*;
use devrag_proto::{LeaseId, MergeFailure, Phase, RunEnd};

use super::*;
use crate::{Agenda, MergeCommit, Tips, next};

fn fail_merge(world: &mut World, id: TaskId, cause: MergeFailure) {
    let policy = Policy { resolve_conflicts: true, ..Policy::default() };
    world.apply(&Actor::daemon(), |draft| draft.fail_merge(id, cause, "in a.txt".into(), &policy)).unwrap();
}

#[test]
fn a_lapsed_lease_is_fenced_off() {
    let mut world = World::default();
    let id = world.task();
    world.act(&worker(), id, Action::Claim { ttl_secs: Some(60) }).unwrap();
    let stale = Some(LeaseId(world.state.seq()));
    assert_eq!(world.take(&worker(), id, Edge::Claim), Err(ClaimConflictError));
    world.now = world.now.plus_secs(59);
    world.state = crate::record(&world.state, crate::Fact::TimePassed, world.now).unwrap().state;
    assert_eq!(world.status(id), Status::InProgress);
    world.now = world.now.plus_secs(1);
    world.state = crate::record(&world.state, crate::Fact::TimePassed, world.now).unwrap().state;
    world.try_to(&worker(), Command::ClaimNext { ttl_secs: None }).unwrap();
    assert_eq!(world.act(&worker(), id, Action::Submit { lease: stale, evidence: None }), Err(LeaseLostError));
    assert_eq!(world.act(&worker(), id, Action::Renew { lease: stale, ttl_secs: None }), Err(LeaseLostError));
    assert_eq!(world.act(&worker(), id, Action::Submit { lease: None, evidence: None }), Ok(()));
}

#[test]
fn an_assignment_binds_and_a_past_claim_does_not() {
    let mut world = World::default();
    let (assigned, released) = (world.task(), world.task());
    world.act(&manager(), assigned, Action::Assign(Some("w2".into()))).unwrap();
    assert_eq!(world.take(&worker(), assigned, Edge::Claim), Err(ClaimConflictError));
    world.try_to(&worker(), Command::ClaimNext { ttl_secs: None }).unwrap();
    assert_eq!(world.state[released].assignee(), Some("w1"));
    world.take(&worker(), released, Edge::Release).unwrap();
    assert_eq!(world.state[released].assignee(), None);
    assert_eq!(world.take(&human(), released, Edge::Claim), Ok(()));
}

#[test]
fn an_approval_is_for_the_commit_that_was_reviewed() {
    let mut world = World::default();
    let id = world.submitted();
    assert_eq!(world.take(&manager(), id, Edge::Approve), Err(GateError));
    assert_eq!(world.approve(&manager(), id, evidence('b', Verdict::Pass)), Err(GateError));
    assert_eq!(world.approve(&human(), id, evidence('a', Verdict::Fail)), Err(GateError));
    let submitter = Actor::new("w1", Role::Manager);
    assert_eq!(world.approve(&submitter, id, evidence('a', Verdict::Pass)), Err(RoleError));
    let naming_it = Approval { reviewed: Some(commit('b')), ..world.approval(id, evidence('b', Verdict::Pass)) };
    world.apply(&manager(), |draft| draft.approve(naming_it)).unwrap();
    assert_eq!(world.take(&manager(), id, Edge::Rework), Err(TaskBusyError));
    assert_eq!(world.act(&human(), id, Action::Comment("Nearly there".into())), Ok(()));
    let merged = MergeCommit { commit: commit('c'), verified: true, batch_head: None };
    world.apply(&Actor::daemon(), |draft| draft.prepare_merge(id, merged.clone())).unwrap();
    assert_eq!(world.take(&human(), id, Edge::Cancel), Err(TaskBusyError));
    world.apply(&Actor::daemon(), |draft| draft.finish_merge(id, merged, &crate::Policy::default())).unwrap();
    assert_eq!((world.status(id), world.state.task(id).unwrap().verified), (Status::Done, true));
}

#[test]
fn only_a_human_approves_untested_work_and_the_approval_outlasts_a_wait() {
    let mut world = World::default();
    let id = world.submitted();
    let untested = || Evidence { tests: Tests::default(), ..evidence('a', Verdict::Pass) };
    assert_eq!(world.approve(&manager(), id, untested()), Err(GateError));
    assert_eq!(world.approve(&Actor::daemon(), id, untested()), Err(GateError));
    world.approve(&human(), id, untested()).unwrap();
    fail_merge(&mut world, id, MergeFailure::Waiting);
    assert!(world.state[id].delivery.is_waiting());
    assert_eq!(world.approve(&Actor::daemon(), id, untested()), Ok(()));
}

#[test]
fn a_worker_gets_one_try_at_a_conflict_where_config_allows() {
    let mut world = World::default();
    let id = world.submitted();
    for expected in [Status::Todo, Status::Devreview] {
        world.approve(&manager(), id, evidence('a', Verdict::Pass)).unwrap();
        fail_merge(&mut world, id, MergeFailure::Conflict);
        assert_eq!((world.status(id), world.state[id].work.needs_base, world.state[id].failures), (expected, true, 0));
        if expected == Status::Todo {
            world.take(&worker(), id, Edge::Claim).unwrap();
            let submit = Action::Submit { lease: None, evidence: Some(evidence('a', Verdict::Pass).into()) };
            world.act(&worker(), id, submit).unwrap();
        }
    }
}

#[test]
fn spent_attempts_block_a_task_until_a_human_starts_the_count_afresh() {
    let mut world = World::default();
    let id = world.task();
    for expected in [Status::Todo, Status::Blocked] {
        world.take(&worker(), id, Edge::Claim).unwrap();
        world.apply(&Actor::daemon(), |draft| draft.fail_attempt(id, "red".into(), 2)).unwrap();
        assert_eq!(world.status(id), expected);
    }
    world.take(&human(), id, Edge::Unblock).unwrap();
    assert_eq!(world.state[id].failures, 0);
}

#[test]
fn recovery_frees_what_the_run_held_and_nothing_else() {
    let mut world = World::default();
    let (attempted, claimed) = (world.task(), world.task());
    world.apply(&human(), |draft| draft.start_run(1, Vec::new(), false)).unwrap();
    assert_eq!(world.apply(&human(), |draft| draft.start_run(1, Vec::new(), false)), Err(RunActiveError));
    world.apply(&worker(), |draft| draft.start_attempt(attempted, Phase::Work, 1, commit('0'), false)).unwrap();
    world.take(&human(), claimed, Edge::Claim).unwrap();
    world.now = world.now.plus_secs(3600);
    let step = next(&world.state, &Agenda::default(), (&Policy::default(), &Tips::new()), None, world.now);
    world.state = step.unwrap().decision.state;
    assert_eq!([attempted, claimed].map(|id| world.status(id)), [Status::Todo, Status::InProgress]);
    assert_eq!(world.state.run().unwrap().end, Some(RunEnd::Crashed));
    world.apply(&human(), |draft| draft.start_run(2, Vec::new(), false)).unwrap();
    let run = world.state.active_run().unwrap();
    assert_eq!((run.number, run.active_millis, world.state[attempted].failures), (1, 0, 0));
}

#[test]
fn an_approval_does_not_outlive_what_the_task_asked_for() {
    let mut world = World::default();
    let id = world.submitted();
    let early = world.approval(id, evidence('a', Verdict::Pass));
    world.approve(&manager(), id, evidence('a', Verdict::Pass)).unwrap();
    fail_merge(&mut world, id, MergeFailure::Waiting);
    world.act(&human(), id, update(serde_json::json!({"priority": 0}))).unwrap();
    assert!(world.state[id].delivery.approved().is_some());
    world.act(&human(), id, update(serde_json::json!({"body": "Also zebras"}))).unwrap();
    assert!(world.state[id].delivery.approved().is_none());
    assert_eq!(world.apply(&manager(), |draft| draft.approve(early)), Err(GateError));
}
