//! Hooks as the base has them. With a relative `core.hooksPath`, Git would run them as an agent edited them.

use std::path::Path;

use devrag_engine::Record;
use devrag_git::{Checkout, Git, Head, Keep, Result};
use devrag_process::Badge;
use devrag_proto::Role;

use super::Site;

impl Site {
    /// `git` for a step of this task. A hook may run the agent's code, so it reaches no other task.
    pub(super) fn for_hooks(&self, git: &Git, record: &Record, role: Role) -> Git {
        let actor = record.lease.as_ref().map_or("hook", |lease| &lease.holder).to_owned();
        git.clone().with_badge(Badge { actor, role, task: Some((self.project.dir.clone(), record.id)) })
    }

    /// Calls `work` with `git` set to take its hooks from the base.
    pub fn with_base_hooks<T>(&self, git: &Git, work: impl FnOnce(&Git) -> Result<T>) -> Result<T> {
        let hooks = self.git.setting("core.hooksPath", "path")?;
        let base = self.git.tip(&self.base)?;
        let relative = hooks.as_deref().filter(|path| Path::new(path).is_relative());
        match relative.map(|path| path.trim_start_matches("./").trim_end_matches('/')) {
            Some(path) if !path.starts_with("..") && self.git.tracks(&self.git.tree_of(&base)?, path)? => {
                // A whole checkout, because a hook may call the scripts beside it.
                let _turn = self.project.turns.hooks.lock();
                let checkout = Checkout::at(&self.git, &self.places.hooks());
                checkout.reset(&self.git.tree_of(&base)?, &Head::detached(&base), &Keep::default())?;
                work(&git.clone().with_hooks(checkout.path().join(path)))
            }
            Some(path) => work(&git.clone().with_hooks(self.git.location().root.join(path))),
            None => {
                let usual = || self.git.location().common_dir.join("hooks");
                work(&git.clone().with_hooks(hooks.map_or_else(usual, Into::into)))
            }
        }
    }
}
