//! A task as callers see it.

use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BranchName, CommitId, Document, Error, ErrorKind, Evidence, LeaseId, Phase, Role, TaskId, Time, Usage, limits,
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

/// What a task asks for, as opposed to how far it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub title: Title,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub body: String,
    pub kind: Kind,
    pub priority: Priority,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tdd: bool,
    #[serde(rename = "spec", default, skip_serializing_if = "std::ops::Not::not")]
    pub specified: bool,
}

impl Spec {
    pub fn titled(title: Title) -> Self {
        Self {
            title,
            body: String::new(),
            kind: Kind::default(),
            priority: Priority::default(),
            labels: Vec::new(),
            criteria: Vec::new(),
            scope: Vec::new(),
            tdd: false,
            specified: false,
        }
    }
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

macro_rules! patch {
    ($($(#[$attribute:meta])* $field:ident: $type:ty),*) => {
        /// The fields of a specification that an update replaces.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        pub struct Patch {$(
            $(#[$attribute])*
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub $field: Option<$type>,
        )*}

        impl Patch {
    pub fn rewords(&self) -> bool {
        self.title.is_some() || self.body.is_some() || self.criteria.is_some()
    }

            /// What turns `old` into `new`.
            pub fn between(old: &Spec, new: Spec) -> Self {
                Self { $($field: Some(new.$field).filter(|value| *value != old.$field)),* }
            }

            pub fn apply_to(self, spec: &mut Spec) {
                $(if let Some(value) = self.$field {
                    spec.$field = value;
                })*
            }
        }
    };
}

patch!(
    title: Title, body: String, kind: Kind, priority: Priority,
    labels: Vec<String>, criteria: Vec<String>, scope: Vec<String>, tdd: bool, #[serde(rename = "spec")] specified: bool
);

/// One line that is not blank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Title(String);

crate::ids::wire_string!(Title);
crate::ids::checked_text!(Title);

impl FromStr for Title {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let title = text.trim();
        if title.len() > limits::LINE_BYTES {
            let limit = limits::LINE_BYTES;
            Err(ErrorKind::LimitError.because(format!("a title may have {limit} bytes; put the rest in the body")))
        } else if title.is_empty() {
            Err(ErrorKind::InvalidTitleError.because("the title is blank"))
        } else if title.contains(['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}', '\0']) {
            Err(ErrorKind::InvalidTitleError.because("a title is one line of text; put the rest in the body"))
        } else {
            Ok(Self(title.to_owned()))
        }
    }
}

/// 0 (first) to 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u8")]
#[schemars(inline, extend("maximum" = 4))]
pub struct Priority(u8);

impl Priority {
    pub fn get(self) -> u8 {
        self.0
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self(2)
    }
}

impl TryFrom<u8> for Priority {
    type Error = Error;

    fn try_from(number: u8) -> Result<Self, Error> {
        match number {
            0..=4 => Ok(Self(number)),
            _ => Err(ErrorKind::UsageError.because("a priority is a number from 0 (first) to 4")),
        }
    }
}

impl FromStr for Priority {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.trim_start_matches(['P', 'p']).parse().unwrap_or(u8::MAX).try_into()
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    Task,
    Bug,
    Feature,
    Chore,
    Epic,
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
