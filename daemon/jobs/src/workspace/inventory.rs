//! What the folders that set-up made held when it ended, so that nothing put there later passes for its work.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use devrag_git::{Checkout, disk};

const FILE: &str = "inventory";

/// From a hash of each path to one of its size and time. A `node_modules` may have 100,000 entries.
#[derive(Debug, Default)]
pub(super) struct Inventory(HashMap<u64, u64>);

impl Inventory {
    pub fn take(root: &Path, folders: &[PathBuf]) -> io::Result<Self> {
        let mut entries = HashMap::new();
        walk(root, folders, |path, entry| {
            entries.insert(hash(path), stamp(entry));
            Ok(true)
        })?;
        Ok(Self(entries))
    }

    pub fn of(checkout: &Checkout) -> Self {
        let bytes = fs::read(checkout.state().join(FILE)).unwrap_or_default();
        let numbers: Vec<u64> = bytes.as_chunks().0.iter().map(|number| u64::from_le_bytes(*number)).collect();
        Self(numbers.as_chunks().0.iter().map(|[path, stamp]| (*path, *stamp)).collect())
    }

    pub fn save(&self, checkout: &Checkout) -> io::Result<()> {
        let bytes: Vec<u8> =
            self.0.iter().flat_map(|(path, stamp)| [path.to_le_bytes(), stamp.to_le_bytes()]).flatten().collect();
        fs::write(checkout.state().join(FILE), bytes)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.contains_key(&hash(path))
    }

    /// Removes what has been added since. Returns whether all the rest is as it was.
    pub fn restore(&self, root: &Path, folders: &[PathBuf]) -> io::Result<bool> {
        let mut unchanged = 0;
        walk(root, folders, |path, entry| match self.0.get(&hash(path)) {
            Some(known) => {
                unchanged += usize::from(*known == stamp(entry));
                Ok(true)
            }
            None => disk::remove(&root.join(path)).map(|()| false),
        })?;
        Ok(unchanged == self.0.len())
    }
}

/// `visit` says whether to go into a folder.
fn walk(
    root: &Path,
    folders: &[PathBuf],
    mut visit: impl FnMut(&Path, &Metadata) -> io::Result<bool>,
) -> io::Result<()> {
    let mut pending: Vec<PathBuf> =
        folders.iter().filter(|folder| disk::is_folder(&root.join(folder))).cloned().collect();
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
            // The bytecode of installed packages comes with their first use, and saves time in the next.
            if entry.file_name() != "__pycache__" && visit(&path, &metadata)? && metadata.is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}

fn stamp(entry: &Metadata) -> u64 {
    let content = (!entry.is_dir()).then(|| (entry.len(), entry.mtime(), entry.mtime_nsec()));
    hash((entry.mode(), content))
}

/// Another build of devrag may hash otherwise. Then nothing matches, and set-up runs again.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
