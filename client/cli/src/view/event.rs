//! Each event as a plain sentence, for changelogs and for a run's progress.

use devrag_proto::{
    AttemptEnd, Basis, Change, Edge, Event, Evidence, MergeFailure, Patch, Phase, Stage, Transition, Verdict,
};

use super::{counted, date_and_time, listed, run};
use crate::page::{Span, bad, dim, good, plain, warn};

/// With all that a person or an agent said. What the tests printed is in the task's reason, and need not be repeated.
pub fn sentence(event: &Event) -> Span {
    if event.role.is_none() {
        return headline(event);
    }
    let Wording { tone, gist, detail } = word(&event.change);
    tone(detail.map_or(gist.clone(), |detail| format!("{gist}: {detail}")))
}

/// On one line.
pub fn headline(event: &Event) -> Span {
    let Wording { tone, gist, detail } = word(&event.change);
    let mut lines = detail.iter().flat_map(|detail| detail.trim().lines());
    tone(match (lines.next(), lines.next()) {
        (None, _) => gist,
        (Some(first), None) => format!("{gist}: {first}"),
        (Some(first), Some(_)) => format!("{gist}: {} …", first.trim_end_matches(':')),
    })
}

struct Wording<'a> {
    tone: fn(String) -> Span,
    gist: String,
    /// Someone else's words, of any length.
    detail: Option<&'a str>,
}

impl<'a> Wording<'a> {
    fn with(self, detail: impl Into<Option<&'a String>>) -> Self {
        Self { detail: detail.into().map(String::as_str), ..self }
    }
}

macro_rules! say {
    ($tone:ident, $($gist:tt)+) => {
        Wording { tone: $tone, gist: format!($($gist)+), detail: None }
    };
}

