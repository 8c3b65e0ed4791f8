//! The effects that the engine asks for, and the outcomes that come back.

use std::time::Duration;

use devrag_proto::methods::RunStart;
use devrag_proto::{AttemptEnd, BranchName, ClaimedProof, CommitId, Error, Evidence, Phase, Proposal, TaskId, Usage};

use crate::{Actor, Approval, Published, Reversal, Saved};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u64);

/// A job that is under way. It stays on the agenda until its outcome comes, whether or not it is still wanted.
#[derive(Clone, Debug)]
pub struct Effect {
    pub id: JobId,
    pub job: Job,
    pub sponsor: Sponsor,
    /// If not, it is to be cut short.
    pub is_wanted: bool,
    /// What its agent has reported so far.
    pub(super) usage: Usage,
}

/// Whose environment a job runs in. That is never stored, so a job cannot outlive its sponsor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sponsor {
    Run,
    /// The caller who approved or reverts this task.
    Approver(TaskId),
    /// Recovery, which only reads refs.
    Nobody,
}

/// Each says which outcome it ends in. Any may end in `Trouble` instead.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Saves what a crash left in the checkouts, and removes those past `workers`. `Done`.
    Prepare { workers: u32 },
    /// Tests a commit that attempts are to start from. `Objection`.
    CheckBase { commit: CommitId },
    /// Looks whether the tasks that this one builds on are still in the base. `Objection`.
    CheckFoundations { task: TaskId, slot: u32 },
    /// Runs the agent of the attempt that the log shows as started. `AgentEnded`.
    Agent { task: TaskId, slot: u32, phase: Phase },
    /// Commits what the worker left. `Saved`. `end` and `version` are for the rule that follows.
    Save { task: TaskId, slot: u32, end: Box<AgentEnd>, version: Option<u64> },
    /// As `Save`, for work that was finished before a crash or a stop. It is first brought onto `base`.
    Resume { task: TaskId, slot: u32, base: CommitId, version: u64 },
    /// Discards what a manager or a planner has edited. `Done`.
    Discard { slot: u32, commit: CommitId },
    /// Has the gates judge the tip of the task's branch. `Judged`.
    Judge { task: TaskId, version: u64, revision: u64, purpose: Purpose },

    /// Makes the commit that would land the task on `parent`. `Built`.
    Build { task: TaskId, parent: CommitId },
    /// Runs the suite, and the checks that the changes `since` call for. `Tested`.
    Test { task: TaskId, commit: CommitId, since: CommitId, with_retries: bool },
    /// Runs on `base` what `commit` has failed. `Objection`.
    Blame { task: TaskId, base: CommitId, commit: CommitId },
    /// Moves the branch, which is the remote's where that is followed. `Settled`.
    Land { branch: BranchName, from: CommitId, to: CommitId, tasks: Vec<TaskId> },
    /// Pushes `head`, which was made from the approved `work`, and opens or updates the pull request. `Published`.
    Publish { task: TaskId, from: CommitId, head: CommitId, work: CommitId, verified: bool },
    /// Fetches the base, and has one exchange with the forge. `Synced`. `seq` is the log's when it began.
    Sync { seq: u64 },
    /// Reads from the refs whether a move that a crash cut short took place. `Settled`.
    Settle { task: TaskId, branch: BranchName, candidate: CommitId },
    /// Removes the branch and the worktree of a task whose `tip` has landed. `Done`.
    Tidy { task: TaskId, tip: CommitId },
    /// Pushes the merge that is owed, unless the remote has it. `Done`. `landings` is how many there had been when it began.
    Push { landings: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Submit,
    /// With the challenger's tests.
    Challenge,
    /// The config or the branch may have changed since the submit.
    Approve,
}

impl Job {
    pub fn task(&self) -> Option<TaskId> {
        match self {
            Self::CheckFoundations { task, .. }
            | Self::Agent { task, .. }
            | Self::Save { task, .. }
            | Self::Resume { task, .. }
            | Self::Judge { task, .. }
            | Self::Build { task, .. }
            | Self::Test { task, .. }
            | Self::Blame { task, .. }
            | Self::Publish { task, .. }
            | Self::Settle { task, .. }
            | Self::Tidy { task, .. } => Some(*task),
            Self::Prepare { .. }
            | Self::Discard { .. }
            | Self::CheckBase { .. }
            | Self::Land { .. }
            | Self::Sync { .. }
            | Self::Push { .. } => None,
        }
    }

    /// The worker's slot that it holds. Tests and merges hold none.
    pub fn slot(&self) -> Option<u32> {
        match self {
            Self::CheckFoundations { slot, .. }
            | Self::Agent { slot, .. }
            | Self::Save { slot, .. }
            | Self::Discard { slot, .. }
            | Self::Resume { slot, .. } => Some(*slot),
            _ => None,
        }
    }

