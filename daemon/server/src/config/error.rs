//! Why a setting, or a file of them, is refused.

use std::path::PathBuf;

use devrag_process::files::FileError;
use devrag_proto::{Error, ErrorKind};
use serde_json::Value;

pub type Result<T> = std::result::Result<T, ConfigError>;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Syntax(toml_edit::TomlError),
    #[error("there is no setting {name:?}")]
    UnknownKey { name: String, nearest: &'static str },
    #[error("{key} must be {expects}, not {value}")]
    BadValue { key: String, expects: &'static str, value: Value },
    #[error("{}: {}", .0.display(), .1)]
    InFile(PathBuf, Box<ConfigError>),
}

impl From<ConfigError> for Error {
    fn from(failure: ConfigError) -> Self {
        let message = failure.to_string();
        match failure {
            ConfigError::File(inner) => inner.into(),
            ConfigError::Syntax(_) | ConfigError::BadValue { .. } => ErrorKind::ConfigValueError.because(message),
            ConfigError::UnknownKey { nearest, .. } => ErrorKind::UnknownConfigKeyError
                .because(message)
                .hint(format!("did you mean `{nearest}`? `devrag config list` shows them all")),
            ConfigError::InFile(_, inner) => Self { message, ..Self::from(*inner) },
        }
    }
}
