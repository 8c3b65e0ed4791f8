//! The repository's list of worktrees.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devrag_proto::{BranchName, CommitId};

use super::Git;
use crate::{GitError, Result, Worktree};

/// The files in which Git notes the branch that it will return to.
const SUSPENDED: [(&str, &str); 3] =
    [("rebase-merge/head-name", "rebase"), ("rebase-apply/head-name", "rebase"), ("BISECT_START", "bisect")];

pub(super) fn list(git: &Git) -> Result<Vec<Worktree>> {
    let _turn = git.take_turn()?;
    let mut found: Vec<Worktree> = Vec::new();
    for field in git.attempt(["worktree", "list", "--porcelain", "-z"])?.checked()?.fields() {
        if let Some(path) = field.strip_prefix(b"worktree ") {
            found.push(Worktree { path: OsStr::from_bytes(path).into(), branch: None });
        } else if let (Some(name), Some(last)) = (field.strip_prefix(b"branch refs/heads/"), found.last_mut()) {
            last.branch = String::from_utf8_lossy(name).parse().ok();
        }
    }
    Ok(found)
}

pub(super) fn add(git: &Git, path: &Path, commit: &CommitId) -> Result<()> {
    let _turn = git.take_turn()?;
    // `--force` takes over the entry of a worktree whose folder was deleted.
    let args = ["worktree", "add", "--quiet", "--force", "--detach", "--no-checkout", "--"].map(OsStr::new);
    // It would inherit a sparse checkout, and tests must see the whole tree.
    let args = ["-c", "core.sparseCheckout=false"].map(OsStr::new).into_iter().chain(args);
    git.without_hooks().run(args.chain([path.as_os_str(), commit.as_str().as_ref()]))
}

pub(super) fn remove(git: &Git, path: &Path) -> Result<()> {
    if path.exists() && git.at(path)?.has_unsaved_work()? {
        return Err(GitError::InTheWay(format!("{} holds unsaved work", path.display())));
    }
    git.discard_worktree(path)
}

impl Git {
    /// Removes a worktree with whatever it holds.
    pub fn discard_worktree(&self, path: &Path) -> Result<()> {
        let _turn = self.take_turn()?;
        self.run(["worktree", "remove", "--force", "--"].map(OsStr::new).into_iter().chain([path.as_os_str()]))
    }

    /// Whether there are changes that are not committed, or commits that only this worktree's HEAD keeps.
    pub fn has_unsaved_work(&self) -> Result<bool> {
        let unreferenced = ["rev-list", "-n1", "HEAD", "--not", "--branches", "--remotes", "--glob=refs/devrag"];
        Ok(self.is_dirty()? || self.current_branch()?.is_none() && !self.text(unreferenced)?.is_empty())
    }

    pub fn is_dirty(&self) -> Result<bool> {
        Ok(!self.without_hooks().text(["status", "--porcelain", "-z", "--untracked-files=normal"])?.is_empty())
    }

    /// The worktree that has `branch` checked out. During a rebase or bisect a worktree is listed as detached, yet
    /// the branch is in use: aborting would drop whatever we had put on it.
    pub fn checkout_of(&self, branch: &BranchName) -> Result<Option<PathBuf>> {
        let linked = fs::read_dir(self.location.common_dir.join("worktrees")).into_iter().flatten().flatten();
        for git_dir in linked.map(|entry| entry.path()).chain([self.location.common_dir.clone()]) {
            for (file, operation) in SUSPENDED {
                let name = fs::read_to_string(git_dir.join(file)).unwrap_or_default();
                if [branch.as_str(), &branch.reference()].contains(&name.trim()) {
                    return Err(GitError::InTheWay(format!("a {operation} of {branch} is under way")));
                }
            }
        }
        let mut paths = list(self)?.into_iter().filter(|it| it.branch.as_ref() == Some(branch)).map(|it| it.path);
        Ok(paths.find(|path| path.exists()))
    }

    /// For devrag's own housekeeping, which is no event in the user's project.
    pub(super) fn without_hooks(&self) -> Self {
        self.clone().with_hooks("/dev/null".into())
    }
}
