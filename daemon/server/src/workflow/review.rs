//! Submit and approve: the gates judge the branch's tip, and the engine decides with their evidence.

use std::num::NonZeroU32;

use devrag_engine::{Action, Actor, Command, Landing, Record};
use devrag_gates::Proposal;
use devrag_git::NewCommit;
use devrag_jobs::Workspace;
use devrag_proto::methods::Diff;
use devrag_proto::{BranchName, CommitId, ErrorKind, Evidence, Finding, Gate, LeaseId, Result, Stage, Verdict};

use super::loan::Loan;
use super::{Landed, Site, in_turn};

/// What an approver says, beside "yes".
#[derive(Default)]
pub struct Approval {
    /// The commit that they reviewed; by default the one submitted.
    pub reviewed: Option<CommitId>,
    /// The names of flagged findings, each with why it is accepted.
    pub accepted: Vec<(String, String)>,
}

impl Site {
    /// The command that submits the task, with the evidence for its branch.
    pub fn submission(&self, record: &Record, branch: &BranchName, lease: Option<LeaseId>) -> Result<Command> {
        let held_out = match record.attempt.as_deref() {
            // An agent that is still at work could guess at them for free. They judge it at the approval.
            Some(attempt) if record.is_held_by_attempt() => {
                self.save_now(attempt.slot, record, None)?;
                Vec::new()
            }
            _ => self.held_out(Some(record.id))?,
        };
        Ok(in_turn(record, Action::Submit { lease, evidence: Some(self.judge_tip(record, branch, held_out)?) }))
    }

    /// Approves the tip of the task's branch: it goes through the merge queue, or its tests are frozen.
    pub fn approve(&self, actor: &Actor, record: &Record, branch: &BranchName, approval: Approval) -> Result<Landed> {
        let Approval { reviewed, accepted } = approval;
        if reviewed.is_none() {
            self.refuse_dropped_commits(record, branch)?;
        }
        let evidence = self.judge_tip(record, branch, self.held_out(Some(record.id))?)?;
        let (tip, reviewed) = (evidence.commit.clone(), reviewed.or(record.approved.clone()));
        if evidence.stage == Stage::Red {
            // The branch may be rewritten, and the frozen tests must stay.
            self.git.set_ref(&format!("refs/devrag/red/{}/{}", record.id, tip.short()), Some(&tip))?;
        }
        let push_to = self.config.merge_push.then(|| self.config.remote.to_string());
        let landing = Landing { evidence, reviewed, accepted, base: self.base.clone(), push_to };
        let decision = self.act(actor, record, Action::Approve(Box::new(landing)))?;
        if decision.state[record.id].merging.is_some() { self.land(record, &tip) } else { Ok(Landed::Frozen) }
    }

    /// What the gates would say of the task's files now. Held-out tests are left out, or they could be guessed at.
    pub fn dry_run(&self, record: &Record) -> Result<Evidence> {
        let (workspace, parent) = if let Some(attempt) = &record.attempt {
            let workspace = self.slot(attempt.slot);
            let start = Loan::of(&workspace.checkout)?.filter(|loan| loan.task == record.id).map(|loan| loan.start);
            (Some(workspace), start)
        } else if let Some(path) = self.worktree_of(record) {
            (Some(Workspace::linked(&self.jobs(), path)?), Some(self.git.at(path)?.resolve("HEAD")?))
        } else {
            (None, None)
        };
        let (Some(workspace), Some(parent)) = (workspace, parent) else {
            let no_branch = || ErrorKind::UsageError.because(format!("{} has no branch", record.id));
            return self.judge(record, self.git.tip(record.branch.as_ref().ok_or_else(no_branch)?)?, Vec::new());
        };
        let files = workspace.preview(&self.git.tree_of(&self.start_of(record, &parent)?)?)?;
        let merging = self.worktree_of(record).map(|path| self.git.at(path)?.merge_head()).transpose()?.flatten();
        let parents: Vec<_> = [parent].into_iter().chain(merging).collect();
        let head = self.git.snapshot(&NewCommit { tree: &files.tree, parents: &parents, message: "A dry run" })?;
        let mut evidence = self.judge(record, head, Vec::new())?;
        for (path, why) in files.withheld {
            evidence.findings.insert(0, Finding::fail(Gate::Change, why.to_string()).at(&path.to_string_lossy(), None));
            evidence.verdict = Verdict::Fail;
        }
        Ok(evidence)
    }

