//! Which repository a directory is in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use git2::{Repository, RepositoryOpenFlags};

use crate::{GitError, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// Shared by all the repository's worktrees.
    pub common_dir: PathBuf,
    /// This worktree's own part of it.
    pub git_dir: PathBuf,
    /// The top of this worktree; in a bare repository, its Git directory.
    pub root: PathBuf,
}

impl Location {
    pub fn discover(dir: &Path) -> Result<Self> {
        let not_found = |why: String| GitError::NotARepository { dir: dir.to_owned(), why };
        let dir = dir.canonicalize().map_err(|error| not_found(error.to_string()))?;
        let repository =
            Repository::open_ext(&dir, RepositoryOpenFlags::empty(), &[] as &[&OsStr]).map_err(|error| match error
                .code()
            {
                git2::ErrorCode::NotFound => not_found("there is no .git here or above".to_owned()),
                _ => not_found(error.message().to_owned()),
            })?;
        Ok(Self {
            common_dir: repository.commondir().canonicalize()?,
            git_dir: repository.path().canonicalize()?,
            root: repository.workdir().unwrap_or(repository.path()).canonicalize()?,
        })
    }
}
