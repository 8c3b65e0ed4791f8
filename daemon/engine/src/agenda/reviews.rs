//! From a submit to an approval: by the gates, a manager's agent or a human, as the policy says.

use devrag_proto::{
    AttemptEnd, Basis, Document, Edge, Evidence, Phase, Proposal, Role, Stage, Status, TaskId, Verdict,
};

use super::job::{AgentEnd, Job, Purpose, RedBase, Sponsor};
use super::memory::Entry;
use super::planner::{Planner, agent_actor};
use super::{budgets, documents, moves, remote};
use crate::refusal::list;
use crate::rules::{OUTDATED, Ruling};
use crate::{Actor, AgentState, Approval, Facet, Record, ReviewBy};

/// How often a merge that has to wait is tried again.
const MERGE_RETRY_SECS: u64 = 60;
/// Past this, a reason only says where the other flags are.
const FLAGS_BYTES: usize = 64 << 10;

/// What a run does next with a task that is submitted.
enum ReviewStep {
    /// The gates look again, and then it goes into the queue.
    Approve,
    ApproveSpecification,
    AskChallenger,
    /// The gates run what the challenger has written.
    TryChallenge,
    AskManager,
    AskHuman(String),
    /// A worker takes it up again, at no cost to it.
    Redo,
}

/// The tasks that a run may take further, and that have no job.
fn submitted<'a>(planner: &'a Planner) -> impl Iterator<Item = &'a Record> {
    let in_review = planner
        .state()
        .having(&Facet::Status(Status::Review))
        .filter(|record| record.work.branch.is_some() || record.lacks_a_document());
    let approved =
        planner.state().having(&Facet::Status(Status::Devreview)).filter(|record| record.delivery.approved().is_some());
    let is_free = |record: &&Record| record.delivery.queued().is_none() && !planner.has_job_for(record.id);
    in_review.chain(approved).filter(is_free).filter(|record| planner.is_in_the_run(record))
}

/// For a task that may not be worked on yet.
fn document_step(planner: &Planner, record: &Record) -> ReviewStep {
    let Some(Document { proposal, .. }) = record.proposed().filter(|_| !record.is_outdated()) else {
        return ReviewStep::Redo;
    };
    let ask_human = |why: &str| ReviewStep::AskHuman(format!("its {} {why}", proposal.noun()));
    match (proposal, planner.policy.review_by) {
        (Proposal::Plan(_), _) | (_, ReviewBy::Human) => ask_human("waits for your approval"),
        (_, ReviewBy::Agent) => ReviewStep::AskManager,
        (Proposal::Specification(specification), ReviewBy::Gates) => match &specification.test_edits[..] {
            [] => ReviewStep::ApproveSpecification,
            tests => {
                ask_human(&format!("would let older tests change, which only you can allow: {}", list(tests, ", ")))
            }
        },
    }
}

fn review_step(planner: &Planner, record: &Record) -> ReviewStep {
    if record.lacks_a_document() {
        return document_step(planner, record);
    }
    let is_tested = record.work.evidence.as_ref().is_some_and(|evidence| evidence.tests.basis != Basis::None);
    let ask_human = |why: &str| ReviewStep::AskHuman(why.to_owned());
    let unchallenged =
        record.work.evidence.as_ref().filter(|evidence| {
            planner.policy.challenges && evidence.stage != Stage::Red && evidence.challenge.is_none()
        });
    match planner.policy.review_by {
        _ if record.delivery.approved().is_some() => ReviewStep::Approve,
        _ if record.is_outdated() && record.was_claimed_by_run() => ReviewStep::Redo,
        _ if !is_tested => ask_human("no test command is set, so nothing is verified"),
        _ if unchallenged.is_some_and(|evidence| record.work.challenge_for(&evidence.commit).is_some()) => {
            ReviewStep::TryChallenge
        }
        _ if unchallenged.is_some() => ReviewStep::AskChallenger,
        ReviewBy::Human if record.open_flags().next().is_some() => ReviewStep::AskHuman(flags_of(record)),
        ReviewBy::Human => ask_human("it passed the gates, and waits for your approval"),
        ReviewBy::Gates if record.is_outdated() => {
            ask_human("it was changed after the work on it began, and the gates cannot judge that")
        }
        ReviewBy::Gates if record.has_outdated_tests() => ask_human(
            "it was changed after its tests were frozen; approve it, or start again at red with `task update --tdd false` and `--tdd true`",
        ),
        ReviewBy::Gates if record.open_flags().next().is_some() => ReviewStep::AskHuman(flags_of(record)),
        ReviewBy::Gates => ReviewStep::Approve,
        ReviewBy::Agent if record.agent.has_reported(AttemptEnd::Approve) => ReviewStep::Approve,
        ReviewBy::Agent => ReviewStep::AskManager,
    }
}

