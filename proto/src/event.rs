//! The log's records. Types and fields are only ever added.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AttemptEnd, BranchName, ClaimedProof, CommitId, Counts, Edge, Evidence, ForgeLink, Lease, LessonId, Origin, Patch,
    Phase, Proposal, Role, RunEnd, Spec, Status, TaskId, Time, Usage,
};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// 1, 2, 3, … with no gap.
    pub seq: u64,
    pub schema_version: u32,
    pub time: Time,
    pub actor: String,
    /// Absent where the daemon itself acted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Change {
    TaskCreated {
        spec: Spec,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        forked_from: Option<TaskId>,
    },
    /// The event's own time is when the task was created at its source.
    TaskImported {
        spec: Spec,
        origin: Origin,
        /// Of the record at its source.
        digest: String,
        status: Status,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        assignee: Option<String>,
        updated_at: Time,
        imported_at: Time,
    },
    /// A later import has brought it in line with its source.
    TaskReimported {
        digest: String,
    },
    TaskUpdated {
        patch: Patch,
    },
    TaskTransitioned(Transition),
    TaskAssigned {
        assignee: Option<String>,
    },
    TaskCommented {
        text: String,
    },
    /// A correction that the task's agent is to get at once.
    TaskSteered {
        text: String,
    },
    /// The planner is to draft this epic's tasks.
    PlanRequested {
        /// A valid draft needs no further approval.
        is_approved: bool,
    },
    /// A planner's product, or a person's edit of it.
    DocumentWritten {
        phase: Phase,
        text: String,
        /// For a plan or a specification that has passed its lints.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        proposal: Option<Box<Proposal>>,
    },
    NeedAdded {
        need: TaskId,
    },
    NeedRemoved {
        need: TaskId,
    },
    /// The parents' changelogs get `subtask_added` and `subtask_removed`.
    ParentSet {
        parent: Option<TaskId>,
    },
    SubtaskAdded {
        subtask: TaskId,
    },
    SubtaskRemoved {
        subtask: TaskId,
    },
    LeaseRenewed {
        expires_at: Option<Time>,
    },
    CommitRecorded {
        commit: CommitId,
        /// Whether it holds what an agent of a run left.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        is_attempt: Option<bool>,
    },
    BranchRecorded {
        branch: BranchName,
    },
    /// Recorded before the worktree is made.
    WorktreeAssigned {
        path: PathBuf,
        /// Where the base branch was.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        base: Option<CommitId>,
    },
    GatesJudged {
        evidence: Evidence,
    },
    /// `finding` is the name of a flagged finding in the evidence for `commit`.
    FindingAccepted {
        commit: CommitId,
        finding: String,
        reason: String,
    },

    /// `commit` is approved. The task is busy until `merge_finished` or `merge_failed`.
    MergeStarted {
        commit: CommitId,
        base: BranchName,
        /// The remote that the base is pushed to afterwards.
        push_to: Option<String>,
    },
    /// Recorded before the base moves to `candidate`.
    MergePrepared {
        candidate: CommitId,
        verified: bool,
        /// The later commit of its batch that the tests ran on, if they did not run on this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        batch_head: Option<CommitId>,
    },
    MergeFinished {
        commit: CommitId,
        verified: bool,
        /// The later commit of its batch that the tests ran on, if they did not run on this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        batch_head: Option<CommitId>,
    },
    /// The inverse of the task's commit is in the queue, until `revert_finished` or `merge_failed`.
    RevertStarted {
        base: BranchName,
        push_to: Option<String>,
        reason: String,
    },
    RevertFinished {
        commit: CommitId,
    },
    MergeFailed {
        cause: MergeFailure,
        reason: String,
    },
    PushFinished {
        error: Option<String>,
    },
    /// `merge.push` was switched off while a push was owed. Nothing was pushed.
    PushDropped,
    /// The remote or the forge cannot be reached, and the run waits for it.
    RemoteLost {
        reason: String,
    },
    RemoteBack,

    /// The approved commit, `work`, has left the queue as `head` of this pull request.
    RequestPublished {
        pull_request: ForgeLink,
        branch: BranchName,
        head: CommitId,
        work: CommitId,
        verified: bool,
    },
    /// What writers have asked for on its pull request. `keys` names each remark and failed check, so that none counts twice.
    RequestReviewed {
        keys: Vec<String>,
        text: String,
    },
    /// A worker goes on from this head of its pull request. `their_files` are globs of what people have changed there.
    RequestTakenUp {
        head: CommitId,
        their_files: Vec<String>,
    },
    /// Its pull request has been merged or closed.
    RequestEnded {
        is_merged: bool,
    },
    RequestReopened,
    /// It asks for what this issue did when its text had this digest.
    IssueRead {
        issue: ForgeLink,
        digest: String,
    },

    /// Recorded before the worktree is touched and the agent launched.
    AttemptStarted {
        attempt: u32,
        phase: Phase,
        slot: u32,
        /// Where the base branch was.
        base: CommitId,
        /// Its agent is `agent.fallback`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        fallback: bool,
    },
    /// The running agent has been given the corrections so far, with no restart.
    SteeringHeard,
    /// What a running agent has reported so far, so that a crash cannot hide it from `--budget-usd`.
    AttemptSpent {
        usage: Usage,
    },
    /// Recorded before the agent's work is committed.
    AttemptFinished {
        attempt: u32,
        phase: Phase,
        outcome: AttemptEnd,
        message: Option<String>,
        usage: Usage,
    },
    /// What the worker that has just finished says shows each criterion.
    ProofClaimed {
        proof: ClaimedProof,
    },
    /// What is to be remembered if the task lands: its worker's lessons, or those that its reviewer keeps of them.
    LessonsProposed {
        lessons: Vec<String>,
    },
    /// The lessons in the prompt of the agent that is starting.
    LessonsRecalled {
        lessons: Vec<LessonId>,
    },
    LessonLearned {
        lesson: LessonId,
        text: String,
        expires_at: Option<Time>,
    },
    LessonForgotten {
        lesson: LessonId,
    },
    /// A challenger has written `tests` for the submitted `commit`.
    Challenged {
        commit: CommitId,
        tests: CommitId,
    },
    /// A run takes up work that an agent finished before a crash or a stop; no agent is launched.
    AttemptResumed {
        /// Where the base branch was.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        base: Option<CommitId>,
    },
    /// Counts towards `run.max_attempts`.
    AttemptFailed {
        attempt: u32,
        reason: String,
    },
    /// The circuit breaker gave a failed attempt back.
    AttemptRefunded,

    /// With the number of the last run where that one is continued.
    RunStarted {
        run: u32,
        workers: u32,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
    RunLimited {
        until: Time,
    },
    RunFinished {
        run: u32,
        end: RunEnd,
        counts: Counts,
    },

    /// A type from a newer version.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transition {
    pub edge: Edge,
    pub from: Status,
    pub to: Status,
    /// For `answer`, the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What `claim` granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
    /// What `submit` handed in, or `validate` froze.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// On reaching `done`: whether devrag saw the tests pass on what it merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified: Option<bool>,
}

/// Why an approved commit did not land.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MergeFailure {
    Conflict,
    /// The merged tree failed its tests, or a hook rejected it.
    Rejected,
    /// Something outside the task is in the way, such as local changes. The approval stands.
    Waiting,
    /// The run was stopped or the daemon died before the base moved. The approval stands.
    Interrupted,
    /// The refs do not show whether it landed.
    Unsettled,
}
