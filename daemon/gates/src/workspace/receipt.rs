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
    /// What it made that is ignored, or is a cache by its name.
    pub caches: Vec<PathBuf>,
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
        receipt.done.take_if(|_| receipt.outputs.len() < count);
        receipt
    }

    pub fn save(&self, tree: &Owned) -> Result<()> {
        Ok(fs::write(path(tree), serde_json::to_vec(self).map_err(std::io::Error::from)?)?)
    }

    /// What is neither cleaned away nor committed.
    pub fn spared(&self) -> Vec<PathBuf> {
        self.caches.iter().chain(self.outputs.iter().map(|(file, _)| file)).chain(&self.included).cloned().collect()
    }

    /// Puts all that is not tracked down to set-up.
    pub fn take_stock(&mut self, tree: &Owned, keep: &[String]) -> Result<()> {
        (self.caches, self.outputs) = (tree.ignored()?, Vec::new());
        for file in tree.untracked_files()? {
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
