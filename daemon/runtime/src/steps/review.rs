//! Submit and approve: the gates judge the branch's tip, and the engine decides with their evidence.

use std::num::NonZeroU32;

use devrag_engine::{Action, Approval, Command, Fact, Record, RedBase, State};
use devrag_gates::{Brief, Proposal};
use devrag_git::NewCommit;
use devrag_jobs::{Content, Workspace};
use devrag_proto::methods::{Diff, TestPurpose};
use devrag_proto::{BranchName, CommitId, Evidence, Finding, Gate, Kind, LeaseId, Severity, Stage, Status, Verdict};

use super::gating::Failure;
use super::reservation::Reservation;
use super::{gating, history, revert, saving};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

type HeldOut = Vec<(String, Content)>;

/// The command with which a caller submits the task, with the evidence for its branch.
pub fn submission(context: &RepoContext, record: &Record, lease: Option<LeaseId>) -> Result<Command> {
    let held_out = match record.attempt() {
        // An agent that is still at work could guess at them for free. They judge it at the approval.
        Some(attempt) if record.is_held_by_run() => {
            saving::save_now(context, attempt.slot, record, None)?;
            Vec::new()
        }
        _ => gating::held_out(context, Some(record.id))?,
    };
    let evidence = Some(keep_if_refusable(context, record, judge_tip(context, record, held_out)?)?.into());
    Ok(Command::AtVersion { id: record.id, version: record.version, action: Action::Submit { lease, evidence } })
}

/// A caller's approval of the tip of the task's branch, with the evidence for it.
pub fn approval(
    context: &RepoContext,
    record: &Record,
    reviewed: Option<CommitId>,
    accepted: Vec<(String, String)>,
) -> Result<Approval> {
    if reviewed.is_none() {
        refuse_dropped_commits(context, record)?;
    }
    let evidence = judge_tip(context, record, gating::held_out(context, Some(record.id))?)?;
    let (evidence, policy) = (keep_if_refusable(context, record, evidence)?, context.policy());
    let Record { id, version, revision, .. } = *record;
    Ok(Approval { id, version, revision, evidence, reviewed, accepted, base: policy.base, push_to: policy.push_to })
}

/// For a run: the evidence for the task's branch, and how the base fails the same commands, if it does.
pub(crate) fn judge_for_run(context: &RepoContext, record: &Record) -> Result<(Evidence, Option<RedBase>)> {
    let evidence = judge_tip(context, record, gating::held_out(context, Some(record.id))?)?;
    let is_of_a_command =
        |finding: &Finding| finding.severity == Severity::Fail && matches!(finding.gate, Gate::Tests | Gate::Check);
    if evidence.stage == Stage::Red || !evidence.findings.iter().any(is_of_a_command) {
        return Ok((evidence, None));
    }
    let tip = context.base_tip()?;
    let failure = Failure { commit: &evidence.commit, since: &evidence.base, was_quick: evidence.tests.quick };
    let mut red_base = gating::shared_failure(context, &tip, &failure)?.map(RedBase::Now);
    if red_base.is_none() && evidence.base != tip {
        red_base = gating::shared_failure(context, &evidence.base, &failure)?.map(|_| RedBase::AtTheFork);
    }
    Ok((evidence, red_base))
}

/// What the gates would say of the task's files now. Held-out tests are left out, or they could be guessed at.
pub fn dry_run(context: &RepoContext, record: &Record) -> Result<Evidence> {
    let (workspace, parent) = if let Some(attempt) = record.attempt() {
        let workspace = context.slot(attempt.slot);
        let start = Reservation::of(&workspace.checkout)?
            .filter(|reservation| reservation.task == record.id)
            .map(|reservation| reservation.start);
        (Some(workspace), start)
    } else if let Some(path) = context.places.worktree_of(record) {
        (Some(Workspace::linked(&context.jobs(), path)?), Some(context.git.at(path)?.resolve("HEAD")?))
    } else {
        (None, None)
    };
    let (Some(workspace), Some(parent)) = (workspace, parent) else {
        return judge(context, record, context.git.tip(branch_of(record)?)?, Vec::new());
    };
    let files = workspace.preview(&context.git.tree_of(&history::start_of(context, record, &parent)?)?)?;
    let merging =
        context.places.worktree_of(record).map(|path| context.git.at(path)?.merge_head()).transpose()?.flatten();
    let parents: Vec<_> = [parent].into_iter().chain(merging).collect();
    let head = context.git.snapshot(&NewCommit { tree: &files.tree, parents: &parents, message: "A dry run" })?;
    let mut evidence = judge(context, record, head, Vec::new())?;
    for (path, why) in files.withheld {
        evidence.findings.insert(0, Finding::fail(Gate::Change, why.to_string()).at(&path.to_string_lossy(), None));
        evidence.verdict = Verdict::Fail;
    }
    Ok(evidence)
}

fn judge(context: &RepoContext, record: &Record, head: CommitId, held_out: HeldOut) -> Result<Evidence> {
    let (base, tip) = (history::start_of(context, record, &head)?, context.base_tip()?);
    let proposal = Proposal {
        red_base: record.work.red.as_ref().map(|red| history::fork_of(context, record, &tip, red)).transpose()?,
        keeps_commits: history::keeps_commits(context, record, &base, &head)?,
        task: brief(&context.state(), record, &head),
        base,
        head,
        stage: record.stage(),
        scope: record.spec.scope.clone(),
        held_out,
        must_change: true,
    };
    Ok(context.repo.tests.judge(&gating::gates(context, TestPurpose::Gates, Some(record.id))?, &proposal)?)
}

