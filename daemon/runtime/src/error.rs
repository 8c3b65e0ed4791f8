//! Why a step failed, and whose trouble that is.

use std::any::Any;

use devrag_engine::{Owner, Refusal};
use devrag_forge::ForgeError;
use devrag_git::{GitError, HookRefusal};
use devrag_jobs::JobError;
use devrag_process::files::FileError;
use devrag_proto::{BranchName, CommitId, Error, ErrorKind, TaskId, limits};

use crate::steps::message::CONVENTIONAL_TEMPLATE;

pub type Result<T, E = RuntimeError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Job(#[from] JobError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The log could not be read or written.
    #[error(transparent)]
    Journal(Error),
    /// The config could not be read, or gives no usable name.
    #[error(transparent)]
    Config(Error),
    #[error("{key}: {why}")]
    Setting { key: String, why: String },
    #[error("HEAD is on no branch")]
    NoBase,
    #[error("neither XDG_STATE_HOME nor HOME says where worktrees go")]
    NoStateFolder,
    #[error("held-out tests may have {0} bytes")]
    HeldOutTooLarge(usize),

    #[error("{0} has no branch")]
    NothingToCheck(TaskId),
    #[error("{0} has no branch, so there is no change to show")]
    NothingToShow(TaskId),
    #[error("{id} has {count} attempts that changed something")]
    NoSuchAttempt { id: TaskId, count: usize },
    #[error("that attempt of {0} has been deleted; see `gc.keep_days`")]
    AttemptDeleted(TaskId),
    #[error("{0}")]
    NotCommitted(String),
    #[error("the checkout has been deleted")]
    CheckoutDeleted,
    #[error("{base} was rewritten or not pushed, and the commits of {branch} would bring {} in", .start.short())]
    BaseRewritten { id: TaskId, base: BranchName, branch: BranchName, start: CommitId, tip: CommitId },

    /// Something about its pull request that a person must settle.
    #[error("{0}")]
    Request(String),

    #[error(
        "the branch {branch} rules out branches under {prefix}. Rename it, or `devrag config set branch.prefix devrag/`."
    )]
    PrefixTaken { prefix: String, branch: String },
    #[error(
        "a hook refuses every commit, also one with no work in it.\n{0}\nHooks run in a clean checkout. If this one needs a tool or an ignored file, have worktree.setup make that. If it wants another name for the branch, set branch.prefix."
    )]
    HookRefusesAll(HookRefusal),
    #[error(
        "a hook refuses devrag's commit messages, such as {message:?}.\n{refusal}\nSet merge.message to a form that it accepts; for Conventional Commits, '{CONVENTIONAL_TEMPLATE}'. If it lacks a tool, have worktree.setup install that."
    )]
    MessageRefused { message: String, refusal: HookRefusal },
    #[error(
        "a hook refuses the commit message that its title gives, {message:?}.\n{refusal}\nChange that with `devrag task update {id} --title TEXT`."
    )]
    TitleRefused { id: TaskId, message: String, refusal: HookRefusal },
    #[error("{0}")]
    Trial(String),

    #[error("a run may have {} workers", limits::WORKERS)]
    TooManyWorkers,
    #[error("a budget cannot be negative")]
    NegativeBudget,
    #[error("{0} reports no dollars, so --budget-usd cannot be kept")]
    NoDollars(String),
    #[error("{0} has no prices, so --budget-usd cannot be kept")]
    NoPrices(String),
    #[error("agent.worker is not set")]
    NoAgent,
    #[error("the {0} cannot run: {1}")]
    AgentMissing(&'static str, Error),
    #[error("the work was stopped")]
    Stopped,
    #[error("devragd panicked: {0}")]
    Panic(String),
}

