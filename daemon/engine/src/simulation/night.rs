//! The fake driver: time passes, jobs end, people interfere, the store fails and the daemon dies.

use devrag_proto::{Event, Status, Usage};

use super::world::{FakeJob, World};
use super::{checks, jobs, people};
use crate::{Agenda, Facet, Input, Job, Tips, next};

/// Far more than any calm world needs to come to rest.
const MAX_MOMENTS: u32 = 20_000;
const MAX_MORNING_RUNS: u32 = 50;

pub fn run(seed: u64) -> Vec<Event> {
    let world = &mut World::new(seed);
    for _ in 0..world.rng.u32(2..14) {
        people::create_task(world);
    }
    people::start_run(world);
    let (meddling, fragility) = (world.rng.u32(2..40), world.rng.u32(0..3));
    for _ in 0..world.rng.u32(20..250) {
        if world.mishap(meddling) || world.agenda.is_idle() {
            people::interfere(world);
        }
        if world.mishap(fragility) {
            crash(world);
        }
        moment(world);
    }

    world.is_calm = true;
    world.repo.fix_the_base();
    for _ in 0..MAX_MORNING_RUNS {
        come_to_rest(world);
        let is_work_left = [Facet::Ready, Facet::AwaitsPlanner, Facet::Status(Status::Review)]
            .iter()
            .any(|it| world.state.count(it) > 0);
        if !people::clear_the_way(world) && !is_work_left {
            break;
        }
        people::start_run(world);
    }
    checks::morning(world);
    std::mem::take(&mut world.log)
}

fn come_to_rest(world: &mut World) {
    for _ in 0..MAX_MOMENTS {
        moment(world);
        if world.agenda.is_idle() && world.inputs.is_empty() {
            return;
        }
    }
    panic!("the run does not end");
}

/// What was on its way to the engine is lost. The log, the refs and the checkouts stay.
fn crash(world: &mut World) {
    (world.agenda, world.last_job) = (Agenda::default(), None);
    world.jobs.clear();
    world.inputs.clear();
    world.streamed.clear();
    // As the daemon does, before it serves anyone.
    while !step(world, None) {}
}

/// Either the engine takes an input, or the clock moves on to the next thing that happens.
fn moment(world: &mut World) {
    if !world.inputs.is_empty() && !world.mishap(20) {
        let input = world.inputs.pop_front();
        if !step(world, input.clone()) {
            world.inputs.extend(input);
        }
        return;
    }
    let next_job = world.jobs.iter().map(|(id, job)| (job.due, *id)).min();
    match next_job.filter(|(due, _)| world.agenda.wake_at().is_none_or(|time| *due <= time)) {
        Some((due, id)) => {
            world.now = world.now.max(due);
            let fake = world.jobs.remove(&id).unwrap();
            let is_wanted = world.agenda.effects().any(|effect| effect.id == id && effect.is_wanted);
            let outcome = jobs::perform(world, &fake, is_wanted);
            world.inputs.push_back(Input::Outcome(id, Box::new(outcome)));
        }
        None => world.now = world.now.max(world.agenda.wake_at().unwrap_or_default()),
    }
    if !world.mishap(30) {
        step(world, None);
    }
}

/// Returns whether the store worked.
fn step(world: &mut World, input: Option<Input>) -> bool {
    let tips: Tips = [(world.policy.base.clone(), Ok(world.repo.base.clone()))].into();
    let Ok(step) = next(&world.state, &world.agenda, (&world.policy, &tips), input.clone(), world.now) else {
        assert!(matches!(input, Some(Input::StartRun { .. } | Input::Approve { .. })), "only a caller is refused");
        return true;
    };
    if !step.decision.events.is_empty() && world.mishap(3) {
        return false;
    }
    match input {
        Some(Input::StartRun { options, .. }) => world.options = options,
        Some(Input::Usage(id, usage)) if world.agenda.effects().any(|effect| effect.id == id) => {
            world.streamed.extend(usage.cost_usd.map(|dollars| (id, dollars)));
        }
        Some(Input::Outcome(id, _)) => _ = world.streamed.remove(&id),
        _ => {}
    }
    checks::step(world, &step.decision.events);
    world.store(step.decision);
    world.agenda = step.agenda;
    checks::agenda(world);
    start_jobs(world);
    true
}

fn start_jobs(world: &mut World) {
    let new: Vec<_> = world.agenda.effects().filter(|effect| Some(effect.id) > world.last_job).cloned().collect();
    for effect in new {
        let usual_secs = if matches!(effect.job, Job::Agent { .. } | Job::Test { .. }) { 30 } else { 3 };
        let longest = if world.mishap(3) { 600 } else { usual_secs };
        let due = world.now.plus_secs(world.rng.u64(0..longest));
        if matches!(effect.job, Job::Agent { .. }) && world.rng.bool() {
            let usage = Usage { cost_usd: Some(jobs::DOLLARS_PER_AGENT / 2.0), ..Usage::default() };
            world.inputs.push_back(Input::Usage(effect.id, usage));
        }
        let edits_seen = effect.job.task().map_or(0, |task| world.edits_of(task));
        world.jobs.insert(effect.id, FakeJob { job: effect.job, due, state: world.state.clone(), edits_seen });
        world.last_job = Some(effect.id);
    }
}
