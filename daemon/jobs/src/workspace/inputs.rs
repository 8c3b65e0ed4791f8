//! Which tracked files set-up depends on, going by what it was seen to read.
//!
//! A list of lock files will not do: set-up may compile a C extension, or copy a local package, and tests of a later
//! commit would then run the earlier one's code.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use devrag_git::{FileChange, folders_of};
use devrag_process::OpenWatch;
use serde::{Deserialize, Serialize};

/// An installer may look for one of these without opening it, or rely on what it has cached about it.
const MANIFESTS: [&str; 9] = [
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

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Inputs {
    /// What it read is not known, so any change counts.
    All,
    Some {
        files: BTreeSet<String>,
        /// Those in which a file that comes or goes counts too.
        folders: BTreeSet<String>,
    },
}

pub(super) struct InputWatch(std::io::Result<OpenWatch>);

impl InputWatch {
    pub fn start(root: &Path, tracked: &[PathBuf]) -> Self {
        Self(OpenWatch::start(root, folders_of(tracked).into_iter().chain([Path::new(".git")])))
    }

    pub fn finish(self, root: &Path, tracked: &[PathBuf]) -> Inputs {
        let Ok(opened) = self.0.and_then(OpenWatch::finish) else { return Inputs::All };
        // Through Git, a tool can learn of every file without opening it.
        if opened.files.contains(Path::new(".git/index")) {
            return Inputs::All;
        }
        // pnpm takes a local package as hard links.
        let is_linked = |file: &PathBuf| root.join(file).symlink_metadata().is_ok_and(|file| file.nlink() > 1);
        let files: Vec<&PathBuf> =
            tracked.iter().filter(|file| opened.files.contains(*file) || is_linked(file)).collect();
        let folders = files.iter().filter_map(|file| file.parent()).chain(opened.folders.iter().map(PathBuf::as_path));
        Inputs::Some { folders: folders.map(text).collect(), files: files.into_iter().map(|file| text(file)).collect() }
    }
}

impl Inputs {
    /// A build tool that finds its cache fresh does not read again what it read the first time.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Some { mut files, mut folders }, Self::Some { files: more_files, folders: more_folders }) => {
                files.extend(more_files);
                folders.extend(more_folders);
                Self::Some { files, folders }
            }
            _ => Self::All,
        }
    }

    /// `had_folder` says which folders there were when set-up last ran.
    pub fn include(&self, change: &FileChange, had_folder: impl Fn(&str) -> bool) -> bool {
        let Self::Some { files, folders } = self else { return true };
        let is_submodule = change.old.is_none() && change.new.is_none();
        if is_submodule || files.contains(&change.path) || is_manifest(&change.path) {
            return true;
        }
        if change.old.is_some() && change.new.is_some() {
            return false;
        }
        let mut holders = Path::new(&change.path).ancestors().skip(1).map(text);
        holders.find(|folder| had_folder(folder)).is_none_or(|folder| folders.contains(&folder))
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    MANIFESTS.contains(&name) || name.ends_with(".lock") || path.contains("requirements") && name.ends_with(".txt")
}
