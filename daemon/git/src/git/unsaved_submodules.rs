//! The repositories of a linked worktree's submodules are removed with it, branches and all. This finds what would be lost.

use std::path::Path;
use std::{fs, io};

use git2::Repository;

use super::Git;
use super::folder::relative_path;
use crate::{Location, Result, Worktrees};

pub(super) fn has_unsaved_submodule(git: &Git) -> Result<bool> {
    let Location { git_dir, common_dir, .. } = &git.location;
    Ok(has_unsaved_folder(git)? || has_unsaved_repository(&git_dir.join("modules"), &common_dir.join("modules"))?)
}

/// Looks at those that are checked out.
fn has_unsaved_folder(git: &Git) -> Result<bool> {
    let git = Git { dir: git.location.root.clone(), ..git.without_hooks() };
    for entry in git.try_run(["ls-files", "-z", "--format=%(objectmode) %(path)"])?.checked()?.fields() {
        let Some(path) = entry.strip_prefix(b"160000 ") else { continue };
        let dir = git.dir.join(relative_path(path));
        let own_git = dir.join(".git");
        if !own_git.exists() {
            continue;
        }
        // One that was cloned by hand keeps its repository in its folder.
        if own_git.is_dir() && has_unsaved_commit(&own_git, None)? {
            return Ok(true);
        }
        let submodule = Git { location: Location::discover(&dir)?, dir, ..git.clone() };
        if submodule.is_dirty()? || has_unsaved_folder(&submodule)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Looks at each repository below `folder`, where they stay after `git submodule deinit`. `users` is the same place
/// for the first worktree.
fn has_unsaved_repository(folder: &Path, users: &Path) -> Result<bool> {
    if folder.join("HEAD").is_file() {
        let nested = || has_unsaved_repository(&folder.join("modules"), &users.join("modules"));
        return Ok(has_unsaved_commit(folder, Repository::open_bare(users).ok())? || nested()?);
    }
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        if entry.file_type()?.is_dir() && has_unsaved_repository(&entry.path(), &users.join(entry.file_name()))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// One that is on no remote branch, nor in the user's copy. A tag may never have been pushed, so it saves nothing.
fn has_unsaved_commit(git_dir: &Path, users_copy: Option<Repository>) -> Result<bool> {
    let repository = Repository::open_bare(git_dir)?;
    let mut unpublished = repository.revwalk()?;
    unpublished.push_glob("refs/*")?;
    if repository.head_detached()? {
        unpublished.push_head()?;
    }
    unpublished.hide_glob("refs/remotes/*")?;
    for commit in unpublished {
        let commit = commit?;
        if users_copy.as_ref().is_none_or(|copy| copy.find_commit(commit).is_err()) {
            return Ok(true);
        }
    }
    Ok(false)
}
