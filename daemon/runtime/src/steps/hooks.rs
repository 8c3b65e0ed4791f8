//! Hooks as the base has them. With a relative `core.hooksPath`, Git would run them as an agent edited them.

use std::path::Path;

use devrag_engine::Record;
use devrag_git::{Head, Keep, Repo, Result};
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
pub fn with_base_hooks<T>(context: &RepoContext, git: &Repo, work: impl FnOnce(&Repo) -> Result<T>) -> Result<T> {
    let hooks = context.git.hooks_path()?;
    let base = context.git.tip(&context.base)?;
    let relative = hooks.as_deref().filter(|path| path.is_relative()).and_then(Path::to_str);
    match relative.map(|path| path.trim_start_matches("./").trim_end_matches('/')) {
        Some(path) if !path.starts_with("..") && context.git.tracks(&context.git.tree_of(&base)?, path)? => {
            // A whole checkout, because a hook may call the scripts beside it.
            let _locked = context.repo.lock_checkout(&context.places.hooks());
            let checkout = context.git.private_checkout(&context.places.hooks());
            checkout.reset(&context.git.tree_of(&base)?, &Head::detached(&base), &Keep::default())?;
            work(&git.with_hooks(checkout.path().join(path)))
        }
        Some(path) => work(&git.with_hooks(context.git.location().root.join(path))),
        None => {
            let usual = || context.git.location().common_dir.join("hooks");
            work(&git.with_hooks(hooks.unwrap_or_else(usual)))
        }
    }
}
