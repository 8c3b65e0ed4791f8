//! Hooks as the base has them. With a relative `core.hooksPath`, Git would run them as an agent edited them.

use std::path::Path;

use devrag_engine::Record;
use devrag_git::{Checkout, Git, Head, Keep, Result};
use devrag_process::ProcessIdentity;
use devrag_proto::Role;

use crate::context::RepoContext;

/// `git` for a step of this task. A hook may run the agent's code, so it reaches no other task.
pub(super) fn git_for_task(context: &RepoContext, record: &Record, role: Role) -> Git {
    let actor = record.lease.as_ref().map_or("hook", |lease| &lease.holder).to_owned();
    context.git.clone().with_process_identity(ProcessIdentity {
        actor,
        role,
        task: Some((context.repo.dir.clone(), record.id)),
    })
}

/// Calls `work` with `git` set to take its hooks from the base.
pub fn with_base_hooks<T>(context: &RepoContext, git: &Git, work: impl FnOnce(&Git) -> Result<T>) -> Result<T> {
    let hooks = context.git.setting("core.hooksPath", "path")?;
    let base = context.git.tip(&context.base)?;
    let relative = hooks.as_deref().filter(|path| Path::new(path).is_relative());
    match relative.map(|path| path.trim_start_matches("./").trim_end_matches('/')) {
        Some(path) if !path.starts_with("..") && context.git.tracks(&context.git.tree_of(&base)?, path)? => {
            // A whole checkout, because a hook may call the scripts beside it.
            let _locked = context.repo.lock_checkout(&context.places.hooks());
            let checkout = Checkout::at(&context.git, &context.places.hooks());
            checkout.reset(&context.git.tree_of(&base)?, &Head::detached(&base), &Keep::default())?;
            work(&git.clone().with_hooks(checkout.path().join(path)))
        }
        Some(path) => work(&git.clone().with_hooks(context.git.location().root.join(path))),
        None => {
            let usual = || context.git.location().common_dir.join("hooks");
            work(&git.clone().with_hooks(hooks.map_or_else(usual, Into::into)))
        }
    }
}
