//! From a submit to an approval: by the gates, a manager's agent or a human, as the policy says.

use devrag_proto::{
    AttemptEnd, Basis, Document, Edge, Evidence, Phase, Proposal, Role, Stage, Status, TaskId, Verdict,
};

use super::builder::{StepBuilder, agent_actor};
use super::job::{AgentEnd, Job, Purpose, RedBase, Sponsor};
use super::memory::Entry;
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
fn submitted<'a>(builder: &'a StepBuilder) -> impl Iterator<Item = &'a Record> {
    let in_review = builder
        .state()
        .having(&Facet::Status(Status::Review))
        .filter(|record| record.work.branch.is_some() || record.lacks_a_document());
    let approved =
        builder.state().having(&Facet::Status(Status::Devreview)).filter(|record| record.delivery.approved().is_some());
    let is_free = |record: &&Record| record.delivery.queued().is_none() && !builder.has_job_for(record.id);
    in_review.chain(approved).filter(is_free).filter(|record| builder.is_in_the_run(record))
}

/// For a task that may not be worked on yet.
fn document_step(builder: &StepBuilder, record: &Record) -> ReviewStep {
    let Some(Document { proposal, .. }) = record.proposed().filter(|_| !record.is_outdated()) else {
        return ReviewStep::Redo;
    };
    let ask_human = |why: &str| ReviewStep::AskHuman(format!("its {} {why}", proposal.noun()));
    match (proposal, builder.policy.review_by) {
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

fn review_step(builder: &StepBuilder, record: &Record) -> ReviewStep {
    if record.lacks_a_document() {
        return document_step(builder, record);
    }
    let is_tested = record.work.evidence.as_ref().is_some_and(|evidence| evidence.tests.basis != Basis::None);
    let ask_human = |why: &str| ReviewStep::AskHuman(why.to_owned());
    let unchallenged =
        record.work.evidence.as_ref().filter(|evidence| {
            builder.policy.challenges && evidence.stage != Stage::Red && evidence.challenge.is_none()
        });
    match builder.policy.review_by {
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
pub fn needs_an_agent(builder: &StepBuilder) -> bool {
    builder.ready_tasks().next().is_some()
        || submitted(builder)
            .any(|record| matches!(review_step(builder, record), ReviewStep::AskManager | ReviewStep::AskChallenger))
}

pub fn start_reviews(builder: &mut StepBuilder) {
    if builder.working_run().is_none() {
        return;
    }
    for task in submitted(builder).map(|record| record.id).collect::<Vec<_>>() {
        match review_step(builder, &builder.state()[task]) {
            ReviewStep::AskHuman(why) => moves::escalate(builder, task, why),
            ReviewStep::Redo => builder.apply(|draft| draft.take_because(task, Edge::Rework, OUTDATED.to_owned())),
            ReviewStep::ApproveSpecification => documents::approve(builder, &Actor::daemon(), task),
            ReviewStep::AskChallenger => start_manager(builder, task, Phase::Challenge),
            ReviewStep::TryChallenge if builder.has_free_test_slot() => judge(builder, task, Purpose::Challenge),
            ReviewStep::TryChallenge => {}
            ReviewStep::AskManager => start_manager(builder, task, Phase::Review),
            ReviewStep::Approve if may_start_an_approval(builder) && is_merge_due(builder, task) => {
                judge(builder, task, Purpose::Approve)
            }
            ReviewStep::Approve => {}
        }
    }
}

fn may_start_an_approval(builder: &StepBuilder) -> bool {
    let running =
        builder.agenda.jobs().filter(|job| matches!(job, Job::Judge { purpose: Purpose::Approve, .. })).count();
    builder.may_start_a_step() && builder.working_run().is_some_and(|run| running < run.workers as usize)
}

/// A merge that has to wait is tried now and then, and once more when the run has nothing else to do.
fn is_merge_due(builder: &mut StepBuilder, task: TaskId) -> bool {
    let Some(run) = builder.agenda.run.as_ref().filter(|_| builder.state()[task].delivery.is_waiting()) else {
        return true;
    };
    if remote::outage(builder).is_some() {
        return false;
    }
    let Some((tried_at, attempts_then)) = run.merge_tries.get(&task).copied() else { return true };
    let is_last_chance = builder.agenda.effects.is_empty()
        && builder.agenda.queue.entries.is_empty()
        && builder.ready_tasks().next().is_none();
    let due_at = tried_at.plus_secs(MERGE_RETRY_SECS);
    let is_due = due_at <= builder.now || is_last_chance && attempts_then < run.attempts_started;
    if !is_due {
        builder.wake_at(due_at);
    }
    is_due
}

fn start_manager(builder: &mut StepBuilder, task: TaskId, phase: Phase) {
    let Some((run, slot)) = builder.working_run().zip(builder.free_slot()) else { return };
    // The review of work that this run has paid for is not new work.
    let is_own_work =
        builder.state()[task].holder.as_ref().is_some_and(|holder| holder.is_run && holder.since > run.since);
    if builder.limited_until().is_some() || budgets::spent_budget(builder).is_some() && !is_own_work {
        return;
    }
    let fallback = builder.falls_back(phase);
    // It would be refused its first call.
    if builder.policy.agents.of(phase, fallback).asks_each_turn
        && builder.agenda.are_dollars_spent(builder.state(), None)
    {
        return;
    }
    let Some(base) = builder.base_tip() else { return };
    if builder
        .apply_as(&agent_actor(Role::Manager, slot), |draft| draft.start_attempt(task, phase, slot, base, fallback))
        .is_ok()
    {
        builder.start(Sponsor::Run, Job::Agent { task, slot, phase });
    }
}

pub fn follow_challenger(builder: &mut StepBuilder, task: TaskId, end: AgentEnd) {
    match (end.end, end.tests.clone()) {
        _ if builder.state()[task].delivery.queued().is_some() => {}
        (AttemptEnd::Limit | AttemptEnd::Denied | AttemptEnd::Interrupted, _) => {}
        (AttemptEnd::Done, Some(tests)) => builder.apply(|draft| draft.record_challenge(task, tests)),
        _ => moves::escalate(
            builder,
            task,
            format!("the challenger did not finish its tests: {}", end.message_or("it gave no reason")),
        ),
    }
}

pub fn judged_with_challenge(builder: &mut StepBuilder, task: TaskId, evidence: Evidence, red_base: Option<RedBase>) {
    let record = &builder.state()[task];
    if record.delivery.queued().is_some()
        || !matches!(review_step(builder, record), ReviewStep::TryChallenge)
        || has_moved(builder, task, &evidence)
    {
        return;
    }
    if evidence.verdict == Verdict::Fail {
        return moves::follow_failure(builder, task, evidence, red_base);
    }
    builder.apply(|draft| draft.record_evidence(task, evidence));
}

/// Sends the task back if its branch has changed since the submit. No agent of a run can have done that, so it costs no attempt.
fn has_moved(builder: &mut StepBuilder, task: TaskId, evidence: &Evidence) -> bool {
    let has_moved = builder.state()[task].delivery.submitted().is_some_and(|reviewed| *reviewed != evidence.commit);
    if has_moved {
        builder.apply(|draft| {
            draft.take_because(task, Edge::Rework, "its branch has changed since it was submitted".to_owned())
        });
    }
    has_moved
}

pub fn follow_verdict(builder: &mut StepBuilder, task: TaskId, manager: &Actor, verdict: AgentEnd) {
    if builder.state()[task].delivery.queued().is_some() {
        return;
    }
    let max_attempts = builder.policy.max_attempts;
    match verdict.end {
        AttemptEnd::Limit | AttemptEnd::Denied | AttemptEnd::Interrupted => {}
        AttemptEnd::Approve if builder.state()[task].lacks_a_document() => documents::approve(builder, manager, task),
        AttemptEnd::Approve => match builder.apply_as(manager, |draft| {
            verdict.lessons.iter().try_for_each(|lessons| draft.propose_lessons(task, lessons))?;
            draft.accept_findings(task, verdict.accepted)
        }) {
            Err(refusal) => moves::escalate(builder, task, format!("it cannot be merged: {refusal}")),
            Ok(()) if builder.agenda.run.as_ref().is_some_and(|run| run.is_stopping()) => {}
            Ok(()) => judge(builder, task, Purpose::Approve),
        },
        AttemptEnd::Rework => {
            let reason = verdict.message_or("the manager sent it back, without a reason");
            _ = builder.apply_as(manager, |draft| draft.fail_attempt(task, reason, max_attempts));
        }
        AttemptEnd::NeedsHuman | AttemptEnd::Blocked => {
            moves::move_as(builder, manager, task, Edge::Escalate, verdict.message_or("the manager asks for a human"));
        }
        AttemptEnd::Done | AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled => {
            moves::escalate(
                builder,
                task,
                format!(
                    "the manager gave no verdict: {}",
                    verdict.message_or("it must end with `approve` or `rework`")
                ),
            );
        }
    }
}

fn judge(builder: &mut StepBuilder, task: TaskId, purpose: Purpose) {
    let Record { version, revision, .. } = builder.state()[task];
    builder.start(Sponsor::Run, Job::Judge { task, version, revision, purpose });
}

/// Evidence that has only just come needs no second look.
pub fn approve_by_gates(builder: &mut StepBuilder, task: TaskId, evidence: Evidence) {
    let is_stopping = builder.agenda.run.as_ref().is_none_or(|run| run.is_stopping());
    if !is_stopping && matches!(review_step(builder, &builder.state()[task]), ReviewStep::Approve) {
        judged_for_approval(builder, task, builder.state()[task].revision, evidence, None);
    }
}

pub fn judged_for_approval(
    builder: &mut StepBuilder,
    task: TaskId,
    revision: u64,
    evidence: Evidence,
    red_base: Option<RedBase>,
) {
    let record = &builder.state()[task];
    let is_still_due =
        record.delivery.queued().is_none() && matches!(review_step(builder, record), ReviewStep::Approve);
    if record.revision != revision || !is_still_due || has_moved(builder, task, &evidence) {
        return;
    }
    if evidence.verdict == Verdict::Fail {
        return moves::follow_failure(builder, task, evidence, red_base);
    }
    let record = &builder.state()[task];
    let approver = match &record.agent {
        AgentState::Reported { end: AttemptEnd::Approve, actor } if record.delivery.approved().is_none() => {
            Actor::new(&**actor, Role::Manager)
        }
        _ => Actor::daemon(),
    };
    let (base, push_to, status) = (builder.policy.base.clone(), builder.policy.push_to.clone(), record.status);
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
    if let Err(refusal) = approve(builder, &approver, Sponsor::Run, approval) {
        builder.apply(|draft| draft.record_evidence(task, evidence));
        match status {
            Status::Review => moves::escalate(builder, task, format!("it cannot be merged: {refusal}")),
            _ => builder.halt(format!("{task} cannot be merged: {refusal}")),
        }
    }
}

pub fn approve(builder: &mut StepBuilder, actor: &Actor, sponsor: Sponsor, approval: Approval) -> Ruling {
    let task = approval.id;
    builder.apply_as(actor, |draft| draft.approve(approval))?;
    if builder.state()[task].delivery.queued().is_some() {
        builder.agenda.queue.entries.insert(task, Entry::new(sponsor));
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
