//! What devrag put into a worktree beside the commit's files. It lies in the worktree's Git directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devrag_git::Owned;
use serde::{Deserialize, Serialize};

use super::is_cache;
use crate::Result;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// The set-up command, and the tree for which it succeeded.
    pub done: Option<(String, String)>,
    /// The folders that it made that are ignored, or are caches by their name.
    caches: Vec<PathBuf>,
    /// The other files that it made, each with its time. One that has changed since is somebody's work.
    outputs: Vec<(PathBuf, Option<SystemTime>)>,
    /// They hold secrets, and stay out of a commit even if `.gitignore` stops saying so.
    pub included: Vec<PathBuf>,
}

impl Receipt {
    pub fn of(tree: &Owned) -> Self {
        let stored = fs::read(path(tree)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut receipt: Self = stored.unwrap_or_default();
        let count = receipt.outputs.len();
        receipt.outputs.retain(|(file, time)| modified(&tree.path().join(file)) == *time);
        let lacks_a_cache = receipt.caches.iter().any(|cache| modified(&tree.path().join(cache)).is_none());
        receipt.done.take_if(|_| receipt.outputs.len() < count || lacks_a_cache);
        receipt
    }

    pub fn save(&self, tree: &Owned) -> Result<()> {
        Ok(fs::write(path(tree), serde_json::to_vec(self).map_err(std::io::Error::from)?)?)
    }

    /// What is neither cleaned away nor committed.
    pub fn spared(&self) -> Vec<PathBuf> {
        self.made().chain(&self.included).cloned().collect()
    }

    /// What set-up made, less the files that have changed since.
    pub fn made(&self) -> impl Iterator<Item = &PathBuf> {
        self.caches.iter().chain(self.outputs.iter().map(|(file, _)| file))
    }

    /// Puts all that is not tracked down to set-up.
    pub fn take_stock(&mut self, tree: &Owned, keep: &[String]) -> Result<()> {
        let (folders, files): (Vec<_>, Vec<_>) =
            tree.ignored()?.into_iter().partition(|it| tree.path().join(it).is_dir());
        (self.caches, self.outputs) = (folders, Vec::new());
        for file in files.into_iter().chain(tree.untracked_files()?) {
            match file.ancestors().filter(|part| is_cache(part, keep)).last() {
                Some(cache) => self.caches.push(cache.to_owned()),
                None => self.outputs.push((file.clone(), modified(&tree.path().join(&file)))),
            }
        }
        self.caches.sort();
        self.caches.dedup();
        Ok(())
    }
}

fn path(tree: &Owned) -> PathBuf {
    tree.git().location().git_dir.join("devrag-setup.json")
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|file| file.modified()).ok()
}