    fn judge(&self, record: &Record, head: CommitId, held_out: Vec<(String, Vec<u8>)>) -> Result<Evidence> {
        let (base, tip) = (self.start_of(record, &head)?, self.git.tip(&self.base)?);
        let proposal = Proposal {
            red_base: record.red.as_ref().map(|red| self.fork_of(record, &tip, red)).transpose()?,
            keeps_commits: self.keeps_commits(record, &base, &head)?,
            base,
            head,
            stage: record.stage(),
            scope: record.spec.scope.clone(),
            held_out,
            must_change: true,
        };
        let span = self.trace.span("gates").with("task", record.id).with("commit", &proposal.head);
        let evidence = self.project.bench.judge(&self.gates()?, &proposal)?;
        span.end(evidence.verdict, evidence.verdict == Verdict::Fail);
        Ok(evidence)
    }

    /// The task's change, or that of one of its attempts, as a diff of about `max_bytes` at most.
    pub fn change(&self, record: &Record, attempt: Option<NonZeroU32>, max_bytes: usize) -> Result<Diff> {
        let id = record.id;
        let tip = record.branch.as_ref().map(|branch| self.git.find_ref(&branch.reference())).transpose()?.flatten();
        let (base, commit) = match (attempt, record.evidence.as_deref(), tip) {
            (Some(number), ..) => {
                let commit = record.attempts.get(number.get() as usize - 1).ok_or_else(|| {
                    ErrorKind::UsageError
                        .because(format!("{id} has {} attempts that changed something", record.attempts.len()))
                })?;
                (self.start_of(record, commit)?, commit.clone())
            }
            (None, Some(evidence), tip) if record.merged.is_some() || tip.is_none() => {
                (evidence.base.clone(), evidence.commit.clone())
            }
            (None, _, Some(tip)) => (self.start_of(record, &tip)?, tip),
            (None, _, None) => {
                return Err(ErrorKind::BranchNotFoundError
                    .because(format!("{id} has no branch, so there is no change to show")));
            }
        };
        self.jobs().learn_included_secrets()?;
        let mut text = self.git.diff(&base, &commit)?;
        self.project.secrets.mask_in_place(&mut text);
        let cut = text
            .match_indices('\n')
            .map(|(at, _)| at)
            .take_while(|at| *at <= max_bytes)
            .last()
            .filter(|_| text.len() > max_bytes);
        text.truncate(cut.unwrap_or(text.len()));
        Ok(Diff { base, commit, text, truncated: cut.is_some(), attempts: record.attempts.clone() })
    }

    fn judge_tip(&self, record: &Record, branch: &BranchName, held_out: Vec<(String, Vec<u8>)>) -> Result<Evidence> {
        let evidence = self.judge(record, self.git.tip(branch)?, held_out)?;
        if evidence.verdict != Verdict::Pass {
            // The engine may refuse, and a refusal leaves no event.
            self.act(&Actor::daemon(), record, Action::RecordEvidence(evidence.clone()))?;
        }
        Ok(evidence)
    }

    /// Where the base was rewritten, a person's commits would bring back what was dropped.
    fn refuse_dropped_commits(&self, record: &Record, branch: &BranchName) -> Result<()> {
        let (base, tip) = (self.git.tip(&self.base)?, self.git.tip(branch)?);
        let start = self.start_of(record, &tip)?;
        if self.git.contains(&base, &start)? || !self.keeps_commits(record, &start, &tip)? {
            return Ok(());
        }
        let (name, start) = (&self.base, start.short());
        let message = format!("{name} was rewritten, and the commits of {branch} would bring {start} back");
        let hint = format!(
            "`devrag task approve {} --commit {}` lands its own change as one commit; to keep its commits, first \
             `git rebase --onto {name} {start} {branch}`, and name the new tip",
            record.id,
            tip.short()
        );
        Err(ErrorKind::GateError.because(message).hint(hint))
    }
}
