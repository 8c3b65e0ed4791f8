//! What the engine can be asked.

use std::path::PathBuf;

use devrag_proto::methods::TaskUpdate;
use devrag_proto::{
    AttemptEnd, BranchName, CommitId, Edge, Evidence, LeaseId, MergeFailure, Phase, RunEnd, Spec, TaskId, Time, Usage,
};

#[derive(Clone, Debug)]
pub enum Command {
    Create {
        spec: Spec,
        parent: Option<TaskId>,
        needs: Vec<TaskId>,
    },
    Fork(TaskId),
    /// Claims the first ready task that is not assigned to another, if there is one.
    ClaimNext {
        ttl_secs: Option<u32>,
    },
    On(TaskId, Action),
    /// All of them, or none.
    Several(TaskId, Vec<Action>),
    /// As `On`, but refused if the task has moved since `turn`. Slow work comes back this way.
    InTurn {
        id: TaskId,
        turn: u64,
        action: Action,
    },
    ExpireLeases,

    StartRun {
        workers: u32,
        warnings: Vec<String>,
    },
    LimitRun {
        until: Time,
    },
    EndRun(RunEnd),
    FinishPush {
        error: Option<String>,
    },
    /// Ends the attempts that have no outcome, and frees their tasks.
    FreeAttempts,
    /// The last daemon is gone: ends its run, and frees its attempts.
    Recover,
}

#[derive(Clone, Debug)]
pub enum Action {
    Update(Box<TaskUpdate>),
    Assign(Option<String>),
    Comment(String),
    RecordCommit(CommitId),
    RecordBranch(BranchName),
    AddSubtasks(Vec<TaskId>),
    AssignWorktree {
        path: PathBuf,
        base: CommitId,
    },

    Claim {
        ttl_secs: Option<u32>,
    },
    Renew {
        lease: Option<LeaseId>,
        ttl_secs: Option<u32>,
    },
    /// A task with a branch needs the gates' evidence.
    Submit {
        lease: Option<LeaseId>,
        evidence: Option<Evidence>,
    },
    /// Any edge that needs nothing but a reason.
    Take {
        edge: Edge,
        reason: Option<String>,
        lease: Option<LeaseId>,
    },
    RecordEvidence(Evidence),

    /// Approves a task that has a branch. That starts its merge, or freezes the tests of a TDD task.
    Approve(Box<Landing>),
    PrepareMerge {
        candidate: CommitId,
        verified: bool,
    },
    FinishMerge {
        commit: CommitId,
    },
    /// `resolve_once` lets a worker try the first conflict before a human is asked.
    FailMerge {
        cause: MergeFailure,
        reason: String,
        max_attempts: u32,
        resolve_once: bool,
    },

    /// Outside `review`, this claims the task too.
    StartAttempt {
        phase: Phase,
        slot: u32,
        base: CommitId,
    },
    /// Claims a task whose agent has reported it done, to carry on from there.
    ResumeAttempt,
    FinishAttempt {
        outcome: AttemptEnd,
        message: Option<String>,
        usage: Usage,
    },
    FailAttempt {
        reason: String,
        max_attempts: u32,
    },
    RefundAttempt,
}

impl Action {
    pub fn take(edge: Edge, reason: impl Into<String>) -> Self {
        Self::Take { edge, reason: Some(reason.into()), lease: None }
    }
}

/// An approval, with the evidence for the branch's tip.
#[derive(Clone, Debug)]
pub struct Landing {
    pub evidence: Evidence,
    /// The commit that the approver says they reviewed; by default the one submitted.
    pub reviewed: Option<CommitId>,
    /// The names of flagged findings, each with why it is accepted.
    pub accepted: Vec<(String, String)>,
    pub base: BranchName,
    pub push_to: Option<String>,
}
