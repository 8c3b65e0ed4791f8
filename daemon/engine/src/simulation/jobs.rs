//! The fake runtime: what each job does to the world, and what it answers.

use std::time::Duration;

use devrag_proto::{
    AttemptEnd, Basis, Challenge, CommitId, ErrorKind, Evidence, Finding, Gate, Phase, Stage, TaskId, Tests, Usage,
    Verdict,
};

use super::checks;
use super::repo::{Quality, Work};
use super::world::{FakeJob, World};
use crate::{AgentEnd, Candidate, Fact, Job, Outcome, Owner, RedBase, Saved, Settlement, Trouble};

pub const DOLLARS_PER_AGENT: f64 = 1.0;

pub fn perform(world: &mut World, fake: &FakeJob, is_wanted: bool) -> Outcome {
    let can_be_cut_short = !matches!(fake.job, Job::Land { .. } | Job::Save { .. } | Job::Settle { .. });
    if !is_wanted && can_be_cut_short && world.rng.bool() {
        return trouble(Owner::Machine);
    }
    if world.mishap(2) && !matches!(fake.job, Job::Settle { .. }) {
        let owners =
            [Owner::Machine, Owner::Machine, Owner::Executor, Owner::Task, Owner::Committer, Owner::Repository];
        return trouble(world.rng.choice(owners).unwrap());
    }
    match &fake.job {
        Job::Prepare { .. } => {
            for slot in world.checkouts.keys().copied().collect::<Vec<_>>() {
                save(world, slot);
            }
            Outcome::Done
        }
        Job::CheckBase { commit } | Job::Blame { base: commit, .. } => Outcome::Objection(objection(world, commit)),
        Job::CheckFoundations { .. } => Outcome::Objection(None),
        Job::Agent { task, phase: Phase::Review, .. } => Outcome::AgentEnded(review(world, fake, *task)),
        Job::Agent { phase: Phase::Challenge, .. } => {
            let done = AgentEnd { tests: Some(world.repo.base.clone()), ..ended(AttemptEnd::Done) };
            Outcome::AgentEnded(provider_trouble(world).unwrap_or(done))
        }
        Job::Agent { task, phase, .. } if phase.is_the_planners() => Outcome::AgentEnded(plan(world, *task, *phase)),
        Job::Agent { task, slot, .. } => work(world, fake, *task, *slot),
        Job::Save { task, slot, .. } => {
            let changed = save(world, *slot);
            Outcome::Saved { saved: Saved::Committed, changed, tip: world.repo.branches.get(task).cloned() }
        }
        Job::Resume { task, slot, base, .. } => {
            vacate(world, *task, *slot);
            let work = world.repo.branches.get(task).map(|tip| world.repo.work(tip));
            let tip = work.map(|work| commit(world, base, work));
            Outcome::Saved { saved: Saved::Committed, changed: false, tip }
        }
        Job::Judge { task, .. } => {
            let evidence = judge(world, *task);
            let red_base =
                objection(world, &world.repo.base).filter(|_| evidence.verdict == Verdict::Fail).map(RedBase::Now);
            Outcome::Judged { evidence, red_base }
        }

        Job::Build { task, parent } => {
            let work = world.repo.work(&fake.state[*task].delivery.queued().unwrap().commit);
            Outcome::Built(match work.quality {
                Quality::Conflicting if world.repo.count(parent, work.quality) > 0 => {
                    Candidate::Conflicts(vec!["a".into()])
                }
                _ => Candidate::Commit(world.repo.commit(parent, work)),
            })
        }
        Job::Test { commit, since, with_retries, .. } => {
            let is_flake = !with_retries && world.mishap(15);
            let failure = objection(world, commit).or(is_flake.then(|| "a flake".to_owned()));
            if failure.is_none() {
                world.passed.insert((commit.clone(), since.clone()));
            }
            Outcome::Tested { failure, verified: true }
        }
        Job::Land { from, .. } if *from != world.repo.base => Outcome::Settled(Settlement::NotLanded),
        Job::Land { .. } if world.policy.push_to.is_some() && world.mishap(5) => trouble(Owner::Remote),
        Job::Land { from, to, .. } => {
            checks::landing(world, from, to);
            world.repo.base = to.clone();
            Outcome::Settled(Settlement::Landed)
        }
        Job::Settle { candidate, .. } if world.repo.contains(&world.repo.base, candidate) => {
            Outcome::Settled(Settlement::Landed)
        }
        Job::Settle { .. } => Outcome::Settled(Settlement::NotLanded),
        Job::Tidy { .. } | Job::Discard { .. } => Outcome::Done,
        Job::Sync { .. } if world.mishap(20) => trouble(Owner::Remote),
        Job::Sync { .. } => Outcome::Synced { has_news: false },
        Job::Publish { .. } => unreachable!("this world has no forge"),
        Job::Push { .. } if world.mishap(20) => trouble(Owner::Task),
        Job::Push { .. } => {
            world.repo.remote = world.repo.base.clone();
            Outcome::Done
        }
    }
}

