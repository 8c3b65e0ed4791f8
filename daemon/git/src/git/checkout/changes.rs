//! From the files that were left in a checkout to a tree.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use devrag_proto::CommitId;

use super::Checkout;
use super::submodules::SubmoduleState;
use crate::git::folder::{Folder, Listing, relative_path};
use crate::{Result, TreeId, disk};

/// How the files differ from those that the checkout was given. Paths are relative to its top.
#[derive(Debug, Default)]
pub struct Changes {
    /// New, modified or deleted.
    pub files: Vec<PathBuf>,
    /// Submodules that are now at another commit, which exists elsewhere too.
    pub moved_submodules: Vec<(PathBuf, CommitId)>,
    /// Submodules with edits or commits that exist only here. No tree can hold those.
    pub edited_submodules: Vec<PathBuf>,
    /// Folders with a `.git` of their own, whose files Git would not take.
    pub nested_repositories: Vec<PathBuf>,
    /// Its `.git` and most of its files are gone, so the checkout itself was deleted.
    pub is_wrecked: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        let repositories = self.moved_submodules.len() + self.edited_submodules.len() + self.nested_repositories.len();
        self.files.len() + repositories == 0
    }
}

impl Checkout {
    /// An untracked path for which `is_spared` holds does not count. Nothing is written.
    pub fn changes(&self, is_spared: &dyn Fn(&Path) -> bool) -> Result<Changes> {
        let Listing { tracked, submodules, mut modified, mut untracked } = self.folder.list_changes()?;
        let untouched = self.folder.as_checked_out(&modified)?;
        let absent = modified.iter().filter(|path| !self.folder.has_file(path)).count();
        let left_out = if absent > 0 { self.left_out_by_sparse_checkout()? } else { HashSet::new() };
        modified.retain(|path| !untouched.contains(path) && (self.folder.has_file(path) || !left_out.contains(path)));

        let is_wrecked = absent * 2 > tracked.len() && !self.path().join(".git").exists();
        let mut changes = Changes { is_wrecked, ..Changes::default() };
        if absent > 0 && !is_wrecked {
            untracked.extend(self.moved_ignored_files(&modified)?);
        }
        for path in modified.into_iter().chain(untracked.into_iter().filter(|path| !is_spared(path))) {
            let full = self.path().join(&path);
            if disk::is_folder(&full) && full.join(".git").exists() {
                changes.nested_repositories.push(path);
            } else {
                changes.files.push(path);
            }
        }
        for (path, commit) in submodules {
            match self.submodule_state(&path, &commit, is_spared)? {
                SubmoduleState::Unchanged => {}
                SubmoduleState::Removed => changes.files.push(path),
                SubmoduleState::Moved(commit) => changes.moved_submodules.push((path, commit)),
                SubmoduleState::Edited => changes.edited_submodules.push(path),
            }
        }
        Ok(changes)
    }

    /// A file may be tracked although it is ignored. Moved, it would only count as deleted.
    fn moved_ignored_files(&self, modified: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let deleted: Vec<PathBuf> =
            modified.iter().filter(|path| self.path().join(path).symlink_metadata().is_err()).cloned().collect();
        // Git refuses to say for a path behind a link.
        let ignored = self.ignored_among(&deleted).unwrap_or_default();
        let names: HashSet<_> = ignored.iter().map(|path| path.file_name()).collect();
        let mut moved = if names.is_empty() { Vec::new() } else { self.folder.list_ignored()? };
        moved.retain(|path| names.contains(&path.file_name()));
        Ok(moved)
    }

    /// Removes what would keep the files from being read. No process may be left there. `given` is the tree that the
    /// checkout started with.
    pub fn repair(&self, given: &TreeId) -> Result<()> {
        disk::make_accessible(self.path())?;
        self.rebuild_index(given)
    }

    pub fn has_index(&self) -> bool {
        self.folder.index.exists()
    }

    /// The tree with these changes. From now on they are no changes.
    pub fn record(&self, changes: &Changes) -> Result<TreeId> {
        write_tree(&self.folder, changes)
    }

    /// The tree that `record` would give.
    pub fn preview(&self, changes: &Changes) -> Result<TreeId> {
        let scratch = tempfile::tempdir()?;
        write_tree(&self.folder.with_index_copy(scratch.path())?, changes)
    }

    /// Nobody has deleted the files that a `git sparse-checkout` removed.
    fn left_out_by_sparse_checkout(&self) -> Result<HashSet<PathBuf>> {
        let own = self.path().join(".git");
        if !own.join("info/sparse-checkout").exists() {
            return Ok(HashSet::new());
        }
        let mut git = Folder::new(&self.origin, self.path(), own.join("index")).git;
        git.env = git.env.with("GIT_ALTERNATE_OBJECT_DIRECTORIES", own.join("objects").display());
        let ran = git.try_run(["ls-files", "-z", "-t"])?.checked()?;
        Ok(ran.fields().filter_map(|entry| entry.strip_prefix(b"S ")).map(relative_path).collect())
    }

    /// Whether there is a file or a link at `path`.
    pub fn has_file(&self, path: &Path) -> bool {
        self.folder.has_file(path)
    }
}

fn write_tree(folder: &Folder, changes: &Changes) -> Result<TreeId> {
    folder.stage(&changes.files, &changes.moved_submodules)?;
    folder.write_tree()
}
