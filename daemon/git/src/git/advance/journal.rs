//! What is needed to undo a move that did not finish, in the Git directory of the user's worktree.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use devrag_proto::{BranchName, CommitId};
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::git::folder::{nul_separated, relative_path};
use crate::{GitError, History, Location, Result, Worktrees, disk};

const DIR: &str = "devrag-move";
const MOVE: &str = "move.json";
/// The files that may have been touched. It is written once their backups are whole.
const PATHS: &str = "paths";
const BACKUP: &str = "files";
const OLD_INDEX: &str = "index.old";
const NEW_INDEX: &str = "index.new";
/// What tells our `index.lock` from Git's.
const LOCK_TEXT: &str = "devrag is moving the branch\n";
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Move {
    pub branch: BranchName,
    pub old: CommitId,
    pub new: CommitId,
}

pub(super) struct Journal {
    wanted: Move,
    root: PathBuf,
    git_dir: PathBuf,
    dir: PathBuf,
    /// Locked for as long as its process lives.
    _owner: File,
}

impl Journal {
    /// Takes the index's lock.
    pub fn begin(git: &Git, wanted: &Move, patience: Duration) -> Result<Self> {
        let dir = git.location.git_dir.join(DIR);
        fs::create_dir(&dir)?;
        let mut owner = File::create_new(dir.join(MOVE))?;
        owner.lock()?;
        owner.write_all(&serde_json::to_vec(wanted).map_err(io::Error::from)?)?;
        let journal = Self::new(git, wanted.clone(), owner);
        journal.lock_index(patience).inspect_err(|_| _ = disk::remove(&dir))?;
        Ok(journal)
    }

    fn new(git: &Git, wanted: Move, owner: File) -> Self {
        let (root, git_dir) = (git.location.root.clone(), git.location.git_dir.clone());
        Self { wanted, root, dir: git_dir.join(DIR), git_dir, _owner: owner }
    }

