//! Submit and approve: the gates judge the branch's tip, and the engine decides with their evidence.

use devrag_engine::{Action, Actor, Command, Landing, Record};
use devrag_gates::{Proposal, Workspace};
use devrag_git::{GitError, MergedTree};
use devrag_proto::methods::Diff;
use devrag_proto::{BranchName, CommitId, ErrorKind, Evidence, LeaseId, Result, Stage, Status, Verdict};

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
        Ok(in_turn(record, Action::Submit { lease, evidence: Some(self.judge_tip(record, branch)?) }))
    }

    /// Approves the tip of the task's branch: it goes through the merge queue, or its tests are frozen.
    pub fn approve(&self, actor: &Actor, record: &Record, branch: &BranchName, approval: Approval) -> Result<Landed> {
        let Approval { reviewed, accepted } = approval;
        if reviewed.is_none() {
            self.refuse_dropped_commits(record)?;
        }
        let evidence = self.judge_tip(record, branch)?;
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
        let slot = record.attempt.as_ref().map(|attempt| self.slot_path(attempt.slot));
        let head = match (slot.or(record.worktree.clone()).filter(|path| path.exists()), &record.branch) {
            (Some(path), _) => {
                let tree = Workspace::existing(&self.git, &path)?.tree;
                tree.snapshot(&tree.peek()?, "A dry run")?
            }
            (None, Some(branch)) => self.git.tip(branch)?,
            (None, None) => return Err(ErrorKind::UsageError.because(format!("{} has no branch", record.id))),
        };
        self.judge(record, head, Vec::new())
    }

    fn judge(&self, record: &Record, head: CommitId, held_out: Vec<(String, Vec<u8>)>) -> Result<Evidence> {
        let proposal = Proposal {
            base: self.start_of(record, &head)?,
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

    /// The task's change as a diff of about `max_bytes` at most.
    pub fn change(&self, record: &Record, max_bytes: usize) -> Result<Diff> {
        let (base, commit) = match (&record.merged, record.evidence.as_deref(), &record.branch) {
            (Some(_), Some(evidence), _) => (evidence.base.clone(), evidence.commit.clone()),
            (.., Some(branch)) => self
                .git
                .tip(branch)
                .map_err(Into::into)
                .and_then(|tip| self.start_of(record, &tip).map(|base| (base, tip)))?,
            _ => {
                return Err(ErrorKind::BranchNotFoundError
                    .because(format!("{} has no branch, so there is no change to show", record.id)));
            }
        };
        let mut text = self.git.diff(&base, &commit)?;
        let cut = text
            .match_indices('\n')
            .map(|(at, _)| at)
            .take_while(|at| *at <= max_bytes)
            .last()
            .filter(|_| text.len() > max_bytes);
        text.truncate(cut.unwrap_or(text.len()));
        Ok(Diff { base, commit, text, truncated: cut.is_some() })
    }

    /// The commit that the task's work at `head` is measured from.
    fn start_of(&self, record: &Record, head: &CommitId) -> Result<CommitId> {
        let fork = self.fork_point(&self.git.tip(&self.base)?, head)?;
        // Once someone has merged it by hand, only the last evidence knows where it began.
        let merged_by_hand = fork == *head && record.status != Status::InProgress;
        Ok(record
            .evidence
            .as_ref()
            .filter(|it| merged_by_hand && it.base != it.commit)
            .map_or(fork, |it| it.base.clone()))
    }

    pub fn fork_point(&self, base: &CommitId, head: &CommitId) -> Result<CommitId> {
        let unrelated = || GitError::Merge(format!("{} shares no history with {}", head.short(), base.short()));
        Ok(self.git.merge_base(base, head)?.ok_or_else(unrelated)?)
    }

    fn judge_tip(&self, record: &Record, branch: &BranchName) -> Result<Evidence> {
        let evidence = self.judge(record, self.git.tip(branch)?, self.held_out(Some(record.id))?)?;
        if evidence.verdict != Verdict::Pass {
            // The engine may refuse, and a refusal leaves no event.
            self.act(&Actor::daemon(), record, Action::RecordEvidence(evidence.clone()))?;
        }
        Ok(evidence)
    }

    /// Where the base was rewritten, the branch would bring back what was dropped, and nobody has reviewed that.
    fn refuse_dropped_commits(&self, record: &Record) -> Result<()> {
        let (git, base) = (&self.git, self.git.tip(&self.base)?);
        let Some(seen) = record.evidence.as_deref().filter(|it| !git.contains(&base, &it.base).unwrap_or(true)) else {
            return Ok(());
        };
        let MergedTree::Clean(merged) = git.merge_trees(&base, &seen.commit)? else { return Ok(()) };
        let reviewed = git.changes(&git.tree_of(&seen.base)?, &git.tree_of(&seen.commit)?)?;
        let mut landing = git.changes(&git.tree_of(&base)?, &merged)?.into_iter().map(|change| change.path);
        let Some(path) = landing.find(|path| reviewed.iter().all(|change| change.path != *path)) else { return Ok(()) };
        let message =
            format!("{} was rewritten, and the branch would bring a dropped change of {path} back", self.base);
        let hint =
            format!("rebase the branch if that is unwanted; then `devrag task approve {} --commit TIP`", record.id);
        Err(ErrorKind::GateError.because(message).hint(hint))
    }
}
