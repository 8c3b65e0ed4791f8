//! A task as callers see it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BranchName, CommitId, Document, Evidence, Kind, LeaseId, Phase, Priority, Role, TaskId, Time, Title, Usage,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: TaskId,
    pub title: Title,
    /// Left out of the rows of a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    pub kind: Kind,
    pub priority: Priority,
    pub status: Status,
    /// Whose turn it is.
    pub role: Option<Role>,
    /// Whether it can be claimed now.
    pub ready: bool,
    /// Who holds it, or else whom it is assigned to.
    pub assignee: Option<String>,
    pub parent: Option<TaskId>,
    pub subtasks: Vec<TaskId>,
    pub needs: Vec<TaskId>,
    /// The needs that are not done.
    pub waits_for: Vec<TaskId>,
    pub labels: Vec<String>,
    pub criteria: Vec<String>,
    pub scope: Vec<String>,
    pub tdd: bool,
    /// Research and an approved specification come before the work.
    #[serde(default)]
    pub spec: bool,
    /// Its plan or specification. Left out of the rows of a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document: Option<Box<Document>>,
    /// What its worker would have remembered once it lands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<String>,
    /// The commit with a TDD task's frozen tests.
    pub red: Option<CommitId>,
    pub branch: Option<BranchName>,
    /// The worktree made by `task claim --worktree`.
    pub worktree: Option<PathBuf>,
    pub commits: Vec<CommitId>,
    /// Why it was last sent back, escalated, blocked or closed.
    pub reason: Option<String>,
    pub external_id: Option<String>,
    /// The issue that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<ForgeLink>,
    /// Its latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<ForgeLink>,
    pub lease: Option<Lease>,
    /// The agent that is working on it now.
    pub attempt: Option<Attempt>,
    /// Failed attempts since it was created, unblocked, answered or reopened.
    pub failed_attempts: u32,
    /// The sum over all its attempts.
    pub usage: Usage,
    /// What the gates last found. Left out of the rows of a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// The commit on the base branch that it landed as.
    pub merged: Option<CommitId>,
    /// Whether it is done and devrag saw the tests pass on what it merged.
    pub verified: bool,
    pub created_at: Time,
    pub updated_at: Time,
}

/// An issue or a pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ForgeLink {
    pub number: u64,
    pub url: String,
}

/// Where an imported task came from. A second import knows it by this.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The format, and after a colon what tells one source of that format from another.
    pub source: String,
    /// Its id there, which is the task's `external_id`.
    pub key: String,
}

impl Origin {
    pub fn format(&self) -> &str {
        self.source.split(':').next().unwrap_or_default()
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Status {
    Todo,
    InProgress,
    Review,
    Devreview,
    Blocked,
    Done,
    Cancelled,
}

impl Status {
    pub const ALL: [Self; 7] =
        [Self::Todo, Self::InProgress, Self::Review, Self::Devreview, Self::Blocked, Self::Done, Self::Cancelled];

    /// Whose turn it is.
    pub fn role(self) -> Option<Role> {
        match self {
            Self::Todo | Self::InProgress => Some(Role::Worker),
            Self::Review => Some(Role::Manager),
            Self::Devreview | Self::Blocked => Some(Role::Human),
            Self::Done | Self::Cancelled => None,
        }
    }

    pub fn is_open(self) -> bool {
        self.role().is_some()
    }
}

/// A named way from one status to another. The engine's table says where each leads and who may take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Edge {
    Claim,
    Release,
    Submit,
    Rework,
    Approve,
    /// A plan or a specification is accepted; or a TDD task's tests, which are then frozen.
    Validate,
    Escalate,
    Answer,
    Block,
    Unblock,
    Cancel,
    Reopen,
    Close,
    /// The inverse of its commit has landed.
    Revert,
    /// An epic's last open subtask has ended.
    Complete,
}

/// The right to work on a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lease {
    pub id: LeaseId,
    pub holder: String,
    pub expires_at: Option<Time>,
}

/// One launch of an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    /// One more than the task's failed attempts.
    pub number: u32,
    pub phase: Phase,
    /// The worker's slot in the run, from 1.
    pub slot: u32,
    /// The `seq` of its `attempt_started` event, which also names its log.
    pub seq: u64,
    pub started_at: Time,
}

/// The number of tasks in every status.
pub type Counts = std::collections::BTreeMap<Status, usize>;
