//! [`Git`] as a [`RepoBackend`].

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use devrag_process::{Cancel, ProcessIdentity};
use devrag_proto::Env;

use super::{Checkout, Git, Shared, neutral_env};
use crate::{GitError, History, Location, Repo, RepoBackend, Result, Worktrees};

/// The repository at `location`, for a caller in `dir` with this environment.
pub fn open(location: Location, dir: PathBuf, env: &Env, shared: Arc<Shared>) -> Repo {
    Arc::new(Git::new(location, dir, env, shared))
}

impl RepoBackend for Git {
    fn location(&self) -> &Location {
        &self.location
    }

    fn version(&self) -> Result<String> {
        Ok(self.text(["version"])?.trim_start_matches("git version ").to_owned())
    }

    fn setting(&self, key: &str) -> Result<Option<String>> {
        Ok(self.config()?.get(key).map(str::to_owned))
    }

    fn check_committer(&self) -> Result<()> {
        self.attempt(["var", "GIT_COMMITTER_IDENT"])?.or_fail(GitError::CannotCommit).map(drop)
    }

    fn with_timeout(&self, timeout: Duration) -> Repo {
        Arc::new(Self { timeout, ..self.clone() })
    }

    fn with_hooks(&self, folder: PathBuf) -> Repo {
        Arc::new(Self { hooks: Some(folder), ..self.clone() })
    }

    fn with_env(&self, env: &Env) -> Repo {
        Arc::new(Self { env: neutral_env(env), ..self.clone() })
    }

    fn with_process_identity(&self, identity: ProcessIdentity) -> Repo {
        Arc::new(Self { process_identity: Some(identity), ..self.clone() })
    }

    fn with_cancel(&self, cancel: Cancel) -> Repo {
        Arc::new(Self { cancel, ..self.clone() })
    }

    fn at(&self, dir: &Path) -> Result<Repo> {
        Ok(Arc::new(self.in_worktree(dir)?))
    }

    fn at_home(&self) -> Result<Repo> {
        let location = Location::first_worktree(&self.location.common_dir)?;
        let first = Self { dir: location.root.clone(), location, ..self.clone() };
        if first.location.is_bare()
            && let Some(branch) = first.current_branch()?
            && let Some(worktree) = first.worktrees()?.iter().find(|worktree| worktree.branch.as_ref() == Some(&branch))
            && let Ok(linked) = first.at(&worktree.path)
        {
            return Ok(linked);
        }
        Ok(Arc::new(first))
    }

    fn in_checkout(&self, path: &Path, dir: &Path) -> Result<Repo> {
        let location = Location::discover(dir)?;
        if location.root != path {
            return Err(GitError::NotARepository { dir: dir.to_owned(), why: "its .git has been removed".into() });
        }
        Ok(Arc::new(Self { dir: dir.to_owned(), location, ..self.clone() }))
    }

    fn private_checkout(&self, path: &Path) -> Checkout {
        Checkout::at(self, path)
    }

    fn linked_checkout(&self, path: &Path) -> Result<Checkout> {
        Checkout::linked(self, path)
    }
}
