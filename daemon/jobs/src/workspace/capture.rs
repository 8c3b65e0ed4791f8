//! Taking the files of a checkout as a tree, without what may not or cannot be committed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use devrag_git::{Changes, TreeId};

use super::Workspace;
use super::inventory::Inventory;
use super::receipt::{self, Receipt};
use crate::Result;

type AllWithheld = Vec<(PathBuf, Withheld)>;

#[derive(Debug)]
pub struct Captured {
    pub tree: TreeId,
    /// Whether that differs from what was last checked out or captured.
    pub has_changes: bool,
    /// What was left out of the tree, and is still in the checkout.
    pub withheld: Vec<(PathBuf, Withheld)>,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Withheld {
    #[error("it holds a secret from the environment or from a file of .worktreeinclude, in line {line}")]
    Secret { line: u32 },
    #[error("this is a Git repository of its own, so its files cannot be committed; remove its .git if they should be")]
    NestedRepository,
    #[error("work in a submodule cannot land until it is committed and pushed in the submodule's own repository")]
    EditedSubmodule,
    #[error("an agent on another machine cannot move a submodule")]
    MovedSubmodule,
}

impl Workspace {
    /// For when no process is at work there. `given` is the tree that it started with. What `public` holds already is
    /// no secret. Returns `None` if the checkout itself has been deleted.
    pub fn capture(&self, given: &TreeId, public: &TreeId) -> Result<Option<Captured>> {
        // Without the receipt, nobody knows what set-up made.
        if !self.path().exists() || !self.checkout.state().join(receipt::FILE).exists() {
            return Ok(None);
        }
        if self.checkout.has_index()
            && let Ok(captured) = self.try_capture(public)
        {
            return Ok(captured);
        }
        self.checkout.repair(given)?;
        self.try_capture(public)
    }

    /// Adds these files, which a hook has staged. Returns `None` if one of them may not be committed.
    pub fn capture_more(&self, mut files: Vec<PathBuf>, public: &TreeId) -> Result<Option<TreeId>> {
        let is_spared = self.spared();
        files.retain(|file| !is_spared(file));
        let mut changes = Changes { files, ..Changes::default() };
        let is_fit = self.withhold(&mut changes, public)?.is_empty();
        Ok(if is_fit { Some(self.checkout.record(&changes)?) } else { None })
    }

    /// Adds what a hook has changed in the files that were to be committed. Otherwise as `capture_more`.
    pub fn capture_fixes(&self, public: &TreeId) -> Result<Option<TreeId>> {
        self.capture_more(self.checkout.changes(&|_| true)?.files, public)
    }

    /// Whether a path is left out of a commit: an included file, anything in a cache, or what set-up itself wrote.
    fn spared(&self) -> impl Fn(&Path) -> bool {
        let (paths, inventory) = (Receipt::of(&self.checkout).spared(), Inventory::of(&self.checkout));
        move |path| match path.ancestors().find(|part| paths.contains(*part)) {
            Some(part) => part == path || self.is_cache(part) || inventory.has(path),
            None => false,
        }
    }

    fn try_capture(&self, public: &TreeId) -> Result<Option<Captured>> {
        let mut changes = self.checkout.changes(&self.spared())?;
        if changes.is_wrecked {
            return Ok(None);
        }
        let withheld = self.withhold(&mut changes, public)?;
        Ok(Some(Captured { tree: self.checkout.record(&changes)?, has_changes: !changes.is_empty(), withheld }))
    }

    /// What `capture` would give now. It changes nothing.
    pub fn preview(&self, public: &TreeId) -> Result<Captured> {
        let mut changes = self.checkout.changes(&self.spared())?;
        let withheld = self.withhold(&mut changes, public)?;
        Ok(Captured { tree: self.checkout.preview(&changes)?, has_changes: !changes.is_empty(), withheld })
    }

    /// The files that differ from those given, and what is withheld. `None` if the checkout has been deleted.
    pub fn changed_files(&self, public: &TreeId) -> Result<Option<(Vec<PathBuf>, AllWithheld)>> {
        if !self.path().exists() {
            return Ok(None);
        }
        let mut changes = self.checkout.changes(&self.spared())?;
        let mut withheld = self.withhold(&mut changes, public)?;
        withheld.extend(changes.moved_submodules.drain(..).map(|(path, _)| (path, Withheld::MovedSubmodule)));
        Ok((!changes.is_wrecked).then_some((changes.files, withheld)))
    }

    /// For a linked worktree: stages its changes, unless something is withheld. Returns that.
    pub fn stage(&self, public: &TreeId) -> Result<Vec<(PathBuf, Withheld)>> {
        let mut changes = self.checkout.changes(&self.spared())?;
        let withheld = self.withhold(&mut changes, public)?;
        if withheld.is_empty() {
            self.checkout.record(&changes)?;
        }
        Ok(withheld)
    }

    /// Takes over the notes of a linked worktree of release 0.1, whose own Git directory is `git_dir`.
    pub fn adopt(&self, git_dir: &Path, tree: &TreeId) -> Result<()> {
        self.checkout.rebuild_index(tree)?;
        Receipt::default().save(&self.checkout)?;
        if git_dir.join(receipt::FILE).exists() {
            fs::copy(git_dir.join(receipt::FILE), self.checkout.state().join(receipt::FILE))?;
        }
        Ok(Inventory::take(self.path(), &self.installed_folders(&Receipt::of(&self.checkout)))?.save(&self.checkout)?)
    }

    /// Files are searched and not blobs, so that a filter hides nothing and no secret enters the object store.
    fn withhold(&self, changes: &mut Changes, public: &TreeId) -> Result<Vec<(PathBuf, Withheld)>> {
        let mut withheld = Vec::new();
        let declared = fs::read_to_string(self.path().join(".gitmodules")).unwrap_or_default();
        for path in &changes.nested_repositories {
            let is_new_submodule = devrag_git::declares_submodule(&declared, &path.to_string_lossy());
            withheld.push((
                path.clone(),
                if is_new_submodule { Withheld::EditedSubmodule } else { Withheld::NestedRepository },
            ));
        }
        withheld.extend(changes.edited_submodules.iter().map(|path| (path.clone(), Withheld::EditedSubmodule)));
        self.settings.learn_included_secrets()?;
        if self.settings.secrets.is_empty() {
            return Ok(withheld);
        }
        for path in std::mem::take(&mut changes.files) {
            let file = self.path().join(&path);
            let is_file = self.checkout.has_file(&path) && file.symlink_metadata()?.is_file();
            let unreadable = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
            if is_file && let Some(line) = self.settings.find_secret(&fs::read(file).map_err(unreadable)?, public)? {
                withheld.push((path, Withheld::Secret { line }));
            } else {
                changes.files.push(path);
            }
        }
        Ok(withheld)
    }
}
