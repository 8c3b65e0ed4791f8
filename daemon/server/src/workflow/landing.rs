//! The merge queue: test the very tree that will become the base, and move the base only if it has not moved.

use std::time::Duration;

use devrag_engine::{Action, Actor, Command, Record};
use devrag_git::{Advance, Git, GitError, MergedTree, NewCommit, RepoBackend, TreeId};
use devrag_jobs::JobError;
use devrag_process::Badge;
use devrag_proto::{CommitId, Error, ErrorKind, MergeFailure, Result, Role};

use super::Site;
use super::history::trailer;

/// How often the base may move under one merge before the task waits.
const MAX_OVERTAKES: usize = 20;
const WAYS_PAST_A_RED_BASE: &str = "If it passes for you: tests run in a clean checkout, without your ignored files. \
    Have worktree.setup make what is missing, or list it in .worktreeinclude.\n\
    If not: mend it, list the tests in test.known_failures, or let the work mend it with `run --allow-red-base`.";
const CANCEL_CHECK: Duration = Duration::from_millis(100);

/// What became of an approved commit. The log already says so.
pub enum Landed {
    Merged(CommitId),
    /// It holds the tests of a TDD task, which now waits for the work.
    Frozen,
    Conflicts(Vec<String>),
    Not(Error),
}

/// Why a merge stopped short.
enum Setback {
    Conflicts(Vec<String>),
    Not(MergeFailure, Error),
}

impl From<GitError> for Setback {
    fn from(error: GitError) -> Self {
        let rejected = matches!(error, GitError::MergeRejected(_));
        Self::Not(if rejected { MergeFailure::Rejected } else { MergeFailure::Waiting }, error.into())
    }
}

impl From<JobError> for Setback {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Cancelled => Self::Not(MergeFailure::Interrupted, error.into()),
            _ => Self::Not(MergeFailure::Waiting, error.into()),
        }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Not(MergeFailure::Waiting, error)
    }
}

impl Site {
    /// Carries out a merge that has been started, and records how it ended.
    pub(super) fn land(&self, record: &Record, tip: &CommitId) -> Result<Landed> {
        let fail = |cause, reason| Action::FailMerge {
            cause,
            reason,
            max_attempts: self.config.max_attempts.get(),
            resolve_once: self.config.resolve_conflicts,
        };
        let span = self.trace.span("merge").with("task", record.id).with("commit", tip);
        let merged = Self { trace: span.children(), ..self.clone() }.merge(record, tip);
        span.end(if merged.is_ok() { "merged" } else { "not merged" }, merged.is_err());
        let (outcome, landed) = match merged {
            Ok(commit) => (Action::FinishMerge { commit: commit.clone() }, Landed::Merged(commit)),
            Err(Setback::Conflicts(files)) => {
                let reason = format!("it conflicts with {} in {}", self.base, files.join(", "));
                (fail(MergeFailure::Conflict, reason), Landed::Conflicts(files))
            }
            Err(Setback::Not(cause, error)) => (fail(cause, error.to_string()), Landed::Not(error)),
        };
        self.act(&Actor::daemon(), record, outcome)?;
        if matches!(landed, Landed::Merged(_)) {
            if let Err(error) = self.tidy(record, tip) {
                tracing::info!(task = %record.id, %error, "its branch and worktree stay");
            }
            self.push()?;
        }
        Ok(landed)
    }