fn brief(state: &State, record: &Record, head: &CommitId) -> Brief {
    // Calling a task a chore is no way around the tests that its goal asks for.
    let is_spared_red =
        record.spec.kind == Kind::Chore && !record.spec.tdd && state.lineage(record.id).any(|it| it.spec.tdd);
    let (spec, scrutiny) = (&record.spec, record.work.scrutiny.as_deref().cloned().unwrap_or_default());
    Brief {
        kind: if is_spared_red { Kind::Feature } else { spec.kind },
        text: [spec.title.as_str(), &spec.body, &spec.criteria.join("\n")].join("\n"),
        criteria: spec.criteria.len(),
        proof: scrutiny.proof.into_iter().collect(),
        challenge: record.work.challenge_for(head).cloned(),
        // Those of this commit stay in its evidence, with their acceptance.
        accepted: scrutiny
            .accepted
            .into_iter()
            .filter(|(commit, _)| commit != head)
            .map(|(_, digest)| digest)
            .collect(),
        test_edits: record.specification().map(|it| it.test_edits.clone()).unwrap_or_default(),
    }
}

/// Where the task's change, or that of one of its attempts, starts and ends.
pub fn range(context: &RepoContext, record: &Record, attempt: Option<NonZeroU32>) -> Result<(CommitId, CommitId)> {
    let id = record.id;
    let tip = context.branch_tip(record)?;
    Ok(if let Some(number) = attempt {
        let none = RuntimeError::NoSuchAttempt { id, count: record.work.attempts.len() };
        let commit = record.work.attempts.get(number.get() as usize - 1).ok_or(none)?;
        if !context.git.has_commit(commit)? {
            return Err(RuntimeError::AttemptDeleted(id));
        }
        (history::start_of(context, record, commit)?, commit.clone())
    } else {
        let on_its_branch =
            tip.map(|tip| Ok::<_, RuntimeError>((history::start_of(context, record, &tip)?, tip))).transpose()?;
        let is_over = record.work.landed.is_some() && record.status == Status::Done;
        match on_its_branch {
            Some((start, tip)) if !is_over && (start != tip || record.work.landed.is_none()) => (start, tip),
            _ => earlier_change(context, record)?.ok_or(RuntimeError::NothingToShow(id))?,
        }
    })
}

/// For a task with no work on a branch: what the gates last judged, what landed, or the commits that were recorded.
fn earlier_change(context: &RepoContext, record: &Record) -> Result<Option<(CommitId, CommitId)>> {
    let (git, work) = (&context.git, &record.work);
    // Git prunes the commits of a branch that was squashed.
    if let Some(evidence) = &work.evidence
        && git.has_commit(&evidence.commit)?
    {
        return Ok(Some((evidence.base.clone(), evidence.commit.clone())));
    }
    let (first, last) = match (&work.landed, &work.commits[..]) {
        (Some(landed), _) if revert::is_own_commit(context, record, landed)? => (landed, landed),
        (_, [first, .., last] | [first @ last]) if git.has_commit(first)? && git.has_commit(last)? => (first, last),
        _ => return Ok(None),
    };
    Ok(git.parents(first)?.into_iter().next().map(|parent| (parent, last.clone())))
}

/// Of about `max_bytes` at most.
pub fn diff(context: &RepoContext, base: CommitId, commit: CommitId, max_bytes: usize) -> Result<Diff> {
    context.jobs().learn_included_secrets()?;
    let mut text = context.git.diff(&base, &commit)?;
    context.repo.secrets.mask_in_place(&mut text);
    let cut = text
        .match_indices('\n')
        .map(|(at, _)| at)
        .take_while(|at| *at <= max_bytes)
        .last()
        .filter(|_| text.len() > max_bytes);
    text.truncate(cut.unwrap_or(text.len()));
    Ok(Diff { base, commit, text, truncated: cut.is_some(), attempts: Vec::new() })
}

fn judge_tip(context: &RepoContext, record: &Record, held_out: HeldOut) -> Result<Evidence> {
    let tip = context.git.tip(branch_of(record)?)?;
    let evidence = judge(context, record, tip.clone(), held_out)?;
    if evidence.stage == Stage::Red && evidence.verdict != Verdict::Fail {
        // These tests may be frozen, and must then outlast any rewriting of the branch.
        context.git.set_ref(&format!("refs/devrag/red/{}/{}", record.id, tip.short()), Some(&tip))?;
    }
    Ok(evidence)
}

/// A refusal leaves no event, and the evidence would be lost with it.
fn keep_if_refusable(context: &RepoContext, record: &Record, evidence: Evidence) -> Result<Evidence> {
    if evidence.verdict != Verdict::Pass {
        context.repo.record(Fact::Judged {
            id: record.id,
            version: record.version,
            evidence: evidence.clone().into(),
        })?;
    }
    Ok(evidence)
}

fn branch_of(record: &Record) -> Result<&BranchName> {
    record.work.branch.as_ref().ok_or(RuntimeError::NothingToCheck(record.id))
}

/// Where the base was rewritten, a person's commits would bring back what was dropped.
fn refuse_dropped_commits(context: &RepoContext, record: &Record) -> Result<()> {
    let branch = branch_of(record)?;
    let (base, tip) = (context.base_tip()?, context.git.tip(branch)?);
    let start = history::start_of(context, record, &tip)?;
    if context.git.contains(&base, &start)? || !history::keeps_commits(context, record, &start, &tip)? {
        return Ok(());
    }
    Err(RuntimeError::BaseRewritten { id: record.id, base: context.base.clone(), branch: branch.clone(), start, tip })
}
