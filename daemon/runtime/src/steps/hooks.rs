//! Hooks as the base has them. With a relative `core.hooksPath`, Git would run them as an agent edited them.

use std::path::{Component, Path};

use devrag_engine::Record;
use devrag_git::{GitError, Head, Keep, Repo, disk};
use devrag_process::ProcessIdentity;
use devrag_proto::Role;

use crate::context::RepoContext;

/// `git` for a step of this task. A hook may run the agent's code, so it reaches no other task.
pub(super) fn git_for_task(context: &RepoContext, record: &Record, role: Role) -> Repo {
    let actor = record.lease.as_ref().map_or("hook", |lease| &lease.holder).to_owned();
    context.git.with_process_identity(ProcessIdentity {
        actor,
        role,
        task: Some((context.repo.dir.clone(), record.id)),
    })
}

/// Calls `work` with `git` set to take its hooks from the base.
pub fn with_base_hooks<T, E: From<GitError>>(
    context: &RepoContext,
    git: &Repo,
    work: impl FnOnce(&Repo) -> Result<T, E>,
) -> Result<T, E> {
    let location = context.git.location();
    let Some(path) = context.git.hooks_path()? else { return work(&git.with_hooks(location.common_dir.join("hooks"))) };
    let (users, base) = (location.root.join(&path), context.base_tip()?);
    let tree = context.git.tree_of(&base)?;
    let is_in_the_base = match path.components().find(|part| *part != Component::CurDir) {
        Some(Component::Normal(top)) => context.git.tracks(&tree, &top.to_string_lossy())?,
        _ => false,
    };
    if !is_in_the_base {
        return work(&git.with_hooks(users));
    }
    // A whole checkout, because a hook may call the scripts beside it.
    let _locked = context.repo.lock_checkout(&context.places.hooks());
    let checkout = context.git.private_checkout(&context.places.hooks());
    checkout.reset(&tree, &Head::detached(&base), &Keep::default())?;
    add_generated_files(&users, &checkout.path().join(&path)).map_err(GitError::File)?;
    work(&git.with_hooks(checkout.path().join(path)))
}

/// husky generates a part of its folder, and has Git ignore that.
fn add_generated_files(users: &Path, folder: &Path) -> std::io::Result<()> {
    for entry in if users.is_dir() { disk::entries(users)? } else { Vec::new() } {
        let copy = folder.join(entry.file_name().unwrap_or_default());
        if disk::is_folder(&copy) {
            add_generated_files(&entry, &copy)?;
        } else if copy.symlink_metadata().is_err() {
            disk::copy_if_present(&entry, &copy)?;
        }
    }
    Ok(())
}
