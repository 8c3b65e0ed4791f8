//! Filling, cleaning and discarding the files of a private checkout.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Head;
use crate::git::Git;
use crate::git::folder::{Folder, Listing};
use crate::{GitError, History, Result, TreeId, disk};

/// In the state folder: the Git directory that the checkout was made from.
const ORIGIN_FILE: &str = "origin";
/// Likewise: the tree that it was last reset to.
const TREE_FILE: &str = "tree";

#[derive(Clone, Debug)]
pub struct Checkout {
    /// The user's repository.
    pub(super) origin: Git,
    pub(super) folder: Folder,
    pub(super) state: PathBuf,
}

/// The untracked files that outlast a reset.
#[derive(Clone, Debug, Default)]
pub struct Keep {
    pub paths: HashSet<PathBuf>,
    /// The names of folders that stay wherever Git ignores them.
    pub cache_names: Vec<String>,
}

impl Checkout {
    pub(in crate::git) fn at(origin: &Git, path: &Path) -> Self {
        Self::with_state(origin, path, state_dir(path))
    }

    pub(in crate::git) fn linked(origin: &Git, path: &Path) -> Result<Self> {
        let git = origin.in_worktree(path)?;
        let folder = Folder::new(&git, path, git.location.git_dir.join("index"));
        Ok(Self { origin: origin.clone(), folder, state: git.location.git_dir })
    }

    pub(super) fn with_state(origin: &Git, path: &Path, state: PathBuf) -> Self {
        Self { origin: origin.clone(), folder: Folder::new(origin, path, state.join("index")), state }
    }

    /// The Git directory of the user's repository, if `path` is the top of a private checkout.
    pub fn origin_of(path: &Path) -> Option<PathBuf> {
        Some(OsStr::from_bytes(&fs::read(state_dir(path).join(ORIGIN_FILE)).ok()?).into())
    }

    pub fn path(&self) -> &Path {
        &self.folder.root
    }

    /// A folder for devrag's notes on this checkout, out of reach of confined commands. It goes with the checkout.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// Makes it hold `tree` and a new repository. Whatever else it held, apart from `keep`, is lost.
    /// If it is damaged in any way, it is made again from nothing. Returns the untracked paths that stayed.
    pub fn reset(&self, tree: &TreeId, head: &Head, keep: &Keep) -> Result<Vec<PathBuf>> {
        let is_reused = self.folder.index.exists() && disk::is_folder(self.path());
        if is_reused && let Ok(kept) = self.fill(tree, head, keep) {
            return Ok(kept);
        }
        self.discard()?;
        self.fill(tree, head, keep)
    }

    pub(super) fn fill(&self, tree: &TreeId, head: &Head, keep: &Keep) -> Result<Vec<PathBuf>> {
        fs::create_dir_all(self.path())?;
        fs::create_dir_all(&self.state)?;
        fs::write(self.state.join(ORIGIN_FILE), self.origin.location.common_dir.as_os_str().as_bytes())?;
        self.unlock()?;
        // Git writes only the files that have changed, whatever their attributes now ask for.
        if self.attributes_differ(tree).unwrap_or(true) {
            disk::remove(&self.folder.index)?;
        }
        self.folder.check_out(tree)?;
        fs::write(self.state.join(TREE_FILE), tree.as_str())?;
        disk::remove(&self.path().join(".git"))?;
        let listing = self.folder.list_all()?;
        let mut kept = self.clean(&listing, keep)?;
        self.renew_repository(head)?;
        for (path, commit) in &listing.submodules {
            kept.extend(self.fill_submodule(path, commit, keep)?);
        }
        Ok(kept)
    }

    fn attributes_differ(&self, tree: &TreeId) -> Result<bool> {
        let last = self.origin.find_tree(&fs::read_to_string(self.state.join(TREE_FILE))?)?;
        Ok(self.origin.changes(&last, tree)?.iter().any(|change| change.path.ends_with(".gitattributes")))
    }

    /// Only devrag writes this index, one command at a time, so a lock on it is that of a `git` that was killed.
    fn unlock(&self) -> Result<()> {
        Ok(disk::remove(&self.state.join("index.lock"))?)
    }