fn word(change: &Change) -> Wording<'_> {
    match change {
        Change::TaskCreated { forked_from: None, .. } => say!(plain, "Created"),
        Change::TaskCreated { forked_from: Some(original), .. } => say!(plain, "Forked from {original}"),
        Change::TaskImported { origin, status, reason, .. } => {
            say!(plain, "Imported from {} as {status}", origin.source).with(reason)
        }
        Change::TaskReimported { .. } => say!(plain, "Imported again"),
        Change::TaskUpdated { patch } => say!(plain, "Changed the {}", fields(patch)),
        Change::TaskTransitioned(transition) => moved(transition).with(&transition.reason),
        Change::TaskAssigned { assignee: Some(name) } => say!(plain, "Assigned to {name}"),
        Change::TaskAssigned { assignee: None } => say!(plain, "Unassigned"),
        Change::TaskCommented { text } => say!(plain, "Commented").with(text),
        Change::TaskSteered { text } => say!(warn, "Steered").with(text),
        Change::PlanRequested { .. } => say!(plain, "Asked for a plan"),
        Change::DocumentWritten { proposal: Some(proposal), .. } => say!(plain, "Wrote its {}", proposal.noun()),
        Change::DocumentWritten { phase: Phase::Research, text, .. } => say!(plain, "Wrote its research").with(text),
        Change::DocumentWritten { phase: Phase::Synthesize, .. } => say!(plain, "Drew its lessons"),
        Change::DocumentWritten { .. } => say!(warn, "Wrote a draft that fails its lints"),
        Change::LessonsProposed { lessons } => say!(dim, "Proposed {}", counted(lessons.len(), "lesson")),
        Change::LessonsRecalled { lessons } => say!(dim, "Was given {}", listed(lessons).unwrap_or_default()),
        Change::LessonLearned { lesson, text, .. } => say!(plain, "Learned {lesson}").with(text),
        Change::LessonForgotten { lesson } => say!(plain, "Forgot {lesson}"),
        Change::RevertStarted { reason, .. } => say!(warn, "Asked for its revert").with(reason),
        Change::RevertFinished { commit } => say!(warn, "Reverted by {}", commit.short()),
        Change::NeedAdded { need } => say!(plain, "Now needs {need}"),
        Change::NeedRemoved { need } => say!(plain, "No longer needs {need}"),
        Change::ParentSet { parent: Some(parent) } => say!(plain, "Made a subtask of {parent}"),
        Change::ParentSet { parent: None } => say!(plain, "Taken out of its parent"),
        Change::SubtaskAdded { subtask } => say!(plain, "Added the subtask {subtask}"),
        Change::SubtaskRemoved { subtask } => say!(plain, "Removed the subtask {subtask}"),
        Change::LeaseRenewed { .. } => say!(dim, "Renewed the lease"),
        Change::CommitRecorded { commit, .. } => say!(plain, "Recorded the commit {}", commit.short()),
        Change::BranchRecorded { branch } => say!(plain, "Recorded the branch {branch}"),
        Change::WorktreeAssigned { path, .. } => say!(dim, "Given the worktree {}", path.display()),
        Change::GatesJudged { evidence } => judged(evidence),
        Change::FindingAccepted { finding, reason, .. } => say!(warn, "Accepted the finding {finding}").with(reason),

        Change::MergeStarted { commit, base, .. } => say!(plain, "Approved {} for merging into {base}", commit.short()),
        Change::MergePrepared { candidate, .. } => say!(dim, "Prepared the merge {}", candidate.short()),
        Change::MergeFinished { commit, verified: true, batch_head: Some(head) } => {
            say!(good, "Merged as {}, tested only in a batch, at {}", commit.short(), head.short())
        }
        Change::MergeFinished { commit, verified: true, .. } => say!(good, "Merged as {}", commit.short()),
        Change::MergeFinished { commit, verified: false, .. } => say!(warn, "Merged as {}, unverified", commit.short()),
        Change::MergeFailed { cause, reason } => not_merged(*cause).with(reason),
        Change::PushFinished { error: None } => say!(plain, "Pushed"),
        Change::PushFinished { error } => say!(bad, "The push failed").with(error),
        Change::PushDropped => say!(warn, "Not pushed, as merge.push is off now"),
        Change::RemoteLost { reason } => say!(warn, "Waiting for the remote").with(reason),
        Change::RemoteBack => say!(plain, "The remote is back"),
        Change::RequestPublished { pull_request, head, .. } => {
            say!(good, "Published {} at {}", head.short(), pull_request.url)
        }
        Change::RequestReviewed { text, .. } => say!(warn, "Got feedback on its pull request").with(text),
        Change::RequestTakenUp { head, .. } => say!(dim, "Goes on from {} of its pull request", head.short()),
        Change::RequestEnded { is_merged: true } => say!(plain, "Its pull request was merged"),
        Change::RequestEnded { is_merged: false } => say!(warn, "Its pull request has ended unmerged"),
        Change::RequestReopened => say!(plain, "Its pull request was reopened"),
        Change::IssueRead { issue, .. } => say!(plain, "Read from {}", issue.url),

        Change::AttemptStarted { attempt, phase, fallback: true, .. } => {
            say!(plain, "The fallback agent started as the {}, on attempt {attempt}", phase.agent())
        }
        Change::SteeringHeard => say!(dim, "Its agent has been given the correction"),
        Change::AttemptStarted { attempt, phase, slot, .. } => match phase {
            Phase::Plan => say!(plain, "The planner started on the plan"),
            Phase::Research => say!(plain, "The planner started its research"),
            Phase::Spec => say!(plain, "The planner started on the specification"),
            Phase::Synthesize => say!(plain, "The planner started to draw lessons"),
            Phase::Work => say!(plain, "Worker {slot} started attempt {attempt}"),
            Phase::Red => say!(plain, "Worker {slot} started attempt {attempt}, on the tests"),
            Phase::Green => say!(plain, "Worker {slot} started attempt {attempt}, to make the tests pass"),
            Phase::Challenge => say!(plain, "The challenger started to write tests"),
            Phase::Review => say!(plain, "The manager started its review"),
        },
        Change::AttemptSpent { usage } => say!(dim, "Has spent ${:.2} so far", usage.cost_usd.unwrap_or(0.0)),
        Change::AttemptFinished { phase, outcome, message, .. } => agent_ended(*phase, *outcome).with(message),
        Change::ProofClaimed { proof } => {
            say!(dim, "Named tests for criteria {}", proof.keys().cloned().collect::<Vec<_>>().join(", "))
        }
        Change::Challenged { tests, .. } => say!(plain, "The challenger's tests are {}", tests.short()),
        Change::AttemptResumed { .. } => say!(plain, "Took up the work that the worker had finished"),
        Change::AttemptFailed { attempt, reason } => say!(bad, "Attempt {attempt} failed").with(reason),
        Change::AttemptRefunded => say!(plain, "A failed attempt was given back"),

        Change::RunStarted { run, workers, warnings } => {
            let (first, last) = warnings.split_at(warnings.len().saturating_sub(1));
            let first: String = first.iter().map(|warning| format!("; {warning}")).collect();
            say!(plain, "Run {run} started with {}{first}", counted(workers, "worker")).with(last.first())
        }
        Change::RunLimited { until } => say!(warn, "Waiting for the agent's provider until {}", date_and_time(*until)),
        Change::RunFinished { run, end, .. } => say!(plain, "Run {run} {}", run::ending(end)),
        Change::Unknown => say!(dim, "Something that only a newer devrag can describe"),
    }
}

