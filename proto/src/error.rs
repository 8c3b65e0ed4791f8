//! Typed errors, and the exit codes that commands end with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumMessage, IntoEnumIterator};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What was wrong, and what to do next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    #[serde(rename = "type")]
    pub kind: ErrorKind,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
}

impl Error {
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn data(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    pub fn exit(&self) -> Exit {
        if self.kind == ErrorKind::UnexpectedError { Exit::Unexpected } else { Exit::Error }
    }

    /// Serde carries only text, so a typed error crosses it as `Type: message`.
    pub(crate) fn into_serde<E: serde::de::Error>(self) -> E {
        E::custom(format_args!("{}: {}", self.kind, self.message))
    }

    /// The typed error of a value that refused to deserialize, such as a malformed id; else a `UsageError`.
    pub fn from_serde(error: &serde_json::Error) -> Self {
        let text = error.to_string();
        let typed = text.split_once(": ").and_then(|(kind, rest)| Some(kind.parse::<ErrorKind>().ok()?.because(rest)));
        typed.unwrap_or_else(|| ErrorKind::UsageError.because(text))
    }
}

/// The `type` of an error. Callers branch on it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::EnumMessage,
)]
pub enum ErrorKind {
    /// Bad arguments or params, or a missing reason.
    UsageError,
    /// The input is past a stated limit.
    LimitError,
    /// The caller's role may not do this.
    RoleError,
    /// The idempotency key was first used with another request.
    KeyReuseError,
    /// The directory is in no Git repository.
    NotARepositoryError,
    /// `devrag init` has not been run in this repository.
    NotInitializedError,
    /// The daemon could not be started, did not answer, or went away during the call.
    DaemonUnavailableError,
    /// A sandbox or file permission forbids the socket, or it belongs to another user.
    SocketDeniedError,
    /// The daemon is older than the client, and too busy to be replaced.
    VersionMismatchError,
    /// Another daemon owns the repository and cannot be reached; `data.socket` is where it should listen.
    RepoLockedError,
    /// The store cannot be read or written, is damaged, or comes from a newer devrag.
    StoreError,
    /// A file or folder other than the store cannot be read or written.
    FileError,
    /// The text is not a task id such as `T-1`.
    InvalidTaskIdError,
    /// No task has this id.
    TaskNotFoundError,
    /// No lesson has this id.
    LessonNotFoundError,
    /// The title is blank, or has more than one line.
    InvalidTitleError,
    /// No edge leads there from the task's status, or a done task would have an open subtask.
    InvalidTransitionError,
    /// A task would wait for itself, through needs, parents or both.
    DependencyCycleError,
    /// The task is held, or assigned to another actor.
    ClaimConflictError,
    /// The task is an epic, waits for other tasks, or has no approved specification yet.
    TaskNotReadyError,
    /// The caller does not hold the task's current lease.
    LeaseLostError,
    /// The task is in the merge queue, or its agent is still ending.
    TaskBusyError,
    /// The gates refuse the change, or have not judged this commit; `data` holds their evidence.
    GateError,
    /// No config key has this name.
    UnknownConfigKeyError,
    /// A config value has the wrong type, or the file is not valid TOML.
    ConfigValueError,
    /// The title has no letter or digit to make a slug from.
    SlugifyError,
    /// Git does not allow this name for a branch.
    InvalidBranchNameError,
    /// A branch of this name exists.
    BranchExistsError,
    /// The branch or revision does not exist.
    BranchNotFoundError,
    /// Deleting the branch would lose commits.
    BranchNotMergedError,
    /// The revision names no commit.
    CommitNotFoundError,
    /// Local changes, a rebase or another worktree are in the way.
    CheckoutError,
    /// Nothing is staged.
    NothingToCommitError,
    /// A hook, a filter or the signer refused the commit.
    CommitError,
    /// The remote or a hook refused the push.
    PushRejectedError,
    /// The remote could not be reached.
    PushError,
    /// The remote's branch could not be fetched.
    FetchError,
    /// The forge could not be reached, has refused a call or the token, or there is no token.
    ForgeError,
    /// The merge failed for a reason other than a conflict.
    MergeError,
    /// Git is missing, timed out, or failed in a way that has no type of its own.
    GitError,
    /// A worktree could not be made ready: `worktree.setup` failed, say.
    WorktreeError,
    /// The executor cannot start a runner, has lost one, or has another version.
    ExecutorError,
    /// A run is already active in this repository.
    RunActiveError,
    /// `agent.worker` is not set.
    AgentNotConfiguredError,
    /// Agent processes kept failing without doing any work.
    CircuitBreakerError,
    /// A dollar budget was set, and the agent reports no dollars.
    BudgetError,
    /// A file cannot be imported or replayed; the message says where it is broken.
    ImportError,
    /// A fault in devrag, a panic included. Exits with 2.
    #[serde(other)]
    UnexpectedError,
}

impl ErrorKind {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), hint: None, data: None }
    }

    /// Every type with its meaning, for the reference.
    pub fn catalog() -> impl Iterator<Item = (Self, &'static str)> {
        Self::iter().map(|kind| (kind, kind.get_documentation().unwrap_or_default()))
    }
}

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::EnumMessage)]
pub enum Exit {
    /// Success. A merge conflict and "nothing is ready" are results, so they exit 0 too.
    Success = 0,
    /// A typed error.
    Error = 1,
    /// An `UnexpectedError`.
    Unexpected = 2,
    /// A human is needed.
    NeedsHuman = 3,
    /// Paused on a usage limit or a budget.
    Paused = 4,
    /// Work is left that is blocked or needs a cancelled task, or the gates refuse the change.
    Blocked = 5,
    /// A run is active (`status` only).
    Running = 6,
    /// Interrupted.
    Interrupted = 130,
}

impl Exit {
    /// Every code with its meaning, for the reference.
    pub fn catalog() -> impl Iterator<Item = (u8, &'static str)> {
        Self::iter().map(|exit| (exit as u8, exit.get_documentation().unwrap_or_default()))
    }
}