pub fn judge(world: &World, task: TaskId) -> Evidence {
    let commit = world.repo.branches[&task].clone();
    let findings: Vec<_> = objection(world, &commit).map(|why| Finding::fail(Gate::Tests, why)).into_iter().collect();
    let (base, tests) =
        (world.repo.parent(&commit).unwrap().clone(), Tests { basis: Basis::ExitCode, ..Tests::default() });
    let challenge = world.state[task].work.challenge_for(&commit).map(|_| Challenge { written: 1, failed: 0 });
    Evidence {
        verdict: Verdict::of(&findings),
        findings,
        tests,
        challenge,
        ..Evidence::empty(commit, base, Stage::Work)
    }
}

fn work(world: &mut World, fake: &FakeJob, task: TaskId, slot: u32) -> Outcome {
    let record = &fake.state[task];
    if !world.record(Fact::BranchChosen {
        id: task,
        version: record.version,
        branch: format!("t-{}", task.0).parse().unwrap(),
    }) {
        return trouble(Owner::Machine);
    }
    vacate(world, task, slot);
    let is_innocent = world.innocent.contains(&task) || world.is_calm;
    if world.is_agent_broken && !is_innocent {
        return Outcome::AgentEnded(ended(AttemptEnd::Failed));
    }
    let qualities = [Quality::Good, Quality::Broken, Quality::Clashing, Quality::Clashing, Quality::Conflicting];
    let quality = if is_innocent { Quality::Good } else { world.rng.choice(qualities).unwrap() };
    let base = record.agent.running().unwrap().base.clone();
    world.checkouts.insert(slot, (base, Work { task: Some(task), quality, edits_seen: fake.edits_seen }));
    let failures =
        [AttemptEnd::TimedOut, AttemptEnd::Stalled, AttemptEnd::Failed, AttemptEnd::Blocked, AttemptEnd::NeedsHuman];
    Outcome::AgentEnded(match provider_trouble(world) {
        Some(end) => end,
        None if !is_innocent && world.mishap(20) => ended(world.rng.choice(failures).unwrap()),
        None => ended(AttemptEnd::Done),
    })
}

fn review(world: &mut World, fake: &FakeJob, task: TaskId) -> AgentEnd {
    if let Some(end) = provider_trouble(world) {
        return end;
    }
    if !world.innocent.contains(&task) && world.mishap(30) {
        return ended(world.rng.choice([AttemptEnd::Rework, AttemptEnd::NeedsHuman, AttemptEnd::Stalled]).unwrap());
    }
    if fake.state[task].proposed().is_none() {
        world.approvals.insert((fake.state[task].work.evidence.as_ref().unwrap().commit.clone(), fake.edits_seen));
    }
    ended(AttemptEnd::Approve)
}

fn plan(world: &mut World, task: TaskId, phase: Phase) -> AgentEnd {
    let is_innocent = world.innocent.contains(&task);
    if let Some(end) = provider_trouble(world) {
        return end;
    }
    if !is_innocent && world.mishap(20) {
        return ended(world.rng.choice([AttemptEnd::Failed, AttemptEnd::NeedsHuman, AttemptEnd::Done]).unwrap());
    }
    let test_edits = Vec::from_iter(world.mishap(30).then_some("a::b"));
    let proposal =
        serde_json::from_value(serde_json::json!({"kind": "specification", "summary": "S", "test_edits": test_edits}));
    let linted = if !is_innocent && world.mishap(20) { Err("a lint".to_owned()) } else { Ok(proposal.unwrap()) };
    let linted = (phase == Phase::Spec).then_some(linted);
    AgentEnd {
        document: Some("Text".into()),
        linted,
        lessons: Some(vec![format!("Of {task}")]),
        ..ended(AttemptEnd::Done)
    }
}

fn provider_trouble(world: &mut World) -> Option<AgentEnd> {
    if world.mishap(4) {
        return Some(AgentEnd {
            retry_after: Some(Duration::from_secs(world.rng.u64(1..200))),
            ..ended(AttemptEnd::Limit)
        });
    }
    world.mishap(1).then(|| ended(AttemptEnd::Denied))
}

/// One that is cut off has not said what it spent.
fn ended(end: AttemptEnd) -> AgentEnd {
    let cost_usd = (end != AttemptEnd::TimedOut).then_some(DOLLARS_PER_AGENT);
    AgentEnd { usage: Usage { cost_usd, ..Usage::default() }, ..AgentEnd::bare(end, "so it says".to_owned()) }
}

/// Saves what a failed save has left in this slot, or of this task in any.
fn vacate(world: &mut World, task: TaskId, slot: u32) {
    let of_the_task = world.checkouts.iter().filter(|(_, (_, work))| work.task == Some(task)).map(|(slot, _)| *slot);
    for slot in of_the_task.chain([slot]).collect::<Vec<_>>() {
        save(world, slot);
    }
}

/// Returns whether the slot held any work.
fn save(world: &mut World, slot: u32) -> bool {
    world.checkouts.remove(&slot).map(|(base, work)| commit(world, &base, work)).is_some()
}

fn commit(world: &mut World, base: &CommitId, work: Work) -> CommitId {
    let (id, commit) = (work.task.unwrap(), world.repo.commit(base, work));
    world.record(Fact::AttemptCommitted { id, commit: commit.clone() });
    world.repo.branches.insert(id, commit.clone());
    commit
}

fn objection(world: &World, commit: &CommitId) -> Option<String> {
    (!world.repo.passes(commit)).then(|| "a test fails".to_owned())
}

fn trouble(owner: Owner) -> Outcome {
    Outcome::Trouble(Trouble { owner, error: ErrorKind::GitError.because("it went wrong") })
}
