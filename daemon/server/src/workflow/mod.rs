//! The steps that join tasks to Git. A run and a caller on the socket take the same ones.

mod branch;
mod claim;
mod gating;
mod history;
mod hooks;
mod landing;
mod lending;
mod loan;
mod recovery;
mod review;
mod salvage;
mod saving;
mod upgrade;
mod wandering;

use std::sync::Arc;

use devrag_engine::{Action, Actor, Command, Decision, Record};
use devrag_git::Git;
use devrag_process::Cancel;
use devrag_proto::{BranchName, Env, Result, TaskId};

pub use self::landing::Landed;
pub use self::lending::Lent;
pub use self::recovery::recover;
pub use self::review::Approval;
pub use self::saving::Saved;
use crate::config::{Config, seconds};
use crate::project::{Places, Project};
use crate::trace::Trace;

/// A project, with one caller's environment and today's config.
#[derive(Clone)]
pub struct Site {
    pub project: Arc<Project>,
    /// In the repository's first worktree: the caller's own may be gone before the work is done.
    pub git: Git,
    pub env: Env,
    pub config: Config,
    pub base: BranchName,
    pub places: Places,
    pub cancel: Cancel,
    /// Failures that the base has too are the work's to mend, and no reason to wait.
    pub mends_base: bool,
    pub trace: Trace,
}

impl Site {
    pub fn new(project: Arc<Project>, git: &Git, env: Env, cancel: Cancel) -> Result<Self> {
        let config = project.config(&env)?;
        let git = git.at_home()?.with_timeout(seconds(config.git_timeout_secs));
        let (base, places) = (base_branch(&git, &config)?, project.places(&env)?);
        project.secrets.learn_environment(&env);
        git.relink_worktrees(&places.root)?;
        let site = Self { project, git, env, config, base, places, cancel, mends_base: false, trace: Trace::default() };
        site.convert_linked_worktrees()?;
        Ok(site)
    }

    pub fn record(&self, id: TaskId) -> Result<Record> {
        Ok(self.project.state().get(id)?.clone())
    }

    /// Refused if the task has moved since `record` was read.
    pub fn act(&self, actor: &Actor, record: &Record, action: Action) -> Result<Decision> {
        self.project.write(actor, in_turn(record, action))
    }
}

fn in_turn(record: &Record, action: Action) -> Command {
    Command::InTurn { id: record.id, turn: record.turn, action }
}

/// The configured one; else the remote's default, a usual name, or the branch that is checked out.
pub fn base_branch(git: &Git, config: &Config) -> Result<BranchName> {
    if let Some(base) = &config.base_branch {
        return Ok(base.clone());
    }
    let remote = format!("refs/remotes/{}/", &*config.remote);
    let default = git.symbolic_ref(&format!("{remote}HEAD"))?;
    let names = default.as_deref().and_then(|name| name.strip_prefix(&remote)).into_iter().chain(["main", "master"]);
    match names.filter_map(|name| name.parse().ok()).find(|name| git.tip(name).is_ok()) {
        Some(name) => Ok(name),
        None => git.current_branch()?.ok_or_else(|| {
            devrag_proto::Error::from(devrag_git::GitError::Detached).hint("name the base: `devrag init --base BRANCH`")
        }),
    }
}
