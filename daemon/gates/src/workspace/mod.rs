//! A worktree that is ready to work or test in. It is reused, so that caches stay warm; nothing else carries over.

mod isolation;
mod python;

use std::fs;
use std::path::{Path, PathBuf};

use devrag_git::{Git, Owned};
use devrag_process::{Ending, Excerpt, Program};
use devrag_proto::{CommitId, Env};
use serde::{Deserialize, Serialize};

use crate::{GateError, Result, Settings};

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
    caller: Env,
}

/// What set-up did to a worktree. It lies in the worktree's Git directory, and goes when that does.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    /// The command, and the commit at which it succeeded.
    done: Option<(String, CommitId)>,
    created: Vec<PathBuf>,
}

impl Workspace {
    /// The worktree at `path`, as it is.
    pub fn existing(git: &Git, path: &Path) -> Result<Self> {
        let mut tree = Owned::existing(git, path)?;
        tree.spared = Receipt::of(&tree).created;
        Ok(Self { tree, caller: Env::default() })
    }

    /// Makes `path` a detached worktree at `commit`. Whatever it held, apart from caches, is lost.
    pub fn prepare(settings: &Settings, path: &Path, commit: &CommitId, slot: usize) -> Result<Self> {
        Owned::open(&settings.git, path, commit)?.clear_leftovers()?;
        let caller = Git::neutral(&settings.env).with("DEVRAG_SLOT", slot);
        let mut workspace = Self { caller, ..Self::existing(&settings.git, path)? };
        workspace.tree.reset(commit)?;
        workspace.sweep(&settings.keep)?;
        workspace.include(&settings.git.at_home()?)?;
        if let Some(command) = &settings.setup
            && !workspace.is_set_up(command, commit)
        {
            workspace.set_up(settings, command, commit)?;
        }
        Ok(workspace)
    }

    pub fn path(&self) -> &Path {
        self.tree.path()
    }

    /// The caller's environment, changed so that tools build and import this worktree and no other.
    pub fn env(&self) -> Env {
        isolation::environment(self.caller.clone(), self.path())
    }

    /// Removes the ignored files of the last use.
    fn sweep(&self, keep: &[String]) -> Result<()> {
        let is_cache = |path: &Path| path.iter().any(|part| keep.iter().any(|name| **name == *part));
        let is_set_up = |path: &Path| self.tree.spared.iter().any(|it| path.starts_with(it) || it.starts_with(path));
        for path in self.tree.ignored()?.into_iter().filter(|path| !is_cache(path) && !is_set_up(path)) {
            self.tree.remove(&path)?;
        }
        Ok(())
    }

    /// Copies the ignored files that the user's `.worktreeinclude` names, such as `.env`.
    fn include(&mut self, home: &Git) -> Result<()> {
        let list = home.location().root.join(".worktreeinclude");
        if !list.is_file() {
            return Ok(());
        }
        for file in home.ignored_matching(&list)? {
            let (from, to) = (home.location().root.join(&file), self.path().join(&file));
            // A commit could put a link in the way, to have us write somewhere else.
            let mut parents = to.ancestors().skip(1).take_while(|parent| *parent != self.path());
            if from.is_file() && !parents.any(Path::is_symlink) {
                self.tree.remove(&file)?;
                fs::create_dir_all(to.parent().unwrap_or(&to))?;
                fs::copy(from, to)?;
                // They hold secrets, and must stay out of a commit even if `.gitignore` stops saying so.
                self.tree.spared.push(file);
            }
        }
        self.note_spared(Receipt::of(&self.tree).done)
    }

    fn is_set_up(&self, command: &str, commit: &CommitId) -> bool {
        let git = self.tree.git();
        let unchanged = |since: &CommitId| -> Result<bool> {
            let changes = git.changes(&git.tree_of(since)?, &git.tree_of(commit)?)?;
            Ok(!changes.iter().any(|change| names_dependencies(&change.path)))
        };
        // The commit may have been pruned since.
        Receipt::of(&self.tree).done.is_some_and(|(last, at)| last == command && unchanged(&at).unwrap_or(false))
    }

    fn set_up(&mut self, settings: &Settings, command: &str, commit: &CommitId) -> Result<()> {
        self.note_spared(None)?;
        python::give_own_environment(settings, self.path(), &self.caller)?;
        let mut output = Excerpt::default();
        let ending = settings.run(Program::shell(command, self.path(), self.env()), &mut output)?;
        if ending != Ending::Exited(0) {
            return Err(GateError::Setup(format!("`{command}` {ending}:\n{output}")));
        }
        let created = [self.tree.ignored()?, self.tree.untracked()?].concat();
        self.tree.spared.extend(created);
        self.note_spared(Some((command.to_owned(), commit.clone())))?;
        // An installer may have rewritten a lock file.
        Ok(self.tree.reset(commit)?)
    }

    fn note_spared(&mut self, done: Option<(String, CommitId)>) -> Result<()> {
        self.tree.spared.sort();
        self.tree.spared.dedup();
        let receipt = Receipt { done, created: self.tree.spared.clone() };
        Ok(fs::write(Receipt::path(&self.tree), serde_json::to_vec(&receipt).map_err(std::io::Error::from)?)?)
    }
}

impl Receipt {
    fn path(tree: &Owned) -> PathBuf {
        tree.git().location().git_dir.join("devrag-setup.json")
    }

    fn of(tree: &Owned) -> Self {
        fs::read(Self::path(tree)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }
}

fn names_dependencies(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    DEPENDENCY_FILES.contains(&name)
        || name.ends_with(".lock")
        || path.contains("requirements") && name.ends_with(".txt")
}
