//! Why the store cannot be used.

use std::path::PathBuf;

use devrag_proto::{Error, ErrorKind};

const STRAY_JOURNAL: &str = "\nIf it is a copy that you put back, move store.db-wal and store.db-shm away: they are the \
    journal of the file that it replaced.";

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot create {}: {why}", .path.display())]
    Create { path: PathBuf, why: String },
    /// As on a full or read-only disk.
    #[error("cannot use {}: {why}", .path.display())]
    Unusable { path: PathBuf, why: String },
    #[error("{} is damaged, and is left as it is: {why}{}", .path.display(), if *.has_journal { STRAY_JOURNAL } else { "" })]
    Damaged { path: PathBuf, why: String, has_journal: bool },
    #[error("{}: {why}", .path.display())]
    Newer { path: PathBuf, why: String },
    #[error("the store was closed, replaced or deleted during the call")]
    Closed,
}

impl From<StoreError> for Error {
    fn from(failure: StoreError) -> Self {
        let hint = match failure {
            StoreError::Create { .. } | StoreError::Unusable { .. } => {
                "check the disk's free space and the file's permissions, then try again; nothing needs repair"
            }
            StoreError::Damaged { .. } => {
                "move all of `store.db*` aside; then put a copy back, or run `devrag init` and `devrag import` a backup"
            }
            StoreError::Newer { .. } => "it comes from a newer devrag; upgrade this one",
            StoreError::Closed => "try again",
        };
        ErrorKind::StoreError.because(failure.to_string()).hint(hint)
    }
}
