//! Running `worktree.setup`, whenever what it made may no longer fit the files.

use std::path::{Path, PathBuf};

use devrag_git::{FileChange, TreeId, disk};
use devrag_process::{Ending, Excerpt, Program};

use super::inputs::InputWatch;
use super::inventory::Inventory;
use super::receipt::{Receipt, Success};
use super::{Workspace, python};
use crate::{JobError, Result, scratch};

/// Installers do not notice that a local package has changed, so these never outlast a set-up.
const INSTALL_FOLDERS: [&str; 2] = ["node_modules", ".venv"];

impl Workspace {
    /// `files` is the tree that the checkout holds.
    pub fn set_up(&mut self, files: &TreeId) -> Result<()> {
        // The packages of a virtualenv that is not active are reached through one of the checkout's own.
        let needs_virtualenv = python::inactive_environment(&self.settings).is_some();
        let Some(command) = self.settings.setup.clone().or(needs_virtualenv.then(|| "true".to_owned())) else {
            return Ok(());
        };
        let environment = self.settings.environment_digest()?;
        if self.is_set_up(files, &environment) {
            return Ok(());
        }
        let earlier_inputs = self.receipt.inputs.take().filter(|(last, _)| *last == command).map(|(_, inputs)| inputs);
        self.receipt.succeeded = None;
        self.receipt.save(&self.checkout)?;
        self.remove_earlier_products(earlier_inputs.is_some())?;
        self.include()?;

        let tracked = self.checkout.tracked_files()?;
        python::touch_manifests(self.path(), &tracked)?;
        python::give_own_environment(&self.settings, self.path(), &self.caller())?;
        let (watch, mut output) = (InputWatch::start(self.path(), &tracked), Excerpt::default());
        let program = Program::shell(&command, self.path(), self.env());
        let (ending, denial) = self.settings.run(program, scratch()?.path(), &mut output)?;
        let mut inputs = watch.finish(self.path(), &tracked);
        if let Some(earlier) = earlier_inputs {
            inputs = inputs.and(earlier);
        }

        // An installer may have rewritten a lock file.
        self.checkout.check_out(files)?;
        self.take_stock()?;
        self.receipt.inputs = Some((command.clone(), inputs));
        if ending == Ending::Exited(0) {
            self.receipt.succeeded = Some(Success { tree: files.as_str().to_owned(), environment });
        }
        self.include()?;
        if ending == Ending::Exited(0) {
            return Ok(());
        }
        let denial = denial.map(|denial| format!("\n{denial}")).unwrap_or_default();
        Err(JobError::Setup(self.settings.secrets.mask(&format!("`{command}` {ending}:\n{output}{denial}")).into()))
    }

    fn is_set_up(&self, files: &TreeId, environment: &str) -> bool {
        let (Some(last), Some((_, inputs))) = (&self.receipt.succeeded, &self.receipt.inputs) else { return false };
        let git = &self.settings.git;
        // The earlier tree may have been pruned since.
        let Ok(earlier) = git.find_tree(&last.tree) else { return false };
        let Ok(changes) = git.changes(&earlier, files) else { return false };
        let had_folder = |folder: &str| git.tracks(&earlier, folder).unwrap_or(false);
        // Installers read it only for the package's description, and it changes with most features.
        let is_reworded_readme = |change: &FileChange| {
            let text = change.old.and(change.new).filter(|_| change.path.starts_with("README."));
            text.is_some_and(|blob| git.read(blob).is_ok_and(|bytes| str::from_utf8(&bytes).is_ok()))
        };
        let matters = |change: &FileChange| inputs.include(change, had_folder) && !is_reworded_readme(change);
        last.environment == environment && !changes.iter().any(matters)
    }

    /// A build tool's cache may stay once it is known what went into it.
    fn remove_earlier_products(&self, keeps_caches: bool) -> Result<()> {
        for path in self.receipt.made().chain(self.receipt.kept()) {
            if !keeps_caches || !self.is_build_cache(&path) {
                self.remove(&path)?;
            }
        }
        Ok(())
    }

    /// Puts all that is not tracked down to set-up. A folder that is not ignored counts file by file, because an agent
    /// may add its work to it.
    fn take_stock(&mut self) -> Result<()> {
        // Without the included files, so that their folders do not pass for set-up's work.
        self.receipt.included().try_for_each(|file| self.remove(&file))?;
        let (mut folders, mut files): (Vec<_>, Vec<_>) =
            self.checkout.untracked_in_submodules()?.into_iter().partition(|path| self.has_folder(path));
        let mut level = self.checkout.untracked()?;
        while !level.is_empty() {
            let (found, others): (Vec<_>, Vec<_>) = level.drain(..).partition(|path| self.has_folder(path));
            files.extend(others);
            let ignored = self.checkout.ignored_among(&found)?;
            for folder in found {
                if ignored.contains(&folder)
                    || self.is_cache(&folder)
                    || self.path().join(&folder).join(".git").exists()
                {
                    folders.push(folder);
                } else {
                    level.extend(self.checkout.entries(&folder)?);
                }
            }
        }
        // Python trusts one of these if its source has the same size and was written in the same second.
        for bytecode in folders.extract_if(.., |folder| folder.ends_with("__pycache__")).collect::<Vec<PathBuf>>() {
            self.remove(&bytecode)?;
        }
        self.receipt.set_made(self.checkout.path(), &folders, &files);
        Ok(Inventory::take(self.path(), &self.installed_folders(&self.receipt))?.save(&self.checkout)?)
    }

    /// The folders of set-up's that must stay as it left them.
    pub(super) fn installed_folders(&self, receipt: &Receipt) -> Vec<PathBuf> {
        receipt.folders().filter(|folder| !self.is_build_cache(folder)).collect()
    }

    /// Its tool checks by itself what is fresh there.
    fn is_build_cache(&self, path: &Path) -> bool {
        self.is_cache(path) && !INSTALL_FOLDERS.iter().any(|name| path.ends_with(name))
    }

    fn has_folder(&self, path: &Path) -> bool {
        disk::is_folder(&self.path().join(path))
    }

    pub(super) fn is_cache(&self, path: &Path) -> bool {
        self.settings.keep.iter().any(|name| path.ends_with(name))
    }

    /// With the folders that this leaves empty, which Python would import as packages.
    fn remove(&self, relative: &Path) -> Result<()> {
        disk::remove(&self.path().join(relative))?;
        disk::remove_empty_parents(self.path(), relative);
        Ok(())
    }
}
