//! Why a call to the forge failed.

use devrag_proto::{Error, ErrorKind, Time};

pub type Result<T> = std::result::Result<T, ForgeError>;

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("{0}")]
    Setting(String),
    #[error("there is no token for the forge; {0}")]
    NoToken(&'static str),
    #[error("the forge does not take the token, which may have expired")]
    BadToken,
    #[error("the forge cannot be reached: {0}")]
    Unreachable(String),
    #[error("the forge's rate limit is spent until {0}")]
    Limited(Time),
    #[error("the forge answers {call} with {status}: {message}")]
    Refused { call: String, status: u16, message: String },
    #[error("the forge's answer to {call} is of no use: {why}")]
    Malformed { call: String, why: String },
}

impl ForgeError {
    /// Whether waiting may help.
    pub fn is_an_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Limited(_))
    }

    pub(crate) fn has_status(&self, statuses: &[u16]) -> bool {
        matches!(self, Self::Refused { status, .. } if statuses.contains(status))
    }
}

/// `None` for what is not there, or no longer.
pub(crate) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.has_status(&[404, 410]) => Ok(None),
        other => other.map(Some),
    }
}

impl From<ForgeError> for Error {
    fn from(failure: ForgeError) -> Self {
        let error = |kind: ErrorKind| kind.because(failure.to_string());
        match &failure {
            ForgeError::Setting(_) => error(ErrorKind::ConfigValueError),
            _ if failure.has_status(&[403, 404]) => error(ErrorKind::ForgeError)
                .hint("check forge.kind, forge.url and forge.repo, and that the token may read and write there"),
            _ => error(ErrorKind::ForgeError),
        }
    }
}
