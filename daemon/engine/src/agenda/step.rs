//! From one input to all that follows from it.

use devrag_proto::{TaskId, Time};

use super::builder::StepBuilder;
use super::job::{Departure, Effect, Input, Job, Outcome, Purpose, Sponsor};
use super::memory::Agenda;
use super::{attempts, budgets, documents, landing, queue, remote, reviews, run, starts, trouble};
use crate::rules::{Draft, Ruling};
use crate::{Actor, Decision, Policy, Refusal, State, Tips};

/// Each round of rules starts a job or writes an event, or is the last. This is far more than any step needs.
const MAX_ROUNDS: usize = 10_000;

/// The events count only once they are stored, and the agenda only then takes the place of the last.
#[derive(Debug)]
pub struct Step {
    pub decision: Decision,
    pub agenda: Agenda,
    /// The tasks that have left the queue, and whose tidying and push are over too.
    pub departures: Vec<(TaskId, Departure)>,
}

/// Takes in `input`, and then starts, cancels and ends whatever the rules call for. Only a caller's input is refused;
/// an outcome that comes too late is dropped.
pub fn next(
    state: &State,
    agenda: &Agenda,
    (policy, tips): (&Policy, &Tips),
    input: Option<Input>,
    now: Time,
) -> Result<Step, Refusal> {
    let draft = Draft::new(state, &Actor::daemon(), now);
    let mut builder = StepBuilder { draft, agenda: agenda.clone(), policy, tips, now };
    run::end_crashed_run(&mut builder);
    run::cancel_void_jobs(&mut builder);
    landing::drop_withdrawn(&mut builder);
    if let Some(input) = input {
        take_in(&mut builder, input)?;
    }
    for _ in 0..MAX_ROUNDS {
        let before = progress(&builder);
        round(&mut builder);
        if progress(&builder) == before {
            break;
        }
    }
    let departures = landing::finished_departures(&mut builder);
    Ok(Step { decision: builder.draft.into_decision(), agenda: builder.agenda, departures })
}

fn take_in(builder: &mut StepBuilder, input: Input) -> Ruling {
    match input {
        Input::StartRun { options, warnings } => run::start_run(builder, options, warnings)?,
        Input::StopRun => run::stop_run(builder),
        Input::Approve { actor, approval } => {
            reviews::approve(builder, &actor, Sponsor::Approver(approval.id), *approval)?
        }
        Input::Revert { actor, reversal } => landing::revert(builder, &actor, reversal)?,
        Input::Interrupt => landing::interrupt_queue(builder, |_| true),
        Input::Usage(id, usage) => budgets::note_usage(builder, id, usage),
        Input::Outcome(id, outcome) => {
            if let Some(effect) = builder.agenda.effects.remove(&id) {
                follow(builder, effect, *outcome);
            }
        }
    }
    Ok(())
}

fn follow(builder: &mut StepBuilder, effect: Effect, outcome: Outcome) {
    let Effect { job, is_wanted, usage, .. } = effect;
    match (job, outcome) {
        (Job::Prepare { .. }, Outcome::Done) => run::prepared(builder),
        (Job::CheckBase { commit }, Outcome::Objection(why)) => starts::base_checked(builder, commit, why),
        (Job::CheckFoundations { task, .. }, Outcome::Objection(why)) => {
            starts::foundations_checked(builder, task, why)
        }
        (Job::Agent { task, slot, phase }, Outcome::AgentEnded(end)) if phase.is_the_planners() => {
            documents::planner_ended(builder, task, slot, end)
        }
        (Job::Agent { task, slot, phase }, Outcome::AgentEnded(end)) => {
            attempts::agent_ended(builder, task, slot, phase, end)
        }
        (Job::Save { task, end, version, .. }, Outcome::Saved { saved, changed, tip }) => {
            attempts::note_worker(builder, task, &end, &saved, changed);
            attempts::work_saved(builder, task, version, &end, saved, tip);
        }
        (Job::Resume { task, version, .. }, Outcome::Saved { saved, tip, .. }) => {
            attempts::resumed(builder, task, version, saved, tip)
        }
        (Job::Judge { task, version, revision, purpose }, Outcome::Judged { evidence, red_base }) => match purpose {
            _ if builder.state()[task].version != version => {}
            Purpose::Submit => attempts::judged_for_submit(builder, task, evidence, red_base),
            Purpose::Challenge => reviews::judged_with_challenge(builder, task, evidence, red_base),
            Purpose::Approve => reviews::judged_for_approval(builder, task, revision, evidence, red_base),
        },
        // The task may have left the queue and come back with other work.
        (Job::Build { .. }, Outcome::Built(_)) if !is_wanted => {}
        (Job::Build { task, parent }, Outcome::Built(candidate)) => queue::built(builder, task, parent, candidate),
        (Job::Test { since, commit, with_retries, .. }, Outcome::Tested { failure, verified }) => {
            queue::tested(builder, [since, commit], with_retries, failure, verified);
        }
        (Job::Blame { task, base, commit }, Outcome::Objection(why)) => {
            landing::blamed(builder, task, base, &commit, why)
        }
        (Job::Land { to, tasks, .. }, Outcome::Settled(settlement)) => {
            landing::land_ended(builder, to, &tasks, settlement)
        }
        (Job::Publish { task, .. }, Outcome::Published(request)) => landing::published(builder, task, request),
        (Job::Sync { seq }, Outcome::Synced { has_news }) => remote::synced(builder, seq, has_news),
        (Job::Settle { task, .. }, Outcome::Settled(settlement)) => landing::settled(builder, task, settlement),
        (Job::Push { landings, .. }, Outcome::Done) => landing::pushed(builder, landings, None),
        (Job::Tidy { .. } | Job::Discard { .. }, _) => {}
        (job, Outcome::Trouble(trouble)) => trouble::troubled(builder, job, is_wanted, usage, trouble),
        (job, outcome) => unreachable!("{job:?} cannot end in {outcome:?}"),
    }
}

/// The order is the priority: work that is nearly done goes first.
fn round(builder: &mut StepBuilder) {
    builder.agenda.wake_at = None;
    landing::settle_orphans(builder);
    run::cancel_void_jobs(builder);
    // A batch should be full, so the submits that would fill it get the test slots first.
    if builder.policy.batch_size > 1 {
        attempts::start_submits(builder);
    }
    queue::advance_queue(builder);
    landing::start_push(builder);
    remote::start_sync(builder);
    attempts::start_submits(builder);
    reviews::start_reviews(builder);
    starts::start_attempts(builder);
    queue::drain_if_no_more_will_come(builder);
    run::end_run_if_over(builder);
}

fn progress(builder: &StepBuilder) -> (u64, u64, bool) {
    (builder.state().seq(), builder.agenda.jobs_started, builder.agenda.queue.is_draining)
}
