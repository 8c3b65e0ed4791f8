//! A submodule that the user has is a private checkout of its own, made from the user's copy.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use devrag_proto::CommitId;
use git2::{Oid, Repository, StatusOptions};

use super::visits::{remote_tips, tips};
use super::{Checkout, Head, Keep};
use crate::git::Git;
use crate::git::reading::commit_id;
use crate::{GitError, History, Location, Result, disk};

pub(super) enum SubmoduleState {
    Unchanged,
    Removed,
    Moved(CommitId),
    Edited,
}

impl Git {
    /// The user's copy of the submodule at `path`; `None` where they have not initialised it.
    pub(in crate::git) fn submodule_repository(&self, path: &Path) -> Option<Self> {
        let Location { root, common_dir, .. } = &self.location;
        let open = |dir: PathBuf| {
            let (location, dir) = (Location::discover(&dir).ok()?, dir.canonicalize().ok()?);
            (location.root == dir || location.git_dir == dir).then_some(location)
        };
        let location = open(root.join(path)).or_else(|| open(common_dir.join("modules").join(path)))?;
        Some(Self { dir: location.git_dir.clone(), location, ..self.clone() })
    }

    /// Whether it has `commit`, or gets it from its remote. No ref moves.
    pub(in crate::git) fn fetch_if_missing(&self, commit: &CommitId) -> Result<bool> {
        if self.has_commit(commit)? {
            return Ok(true);
        }
        let mut git = self.without_hooks();
        git.env = git
            .env
            .with("GIT_DIR", self.location.git_dir.display())
            .with("GIT_WORK_TREE", self.location.root.display());
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "origin"];
        Ok(git.try_run([&fetch[..], &[commit.as_str()]].concat())?.succeeded())
    }
}

impl Checkout {
    fn submodule(&self, path: &Path) -> Option<Self> {
        let origin = self.origin.submodule_repository(path)?;
        Some(Self::with_state(&origin, &self.path().join(path), self.state.join("modules").join(path)))
    }

    /// Returns the untracked paths that stayed.
    pub(super) fn fill_submodule(&self, path: &Path, commit: &CommitId, keep: &Keep) -> Result<Vec<PathBuf>> {
        let Some(submodule) = self.submodule(path) else {
            disk::remove(&self.path().join(path))?;
            fs::create_dir_all(self.path().join(path))?;
            return Ok(Vec::new());
        };
        if !submodule.origin.fetch_if_missing(commit)? {
            return Err(GitError::SubmoduleCommitMissing { path: path.to_owned(), commit: commit.clone() });
        }
        let keep = Keep { paths: below(path, &keep.paths), cache_names: keep.cache_names.clone() };
        let kept = submodule.fill(&submodule.origin.tree_of(commit)?, &Head::detached(commit), &keep)?;
        Ok(kept.into_iter().map(|kept| path.join(kept)).collect())
    }

    pub(super) fn submodule_state(
        &self,
        path: &Path,
        given: &CommitId,
        is_spared: &dyn Fn(&Path) -> bool,
    ) -> Result<SubmoduleState> {
        let folder = self.path().join(path);
        if !disk::is_folder(&folder) {
            return Ok(SubmoduleState::Removed);
        }
        if disk::entries(&folder)?.is_empty() {
            return Ok(SubmoduleState::Unchanged);
        }
        let Some(head) = head_of(&folder) else { return Ok(SubmoduleState::Edited) };
        let Some(submodule) = self.submodule(path).filter(|submodule| submodule.folder.index.exists()) else {
            // It was cloned here.
            let is_unchanged = head == *given && is_clean(&folder)?;
            return Ok(if is_unchanged { SubmoduleState::Unchanged } else { SubmoduleState::Edited });
        };
        let (scratch, spared) = (tempfile::tempdir()?, |inside: &Path| is_spared(&path.join(inside)));
        let own = Repository::open(&folder)?;
        for tip in tips(&own, "refs/heads/*").into_iter().chain(tips(&own, "refs/stash*")) {
            if !submodule.origin.has_commit(&commit_id(tip)?)? && !is_published(&own, tip) {
                return Ok(SubmoduleState::Edited);
            }
        }
        if head == *given {
            let is_unchanged = submodule.changes(&spared)?.is_empty();
            return Ok(if is_unchanged { SubmoduleState::Unchanged } else { SubmoduleState::Edited });
        }
        if !is_published(&own, own.refname_to_id("HEAD")?) || !submodule.origin.fetch_if_missing(&head)? {
            return Ok(SubmoduleState::Edited);
        }
        let at_head = Self::with_state(&submodule.origin, &folder, scratch.path().to_owned());
        at_head.rebuild_index(&submodule.origin.tree_of(&head)?)?;
        Ok(if at_head.changes(&spared)?.is_empty() { SubmoduleState::Moved(head) } else { SubmoduleState::Edited })
    }

    /// What is not tracked in the submodules, without what is inside those folders.
    pub fn untracked_in_submodules(&self) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for (path, _) in self.folder.list_all()?.submodules {
            let inside = match self.submodule(&path).filter(|submodule| submodule.folder.index.exists()) {
                Some(submodule) => [submodule.untracked()?, submodule.untracked_in_submodules()?].concat(),
                None if self.path().join(&path).join(".git").exists() => vec![PathBuf::from(".git")],
                None => Vec::new(),
            };
            found.extend(inside.into_iter().map(|inside| path.join(inside)));
        }
        Ok(found)
    }
}

/// Those that lie in `folder`, relative to it.
fn below(folder: &Path, paths: &HashSet<PathBuf>) -> HashSet<PathBuf> {
    paths.iter().filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_owned())).collect()
}

// These read an agent's repository through git2, which runs no program that its config names.

fn head_of(folder: &Path) -> Option<CommitId> {
    commit_id(Repository::open(folder).ok()?.refname_to_id("HEAD").ok()?).ok()
}

fn is_published(repository: &Repository, commit: Oid) -> bool {
    remote_tips(repository)
        .into_iter()
        .any(|tip| tip == commit || repository.graph_descendant_of(tip, commit).unwrap_or(false))
}

fn is_clean(folder: &Path) -> Result<bool> {
    Ok(Repository::open(folder)?.statuses(Some(StatusOptions::new().include_untracked(true)))?.is_empty())
}

/// Whether the text of a `.gitmodules` has a submodule at `path`.
pub fn declares_submodule(gitmodules: &str, path: &str) -> bool {
    let mut settings = gitmodules.lines().filter_map(|line| line.split_once('='));
    settings.any(|(key, value)| key.trim() == "path" && value.trim().trim_matches('"') == path)
}
