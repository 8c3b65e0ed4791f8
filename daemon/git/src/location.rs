//! Which repository a directory is in.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{Repository, RepositoryOpenFlags};
use parking_lot::Mutex;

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

    /// The worktree that is no linked one.
    pub fn first_worktree(common_dir: &Path) -> Result<Self> {
        Self::discover(common_dir)
    }
}

/// Remembers locations, because opening a repository costs ten times as much as a read.
#[derive(Default)]
pub struct Locator {
    known: Mutex<HashMap<PathBuf, (Location, Mark)>>,
}

/// The nearest `.git` at or above a folder: where, which file, and for a link to a worktree when it was written.
type Mark = (PathBuf, u64, Option<SystemTime>);

const REMEMBERED: usize = 1024;

impl Locator {
    pub fn discover(&self, dir: &Path) -> Result<Location> {
        let mark = mark(dir);
        if let Some((location, _)) = self.known.lock().get(dir).filter(|(_, seen)| Some(seen) == mark.as_ref()) {
            return Ok(location.clone());
        }
        let location = Location::discover(dir);
        let mut known = self.known.lock();
        known.remove(dir);
        if known.len() >= REMEMBERED {
            known.clear();
        }
        // In a bare repository, or through a link, the mark says nothing.
        let lasting = location.as_ref().ok().zip(mark).filter(|(location, (root, ..))| location.root == *root);
        known.extend(lasting.map(|(location, mark)| (dir.to_owned(), (location.clone(), mark))));
        location
    }

    /// Where `dir` led last time.
    pub fn last_common_dir(&self, dir: &Path) -> Option<PathBuf> {
        Some(self.known.lock().get(dir)?.0.common_dir.clone())
    }
}

fn mark(dir: &Path) -> Option<Mark> {
    let (root, entry) = dir.ancestors().find_map(|root| Some((root, root.join(".git").metadata().ok()?)))?;
    let is_real = root == dir || dir.canonicalize().is_ok_and(|real| real == dir);
    is_real.then(|| (root.to_owned(), entry.ino(), entry.modified().ok().filter(|_| entry.is_file())))
}
