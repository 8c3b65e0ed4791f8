//! Why a file could not be taken in.

use std::path::PathBuf;

use devrag_engine::Refusal;
use devrag_process::files::FileError;
use devrag_proto::{Error, ErrorKind, TaskId, limits};
use serde_json::json;

const FAULTS_SHOWN: usize = 100;

pub type Result<T> = std::result::Result<T, ExchangeError>;

#[derive(Debug, thiserror::Error)]
pub enum ExchangeError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{} is no ordinary file; save it to one first", .0.display())]
    NotAFile(PathBuf),
    #[error("an import may have {} bytes", limits::IMPORT_BYTES)]
    TooLarge,
    #[error("an import may have {} tasks", limits::IMPORT_TASKS)]
    TooManyTasks,
    /// With the first warnings, which may say why.
    #[error("there is no task in it{}", .0.iter().map(|warning| format!("; {warning}")).collect::<String>())]
    NoTasks(Vec<String>),
    #[error("{0} is in a format that devrag does not know")]
    UnknownFormat(String),
    /// The text begins with the place.
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Cycle(String),
    /// An id or a title that its own type refuses.
    #[error("{file}: {refusal}")]
    BadValue { file: String, refusal: Error },
    /// All that is wrong with one import. There is at least one.
    #[error("{}", list(.0))]
    Several(Vec<ExchangeError>),

    /// A task file that was handed out for editing, and has come back malformed.
    #[error("{0}")]
    BadEdit(String),
    #[error("the id must stay {0}")]
    IdChanged(TaskId),
    #[error("someone has changed the {field} of {id} meanwhile")]
    ChangedMeanwhile { id: TaskId, field: String },
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the task cannot be written as YAML: {0}")]
    Render(String),
}

fn list(faults: &[ExchangeError]) -> String {
    let mut lines: Vec<String> = faults.iter().take(FAULTS_SHOWN).map(ToString::to_string).collect();
    if faults.len() > FAULTS_SHOWN {
        lines.push(format!("and {} more", faults.len() - FAULTS_SHOWN));
    }
    lines.join("\n")
}

impl From<ExchangeError> for Error {
    fn from(failure: ExchangeError) -> Self {
        use ExchangeError::*;
        let message = failure.to_string();
        match failure {
            File(inner) => inner.into(),
            Refused(inner) => inner.into(),
            NotAFile(_) => ErrorKind::FileError.because(message),
            TooLarge | TooManyTasks => ErrorKind::LimitError.because(message),
            NoTasks(_) | UnknownFormat(_) => {
                ErrorKind::ImportError.because(message).hint("`devrag import --help` lists the formats")
            }
            Malformed(_) => ErrorKind::ImportError.because(message),
            Cycle(_) => ErrorKind::DependencyCycleError.because(message),
            BadValue { refusal, .. } => Self { message, ..refusal },
            Several(faults) => {
                let mut findings: Vec<Self> = faults.into_iter().map(Self::from).collect();
                // It has the faults' type where they agree on one.
                let kind = Some(findings[0].kind).filter(|kind| findings.iter().all(|fault| fault.kind == *kind));
                findings.truncate(FAULTS_SHOWN);
                let error = kind.unwrap_or(ErrorKind::ImportError).because(message);
                error.data(json!({"findings": findings})).hint("nothing was imported")
            }
            BadEdit(_) => ErrorKind::UsageError.because(message),
            IdChanged(_) => ErrorKind::InvalidTaskIdError.because(message),
            ChangedMeanwhile { .. } => ErrorKind::TaskBusyError.because(message),
            Render(_) => ErrorKind::UnexpectedError.because(message),
        }
    }
}