impl RuntimeError {
    /// The one place that says whose trouble a failed job is. The engine decides what follows.
    pub(crate) fn owner(&self) -> Owner {
        match self {
            Self::Git(error) | Self::Job(JobError::Git(error)) => match error {
                GitError::Command { .. } | GitError::Read(_) | GitError::File(_) => Owner::Machine,
                GitError::Fetch(_) | GitError::Push(_) => Owner::Remote,
                GitError::CannotCommit(_) | GitError::CommitRejected(_) => Owner::Committer,
                GitError::NotARepository { .. } | GitError::WorktreeUnknown(_) => Owner::Repository,
                _ => Owner::Task,
            },
            Self::Job(JobError::Io(_) | JobError::Cancelled)
            | Self::CheckoutDeleted
            | Self::File(_)
            | Self::Journal(_)
            | Self::Refused(_) => Owner::Machine,
            Self::Job(JobError::Lost(_)) => Owner::Executor,
            Self::Job(JobError::OutOfMemory(_))
            | Self::Request(_)
            | Self::NothingToCheck(_)
            | Self::NothingToShow(_)
            | Self::NotCommitted(_)
            | Self::TitleRefused { .. } => Owner::Task,
            Self::Forge(error) if error.is_an_outage() => Owner::Remote,
            Self::PrefixTaken { .. } | Self::HookRefusesAll(_) | Self::MessageRefused { .. } => Owner::Committer,
            _ => Owner::Repository,
        }
    }
}

/// A panic costs its call or its run, and never the daemon.
pub fn panicked(panic: &Box<dyn Any + Send>) -> RuntimeError {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    RuntimeError::Panic(text.unwrap_or("no message").to_owned())
}

impl From<RuntimeError> for Error {
    fn from(failure: RuntimeError) -> Self {
        use RuntimeError::*;
        let message = failure.to_string();
        let error = |kind: ErrorKind| kind.because(message);
        match failure {
            Git(inner) => inner.into(),
            Forge(inner) => inner.into(),
            Job(inner) => inner.into(),
            File(inner) => inner.into(),
            Refused(inner) => inner.into(),
            Journal(inner) | Config(inner) => inner,
            Setting { .. } => error(ErrorKind::ConfigValueError),
            NoBase => error(ErrorKind::BranchNotFoundError).hint("name the base: `devrag init --base BRANCH`"),
            NoStateFolder => error(ErrorKind::FileError),
            HeldOutTooLarge(_) | TooManyWorkers => error(ErrorKind::LimitError),
            NothingToCheck(_) | NoSuchAttempt { .. } | NegativeBudget => error(ErrorKind::UsageError),
            NothingToShow(_) => error(ErrorKind::BranchNotFoundError),
            AttemptDeleted(_) => error(ErrorKind::CommitNotFoundError),
            NotCommitted(_) | HookRefusesAll(_) | MessageRefused { .. } | TitleRefused { .. } => {
                error(ErrorKind::CommitError)
            }
            PrefixTaken { .. } => error(ErrorKind::BranchExistsError),
            Request(_) => error(ErrorKind::MergeError),
            Trial(_) => error(ErrorKind::GateError),
            CheckoutDeleted => error(ErrorKind::WorktreeError),
            BaseRewritten { id, base, branch, start, tip } => error(ErrorKind::GateError).hint(format!(
                "`devrag task approve {id} --commit {}` lands its own change as one commit; to keep its commits, first \
                 `git rebase --onto {base} {} {branch}`, and name the new tip",
                tip.short(),
                start.short()
            )),
            NoDollars(_) => error(ErrorKind::BudgetError).hint("use --budget-attempts or --budget-secs"),
            NoPrices(model) => error(ErrorKind::BudgetError)
                .hint(format!("set model.{model}.input_usd and model.{model}.output_usd, for a million tokens")),
            NoAgent => error(ErrorKind::AgentNotConfiguredError)
                .hint("`devrag config set agent.worker claude`; or codex, gemini, a model such as anthropic:MODEL, or a shell command"),
            AgentMissing(_, cause) => Error { hint: cause.hint, ..error(cause.kind) },
            Stopped => error(ErrorKind::DaemonUnavailableError).hint("try again"),
            Panic(_) => error(ErrorKind::UnexpectedError)
                .hint("this is a bug in devrag; please report it with the command that you ran"),
        }
    }
}
