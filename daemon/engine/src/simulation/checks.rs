//! The promises, each checked against the world's own record of what happened.

use devrag_proto::{AttemptEnd, Change, CommitId, Event, Role, Status};

use super::world::World;
use crate::{Job, Record, ReviewBy, State};

/// The base is about to move.
pub fn landing(world: &World, from: &CommitId, to: &CommitId) {
    let has_passed = world.passed.iter().any(|(commit, since)| commit == to && world.repo.contains(from, since));
    assert!(has_passed && world.repo.passes(to), "the base moves to a commit that has not passed");
    let commits: Vec<_> = std::iter::successors(Some(to), |child| world.repo.parent(child))
        .take_while(|commit| *commit != from)
        .collect();
    assert!(commits.len() <= world.policy.batch_size, "more commits share a test run than a batch holds");
    for commit in commits {
        let work = world.repo.work(commit);
        let task = work.task.unwrap();
        let record = &world.state[task];
        assert!(
            !record.spec.specified || record.specification().is_some(),
            "{task} lands with no approved specification"
        );
        assert_eq!(world.repo.landings_of(to, task), 1, "{task} lands twice");
        let (submitted, edits) = (world.state[task].delivery.queued().unwrap().commit.clone(), world.edits_of(task));
        let by_gates = world.policy.review_by == ReviewBy::Gates && work.edits_seen == edits;
        assert!(
            by_gates || world.approvals.contains(&(submitted, edits)),
            "{task} lands without an approval of what it asks now"
        );
    }
}

/// The engine has decided `events`, and they are about to be stored.
pub fn step(world: &World, events: &[Event]) {
    let mut state = world.state.clone();
    for event in events {
        match (&event.change, event.task) {
            (Change::AttemptFailed { reason, .. }, Some(task)) => {
                assert!(!world.innocent.contains(&task), "the innocent {task} loses an attempt: {reason}");
            }
            (Change::AttemptStarted { phase, .. }, _) => {
                assert!(
                    state.run().unwrap().limited_until.is_none_or(|until| until <= world.now),
                    "an agent starts at the limit"
                );
                if phase.is_work() {
                    budgets(world, &state, events);
                }
            }
            (Change::MergeStarted { .. }, Some(task))
                if world.policy.challenges
                    && event.role != Some(Role::Human)
                    && state[task].delivery.approved().is_none() =>
            {
                assert!(
                    state[task].work.evidence.as_ref().unwrap().challenge.is_some(),
                    "{task} is approved with no challenge"
                );
            }
            (Change::MergeFinished { commit, .. }, _) => assert!(world.repo.contains(&world.repo.base, commit)),
            (Change::PushFinished { error: None }, _) => {
                let mut merged = state.records().filter(|record| record.delivery.merged().is_some());
                assert!(
                    merged.all(|record| world.repo.landings_of(&world.repo.remote, record.id) == 1),
                    "a push is recorded that did not happen"
                );
            }
            _ => {}
        }
        state.apply(event).unwrap();
    }
}

/// A worker is about to start.
fn budgets(world: &World, state: &State, events: &[Event]) {
    let (run, options) = (state.run().unwrap(), &world.options);
    let working = state.records().filter(|record| record.attempt().is_some_and(|attempt| attempt.phase.is_work()));
    assert!(
        options.budget_attempts.is_none_or(|budget| run.attempts + (working.count() as u32) < budget),
        "too many attempts"
    );
    if let Some(budget) = options.budget_usd {
        assert!(run.usage.cost_usd.unwrap_or(0.0) + world.streamed.values().sum::<f64>() < budget, "too many dollars");
        let since_start = world.log.iter().chain(events).take(state.seq() as usize).collect::<Vec<_>>();
        let mut since_start =
            since_start.iter().rev().take_while(|event| !matches!(event.change, Change::RunStarted { .. }));
        let is_unpriced =
            |event: &&Event| matches!(event.change, Change::AttemptFinished { outcome: AttemptEnd::TimedOut, .. });
        assert!(!since_start.any(is_unpriced), "an attempt of unknown cost has escaped the budget");
    }
}

/// What is under way after a step.
pub fn agenda(world: &World) {
    let is_shared = |record: &Record| record.attempt().is_some() && record.lease.is_some() && !record.is_held_by_run();
    assert!(!world.state.records().any(is_shared), "a human holds a task that an agent still works on");
    let jobs: Vec<&Job> = world.agenda.effects().map(|effect| &effect.job).collect();
    let mut slots: Vec<u32> = jobs.iter().filter_map(|job| job.slot()).collect();
    slots.sort_unstable();
    assert!(slots.is_sorted_by(|a, b| a < b), "two jobs share a checkout");
    assert!(jobs.iter().filter(|job| matches!(job, Job::Test { .. })).count() <= world.policy.test_slots);
    assert!(jobs.iter().filter(|job| matches!(job, Job::Land { .. })).count() <= 1);
    assert!(world.agenda.wake_at().is_none_or(|time| time > world.now), "the engine asks to be woken at once");
    assert!(
        world.agenda.is_idle() || !jobs.is_empty() || world.agenda.wake_at().is_some(),
        "the engine waits for nothing"
    );
    if world.agenda.is_idle() {
        assert!(world.state.active_run().is_none() && world.state.queue().next().is_none());
        assert!(
            world.state.records().all(|record| !record.is_held_by_run() && record.attempt().is_none()),
            "a run has left a task held"
        );
    }
}

/// All that could be done has had every chance.
pub fn morning(world: &World) {
    for record in world.state.records() {
        assert!(!record.awaits_planner(), "{} still waits for its planner", record.id);
        let is_stranded = record.status == Status::Todo && !record.is_ready();
        assert!(!record.status.is_open() || is_stranded, "{} is stuck in {}", record.id, record.status);
        assert_eq!(world.repo.landings_of(&world.repo.base, record.id), usize::from(record.status == Status::Done));
    }
    let mut replayed = State::default();
    world.log.iter().for_each(|event| replayed.apply(event).unwrap());
    assert!(replayed == world.state, "replay differs from the live state");
}