/// Whether there is work left that only a budget or a usage limit holds up.
pub fn needs_an_agent(planner: &Planner) -> bool {
    planner.ready_tasks().next().is_some()
        || submitted(planner)
            .any(|record| matches!(review_step(planner, record), ReviewStep::AskManager | ReviewStep::AskChallenger))
}

pub fn start_reviews(planner: &mut Planner) {
    if planner.working_run().is_none() {
        return;
    }
    for task in submitted(planner).map(|record| record.id).collect::<Vec<_>>() {
        match review_step(planner, &planner.state()[task]) {
            ReviewStep::AskHuman(why) => moves::escalate(planner, task, why),
            ReviewStep::Redo => planner.apply(|draft| draft.take_because(task, Edge::Rework, OUTDATED.to_owned())),
            ReviewStep::ApproveSpecification => documents::approve(planner, &Actor::daemon(), task),
            ReviewStep::AskChallenger => start_manager(planner, task, Phase::Challenge),
            ReviewStep::TryChallenge if planner.has_free_test_slot() => judge(planner, task, Purpose::Challenge),
            ReviewStep::TryChallenge => {}
            ReviewStep::AskManager => start_manager(planner, task, Phase::Review),
            ReviewStep::Approve if may_start_an_approval(planner) && is_merge_due(planner, task) => {
                judge(planner, task, Purpose::Approve)
            }
            ReviewStep::Approve => {}
        }
    }
}

fn may_start_an_approval(planner: &Planner) -> bool {
    let running =
        planner.agenda.jobs().filter(|job| matches!(job, Job::Judge { purpose: Purpose::Approve, .. })).count();
    planner.may_start_a_step() && planner.working_run().is_some_and(|run| running < run.workers as usize)
}

/// A merge that has to wait is tried now and then, and once more when the run has nothing else to do.
fn is_merge_due(planner: &mut Planner, task: TaskId) -> bool {
    let Some(run) = planner.agenda.run.as_ref().filter(|_| planner.state()[task].delivery.is_waiting()) else {
        return true;
    };
    if remote::outage(planner).is_some() {
        return false;
    }
    let Some((tried_at, attempts_then)) = run.merge_tries.get(&task).copied() else { return true };
    let is_last_chance = planner.agenda.effects.is_empty()
        && planner.agenda.queue.entries.is_empty()
        && planner.ready_tasks().next().is_none();
    let due_at = tried_at.plus_secs(MERGE_RETRY_SECS);
    let is_due = due_at <= planner.now || is_last_chance && attempts_then < run.attempts_started;
    if !is_due {
        planner.wake_at(due_at);
    }
    is_due
}

fn start_manager(planner: &mut Planner, task: TaskId, phase: Phase) {
    let Some((run, slot)) = planner.working_run().zip(planner.free_slot()) else { return };
    // The review of work that this run has paid for is not new work.
    let is_own_work =
        planner.state()[task].holder.as_ref().is_some_and(|holder| holder.is_run && holder.since > run.since);
    if planner.limited_until().is_some() || budgets::spent_budget(planner).is_some() && !is_own_work {
        return;
    }
    let fallback = planner.falls_back(phase);
    // It would be refused its first call.
    if planner.policy.agents.of(phase, fallback).asks_each_turn
        && planner.agenda.are_dollars_spent(planner.state(), None)
    {
        return;
    }
    let Some(base) = planner.base_tip() else { return };
    if planner
        .apply_as(&agent_actor(Role::Manager, slot), |draft| draft.start_attempt(task, phase, slot, base, fallback))
        .is_ok()
    {
        planner.start(Sponsor::Run, Job::Agent { task, slot, phase });
    }
}

pub fn follow_challenger(planner: &mut Planner, task: TaskId, end: AgentEnd) {
    match (end.end, end.tests.clone()) {
        _ if planner.state()[task].delivery.queued().is_some() => {}
        (AttemptEnd::Limit | AttemptEnd::Denied | AttemptEnd::Interrupted, _) => {}
        (AttemptEnd::Done, Some(tests)) => planner.apply(|draft| draft.record_challenge(task, tests)),
        _ => moves::escalate(
            planner,
            task,
            format!("the challenger did not finish its tests: {}", end.message_or("it gave no reason")),
        ),
    }
}

pub fn judged_with_challenge(planner: &mut Planner, task: TaskId, evidence: Evidence, red_base: Option<RedBase>) {
    let record = &planner.state()[task];
    if record.delivery.queued().is_some()
        || !matches!(review_step(planner, record), ReviewStep::TryChallenge)
        || has_moved(planner, task, &evidence)
    {
        return;
    }
    if evidence.verdict == Verdict::Fail {
        return moves::follow_failure(planner, task, evidence, red_base);
    }
    planner.apply(|draft| draft.record_evidence(task, evidence));
}

