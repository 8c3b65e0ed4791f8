//! Showing a commit to the user's hooks before it is made. `git commit-tree` runs none.

use std::fs;
use std::path::PathBuf;

use devrag_proto::{BranchName, CommitId};

use super::{Checkout, Head};
use crate::git::Git;
use crate::git::branches::message_file;
use crate::git::folder::relative_path;
use crate::{GitError, HookResult, HookSet, Hooks, Location, NewCommit, Result, disk};

impl Hooks for Git {
    fn hooks_path(&self) -> Result<Option<PathBuf>> {
        Ok(self.typed_setting("core.hookspath", "path")?.map(PathBuf::from))
    }

    fn has_hooks(&self, set: HookSet) -> Result<bool> {
        self.has_any_hook(set.names())
    }

    fn run_hooks(
        &self,
        checkout: &Checkout,
        set: HookSet,
        commit: &NewCommit,
        branch: Option<&BranchName>,
    ) -> Result<HookResult> {
        let head = Head {
            branch: branch.cloned(),
            merging: commit.parents.get(1).cloned(),
            ..Head::detached(&commit.parents[0])
        };
        let git = checkout.for_hooks(self, &head)?;
        let file = message_file(commit.message)?;
        let path = file.path().to_string_lossy();
        let source = if set == HookSet::Merge { "merge" } else { "message" };
        let arguments: [&[&str]; 3] = [&[], &[&path, source], &[&path]];
        for (hook, arguments) in set.names().iter().zip(arguments) {
            let refusal = |output: String| match set {
                HookSet::Commit => GitError::CommitRejected(output),
                HookSet::Merge => GitError::MergeRejected(format!("{hook}: {output}")),
            };
            match git.attempt([&["hook", "run", "--ignore-missing", hook, "--"], arguments].concat()) {
                Err(GitError::Command { output, .. }) if set == HookSet::Commit && !git.cancel.is_cancelled() => {
                    return Err(refusal(format!("{hook} had {output}")));
                }
                ran => ran?.or_fail(refusal)?,
            };
        }
        let message = String::from_utf8_lossy(&fs::read(file.path())?).into_owned();
        let staged =
            git.attempt(["diff-index", "--cached", "--name-only", "-z", commit.tree.as_str(), "--"])?.checked()?;
        Ok(HookResult { message, restaged: staged.fields().map(relative_path).collect() })
    }

    fn run_post_commit(&self, checkout: &Checkout, commit: &CommitId, branch: &BranchName) -> Result<()> {
        if self.has_any_hook(&["post-commit"])? {
            let git = checkout.for_hooks(self, &Head { branch: Some(branch.clone()), ..Head::detached(commit) })?;
            _ = git.attempt(["hook", "run", "--ignore-missing", "post-commit"]);
        }
        Ok(())
    }
}

impl HookSet {
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Commit => &["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"],
            Self::Merge => &["pre-merge-commit", "prepare-commit-msg", "commit-msg"],
        }
    }
}

impl Git {
    /// The folder that hooks are taken from.
    fn hooks_dir(&self) -> Result<PathBuf> {
        match &self.hooks {
            Some(hooks) => Ok(hooks.clone()),
            None => Ok(self
                .hooks_path()?
                .map_or(self.location.common_dir.join("hooks"), |path| self.location.root.join(path))),
        }
    }

    /// As a file, or in Git's config.
    pub(in crate::git) fn has_any_hook(&self, names: &[&str]) -> Result<bool> {
        let dir = self.hooks_dir()?;
        Ok(names.iter().any(|name| dir.join(name).exists())
            || self.config()?.values_ending(".event").any(|event| names.contains(&event)))
    }
}

impl Checkout {
    /// A new repository, so that nothing that an agent configured runs.
    fn for_hooks(&self, user: &Git, head: &Head) -> Result<Git> {
        self.renew_repository(head)?;
        let (root, git_dir) = (self.path().to_owned(), self.path().join(".git"));
        // A hook may look for its helpers in the Git directory.
        disk::remove(&git_dir.join("hooks"))?;
        std::os::unix::fs::symlink(self.origin.location.common_dir.join("hooks"), git_dir.join("hooks"))?;
        let location = Location { common_dir: git_dir.clone(), git_dir, root: root.clone() };
        Ok(Git { location, dir: root, hooks: Some(user.hooks_dir()?), ..user.clone() })
    }
}
