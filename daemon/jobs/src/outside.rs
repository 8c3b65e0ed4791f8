//! What a job gets from outside the tree: the included files, and the installed Python packages.

use std::fs;
use std::path::{Path, PathBuf};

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

/// The `site-packages` folders that the caller's Python may use.
pub(crate) fn installed_packages(caller: &Env, checkout: &Path) -> Vec<PathBuf> {
    let own = caller.xdg_dir("PYTHONUSERBASE", ".local");
    let prefixes = [caller.dir("VIRTUAL_ENV"), caller.dir("CONDA_PREFIX"), Some(checkout.join(".venv")), own];
    let versions = prefixes.into_iter().flatten().flat_map(|prefix| entries(prefix.join("lib")));
    let mut folders: Vec<_> =
        versions.map(|version| version.join("site-packages")).filter(|dir| dir.is_dir()).collect();
    folders.sort();
    folders
}