fn moved(transition: &Transition) -> Wording<'static> {
    match transition.edge {
        Edge::Claim => say!(plain, "Claimed"),
        Edge::Release => say!(plain, "Released"),
        Edge::Submit => say!(plain, "Submitted for review"),
        Edge::Rework => say!(warn, "Sent back"),
        Edge::Approve if transition.verified == Some(true) => say!(good, "Done"),
        Edge::Approve => say!(good, "Done, unverified"),
        Edge::Validate if transition.commit.is_none() => say!(good, "Approved what the planner wrote"),
        Edge::Revert => say!(bad, "Blocked"),
        Edge::Validate => say!(plain, "Its tests are approved, and frozen"),
        Edge::Escalate => say!(warn, "Needs a human"),
        Edge::Answer => say!(plain, "Back to a worker"),
        Edge::Block => say!(bad, "Blocked"),
        Edge::Unblock => say!(plain, "Unblocked"),
        Edge::Cancel => say!(plain, "Cancelled"),
        Edge::Reopen => say!(plain, "Reopened"),
        Edge::Close => say!(plain, "Closed by hand, unverified"),
        Edge::Complete => say!(good, "Done, as its last subtask has ended"),
    }
}

fn judged(evidence: &Evidence) -> Wording<'static> {
    let (commit, findings) = (evidence.commit.short(), counted(evidence.findings.len(), "finding"));
    match (evidence.verdict, evidence.tests.basis) {
        (Verdict::Pass, Basis::None) => say!(warn, "The gates passed {commit}, but no tests were run"),
        (Verdict::Pass, _) if evidence.stage == Stage::Red => {
            say!(plain, "The new tests fail on {commit}, as they should")
        }
        (Verdict::Pass, _) if evidence.tests.quick => say!(plain, "The quick tests passed on {commit}"),
        (Verdict::Pass, _) => say!(plain, "The tests passed on {commit}"),
        (Verdict::Flagged, _) => say!(warn, "The gates flagged {commit} with {findings}"),
        (Verdict::Fail, _) => say!(bad, "The gates refused {commit} with {findings}"),
    }
}

fn not_merged(cause: MergeFailure) -> Wording<'static> {
    match cause {
        MergeFailure::Conflict => say!(warn, "Not merged"),
        MergeFailure::Rejected => say!(bad, "The merged tree was rejected"),
        MergeFailure::Waiting => say!(warn, "The merge has to wait"),
        MergeFailure::Interrupted => say!(warn, "The merge was interrupted"),
        MergeFailure::Unsettled => say!(bad, "Only a human can settle its merge"),
    }
}

fn agent_ended(phase: Phase, outcome: AttemptEnd) -> Wording<'static> {
    let agent = format!("The {}", phase.agent());
    match outcome {
        AttemptEnd::Done if phase == Phase::Review => say!(warn, "{agent} gave no verdict"),
        AttemptEnd::Done => say!(plain, "{agent} has finished"),
        AttemptEnd::Blocked => say!(warn, "{agent} is blocked"),
        AttemptEnd::NeedsHuman => say!(warn, "{agent} asks"),
        AttemptEnd::Limit => say!(warn, "{agent} has to wait"),
        AttemptEnd::Denied => say!(bad, "{agent} has no access"),
        AttemptEnd::Approve => say!(plain, "{agent} approves"),
        AttemptEnd::Rework => say!(warn, "{agent} wants changes"),
        AttemptEnd::Failed => say!(bad, "{agent} failed"),
        AttemptEnd::TimedOut => say!(bad, "{agent} ran out of time"),
        AttemptEnd::Stalled => say!(bad, "{agent} stalled"),
        AttemptEnd::Interrupted => say!(warn, "{agent} was interrupted"),
    }
}

/// The names of the fields that a patch sets, which are those that it serialises.
fn fields(patch: &Patch) -> String {
    let fields = serde_json::to_value(patch).unwrap_or_default();
    fields.as_object().and_then(|fields| listed(fields.keys())).unwrap_or_else(|| "specification".into())
}
