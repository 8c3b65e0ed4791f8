//! Why a job gave no result. None of these is a pass.

use std::io;

use devrag_git::GitError;
use devrag_proto::{Error, ErrorKind};

pub type Result<T, E = JobError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("worktree.setup {0}")]
    Setup(String),
    #[error("the work was stopped")]
    Cancelled,
    /// Another may do better.
    #[error("the executor's runner was lost: {0}")]
    Lost(String),
    #[error("{0} ran out of memory")]
    OutOfMemory(String),
    /// Only the user can put it right.
    #[error(transparent)]
    Unusable(Error),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("cannot prepare or use a checkout: {0}")]
    Io(#[from] io::Error),
}

impl From<JobError> for Error {
    fn from(failure: JobError) -> Self {
        match failure {
            JobError::Git(error) => error.into(),
            JobError::Unusable(error) => error,
            JobError::Lost(_) => ErrorKind::ExecutorError.because(failure.to_string()),
            JobError::OutOfMemory(_) => ErrorKind::ExecutorError.because(failure.to_string()).hint("give it more"),
            JobError::Cancelled => ErrorKind::DaemonUnavailableError.because(failure.to_string()).hint("try again"),
            JobError::Setup(_) | JobError::Io(_) => ErrorKind::WorktreeError.because(failure.to_string()),
        }
    }
}
