//! Tells whether the store's main file is as a daemon left it. Only a checkpoint writes to that file, so any other
//! change means that it was replaced or edited.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stamp {
    inode: u64,
    bytes: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(store: &Path) -> Option<Self> {
        let file = fs::metadata(store).ok()?;
        Some(Self { inode: file.ino(), bytes: file.len(), modified: (file.mtime(), file.mtime_nsec()) })
    }

    /// If this fails, the next daemon only starts more slowly.
    pub fn save(self, store: &Path) {
        _ = fs::write(path(store), self.to_string());
    }

    pub fn is_as_saved(store: &Path) -> bool {
        Self::of(store)
            .is_some_and(|stamp| fs::read_to_string(path(store)).is_ok_and(|saved| saved == stamp.to_string()))
    }
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}.{:09}", self.inode, self.bytes, self.modified.0, self.modified.1)
    }
}

fn path(store: &Path) -> PathBuf {
    store.with_extension("db-stamp")
}
