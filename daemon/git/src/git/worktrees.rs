//! The repository's list of worktrees.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devrag_proto::{BranchName, CommitId};

use super::Git;
use super::folder::relative_path;
use super::unsaved_submodules::{clone_submodules, has_unsaved_submodule};
use crate::{GitError, History, Location, Merges, Result, Worktree, Worktrees, disk};

/// The files in which Git notes the branch that it will return to.
const SUSPENDED: [(&str, &str); 3] =
    [("rebase-merge/head-name", "rebase"), ("rebase-apply/head-name", "rebase"), ("BISECT_START", "bisect")];

impl Worktrees for Git {
    fn worktrees(&self) -> Result<Vec<Worktree>> {
        let mut found = listed(self)?;
        found.retain(|worktree| !belongs_to_another(self, &worktree.path));
        Ok(found)
    }

    fn add_worktree(&self, path: &Path, branch: &BranchName) -> Result<()> {
        let mut git = self.without_hooks();
        // It would inherit a sparse checkout, and tests must see the whole tree.
        git.settings.push("core.sparseCheckout=false");
        {
            let _locked = git.lock_refs()?;
            // `--force` takes over the entry of a worktree whose folder was deleted.
            let args = ["worktree", "add", "--quiet", "--force", "--no-checkout", "--"].map(OsStr::new);
            git.run(args.into_iter().chain([path.as_os_str(), branch.as_str().as_ref()]))?;
        }
        let git = git.in_worktree(path)?;
        disk::remove(&git.location.git_dir.join("info/sparse-checkout"))?;
        git.run(["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"])?;
        if path.join(".gitmodules").exists() {
            clone_submodules(&git)?;
        }
        Ok(())
    }

    fn remove_worktree(&self, path: &Path) -> Result<()> {
        if path.exists() && self.in_worktree(path)?.has_unsaved_work()? {
            return Err(GitError::InTheWay(format!("{} holds unsaved work", path.display())));
        }
        self.discard_worktree(path)
    }

    fn discard_worktree(&self, path: &Path) -> Result<()> {
        let _locked = self.lock_refs()?;
        self.run(["worktree", "remove", "--force", "--"].map(OsStr::new).into_iter().chain([path.as_os_str()]))
    }

    fn worktree_dirs(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let common_dir = &self.location.common_dir;
        let mut found = Vec::new();
        for git_dir in disk::entries(&common_dir.join("worktrees")).unwrap_or_default() {
            if let Ok(link) = fs::read_to_string(git_dir.join("gitdir"))
                && let Some(root) = git_dir.join(link.trim_end()).parent()
            {
                found.push((git_dir.clone(), root.canonicalize().unwrap_or(root.to_owned())));
            }
        }
        Ok(found)
    }

    fn relink_worktrees(&self, folder: &Path) -> Result<()> {
        for (git_dir, root) in self.worktree_dirs()? {
            let link = fs::read_to_string(root.join(".git")).unwrap_or_default();
            let target = link.trim_end().strip_prefix("gitdir: ").map(|target| root.join(target));
            if root.starts_with(folder) && target.is_some_and(|target| !target.exists()) {
                fs::write(root.join(".git"), [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat())?;
            }
        }
        Ok(())
    }

    fn detach(&self) -> Result<()> {
        self.without_hooks().run(["update-ref", "--no-deref", "HEAD", self.resolve("HEAD")?.as_str()])
    }

    fn start_merge(&self, commit: &CommitId) -> Result<()> {
        let flags = ["--no-ff", "--no-commit", "--no-squash", "--no-autostash", "--no-verify-signatures"];
        let ran = self.without_hooks().try_run([&["merge", "--quiet"], &flags[..], &[commit.as_str()]].concat())?;
        if self.merge_head()?.is_none() {
            ran.or_fail(GitError::Merge)?;
        }
        Ok(())
    }

    fn has_unsaved_work(&self) -> Result<bool> {
        let unreferenced = ["rev-list", "-n1", "HEAD", "--not", "--branches", "--remotes", "--glob=refs/devrag"];
        let has_loose_commits = self.current_branch()?.is_none() && !self.text(unreferenced)?.is_empty();
        Ok(has_loose_commits || self.is_dirty()? || has_unsaved_submodule(self)?)
    }

    fn is_dirty(&self) -> Result<bool> {
        Ok(!self.without_hooks().text(["status", "--porcelain", "-z", "--untracked-files=normal"])?.is_empty())
    }

    fn checkout_of(&self, branch: &BranchName) -> Result<Option<PathBuf>> {
        let linked = fs::read_dir(self.location.common_dir.join("worktrees")).into_iter().flatten().flatten();
        for git_dir in linked.map(|entry| entry.path()).chain([self.location.common_dir.clone()]) {
            for (file, operation) in SUSPENDED {
                let name = fs::read_to_string(git_dir.join(file)).unwrap_or_default();
                if [branch.as_str(), &branch.reference()].contains(&name.trim()) {
                    return Err(GitError::InTheWay(format!("a {operation} of {branch} is under way")));
                }
            }
        }
        let mut paths = self.worktrees()?.into_iter().filter(|it| it.branch.as_ref() == Some(branch)).map(|it| it.path);
        Ok(paths.find(|path| path.exists()))
    }

    fn ignored_matching(&self, file: &Path) -> Result<Vec<PathBuf>> {
        let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-from"].map(OsStr::new);
        let ran = self.try_run(args.into_iter().chain([file.as_os_str()]))?.checked()?;
        let mut matching: Vec<PathBuf> = ran.fields().map(relative_path).collect();
        let ignored = self.ignored_among(&matching)?;
        matching.retain(|path| ignored.contains(path));
        Ok(matching)
    }
}

/// A copy of a repository still lists the original's worktrees.
fn belongs_to_another(git: &Git, path: &Path) -> bool {
    let owner = Location::discover(path).ok().filter(|location| location.root == path);
    owner.is_some_and(|location| location.common_dir != git.location.common_dir)
}

/// As `git worktree list` shows them.
fn listed(git: &Git) -> Result<Vec<Worktree>> {
    let first = Location::first_worktree(&git.location.common_dir)?;
    let first = (!first.is_bare()).then_some((first.git_dir, first.root));
    let mut found = Vec::new();
    for (git_dir, path) in first.into_iter().chain(git.worktree_dirs()?) {
        let location = Location { git_dir, ..git.location.clone() };
        // One that is half made has no branch yet.
        let is_whole = location.git_dir.join("HEAD").exists()
            && (location.git_dir == location.common_dir || location.git_dir.join("commondir").exists());
        let branch = if is_whole { Git { location, ..git.clone() }.current_branch()? } else { None };
        found.push(Worktree { path, branch });
    }
    Ok(found)
}

impl Git {
    /// Whether Git takes `branch` for checked out only because it is in the repository that this is a copy of.
    pub(super) fn is_listed_only_by_a_copy(&self, branch: &BranchName) -> Result<bool> {
        let mut holders = listed(self)?;
        holders.retain(|worktree| worktree.branch.as_ref() == Some(branch));
        Ok(!holders.is_empty() && holders.iter().all(|worktree| belongs_to_another(self, &worktree.path)))
    }

    /// For devrag's own housekeeping, which is no event in the user's project.
    pub(super) fn without_hooks(&self) -> Self {
        Self { hooks: Some("/dev/null".into()), ..self.clone() }
    }
}
