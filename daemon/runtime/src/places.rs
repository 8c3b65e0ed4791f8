//! Where a project's checkouts and logs go: under the user's state folder, outside the repository.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use devrag_engine::Record;
use devrag_process::files;
use devrag_proto::{Env, LeaseId, TaskId};
use sha2::{Digest, Sha256};

use crate::error::{Result, RuntimeError};
use crate::locks::NamedLocks;
use crate::slug::slug;

/// Beside the store: the store's id, and the name of its folder.
const FOLDER_FILE: &str = "places";
/// In that folder: where the store is.
const OWNER_FILE: &str = "owner";
/// Likewise: a link to the folder of the private checkouts, once that has been another.
const CHECKOUTS_LINK: &str = "checkouts";

#[derive(Clone, Debug)]
pub struct Places {
    pub root: PathBuf,
    /// The private checkouts are below this, which is `root` unless `worktree.dir` says otherwise.
    pub checkouts: PathBuf,
}

impl Places {
    /// Creates the folder of all projects. Logs and copied `.env` files are nobody else's business.
    pub fn home(env: &Env) -> Result<PathBuf> {
        let home = env.xdg_dir("XDG_STATE_HOME", ".local/state").ok_or(RuntimeError::NoStateFolder)?.join("devrag");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&home).and_then(|()| home.canonicalize());
        Ok(made.map_err(files::failure(&home))?)
    }

    /// The folder follows a repository that is moved. A copy has the same store, and a new repository at the same path
    /// has another: neither may share it. So the folder and the repository each name the other.
    pub fn new(env: &Env, dir: &Path, store_id: &str) -> Result<Self> {
        static CHOOSING: NamedLocks = NamedLocks::new();
        let (home, _choosing) = (Self::home(env)?, CHOOSING.hold(store_id.to_owned()));
        let known = folder_of(dir, store_id);
        let mut names = known.clone().into_iter().chain((0..).map(|number| new_name(dir, store_id, number)));
        let owner_of =
            |name: &str| Some(PathBuf::from(OsString::from_vec(fs::read(home.join(name).join(OWNER_FILE)).ok()?)));
        let is_free = |name: &String| {
            owner_of(name).is_none_or(|owner| owner == dir || folder_of(&owner, store_id).as_ref() != Some(name))
        };
        let name = names.find(is_free).expect("there is no end of names");
        let root = home.join(&name);
        // Reads go on when the disk is full or the repository read-only.
        if known.as_ref() != Some(&name) {
            _ = files::replace(&dir.join(FOLDER_FILE), &format!("{store_id} {name}"));
        }
        if owner_of(&name).as_deref() != Some(dir) {
            _ = fs::create_dir_all(&root).and_then(|()| fs::write(root.join(OWNER_FILE), dir.as_os_str().as_bytes()));
        }
        Ok(Self { checkouts: fs::read_link(root.join(CHECKOUTS_LINK)).unwrap_or(root.clone()), root })
    }

    /// Where the private checkouts belong, given `worktree.dir`.
    pub(crate) fn checkouts_for(&self, dir: Option<PathBuf>) -> Result<PathBuf> {
        let Some(dir) = dir else { return Ok(self.root.clone()) };
        let folder = dir.join(self.root.file_name().unwrap_or_default());
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| folder.canonicalize());
        Ok(made.map_err(files::failure(&folder))?)
    }

    /// From now on every caller looks for them in `folder`. The old ones stay where they are.
    pub(crate) fn move_checkouts(&mut self, folder: PathBuf) -> Result<()> {
        let link = self.root.join(CHECKOUTS_LINK);
        let linked = devrag_git::disk::remove(&link).and_then(|()| std::os::unix::fs::symlink(&folder, &link));
        linked.map_err(files::failure(&link))?;
        self.checkouts = folder;
        Ok(())
    }

    /// The checkouts of a run's workers, each named by its slot.
    pub fn slots(&self) -> PathBuf {
        self.checkouts.join("work")
    }

    pub fn gates(&self) -> PathBuf {
        self.checkouts.join("gates")
    }

    pub fn claim(&self, id: TaskId, lease: LeaseId) -> PathBuf {
        self.root.join(format!("claims/t-{}-{}", id.0, lease.0))
    }

    /// Whether `path` is the worktree of a claim in this repository, and not in one that this is a copy of.
    pub fn is_claim(&self, path: &Path) -> bool {
        path.starts_with(self.root.join("claims"))
    }

    /// The worktree of the task's claim, if it is there. In a copy of a repository, the log names the original's.
    pub fn worktree_of<'r>(&self, record: &'r Record) -> Option<&'r PathBuf> {
        record.work.worktree.as_ref().filter(|path| self.is_claim(path) && path.exists())
    }

    /// The worktrees that claims have left, each with its task.
    pub fn claims(&self) -> impl Iterator<Item = (TaskId, PathBuf)> {
        let entries = self.root.join("claims").read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.file_name().to_str()?.rsplit_once('-')?.0.parse().ok()?, entry.path())))
    }

    /// The base, checked out for its hooks.
    pub fn hooks(&self) -> PathBuf {
        self.checkouts.join("merge/hooks")
    }

    /// Where merge hooks are shown the merged files.
    pub fn stage(&self) -> PathBuf {
        self.checkouts.join("merge/stage")
    }

    /// It has a folder for each task.
    pub fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    /// `seq` is that of the attempt's start.
    pub fn log(&self, id: TaskId, seq: u64) -> PathBuf {
        self.logs().join(format!("{id}/{seq}.log"))
    }

    pub fn transcript(&self, id: TaskId, seq: u64) -> PathBuf {
        self.log(id, seq).with_extension("jsonl")
    }
}

fn folder_of(dir: &Path, store_id: &str) -> Option<String> {
    let text = fs::read_to_string(dir.join(FOLDER_FILE)).ok()?;
    let name = text.strip_prefix(store_id)?.trim();
    (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then(|| name.to_owned())
}

fn new_name(dir: &Path, store_id: &str, number: u32) -> String {
    let name = dir.iter().rev().skip(1).find(|part| !part.as_bytes().starts_with(b".")).unwrap_or_default();
    let digest = format!("{:x}", Sha256::digest([dir.as_os_str().as_bytes(), store_id.as_bytes()].concat()));
    let name = format!("{}-{}", slug(&name.to_string_lossy(), 30).unwrap_or_else(|| "repo".into()), &digest[..10]);
    if number == 0 { name } else { format!("{name}-{number}") }
}