/// Sends the task back if its branch has changed since the submit. No agent of a run can have done that, so it costs no attempt.
fn has_moved(planner: &mut Planner, task: TaskId, evidence: &Evidence) -> bool {
    let has_moved = planner.state()[task].delivery.submitted().is_some_and(|reviewed| *reviewed != evidence.commit);
    if has_moved {
        planner.apply(|draft| {
            draft.take_because(task, Edge::Rework, "its branch has changed since it was submitted".to_owned())
        });
    }
    has_moved
}

pub fn follow_verdict(planner: &mut Planner, task: TaskId, manager: &Actor, verdict: AgentEnd) {
    if planner.state()[task].delivery.queued().is_some() {
        return;
    }
    let max_attempts = planner.policy.max_attempts;
    match verdict.end {
        AttemptEnd::Limit | AttemptEnd::Denied | AttemptEnd::Interrupted => {}
        AttemptEnd::Approve if planner.state()[task].lacks_a_document() => documents::approve(planner, manager, task),
        AttemptEnd::Approve => match planner.apply_as(manager, |draft| {
            verdict.lessons.iter().try_for_each(|lessons| draft.propose_lessons(task, lessons))?;
            draft.accept_findings(task, verdict.accepted)
        }) {
            Err(refusal) => moves::escalate(planner, task, format!("it cannot be merged: {refusal}")),
            Ok(()) if planner.agenda.run.as_ref().is_some_and(|run| run.is_stopping()) => {}
            Ok(()) => judge(planner, task, Purpose::Approve),
        },
        AttemptEnd::Rework => {
            let reason = verdict.message_or("the manager sent it back, without a reason");
            _ = planner.apply_as(manager, |draft| draft.fail_attempt(task, reason, max_attempts));
        }
        AttemptEnd::NeedsHuman | AttemptEnd::Blocked => {
            moves::move_as(planner, manager, task, Edge::Escalate, verdict.message_or("the manager asks for a human"));
        }
        AttemptEnd::Done | AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled => {
            moves::escalate(
                planner,
                task,
                format!("the manager gave no verdict: {}", verdict.message_or("it reported none")),
            );
        }
    }
}

fn judge(planner: &mut Planner, task: TaskId, purpose: Purpose) {
    let Record { version, revision, .. } = planner.state()[task];
    planner.start(Sponsor::Run, Job::Judge { task, version, revision, purpose });
}

/// Evidence that has only just come needs no second look.
pub fn approve_by_gates(planner: &mut Planner, task: TaskId, evidence: Evidence) {
    let is_stopping = planner.agenda.run.as_ref().is_none_or(|run| run.is_stopping());
    if !is_stopping && matches!(review_step(planner, &planner.state()[task]), ReviewStep::Approve) {
        judged_for_approval(planner, task, planner.state()[task].revision, evidence, None);
    }
}

pub fn judged_for_approval(
    planner: &mut Planner,
    task: TaskId,
    revision: u64,
    evidence: Evidence,
    red_base: Option<RedBase>,
) {
    let record = &planner.state()[task];
    let is_still_due =
        record.delivery.queued().is_none() && matches!(review_step(planner, record), ReviewStep::Approve);
    if record.revision != revision || !is_still_due || has_moved(planner, task, &evidence) {
        return;
    }
    if evidence.verdict == Verdict::Fail {
        return moves::follow_failure(planner, task, evidence, red_base);
    }
    let record = &planner.state()[task];
    let approver = match &record.agent {
        AgentState::Reported { end: AttemptEnd::Approve, actor } if record.delivery.approved().is_none() => {
            Actor::new(&**actor, Role::Manager)
        }
        _ => Actor::daemon(),
    };
    let (base, push_to, status) = (planner.policy.base.clone(), planner.policy.push_to.clone(), record.status);
    let approval = Approval {
        id: task,
        version: record.version,
        revision,
        evidence: evidence.clone(),
        reviewed: None,
        accepted: Vec::new(),
        base,
        push_to,
    };
    if let Err(refusal) = approve(planner, &approver, Sponsor::Run, approval) {
        planner.apply(|draft| draft.record_evidence(task, evidence));
        match status {
            Status::Review => moves::escalate(planner, task, format!("it cannot be merged: {refusal}")),
            _ => planner.halt(format!("{task} cannot be merged: {refusal}")),
        }
    }
}

pub fn approve(planner: &mut Planner, actor: &Actor, sponsor: Sponsor, approval: Approval) -> Ruling {
    let task = approval.id;
    planner.apply_as(actor, |draft| draft.approve(approval))?;
    if planner.state()[task].delivery.queued().is_some() {
        planner.agenda.queue.entries.insert(task, Entry::new(sponsor));
    }
    Ok(())
}

fn flags_of(record: &Record) -> String {
    let mut text = "the gates flagged it:".to_owned();
    for flag in record.open_flags() {
        if text.len() > FLAGS_BYTES {
            return format!("{text}\n`devrag task show {}` has the rest", record.id);
        }
        text += &format!("\n{flag}");
    }
    text
}
