//! Which repository a directory is in.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::SystemTime;

use git2::{Repository, RepositoryOpenFlags};
use parking_lot::Mutex;

use crate::{GitError, Result};

/// In a separate Git directory: the top of its first worktree.
const WORKTREE_FILE: &str = "devrag-worktree";
const CACHED_TREE_BYTES: usize = 16 << 20;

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
        configure_libgit2();
        let not_found = |why: String| GitError::NotARepository { dir: dir.to_owned(), why };
        let dir = dir.canonicalize().map_err(|error| not_found(error.to_string()))?;
        let repository = match Repository::open_ext(&dir, RepositoryOpenFlags::empty(), &[] as &[&OsStr]) {
            Err(error) if error.code() == git2::ErrorCode::NotFound => {
                return Err(not_found("there is no .git here or above".to_owned()));
            }
            opened => opened?,
        };
        Ok(Self {
            common_dir: repository.commondir().canonicalize()?,
            git_dir: repository.path().canonicalize()?,
            root: repository.workdir().unwrap_or(repository.path()).canonicalize()?,
        })
    }

    /// The worktree that is no linked one.
    pub fn first_worktree(common_dir: &Path) -> Result<Self> {
        let guess = Self::discover(common_dir)?;
        if guess.is_bare() || guess.root.join(".git") == guess.git_dir && !common_dir.join(WORKTREE_FILE).exists() {
            return Ok(guess);
        }
        let noted = fs::read(common_dir.join(WORKTREE_FILE)).ok().map(|path| OsString::from_vec(path).into());
        let mut found = noted.into_iter().chain([guess.root]).filter_map(|root: PathBuf| Self::discover(&root).ok());
        let is_it = |location: &Self| location.git_dir == guess.git_dir && location.root.join(".git").exists();
        found.find(is_it).ok_or(GitError::WorktreeUnknown(guess.git_dir.clone()))
    }

    pub fn is_bare(&self) -> bool {
        self.root == self.git_dir
    }

    /// A separate Git directory does not record where its files are, so devrag does when it is called there.
    fn note_separate_worktree(&self) {
        let (note, root) = (self.common_dir.join(WORKTREE_FILE), self.root.as_os_str().as_bytes());
        let is_separate = self.git_dir == self.common_dir && self.root.join(".git").is_file();
        if is_separate && fs::read(&note).ok().as_deref() != Some(root) {
            _ = fs::write(note, root);
        }
    }
}

/// libgit2 would refuse repositories that Git accepts. It cannot see a caller's `safe.directory`, so `trust` asks Git.
fn configure_libgit2() {
    static ONCE: Once = Once::new();
    #[expect(unsafe_code, reason = "every use of libgit2 comes after this has returned")]
    ONCE.call_once(|| unsafe {
        _ = git2::opts::set_extensions(&["partialclone", "preciousobjects", "relativeworktrees", "worktreeconfig"]);
        _ = git2::opts::set_verify_owner_validation(false);
        // By default a folder of over a hundred files is read and parsed again for each lookup in it.
        _ = git2::opts::set_cache_object_limit(git2::ObjectType::Tree, CACHED_TREE_BYTES);
    });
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
        let location = Location::discover(dir).inspect(Location::note_separate_worktree);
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
