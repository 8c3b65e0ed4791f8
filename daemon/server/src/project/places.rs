//! Where a project's worktrees and logs go: under the user's state folder, outside the repository.

use std::fs::DirBuilder;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use devrag_proto::{Env, ErrorKind, LeaseId, Result, TaskId};
use sha2::{Digest, Sha256};

use crate::files;
use crate::slug::slug;

#[derive(Clone, Debug)]
pub struct Places {
    pub root: PathBuf,
}

impl Places {
    /// Creates the folder of all projects. Logs and copied `.env` files are nobody else's business.
    pub fn home(env: &Env) -> Result<PathBuf> {
        let unset = || ErrorKind::FileError.because("neither XDG_STATE_HOME nor HOME says where worktrees go");
        let home = env.xdg_dir("XDG_STATE_HOME", ".local/state").ok_or_else(unset)?.join("devrag");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&home).and_then(|()| home.canonicalize());
        made.map_err(files::failure(&home))
    }

    /// A copy of a repository has the same store, and a new one at the same path has another: neither may share.
    pub(super) fn new(env: &Env, dir: &Path, store_id: &str) -> Result<Self> {
        let name = dir.iter().rev().skip(1).find(|part| !part.as_bytes().starts_with(b".")).unwrap_or_default();
        let digest = format!("{:x}", Sha256::digest([dir.as_os_str().as_bytes(), store_id.as_bytes()].concat()));
        let name = slug(&name.to_string_lossy(), 30).unwrap_or_else(|| "repo".into());
        Ok(Self { root: Self::home(env)?.join(format!("{name}-{}", &digest[..10])) })
    }

    /// The worktrees of a run's workers, each named by its slot.
    pub fn slots(&self) -> PathBuf {
        self.root.join("work")
    }

    pub fn gates(&self) -> PathBuf {
        self.root.join("gates")
    }

    pub fn claim(&self, id: TaskId, lease: LeaseId) -> PathBuf {
        self.root.join(format!("claims/t-{}-{}", id.0, lease.0))
    }

    /// The worktrees that claims have left, each with its task.
    pub fn claims(&self) -> impl Iterator<Item = (TaskId, PathBuf)> {
        let entries = self.root.join("claims").read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.file_name().to_str()?.rsplit_once('-')?.0.parse().ok()?, entry.path())))
    }

    /// The base, checked out for its hooks.
    pub fn hooks(&self) -> PathBuf {
        self.root.join("hooks")
    }

    /// Where merge hooks are shown the merged files.
    pub fn stage(&self) -> PathBuf {
        self.root.join("stage")
    }

    /// `seq` is that of the attempt's start.
    pub fn log(&self, id: TaskId, seq: u64) -> PathBuf {
        self.root.join(format!("logs/{id}/{seq}.log"))
    }
}
