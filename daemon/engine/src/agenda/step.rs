//! From one input to all that follows from it.

use devrag_proto::{TaskId, Time};

use super::job::{Departure, Effect, Input, Job, Outcome, Purpose, Sponsor};
use super::memory::Agenda;
use super::planner::Planner;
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
    let mut planner = Planner { draft, agenda: agenda.clone(), policy, tips, now };
    run::end_crashed_run(&mut planner);
    run::cancel_void_jobs(&mut planner);
    landing::drop_withdrawn(&mut planner);
    if let Some(input) = input {
        take_in(&mut planner, input)?;
    }
    for _ in 0..MAX_ROUNDS {
        let before = progress(&planner);
        round(&mut planner);
        if progress(&planner) == before {
            break;
        }
    }
    let departures = landing::finished_departures(&mut planner);
    Ok(Step { decision: planner.draft.into_decision(), agenda: planner.agenda, departures })
}

fn take_in(planner: &mut Planner, input: Input) -> Ruling {
    match input {
        Input::StartRun { options, warnings } => run::start_run(planner, options, warnings)?,
        Input::StopRun => run::stop_run(planner),
        Input::Approve { actor, approval } => {
            reviews::approve(planner, &actor, Sponsor::Approver(approval.id), *approval)?
        }
        Input::Revert { actor, reversal } => landing::revert(planner, &actor, reversal)?,
        Input::Interrupt => landing::interrupt_queue(planner, |_| true),
        Input::Usage(id, usage) => budgets::note_usage(planner, id, usage),
        Input::Outcome(id, outcome) => {
            if let Some(effect) = planner.agenda.effects.remove(&id) {
                follow(planner, effect, *outcome);
            }
        }
    }
    Ok(())
}

fn follow(planner: &mut Planner, effect: Effect, outcome: Outcome) {
    let Effect { job, is_wanted, usage, .. } = effect;
    match (job, outcome) {
        (Job::Prepare { .. }, Outcome::Done) => run::prepared(planner),
        (Job::CheckBase { commit }, Outcome::Objection(why)) => starts::base_checked(planner, commit, why),
        (Job::CheckFoundations { task, .. }, Outcome::Objection(why)) => {
            starts::foundations_checked(planner, task, why)
        }
        (Job::Agent { task, slot, phase }, Outcome::AgentEnded(end)) if phase.is_the_planners() => {
            documents::planner_ended(planner, task, slot, end)
        }
        (Job::Agent { task, slot, phase }, Outcome::AgentEnded(end)) => {
            attempts::agent_ended(planner, task, slot, phase, end)
        }
        (Job::Save { task, end, version, .. }, Outcome::Saved { saved, changed, tip }) => {
            attempts::note_worker(planner, task, &end, &saved, changed);
            attempts::work_saved(planner, task, version, &end, saved, tip);
        }
        (Job::Resume { task, version, .. }, Outcome::Saved { saved, tip, .. }) => {
            attempts::resumed(planner, task, version, saved, tip)
        }
        (Job::Judge { task, version, revision, purpose }, Outcome::Judged { evidence, red_base }) => match purpose {
            _ if planner.state()[task].version != version => {}
            Purpose::Submit => attempts::judged_for_submit(planner, task, evidence, red_base),
            Purpose::Challenge => reviews::judged_with_challenge(planner, task, evidence, red_base),
            Purpose::Approve => reviews::judged_for_approval(planner, task, revision, evidence, red_base),
        },
        // The task may have left the queue and come back with other work.
        (Job::Build { .. }, Outcome::Built(_)) if !is_wanted => {}
        (Job::Build { task, parent }, Outcome::Built(candidate)) => queue::built(planner, task, parent, candidate),
        (Job::Test { since, commit, with_retries, .. }, Outcome::Tested { failure, verified }) => {
            queue::tested(planner, [since, commit], with_retries, failure, verified);
        }
        (Job::Blame { task, base, commit }, Outcome::Objection(why)) => {
            landing::blamed(planner, task, base, &commit, why)
        }
        (Job::Land { to, tasks, .. }, Outcome::Settled(settlement)) => {
            landing::land_ended(planner, to, &tasks, settlement)
        }
        (Job::Publish { task, .. }, Outcome::Published(request)) => landing::published(planner, task, request),
        (Job::Sync { seq }, Outcome::Synced { has_news }) => remote::synced(planner, seq, has_news),
        (Job::Settle { task, .. }, Outcome::Settled(settlement)) => landing::settled(planner, task, settlement),
        (Job::Push { landings, .. }, Outcome::Done) => landing::pushed(planner, landings, None),
        (Job::Tidy { .. } | Job::Discard { .. }, _) => {}
        (job, Outcome::Trouble(trouble)) => trouble::troubled(planner, job, is_wanted, usage, trouble),
        (job, outcome) => unreachable!("{job:?} cannot end in {outcome:?}"),
    }
}

/// The order is the priority: work that is nearly done goes first.
fn round(planner: &mut Planner) {
    planner.agenda.wake_at = None;
    landing::settle_orphans(planner);
    run::cancel_void_jobs(planner);
    // A batch should be full, so the submits that would fill it get the test slots first.
    if planner.policy.batch_size > 1 {
        attempts::start_submits(planner);
    }
    queue::advance_queue(planner);
    landing::start_push(planner);
    remote::start_sync(planner);
    attempts::start_submits(planner);
    reviews::start_reviews(planner);
    starts::start_attempts(planner);
    queue::drain_if_no_more_will_come(planner);
    run::end_run_if_over(planner);
}

fn progress(planner: &Planner) -> (u64, u64, bool) {
    (planner.state().seq(), planner.agenda.jobs_started, planner.agenda.queue.is_draining)
}