    /// Whether it holds a test slot. The other jobs that may run tests mostly find their results remembered.
    pub(super) fn is_test_run(&self) -> bool {
        matches!(
            self,
            Self::CheckBase { .. }
                | Self::Test { .. }
                | Self::Judge { purpose: Purpose::Submit | Purpose::Challenge, .. }
        )
    }

    /// Whether it is work on a commit that may never land.
    pub(super) fn is_speculative(&self) -> bool {
        matches!(self, Self::Build { .. } | Self::Test { .. } | Self::Blame { .. })
    }
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Done,
    /// What is wrong, if anything is.
    Objection(Option<String>),
    AgentEnded(AgentEnd),
    Saved {
        saved: Saved,
        /// The agent has changed a file.
        changed: bool,
        /// The tip of the task's branch, unless that holds no work at all.
        tip: Option<CommitId>,
    },
    Judged {
        evidence: Evidence,
        /// Where the evidence is a failure, and the base fails the same command.
        red_base: Option<RedBase>,
    },
    Built(Candidate),
    Tested {
        failure: Option<String>,
        /// There were tests to pass.
        verified: bool,
    },
    Settled(Settlement),
    Published(Published),
    Synced {
        has_news: bool,
    },
    Trouble(Trouble),
}

#[derive(Clone, Debug)]
pub enum RedBase {
    /// With how.
    Now(String),
    /// Only where the work began. It has been fixed since.
    AtTheFork,
}

/// How an agent's process ended, and what it reported.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentEnd {
    pub end: AttemptEnd,
    pub message: Option<String>,
    pub usage: Usage,
    /// With `Approve`: flagged findings by name, each with why it is accepted.
    pub accepted: Vec<(String, String)>,
    /// With `Limit`: when to try again, if the agent said.
    pub retry_after: Option<Duration>,
    /// With a worker's `Done`.
    pub proof: ClaimedProof,
    /// With `Done` or `Approve`. A manager's take the place of the worker's.
    pub lessons: Option<Vec<String>>,
    /// With a planner's `Done`.
    pub document: Option<String>,
    /// What the lints made of that, if it is a plan or a specification.
    pub linted: Option<Result<Proposal, String>>,
    /// With a challenger's `Done`: what it wrote, as a commit on what it was given.
    pub tests: Option<CommitId>,
}

/// A task's change on top of one commit.
#[derive(Clone, Debug)]
pub enum Candidate {
    Commit(CommitId),
    Conflicts(Vec<String>),
    /// By a hook.
    Rejected(Error),
}

#[derive(Clone, Debug)]
pub enum Settlement {
    Landed,
    /// The branch has not moved to the commit.
    NotLanded,
    /// The refs do not show whether it has; with why.
    Unclear(String),
}

/// A job could not be carried out. That is never the work's fault, and so never costs an attempt.
#[derive(Clone, Debug)]
pub struct Trouble {
    pub owner: Owner,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    /// A checkout, a killed `git` or a failed write. Trying again may help.
    Machine,
    /// A runner on another machine has gone. That is everyday life in a cluster, so it is tried again more often.
    Executor,
    /// Something about this task that needs a human, such as its branch being checked out. Others can go on.
    Task,
    /// The signer, the identity, a hook or the branch prefix. No commit can be made for any task.
    Committer,
    /// The remote or the forge cannot be reached. Waiting may help.
    Remote,
    /// The config or the set-up. No task can go on.
    Repository,
}

impl Owner {
    /// How often a job is tried again, for each task.
    pub(super) fn retries(self) -> u32 {
        match self {
            Self::Machine => 2,
            Self::Executor => 10,
            _ => 0,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Input {
    StartRun {
        options: RunStart,
        warnings: Vec<String>,
    },
    /// Also ends a run that is paused, so that the next starts afresh.
    StopRun,
    Approve {
        actor: Actor,
        approval: Box<Approval>,
    },
    Revert {
        actor: Actor,
        reversal: Reversal,
    },
    /// The daemon is shutting down, and cannot wait for the merges that callers have approved.
    Interrupt,
    /// What the job's agent has used so far.
    Usage(JobId, Usage),
    Outcome(JobId, Box<Outcome>),
}

/// How a task left the queue.
#[derive(Clone, Debug)]
pub enum Departure {
    Merged(CommitId),
    /// As a pull request.
    Published,
    Conflicts(Vec<String>),
    Failed(Error),
}

impl AgentEnd {
    pub fn bare(end: AttemptEnd, message: impl Into<Option<String>>) -> Self {
        let message = message.into().filter(|message| !message.trim().is_empty());
        Self {
            end,
            message,
            usage: Usage::default(),
            accepted: Vec::new(),
            retry_after: None,
            proof: ClaimedProof::new(),
            lessons: None,
            document: None,
            linted: None,
            tests: None,
        }
    }

    /// Whether the process failed, as opposed to reporting something.
    pub fn is_breakdown(&self) -> bool {
        matches!(self.end, AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled)
    }

    pub(super) fn message_or(&self, otherwise: &str) -> String {
        self.message.clone().unwrap_or_else(|| otherwise.to_owned())
    }
}
