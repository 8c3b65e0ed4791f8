//! What a job gets from outside the tree: the included files, sibling folders, and the installed Python packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devrag_git::Repo;
use devrag_proto::Env;

use crate::Result;

/// Relative to the user's checkout.
pub(crate) fn included_files(git: &Repo) -> Result<Vec<PathBuf>> {
    let root = &git.location().root;
    let list = root.join(".worktreeinclude");
    let mut files = if list.is_file() { git.ignored_matching(&list)? } else { Vec::new() };
    files.retain(|file| root.join(file).is_file());
    Ok(files)
}

pub(crate) fn entries(dir: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// When anything in `folder` last changed, leaving out Git's files and the folders named in `caches`.
pub(crate) fn newest_change(folder: &Path, caches: &[String]) -> Option<SystemTime> {
    let is_skipped = |path: &PathBuf| {
        caches.iter().map(String::as_str).chain([".git", "__pycache__"]).any(|name| path.ends_with(name))
    };
    let (mut newest, mut pending) = (None, vec![folder.canonicalize().ok()?]);
    while let Some(path) = pending.pop() {
        let Ok(entry) = path.symlink_metadata() else { continue };
        newest = newest.max(entry.modified().ok());
        if entry.is_dir() {
            pending.extend(entries(path).filter(|path| !is_skipped(path)));
        }
    }
    newest
}

pub fn virtualenv_in(checkout: &Path) -> Option<PathBuf> {
    [".venv", "venv", "env"].iter().map(|name| checkout.join(name)).find(|venv| venv.join("pyvenv.cfg").exists())
}

/// The `site-packages` folders that the caller's Python may use.
pub(crate) fn installed_packages(caller: &Env, checkout: &Path) -> Vec<PathBuf> {
    let own = caller.xdg_dir("PYTHONUSERBASE", ".local");
    let prefixes = [caller.dir("VIRTUAL_ENV"), caller.dir("CONDA_PREFIX"), virtualenv_in(checkout), own];
    let versions = prefixes.into_iter().flatten().flat_map(|prefix| entries(prefix.join("lib")));
    let mut folders: Vec<_> =
        versions.map(|version| version.join("site-packages")).filter(|dir| dir.is_dir()).collect();
    folders.sort();
    folders
}
