use devrag_proto::ErrorKind::*;
use devrag_proto::{LeaseId, MergeFailure, Phase, RunEnd};

use super::*;

fn fail_merge(cause: MergeFailure, resolve_once: bool) -> Action {
    Action::FailMerge { cause, reason: "in a.txt".into(), max_attempts: 3, resolve_once }
}

#[test]
fn a_lapsed_lease_is_fenced_off() {
    let mut world = World::default();
    let id = world.task();
    world.act(&worker(), id, Action::Claim { ttl_secs: Some(60) }).unwrap();
    let stale = Some(LeaseId(world.state.seq()));
    assert_eq!(world.take(&worker(), id, Edge::Claim), Err(ClaimConflictError));
    world.now = world.now.plus_secs(59);
    world.try_to(&Actor::daemon(), Command::ExpireLeases).unwrap();
    assert_eq!(world.status(id), Status::InProgress);
    world.now = world.now.plus_secs(1);
    world.try_to(&Actor::daemon(), Command::ExpireLeases).unwrap();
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
    assert_eq!(world.act(&manager(), id, approve(evidence('b', Verdict::Pass), None)), Err(GateError));
    assert_eq!(world.act(&human(), id, approve(evidence('a', Verdict::Fail), None)), Err(GateError));
    let submitter = Actor::new("w1", Role::Manager);
    assert_eq!(world.act(&submitter, id, approve(evidence('a', Verdict::Pass), None)), Err(RoleError));
    world.act(&manager(), id, approve(evidence('b', Verdict::Pass), Some(commit('b')))).unwrap();
    assert_eq!(world.take(&human(), id, Edge::Cancel), Err(TaskBusyError));
    assert_eq!(world.act(&human(), id, Action::Comment("Nearly there".into())), Ok(()));
    world.act(&Actor::daemon(), id, Action::PrepareMerge { candidate: commit('c'), verified: true }).unwrap();
    world.act(&manager(), id, Action::FinishMerge { commit: commit('c') }).unwrap();
    assert_eq!((world.status(id), world.state[id].verified), (Status::Done, true));
}

#[test]
fn only_a_human_approves_untested_work_and_the_approval_outlasts_a_wait() {
    let mut world = World::default();
    let id = world.submitted();
    let untested = || approve(Evidence { tests: Tests::default(), ..evidence('a', Verdict::Pass) }, None);
    assert_eq!(world.act(&manager(), id, untested()), Err(GateError));
    assert_eq!(world.act(&Actor::daemon(), id, untested()), Err(GateError));
    world.act(&human(), id, untested()).unwrap();
    world.act(&Actor::daemon(), id, fail_merge(MergeFailure::Waiting, false)).unwrap();
    assert!(world.state[id].waiting);
    assert_eq!(world.act(&Actor::daemon(), id, untested()), Ok(()));
}

#[test]
fn a_worker_gets_one_try_at_a_conflict_where_config_allows() {
    let mut world = World::default();
    let id = world.submitted();
    for expected in [Status::Todo, Status::Devreview] {
        world.act(&manager(), id, approve(evidence('a', Verdict::Pass), None)).unwrap();
        world.act(&Actor::daemon(), id, fail_merge(MergeFailure::Conflict, true)).unwrap();
        assert_eq!((world.status(id), world.state[id].needs_base, world.state[id].failures), (expected, true, 0));
        if expected == Status::Todo {
            world.take(&worker(), id, Edge::Claim).unwrap();
            let submit = Action::Submit { lease: None, evidence: Some(evidence('a', Verdict::Pass)) };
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
        world.act(&Actor::daemon(), id, Action::FailAttempt { reason: "red".into(), max_attempts: 2 }).unwrap();
        assert_eq!(world.status(id), expected);
    }
    world.take(&human(), id, Edge::Unblock).unwrap();
    assert_eq!(world.state[id].failures, 0);
}

#[test]
fn recovery_frees_what_the_run_held_and_nothing_else() {
    let mut world = World::default();
    let (attempted, claimed) = (world.task(), world.task());
    world.try_to(&human(), Command::StartRun { workers: 1, warnings: Vec::new() }).unwrap();
    assert_eq!(world.try_to(&human(), Command::StartRun { workers: 1, warnings: Vec::new() }), Err(RunActiveError));
    world.act(&worker(), attempted, Action::StartAttempt { phase: Phase::Work, slot: 1, base: commit('0') }).unwrap();
    world.take(&human(), claimed, Edge::Claim).unwrap();
    world.now = world.now.plus_secs(3600);
    world.try_to(&Actor::daemon(), Command::Recover).unwrap();
    assert_eq!([attempted, claimed].map(|id| world.status(id)), [Status::Todo, Status::InProgress]);
    assert_eq!(world.state.run().unwrap().end, Some(RunEnd::Crashed));
    world.try_to(&human(), Command::StartRun { workers: 2, warnings: Vec::new() }).unwrap();
    let run = world.state.active_run().unwrap();
    assert_eq!((run.number, run.active_millis, world.state[attempted].failures), (1, 0, 0));
}