    fn lock_index(&self, patience: Duration) -> Result<()> {
        let (lock, deadline) = (self.git_dir.join("index.lock"), Instant::now() + patience);
        loop {
            // It appears with its text, so that it is known as ours whenever we are killed.
            let mut draft = tempfile::NamedTempFile::new_in(&self.dir)?;
            draft.write_all(LOCK_TEXT.as_bytes())?;
            match draft.persist_noclobber(&lock) {
                Ok(_) => return Ok(()),
                Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(refusal.error.into());
                }
                Err(_) if Instant::now() < deadline => thread::sleep(POLL),
                Err(_) => {
                    let advice = "another Git command is running; if none is, remove that file";
                    return Err(GitError::InTheWay(format!("{} exists: {advice}", lock.display())));
                }
            }
        }
    }

    fn holds_index_lock(&self) -> bool {
        fs::read(self.git_dir.join("index.lock")).is_ok_and(|text| text == LOCK_TEXT.as_bytes())
    }

    /// Returns where the copy is, to be worked on.
    pub fn copy_index(&self) -> Result<PathBuf> {
        for name in [OLD_INDEX, NEW_INDEX] {
            disk::copy_if_present(&self.git_dir.join("index"), &self.dir.join(name))?;
        }
        Ok(self.dir.join(NEW_INDEX))
    }

    pub fn install_index(&self) -> Result<()> {
        Ok(fs::rename(self.dir.join(NEW_INDEX), self.git_dir.join("index"))?)
    }

    /// Copies, because checking the old files out again would need the very filter that may have failed.
    pub fn back_up<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let paths: Vec<PathBuf> = paths.cloned().collect();
        for path in paths.iter().filter(|path| self.has_file(path)) {
            disk::copy_if_present(&self.root.join(path), &self.dir.join(BACKUP).join(path))?;
        }
        let mut list = tempfile::NamedTempFile::new_in(&self.dir)?;
        list.write_all(&nul_separated(&paths))?;
        Ok(list.persist(self.dir.join(PATHS)).map(drop).map_err(io::Error::from)?)
    }

    pub fn forget_backup(&self) -> Result<()> {
        Ok(disk::remove(&self.dir.join(PATHS))?)
    }

    /// Puts the index and the files back unless the ref has moved, and gives up the lock.
    pub fn end(self, git: &Git) -> Result<()> {
        if self.holds_index_lock() {
            if git.tip(&self.wanted.branch)? == self.wanted.old {
                self.undo()?;
            }
            fs::remove_file(self.git_dir.join("index.lock"))?;
        }
        Ok(disk::remove(&self.dir)?)
    }

    /// `None` if no file has been touched.
    fn touched(&self) -> Result<Option<Vec<PathBuf>>> {
        match fs::read(self.dir.join(PATHS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            list => {
                Ok(Some(list?.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(relative_path).collect()))
            }
        }
    }

    fn undo(&self) -> Result<()> {
        let Some(mut paths) = self.touched()? else { return Ok(()) };
        let backup = |path: &Path| self.dir.join(BACKUP).join(path);
        paths.retain(|path| !disk::is_same_file(&backup(path), &self.root.join(path)).unwrap_or(false));
        for path in paths.iter().filter(|path| self.has_file(path)) {
            fs::remove_file(self.root.join(path))?;
            disk::remove_empty_parents(&self.root, path);
        }
        for path in paths.iter().filter(|path| !disk::is_folder(&backup(path))) {
            disk::copy_if_present(&backup(path), &self.root.join(path))?;
        }
        self.forget_backup()?;
        if self.dir.join(OLD_INDEX).exists() {
            fs::rename(self.dir.join(OLD_INDEX), self.git_dir.join("index"))?;
        }
        Ok(())
    }

    fn has_file(&self, path: &Path) -> bool {
        disk::has_file(&self.root, path)
    }

    /// After its helper was killed. The user may have edited a file since, so those that are undone are kept.
    fn end_late(self, git: &Git) -> Result<()> {
        if self.holds_index_lock() {
            if git.tip(&self.wanted.branch)? == self.wanted.old {
                let kept = self.git_dir.join(format!("devrag-undone/{}", self.wanted.new.short()));
                disk::remove(&kept)?;
                for path in self.touched()?.iter().flatten().filter(|path| self.has_file(path)) {
                    disk::copy_if_present(&self.root.join(path), &kept.join(path))?;
                }
            }
            // A transaction that was killed too has left its locks, and that of the branch names our commit.
            let branch_lock = git.location.common_dir.join(format!("{}.lock", self.wanted.branch.reference()));
            if fs::read_to_string(&branch_lock).is_ok_and(|text| text.trim() == self.wanted.new.as_str()) {
                disk::remove(&self.git_dir.join("HEAD.lock"))?;
                disk::remove(&branch_lock)?;
            }
        }
        self.end(git)
    }
}

impl Git {
    pub(in crate::git) fn end_journals(&self) -> Result<()> {
        let first = Location::first_worktree(&self.location.common_dir).map(|first| (first.git_dir, first.root));
        // No move can have begun in one that is not known.
        for (git_dir, root) in self.worktree_dirs()?.into_iter().chain(first.ok()) {
            if !git_dir.join(DIR).exists() {
                continue;
            }
            let Ok(git) = self.in_worktree(&root) else { continue };
            let Ok(owner) = File::open(git_dir.join(DIR).join(MOVE)) else {
                disk::remove(&git_dir.join(DIR))?;
                continue;
            };
            if owner.try_lock().is_err() {
                continue;
            }
            match serde_json::from_reader(&owner) {
                Ok(wanted) => Journal::new(&git, wanted, owner).end_late(&git)?,
                // It was killed before it took the index's lock.
                Err(_) => disk::remove(&git_dir.join(DIR))?,
            }
        }
        Ok(())
    }
}
