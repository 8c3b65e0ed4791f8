//! Why there is no verdict. None of these is the change's fault, and none is a pass.

use std::io;

use devrag_git::GitError;
use devrag_proto::{Error, ErrorKind};

pub type Result<T, E = GateError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("worktree.setup {0}")]
    Setup(String),
    #[error("the work was stopped")]
    Cancelled,
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("cannot prepare or use a worktree: {0}")]
    Io(#[from] io::Error),
}

impl From<GateError> for Error {
    fn from(failure: GateError) -> Self {
        match failure {
            GateError::Git(error) => error.into(),
            GateError::Cancelled => ErrorKind::DaemonUnavailableError.because(failure.to_string()).hint("try again"),
            GateError::Setup(_) | GateError::Io(_) => ErrorKind::WorktreeError.because(failure.to_string()),
        }
    }
}
