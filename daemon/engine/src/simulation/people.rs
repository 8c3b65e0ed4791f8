//! What humans do, at any moment.

use devrag_proto::methods::RunStart;
use devrag_proto::{Edge, Role, Spec, Status, TaskId};
use serde_json::json;

use super::jobs;
use super::repo::{Quality, Work};
use super::world::World;
use crate::{Action, Actor, Approval, Command, Input, decide};

fn human() -> Actor {
    Actor::new("ada", Role::Human)
}

/// Returns whether the engine took it.
fn command(world: &mut World, command: Command) -> bool {
    decide(&world.state, &human(), command, world.now).map(|decision| world.store(decision)).is_ok()
}

fn take(world: &mut World, task: TaskId, edge: Edge) -> bool {
    command(world, Command::On(task, Action::take(edge, "because")))
}

fn any_task(world: &mut World) -> TaskId {
    TaskId(world.rng.u32(1..world.state.next_id().0))
}

pub fn create_task(world: &mut World) {
    let id = world.state.next_id();
    let needs = if id.0 > 1 && world.mishap(20) { vec![any_task(world)] } else { Vec::new() };
    let scope = if world.rng.bool() { vec![format!("src/{}", world.rng.u32(0..3))] } else { Vec::new() };
    let spec = Spec { scope, specified: world.rng.u8(..4) == 0, ..Spec::titled("Work".parse().unwrap()) };
    command(world, Command::Create { spec, parent: None, needs });
    if world.rng.bool() {
        world.innocent.insert(id);
    }
}

pub fn start_run(world: &mut World) {
    let options = RunStart {
        workers: world.rng.u32(1..6).try_into().ok(),
        budget_usd: world.mishap(20).then(|| world.rng.u32(1..12).into()),
        budget_attempts: world.mishap(20).then(|| world.rng.u32(1..12)),
        budget_secs: world.mishap(10).then(|| world.rng.u32(1..300)),
        no_wait: world.mishap(20),
        pause_on_needs_human: world.mishap(10),
        ..RunStart::default()
    };
    world.inputs.push_back(Input::StartRun { options, warnings: Vec::new() });
}

pub fn interfere(world: &mut World) {
    let task = any_task(world);
    match world.rng.u32(0..100) {
        0..20 => start_run(world),
        20..22 => world.inputs.push_back(Input::StopRun),
        22..28 => create_task(world),
        28..40 => edit(world, task),
        40..42 => _ = take(world, task, Edge::Cancel),
        // Taking over, if the agent has ended; and giving back.
        42..50 => _ = take(world, task, Edge::Release) && take(world, task, Edge::Claim),
        50..53 => _ = take(world, task, Edge::Rework),
        53..70 => approve(world, task),
        70..85 => _ = take(world, task, Edge::Answer) || take(world, task, Edge::Unblock),
        85..92 => {
            let (base, quality) =
                (world.repo.base.clone(), if world.mishap(30) { Quality::Broken } else { Quality::Good });
            world.repo.base = world.repo.commit(&base, Work { task: None, quality, edits_seen: 0 });
        }
        92..97 => world.repo.fix_the_base(),
        97 => world.is_agent_broken = !world.is_agent_broken,
        _ => world.policy.push_to = world.policy.push_to.is_none().then(|| "origin".to_owned()),
    }
}

fn edit(world: &mut World, task: TaskId) {
    let update = json!({"id": task, "add_criteria": [format!("Criterion {}", world.state.seq())]});
    let is_open = world.state[task].status.is_open();
    let steers = world.rng.bool();
    let action = if steers {
        Action::Steer("Otherwise".into())
    } else {
        Action::Update(serde_json::from_value(update).unwrap())
    };
    if command(world, Command::On(task, action)) && is_open {
        *world.edits.entry(task).or_default() += 1;
    }
}

/// The gates take their time, so the approval reaches the engine later.
fn approve(world: &mut World, id: TaskId) {
    let record = &world.state[id];
    if record.proposed().is_some() {
        command(world, Command::On(id, Action::ApproveDocument));
        return;
    }
    if !matches!(record.status, Status::Review | Status::Devreview) || !world.repo.branches.contains_key(&id) {
        return;
    }
    let (evidence, version, revision) = (jobs::judge(world, id), record.version, record.revision);
    world.approvals.insert((evidence.commit.clone(), world.edits_of(id)));
    let (base, push_to) = (world.policy.base.clone(), world.policy.push_to.clone());
    let approval = Approval { id, version, revision, evidence, reviewed: None, accepted: Vec::new(), base, push_to };
    world.inputs.push_back(Input::Approve { actor: human(), approval: Box::new(approval) });
}

/// In the morning: gives back what they hold, and deals with all that waits for them. Returns whether there was any.
pub fn clear_the_way(world: &mut World) -> bool {
    let (seq, inputs) = (world.state.seq(), world.inputs.len());
    for id in world.state.records().map(|record| record.id).collect::<Vec<_>>() {
        let record = &world.state[id];
        let is_fit = |world: &World| {
            record.delivery.submitted() == world.repo.branches.get(&id) && jobs::judge(world, id).findings.is_empty()
        };
        match record.status {
            Status::InProgress if record.is_held_by("ada") => _ = take(world, id, Edge::Release),
            Status::Devreview if record.proposed().is_some() => approve(world, id),
            Status::Devreview if record.lacks_a_document() => _ = take(world, id, Edge::Answer),
            Status::Devreview if record.delivery.submitted().is_some() && is_fit(world) => approve(world, id),
            Status::Devreview => _ = take(world, id, Edge::Answer),
            Status::Blocked => _ = take(world, id, Edge::Unblock),
            _ => {}
        }
    }
    (seq, inputs) != (world.state.seq(), world.inputs.len())
}
