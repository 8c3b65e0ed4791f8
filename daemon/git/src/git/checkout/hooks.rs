//! Showing a commit to the user's hooks before it is made. `git commit-tree` runs none.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use devrag_proto::{BranchName, CommitId};

use super::{Checkout, Head};
use crate::git::Git;
use crate::git::branches::message_file;
use crate::git::folder::relative_path;
use crate::{GitError, Hook, HookRefusal, HookResult, Hooks, Location, NewCommit, Result, disk};

/// Stands in for each hook, and runs the user's own where that is.
const FORWARDER: &str = "#!/bin/sh\nexec \"$DEVRAG_HOOKS/${0##*/}\" \"$@\"\n";

impl Hooks for Git {
    fn hooks_path(&self) -> Result<Option<PathBuf>> {
        Ok(self.typed_setting("core.hookspath", "path")?.map(PathBuf::from))
    }

    fn has_hooks(&self, hooks: &[Hook]) -> Result<bool> {
        self.has_any_hook(&hooks.iter().map(|hook| hook.name()).collect::<Vec<_>>())
    }

    fn run_hooks(
        &self,
        checkout: &Checkout,
        hooks: &[Hook],
        commit: &NewCommit,
        branch: Option<&BranchName>,
    ) -> Result<HookResult> {
        let merging = commit.parents.get(1).cloned();
        let source = if merging.is_some() { "merge" } else { "message" };
        let git = self.in_new_repository(
            checkout,
            &Head { branch: branch.cloned(), merging, ..Head::detached(&commit.parents[0]) },
        )?;
        let file = message_file(commit.message)?;
        let path = file.path().to_string_lossy();
        for &hook in hooks {
            let arguments: &[&str] = match hook {
                Hook::PreCommit | Hook::PreMergeCommit => &[],
                Hook::PrepareCommitMsg => &[&path, source],
                Hook::CommitMsg => &[&path],
            };
            let output =
                match git.try_run([&["hook", "run", "--ignore-missing", hook.name(), "--"], arguments].concat()) {
                    Ok(ran) if ran.succeeded() => continue,
                    Ok(ran) => ran.complaint(),
                    Err(GitError::Command { output, .. }) if !git.cancel.is_cancelled() => output,
                    Err(error) => return Err(error),
                };
            return Ok(HookResult::Refused(HookRefusal { hook, output }));
        }
        let message = String::from_utf8_lossy(&fs::read(file.path())?).into_owned();
        let staged =
            git.try_run(["diff-index", "--cached", "--name-only", "-z", commit.tree.as_str(), "--"])?.checked()?;
        Ok(HookResult::Passed { message, restaged: staged.fields().map(relative_path).collect() })
    }

    fn run_post_commit(&self, checkout: &Checkout, commit: &CommitId, branch: &BranchName) -> Result<()> {
        if self.has_any_hook(&["post-commit"])? {
            let git =
                self.in_new_repository(checkout, &Head { branch: Some(branch.clone()), ..Head::detached(commit) })?;
            _ = git.try_run(["hook", "run", "--ignore-missing", "post-commit"]);
        }
        Ok(())
    }
}

impl Git {
    /// The folder that hooks are taken from.
    fn hooks_dir(&self) -> Result<PathBuf> {
        let Location { common_dir, root, .. } = &self.location;
        match &self.hooks {
            Some(hooks) => Ok(hooks.clone()),
            None => Ok(self.hooks_path()?.map_or(common_dir.join("hooks"), |path| root.join(path))),
        }
    }

    /// As a file, or in Git's config.
    pub(in crate::git) fn has_any_hook(&self, names: &[&str]) -> Result<bool> {
        let dir = self.hooks_dir()?;
        Ok(names.iter().any(|name| dir.join(name).exists())
            || self.config()?.values_ending(".event").any(|event| names.contains(&event)))
    }

    /// So that nothing that an agent configured runs.
    fn in_new_repository(&self, checkout: &Checkout, head: &Head) -> Result<Self> {
        checkout.renew_repository(head)?;
        let (root, git_dir, users) = (checkout.path().to_owned(), checkout.path().join(".git"), self.hooks_dir()?);
        mirror_hooks(&users, &git_dir.join("hooks"), &checkout.state.join("hook"))?;
        Ok(Self {
            hooks: Some(git_dir.join("hooks")),
            location: Location { common_dir: git_dir.clone(), git_dir, root: root.clone() },
            dir: root,
            env: self.env.clone().with("DEVRAG_HOOKS", users.display()),
            ..self.clone()
        })
    }
}

/// lefthook installs its hooks again whenever it runs, and must not do so in the user's folder from an agent's config.
fn mirror_hooks(users: &Path, own: &Path, forwarder: &Path) -> Result<()> {
    if fs::read_to_string(forwarder).ok().as_deref() != Some(FORWARDER) {
        fs::write(forwarder, FORWARDER)?;
    }
    fs::set_permissions(forwarder, Permissions::from_mode(0o700))?;
    for entry in if users.is_dir() { disk::entries(users)? } else { Vec::new() } {
        let is_program = entry.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        // The rest is linked, because a hook may look for its helpers in the Git directory.
        let target = if is_program && entry.extension().is_none() { forwarder } else { &entry };
        symlink(target, own.join(entry.file_name().unwrap_or_default()))?;
    }
    Ok(())
}