    fn merge(&self, record: &Record, tip: &CommitId) -> Result<CommitId, Setback> {
        let _turn = loop {
            if self.cancel.is_cancelled() {
                return Err(JobError::Cancelled.into());
            }
            if let Some(turn) = self.project.turns.merge_queue.try_lock_for(CANCEL_CHECK) {
                break turn;
            }
        };
        // While it is being merged, even a manager can only comment on it.
        let git = self.for_hooks(&self.git, record, Role::Manager);
        for _ in 0..MAX_OVERTAKES {
            let base = self.git.tip(&self.base)?;
            let start = self.start_of(record, tip)?;
            // A rewritten base is refused at the approval, but may have come about since.
            let keeps_commits = self.keeps_commits(record, &start, tip)? && self.git.contains(&base, &start)?;
            let tree = match self.git.merge_since(&start, [&base, tip], &base)? {
                MergedTree::Clean(tree) => tree,
                MergedTree::Conflicts(_) if self.git.contains(&base, tip)? => self.git.tree_of(&base)?,
                MergedTree::Conflicts(conflicts) => return Err(Setback::Conflicts(conflicts.files)),
            };
            // Someone merged it by hand, or an earlier try of ours landed after all.
            let already_in = self.git.contains(&base, tip)? || !keeps_commits && tree == self.git.tree_of(&base)?;
            let parents = if keeps_commits { vec![base.clone(), tip.clone()] } else { vec![base.clone()] };
            let candidate =
                if already_in { base.clone() } else { self.commit_candidate(&git, record, &tree, &parents)? };
            let verified = self.test_candidate(&candidate, &base)?;
            self.act(&Actor::daemon(), record, Action::PrepareMerge { candidate: candidate.clone(), verified })?;

            let advance = |git: &Git| git.advance(&self.base, &base, &candidate);
            let keeper = format!("refs/devrag/tasks/{}/{}", record.id, candidate.short());
            self.git.set_ref(&keeper, Some(&candidate))?;
            match if already_in { Ok(Advance::Done) } else { self.with_base_hooks(&git, advance) } {
                Ok(Advance::Done) => return Ok(candidate),
                failure => self.git.set_ref(&keeper, None).and(failure)?,
            };
        }
        Err(GitError::Merge(format!("{} keeps moving", self.base)).into())
    }

    fn commit_candidate(
        &self,
        git: &Git,
        record: &Record,
        tree: &TreeId,
        parents: &[CommitId],
    ) -> Result<CommitId, GitError> {
        let message = format!("{}\n\n{}", self.headline(record), trailer(record.id));
        self.with_base_hooks(&git.clone().with_cancel(self.cancel.clone()), |git| {
            git.commit_merge(&NewCommit { tree, parents, message: &message }, &self.places.stage())
        })
    }

    /// Whether there were tests to pass.
    fn test_candidate(&self, candidate: &CommitId, base: &CommitId) -> Result<bool, Setback> {
        let (settings, _span) = (self.gates()?, self.trace.span("gates").with("commit", candidate));
        let Some(why) = self.project.bench.objection(&settings, candidate, Some(base))? else {
            return Ok(settings.suite.is_some());
        };
        Err(match self.red_base()? {
            Some(red) => ErrorKind::GateError.because(red).into(),
            None => {
                let message = format!("merged with {} as it is now, it fails: {why}", self.base);
                Setback::Not(MergeFailure::Rejected, ErrorKind::GateError.because(message))
            }
        })
    }

    /// How the base fails, if it does. No task can be blamed for that.
    pub fn red_base(&self) -> Result<Option<String>> {
        if self.mends_base {
            return Ok(None);
        }
        let objection = self.project.bench.objection(&self.gates()?, &self.git.tip(&self.base)?, None)?;
        Ok(objection.map(|why| format!("{} does not pass as it is:\n{why}\n{WAYS_PAST_A_RED_BASE}", self.base)))
    }

    /// `merge.message`, filled in. One pass, so that a title cannot name a placeholder.
    pub(super) fn headline(&self, record: &Record) -> String {
        let branch = record.branch.as_ref().map(ToString::to_string).unwrap_or_default();
        let fill = |part: &str| part.replace("{id}", &record.id.to_string()).replace("{branch}", &branch);
        let parts: Vec<_> = self.config.merge_message.trim().split("{title}").map(fill).collect();
        parts.join(record.spec.title.as_str())
    }

    /// Delivers the merges that `merge.push` still owes. A failure is recorded, and loses nothing.
    pub fn push(&self) -> Result<()> {
        // In the queue's turn, so that no merge falls between the push and its record.
        let _turn = self.project.turns.merge_queue.lock();
        let Some(owed) = self.project.state().unpushed().cloned() else { return Ok(()) };
        let git = self.git.clone().with_badge(Badge::least("hook")).with_cancel(self.cancel.clone());
        let failure = self.config.merge_push.then(|| git.push(&owed.remote, &owed.branch).err()).flatten();
        let error = failure.map(|error| error.to_string());
        self.project.write(&Actor::daemon(), Command::FinishPush { error }).map(drop)
    }
}
