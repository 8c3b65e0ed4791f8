//! [`Git`] as a [`RepoBackend`].

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use devrag_process::{Cancel, ProcessIdentity};
use devrag_proto::{CommitId, Env};

use super::{Checkout, Git, Shared, neutral_env};
use crate::{GitError, History, Location, Repo, RepoBackend, Result, Worktrees};

/// The repository at `location`, for a caller in `dir` with this environment.
pub fn open(location: Location, dir: PathBuf, env: &Env, shared: Arc<Shared>) -> Repo {
    Arc::new(Git::new(location, dir, env, shared))
}

/// A bare repository that stands in for the user's on another machine. It is made if it is not there.
pub fn open_mirror(path: &Path, is_sha256: bool, env: &Env, lock_file: PathBuf) -> Result<Repo> {
    let location = Location { common_dir: path.to_owned(), git_dir: path.to_owned(), root: path.to_owned() };
    let git = Git::new(location, path.to_owned(), env, Shared::new(lock_file));
    let attributes = path.join("info/attributes");
    if !attributes.exists() {
        std::fs::create_dir_all(path.join("info"))?;
        git.run([
            "init",
            "--quiet",
            "--bare",
            "--template=",
            "--object-format",
            if is_sha256 { "sha256" } else { "sha1" },
        ])?;
        // For an agent's own commits, which stay in its checkout.
        git.run(["config", "user.name", "devrag agent"])?;
        git.run(["config", "user.email", "agent@devrag.invalid"])?;
        // A filter, such as that of LFS, would want the user's remote or keys.
        std::fs::write(attributes, "* -filter\n")?;
    }
    // This also sets libgit2 up.
    Location::discover(path)?;
    Ok(Arc::new(git))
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
        self.try_run(["var", "GIT_COMMITTER_IDENT"])?.or_fail(GitError::CannotCommit).map(drop)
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

    fn submodules_at(&self, commit: &CommitId) -> Result<Vec<(PathBuf, CommitId, Repo)>> {
        let mut found = Vec::new();
        if !self.tracks(&self.tree_of(commit)?, ".gitmodules")? {
            return Ok(found);
        }
        for entry in self.try_run(["ls-tree", "-r", "-z", "--full-tree", commit.as_str()])?.checked()?.names() {
            if let Some((id, path)) = entry.strip_prefix("160000 commit ").and_then(|rest| rest.split_once('\t'))
                && let Some(own) = self.submodule_repository(path.as_ref())
            {
                let commit = super::reading::commit_id(id)?;
                if !own.fetch_if_missing(&commit)? {
                    return Err(GitError::SubmoduleCommitMissing { path: path.into(), commit });
                }
                found.push((path.into(), commit, Arc::new(own) as Repo));
            }
        }
        Ok(found)
    }

    fn private_checkout(&self, path: &Path) -> Checkout {
        Checkout::at(self, path)
    }

    fn linked_checkout(&self, path: &Path) -> Result<Checkout> {
        Checkout::linked(self, path)
    }
}
