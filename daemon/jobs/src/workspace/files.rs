//! Resetting a workspace, and putting files into it.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use devrag_git::{Checkout, Head, Keep, TreeId, disk};
use devrag_proto::{CommitId, Env};

use super::content::{Content, is_executable};
use super::inventory::Inventory;
use super::receipt::Receipt;
use super::{isolation, python};
use crate::{JobSettings, Result};

#[derive(Debug)]
pub struct Workspace {
    pub checkout: Checkout,
    pub(super) settings: JobSettings,
    pub(super) receipt: Receipt,
    /// For `DEVRAG_SLOT`.
    slot: usize,
}

impl Workspace {
    /// The private checkout at `path`, as it is now. It need not exist.
    pub fn at(settings: &JobSettings, path: &Path, slot: usize) -> Self {
        Self::new(settings, settings.git.private_checkout(path), slot)
    }

    /// One of the user's linked worktrees, as it is now.
    pub fn linked(settings: &JobSettings, path: &Path) -> Result<Self> {
        Ok(Self::new(settings, settings.git.linked_checkout(path)?, 0))
    }

    /// The same checkout, for a caller that has only borrowed this one and must reset it.
    pub fn reopen(&self) -> Self {
        Self::new(&self.settings, self.checkout.clone(), self.slot)
    }

    fn new(settings: &JobSettings, checkout: Checkout, slot: usize) -> Self {
        Self { receipt: Receipt::of(&checkout), checkout, settings: settings.clone(), slot }
    }

    /// Resets it to `commit`, on no branch, and sets it up.
    pub fn prepare(&mut self, commit: &CommitId) -> Result<()> {
        let tree = self.settings.git.tree_of(commit)?;
        self.reset(&tree, &Head::detached(commit))?;
        self.set_up(&tree)
    }

    /// Makes it hold `tree` and the included files. Whatever else it held, apart from caches, is lost.
    pub fn reset(&mut self, tree: &TreeId, head: &Head) -> Result<()> {
        let mut keep =
            Keep { paths: Receipt::of(&self.checkout).made().collect(), cache_names: self.settings.keep.clone() };
        if self.path().join("pom.xml").exists() {
            // Maven leaves the classes and resources of deleted files there, and tests would find them.
            keep.cache_names.retain(|name| name != "target");
        }
        let kept = self.checkout.reset(tree, head, &keep)?;
        // Afresh, because the checkout may have been replaced.
        self.receipt = Receipt::of(&self.checkout);
        self.receipt.set_kept(kept);
        let installed = self.installed_folders(&self.receipt);
        if !Inventory::of(&self.checkout).restore(self.path(), &installed).unwrap_or(false) {
            self.receipt.succeeded = None;
        }
        if self.path().join("uv.lock").exists() {
            // `uv run` builds the project too.
            python::touch_manifests(self.path(), &self.checkout.tracked_files()?)?;
        }
        self.include()
    }

    pub fn settings(&self) -> &JobSettings {
        &self.settings
    }

    pub fn path(&self) -> &Path {
        self.checkout.path()
    }

    /// The caller's environment, changed so that tools build and import this checkout and no other.
    pub fn env(&self) -> Env {
        isolation::environment(self.caller(), self.path(), &self.settings)
    }

    pub(super) fn caller(&self) -> Env {
        devrag_git::neutral_env(&self.settings.env).with("DEVRAG_SLOT", self.slot)
    }

    /// Writes each file that has a content, and removes the others.
    pub fn lay_over(&self, files: &[(String, Option<Content>)]) -> Result<()> {
        for (relative, content) in files {
            let path = self.path().join(relative);
            let was_executable = path.symlink_metadata().is_ok_and(|entry| entry.is_file() && is_executable(&entry));
            self.clear(relative.as_ref())?;
            if let Some(content) = content {
                self.put(relative.as_ref(), &content.bytes)?;
                if content.is_executable.unwrap_or(was_executable) {
                    fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
                }
            }
        }
        Ok(())
    }

    pub fn put(&self, relative: &Path, content: &[u8]) -> Result<()> {
        let path = self.path().join(relative);
        self.clear(relative)?;
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, content)?)
    }

    /// A commit could have put a link in the way, to have us write or remove something else.
    fn clear(&self, relative: &Path) -> Result<()> {
        let link = relative.ancestors().filter(|part| self.path().join(part).is_symlink()).last();
        Ok(disk::remove(&self.path().join(link.unwrap_or(relative)))?)
    }

    /// So that `../lib` means the same here as in the user's checkout.
    fn link_siblings(&self) -> Result<()> {
        for name in &self.settings.siblings {
            let (link, target) =
                (self.path().with_file_name(name), self.settings.git.location().root.with_file_name(name));
            if fs::read_link(&link).is_ok_and(|old| old != target) {
                disk::remove(&link)?;
            }
            // Other checkouts share the link.
            match std::os::unix::fs::symlink(target, &link) {
                Err(_) if link.is_symlink() => {}
                made => made?,
            }
        }
        Ok(())
    }

    /// Copies the ignored files that the user's `.worktreeinclude` names, such as `.env`, and links the siblings.
    pub fn include(&mut self) -> Result<()> {
        self.link_siblings()?;
        let (root, mut files) = (&self.settings.git.location().root, self.settings.learn_included_secrets()?);
        if !files.is_empty() {
            // Where the commit has a file of that name, it is the commit that is worked on and tested.
            let tracked: HashSet<PathBuf> = self.checkout.tracked_files()?.into_iter().collect();
            files.retain(|file| !tracked.contains(file));
        }
        // First, so that no copy is ever there without being known as one.
        self.receipt.set_included(&files);
        self.receipt.save(&self.checkout)?;
        for file in &files {
            self.put(file, &fs::read(root.join(file))?)?;
            fs::set_permissions(self.path().join(file), root.join(file).metadata()?.permissions())?;
        }
        Ok(())
    }
}