    fn clean(&self, listing: &Listing, keep: &Keep) -> Result<Vec<PathBuf>> {
        // Git minds neither the mode of a tracked folder nor a `.git` in it.
        for folder in folders_of(&listing.tracked).into_iter().map(|folder| self.path().join(folder)) {
            if folder.metadata()?.permissions().readonly() {
                disk::make_accessible(&folder)?;
            }
            disk::remove(&folder.join(".git"))?;
        }
        let is_cache = |path: &&PathBuf| keep.cache_names.iter().any(|name| path.ends_with(name));
        let caches = self.ignored_among(&listing.untracked.iter().filter(is_cache).cloned().collect::<Vec<_>>())?;
        let holders: HashSet<&Path> = keep.paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let (mut pending, mut kept) = (listing.untracked.clone(), Vec::new());
        while let Some(path) = pending.pop() {
            let full = self.path().join(&path);
            if keep.paths.contains(&path) || caches.contains(&path) {
                kept.push(path);
            } else if holders.contains(path.as_path()) && disk::is_folder(&full) {
                pending.extend(self.entries(&path)?);
            } else {
                disk::remove(&full)?;
            }
        }
        Ok(kept)
    }

    /// What a folder of the checkout holds, relative to its top.
    pub fn entries(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        fs::read_dir(self.path().join(folder))?.map(|entry| Ok(folder.join(entry?.file_name()))).collect()
    }

    /// Makes the tracked files match `tree`, and leaves all else.
    pub fn check_out(&self, tree: &TreeId) -> Result<()> {
        self.folder.check_out(tree)
    }

    /// For a folder that has the files of `tree` and changes to them, and no index that can be trusted.
    pub fn rebuild_index(&self, tree: &TreeId) -> Result<()> {
        fs::create_dir_all(&self.state)?;
        self.unlock()?;
        self.folder.rebuild_index(tree)
    }

    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.folder.list_all()?.tracked)
    }

    /// The files and folders that are not tracked, ignored or not, without what is inside those folders.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        Ok(self.folder.list_all()?.untracked)
    }

    pub fn ignored_among(&self, untracked: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        self.folder.git.ignored_among(untracked)
    }

    /// Removes it with all that it holds. What cannot be removed, such as another user's files, is set aside.
    pub fn discard(&self) -> Result<()> {
        disk::remove(&self.state)?;
        if disk::remove(self.path()).is_err() {
            fs::rename(self.path(), self.new_shelf()?)?;
        }
        Ok(())
    }

    /// Moves these files or folders to `shelf`. A tracked file is written again.
    pub fn set_aside(&self, paths: &[PathBuf], shelf: &Path) -> Result<()> {
        // A submodule that Git has cloned keeps its commits there.
        disk::copy_if_present(&self.path().join(".git/modules"), &shelf.join(".git/modules"))?;
        for path in paths.iter().filter(|path| self.path().join(path).symlink_metadata().is_ok()) {
            let kept = shelf.join(path);
            fs::create_dir_all(kept.parent().unwrap_or(shelf))?;
            fs::rename(self.path().join(path), kept)?;
        }
        let listing = self.folder.list_all()?;
        let paths: HashSet<&PathBuf> = paths.iter().collect();
        let tracked = listing.tracked.into_iter().chain(listing.submodules.into_iter().map(|(path, _)| path));
        self.folder.restore(&tracked.filter(|path| paths.contains(path)).collect::<Vec<_>>())
    }

    /// Those that a filter of the user's would change. That of LFS leaves its own pointers as they are.
    pub fn filtered<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> Result<HashSet<PathBuf>> {
        let config = self.origin.config()?;
        let mut filters = config.values_ending(".clean").chain(config.values_ending(".process"));
        if filters.all(|command| command.starts_with("git-lfs ")) {
            return Ok(HashSet::new());
        }
        self.folder.filtered(&paths.cloned().collect::<Vec<_>>())
    }

    /// Moves the whole checkout out of the way, and says where to.
    pub fn set_all_aside(&self) -> Result<PathBuf> {
        let shelf = self.new_shelf()?;
        fs::rename(self.path(), if disk::is_folder(self.path()) { shelf.clone() } else { shelf.join("file") })?;
        disk::remove(&self.state)?;
        Ok(shelf)
    }

    /// An empty folder beside the checkouts, for what must not be lost. devrag never removes it.
    pub fn new_shelf(&self) -> Result<PathBuf> {
        let shelves = self.path().parent().unwrap_or(self.path()).with_extension("aside");
        fs::create_dir_all(&shelves)?;
        tempfile::Builder::new().prefix("").tempdir_in(shelves).map(|shelf| shelf.keep()).map_err(GitError::File)
    }
}

/// That of `work/1` is `work.state/1`.
fn state_dir(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).with_extension("state").join(path.file_name().unwrap_or_default())
}

/// Every folder that holds one of these files at any depth. The top is the empty path.
pub fn folders_of(files: &[PathBuf]) -> BTreeSet<&Path> {
    let parents: HashSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
    parents.into_iter().flat_map(Path::ancestors).chain([Path::new("")]).collect()
}
