//! Moving a task from status to status.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::repo::Merge;
use crate::{CommitId, Kind, LeaseId, Status, Task, TaskId};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moved {
    pub task: Task,
    /// Null unless a branch was approved.
    pub merge: Option<Merge>,
}

/// Take the edge to a status, with all its checks and effects
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskTransition {
    /// Such as T-1
    pub id: TaskId,
    /// Where it should go
    pub status: Status,
    /// Why; needed to send back, escalate or block
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
    /// Refuse unless this is the current lease
    #[arg(long)]
    pub lease: Option<LeaseId>,
}

/// Take a task to work on
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct TaskClaim {
    /// The task [default: the first that is ready]
    pub id: Option<TaskId>,
    /// Seconds until the lease runs out [default: `claim.ttl_secs`; for a human, never]
    #[arg(long, value_name = "SECS")]
    pub ttl: Option<NonZeroU32>,
    /// Make the task's branch from the base, and a worktree for it
    #[arg(long)]
    pub worktree: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Claimed {
    /// Null where nothing is ready.
    pub task: Option<Task>,
    pub lease: Option<LeaseId>,
    pub worktree: Option<PathBuf>,
    /// Such as that a task which this one needs has left the base.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Extend the lease on a task that you hold
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskRenew {
    /// Such as T-1
    pub id: TaskId,
    /// The lease from the claim; without it, the actor must be the holder
    #[arg(long)]
    pub lease: Option<LeaseId>,
    /// Seconds from now until it runs out [default: as for a claim]
    #[arg(long, value_name = "SECS")]
    pub ttl: Option<NonZeroU32>,
}

/// Commit all the changes in the worktree of a task that you hold
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskSave {
    /// Such as T-1
    pub id: TaskId,
    /// The commit message
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: String,
}

/// Ask the gates about a task's files as they are now, committed or not, and change nothing
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskCheck {
    /// Such as T-1
    pub id: TaskId,
}

/// Show a task's change: its branch against the base, or the commit that it landed as
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskDiff {
    /// Such as T-1
    pub id: TaskId,
    /// Show it as it was after an attempt, counting those that changed something from 1
    #[arg(long, value_name = "N")]
    pub attempt: Option<NonZeroU32>,
    /// A commit whose text the caller has; if that is still the one, the text is left empty
    #[arg(skip)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<CommitId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    pub base: CommitId,
    pub commit: CommitId,
    /// In unified form.
    pub text: String,
    /// Whether `text` was cut at 8 MiB.
    pub truncated: bool,
    /// The commit that each attempt of a run left, oldest first.
    pub attempts: Vec<CommitId>,
}

/// Hand a task in for review; its branch must pass the gates
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskSubmit {
    /// Such as T-1
    pub id: TaskId,
    /// The lease from the claim; without it, the actor must be the holder
    #[arg(long)]
    pub lease: Option<LeaseId>,
}

/// Accept what a task waits with: work, which is merged; tests, which are frozen; a plan, a specification, or its parts
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskApprove {
    /// Such as T-1
    pub id: TaskId,
    /// The commit that you reviewed, which must be the branch's tip [default: the one submitted]
    #[arg(long, value_name = "REV")]
    pub commit: Option<String>,
    /// The text of the plan or specification that you reviewed, which must be the one that waits
    #[arg(skip)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
    /// The flagged findings that you accept, by name
    #[arg(long, value_name = "FINDING", value_delimiter = ',')]
    #[serde(default)]
    pub accept: Vec<String>,
    /// Why you accept them; with none, a comment on the task
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
}

/// Judge a range of commits as the gates would, and change nothing
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Verify {
    /// What the change is compared with, from where the two part [default: the base branch]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// The commit that added the failing tests, which are then frozen
    #[arg(long, value_name = "REV")]
    pub red: Option<String>,
    /// The work [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// The files that it may change, beside tests
    #[arg(long, value_name = "GLOB")]
    pub scope: Vec<String>,
    /// Judge it as a task of this kind, with the commits' messages as its text [default: task]
    #[arg(long)]
    pub kind: Option<Kind>,
}

/// Answer a task in devreview, and send it back to a worker
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskAnswer {
    /// Such as T-1
    pub id: TaskId,
    /// The answer, which goes into the next prompt
    pub text: String,
}

/// Mark a task done without merging or verifying anything
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskClose {
    /// Such as T-1
    pub id: TaskId,
    /// Why
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
}

/// Get a correction to a task's agent now; its work is kept, and no attempt is spent
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskSteer {
    /// Such as T-1
    pub id: TaskId,
    /// The correction, which stands until the task ends
    pub text: String,
}

/// Land the inverse of a task's commit through the merge queue, and block the task
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskRevert {
    /// Such as T-1
    pub id: TaskId,
    /// Why; it goes into the commit, and into the next prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: String,
}

/// Make blocked tasks todo again, with fresh attempts; all of them or none
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskUnblock {
    /// Such as T-1
    #[arg(required = true, value_name = "ID", value_delimiter = ',')]
    pub ids: Vec<TaskId>,
    /// What has changed; it goes into the next prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tasks {
    pub tasks: Vec<Task>,
}

/// Have the planner study the repository and draft the tasks for a goal
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct PlanGoal {
    /// What you want; its first line becomes an epic's title
    #[arg(default_value = "", hide_default_value = true)]
    pub goal: String,
    /// Approve the first valid draft
    #[arg(short, long)]
    pub yes: bool,
    /// Have failing tests written and reviewed first, for each task but a chore
    #[arg(long)]
    pub tdd: bool,
    /// Have each task researched and specified first
    #[arg(long)]
    pub spec: bool,
    /// Return at once, while the planner works
    #[arg(long)]
    pub detach: bool,
}
