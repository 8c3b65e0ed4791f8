//! A worktree that is ready to work or test in. It is reused, so that caches stay warm; nothing else carries over.

mod isolation;
mod python;
mod receipt;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use devrag_git::{Git, Owned, TreeId};
use devrag_process::{Ending, Excerpt, Program};
use devrag_proto::{CommitId, Env};

use self::receipt::Receipt;
use crate::{GateError, Result, Settings, confinement};

/// Set-up runs again when one of these changes, in any folder.
const DEPENDENCY_FILES: [&str; 9] = [
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "bun.lockb",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "go.sum",
];

#[derive(Debug)]
pub struct Workspace {
    pub tree: Owned,
    receipt: Receipt,
    caller: Env,
    /// The user's own checkout.
    users: Git,
}

impl Workspace {
    /// The worktree at `path`, as it is now.
    pub fn existing(users: &Git, path: &Path) -> Result<Self> {
        let mut tree = Owned::existing(users, path)?;
        let receipt = Receipt::of(&tree);
        tree.spared = receipt.spared();
        Ok(Self { tree, receipt, caller: Env::default(), users: users.clone() })
    }

    /// Makes `path` a detached worktree at `commit`. Whatever it held, apart from caches, is lost.
    pub fn check_out(settings: &Settings, path: &Path, commit: &CommitId, slot: usize) -> Result<Self> {
        Owned::open(&settings.git, path, commit)?;
        let caller = Git::neutral(&settings.env).with("DEVRAG_SLOT", slot);
        let mut workspace = Self { caller, ..Self::existing(&settings.git, path)? };
        workspace.clear(commit, &settings.keep)?;
        workspace.include()?;
        Ok(workspace)
    }

    /// Checks out, and sets up.
    pub fn prepare(settings: &Settings, path: &Path, commit: &CommitId, slot: usize) -> Result<Self> {
        let mut workspace = Self::check_out(settings, path, commit, slot)?;
        workspace.set_up(settings, &settings.git.tree_of(commit)?)?;
        Ok(workspace)
    }

    pub fn path(&self) -> &Path {
        self.tree.path()
    }

    /// The caller's environment, changed so that tools build and import this worktree and no other.
    pub fn env(&self) -> Env {
        isolation::environment(self.caller.clone(), self.path(), &self.users.location().root)
    }

    /// Removes what the last use left, ignored files too.
    pub fn clear(&self, commit: &CommitId, keep: &[String]) -> Result<()> {
        let made: HashSet<&Path> = self.receipt.made().map(PathBuf::as_path).collect();
        let stays = |path: &PathBuf| is_cache(path, keep) || path.ancestors().any(|it| made.contains(it));
        if self.tree.reset(commit)?.iter().all(stays) {
            return Ok(());
        }
        let holders: HashSet<&Path> = made.iter().flat_map(|it| it.ancestors()).collect();
        let mut ignored = self.tree.ignored()?.into_iter();
        ignored.try_for_each(|it| if stays(&it) || holders.contains(&*it) { Ok(()) } else { self.remove(&it) })
    }

    /// With the folders that this leaves empty, which Python would import as packages.
    fn remove(&self, relative: &Path) -> Result<()> {
        self.tree.remove(relative)?;
        relative.ancestors().skip(1).for_each(|folder| _ = fs::remove_dir(self.path().join(folder)));
        Ok(())
    }

    /// Runs `worktree.setup` for the staged tree `files`, unless it has run for the same dependencies.
    pub fn set_up(&mut self, settings: &Settings, files: &TreeId) -> Result<()> {
        let Some(command) = settings.setup.as_ref().filter(|command| !self.is_set_up(command, files)) else {
            return Ok(());
        };
        self.receipt.done = None;
        self.receipt.save(&self.tree)?;
        python::give_own_environment(settings, self.path(), &self.caller)?;
        let mut output = Excerpt::default();
        let program = Program::shell(command, self.path(), self.env());
        let ending = settings.run(program, confinement::scratch()?.path(), &mut output)?;
        // An installer may have rewritten a lock file.
        self.tree.restore_tracked()?;

        // Without the included files, so that their folders do not pass for set-up's work.
        self.receipt.included.iter().try_for_each(|file| self.remove(file))?;
        self.receipt.take_stock(&self.tree, &settings.keep)?;
        self.receipt.done = (ending == Ending::Exited(0)).then(|| (command.clone(), files.as_str().to_owned()));
        self.receipt.save(&self.tree)?;
        self.include()?;
        match ending {
            Ending::Exited(0) => Ok(()),
            ending => Err(GateError::Setup(format!("`{command}` {ending}:\n{output}"))),
        }
    }

    /// Writes a file. A commit could have put a link in its way, to have us write somewhere else.
    pub(crate) fn put(&self, relative: &Path, content: &[u8]) -> Result<()> {
        if let Some(link) = relative.ancestors().filter(|part| self.path().join(part).is_symlink()).last() {
            self.tree.remove(link)?;
        }
        let path = self.path().join(relative);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        // It may be read-only.
        _ = fs::remove_file(&path);
        Ok(fs::write(path, content)?)
    }

    /// Copies the ignored files that the user's `.worktreeinclude` names, such as `.env`.
    fn include(&mut self) -> Result<()> {
        let root = &self.users.location().root;
        let list = root.join(".worktreeinclude");
        if list.is_file() {
            self.receipt.included = self.users.ignored_matching(&list)?;
            self.receipt.included.retain(|file| root.join(file).is_file());
            for file in &self.receipt.included {
                self.put(file, &fs::read(root.join(file))?)?;
                fs::set_permissions(self.path().join(file), root.join(file).metadata()?.permissions())?;
            }
            self.receipt.save(&self.tree)?;
        }
        self.tree.spared = self.receipt.spared();
        Ok(())
    }

    fn is_set_up(&self, command: &str, files: &TreeId) -> bool {
        let git = self.tree.git();
        // The earlier tree may have been pruned since.
        let changes = |since: &str| git.changes(&git.find_tree(since).ok()?, files).ok();
        let since = self.receipt.done.as_ref().filter(|(last, _)| last == command).and_then(|(_, tree)| changes(tree));
        since.is_some_and(|changes| !changes.iter().any(|change| names_dependencies(&change.path)))
    }
}

fn is_cache(path: &Path, keep: &[String]) -> bool {
    path.iter().any(|part| keep.iter().any(|name| **name == *part))
}

fn names_dependencies(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    DEPENDENCY_FILES.contains(&name)
        || name.ends_with(".lock")
        || path.contains("requirements") && name.ends_with(".txt")
}
