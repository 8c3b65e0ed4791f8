//! The repositories of a linked worktree's submodules are removed with it, branches and all. This finds what would be lost.

use std::path::Path;
use std::{fs, io};

use git2::{Repository, RepositoryOpenFlags};

use super::Git;
use super::folder::relative_path;
use crate::{Location, Result, Worktrees};

/// Notes what a new clone has come with. Its tags and its commit need not be on a branch of the remote.
const NOTE_CLONED: &str = "git update-ref refs/devrag/cloned/HEAD HEAD &&
    git for-each-ref --format='create refs/devrag/cloned/%(refname) %(objectname)' refs/tags | git update-ref --stdin";

pub(super) fn clone_submodules(git: &Git) -> Result<()> {
    git.run(["submodule", "update", "--quiet", "--init", "--recursive"])?;
    git.run(["submodule", "foreach", "--quiet", "--recursive", NOTE_CLONED])
}

pub(super) fn has_unsaved_submodule(git: &Git) -> Result<bool> {
    Ok(has_unsaved_folder(git)? || has_unsaved_repository(&git.location.git_dir.join("modules"))?)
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
        if own_git.is_dir() && has_unsaved_commit(&own_git)? {
            return Ok(true);
        }
        let submodule = Git { location: Location::discover(&dir)?, dir, ..git.clone() };
        if submodule.is_dirty()? || has_unsaved_folder(&submodule)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Looks at each repository below `folder`, where they stay after `git submodule deinit`.
fn has_unsaved_repository(folder: &Path) -> Result<bool> {
    if folder.join("HEAD").is_file() {
        return Ok(has_unsaved_commit(folder)? || has_unsaved_repository(&folder.join("modules"))?);
    }
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        if entry.file_type()?.is_dir() && has_unsaved_repository(&entry.path())? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// One that is on no remote branch, and did not come with the clone. A tag that was made since may not have been pushed.
fn has_unsaved_commit(git_dir: &Path) -> Result<bool> {
    // `open_bare` would not read where a shallow history ends.
    let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::BARE;
    let repository = Repository::open_ext(git_dir, flags, &[] as &[&Path])?;
    let mut unsaved = repository.revwalk()?;
    unsaved.push_glob("refs/*")?;
    if repository.head_detached()? {
        unsaved.push_head()?;
    }
    unsaved.hide_glob("refs/remotes/*")?;
    unsaved.hide_glob("refs/devrag/cloned/*")?;
    Ok(unsaved.next().transpose()?.is_some())
}
