//! A repository, with one caller's environment and today's config.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use devrag_engine::{Policy, Record, State};
use devrag_forge::TOKEN_VARIABLES;
use devrag_git::{GitError, Repo};
use devrag_jobs::{JobSettings, Workspace};
use devrag_process::Cancel;
use devrag_proto::{BranchName, CommitId, Env, TaskId};

use crate::error::{Result, RuntimeError};
use crate::places::Places;
use crate::repository::Repository;
use crate::settings::Settings;
use crate::steps::remote;

#[derive(Clone)]
pub struct RepoContext {
    pub repo: Arc<Repository>,
    /// In the repository's first worktree: the caller's own may be gone before the work is done.
    pub git: Repo,
    pub env: Env,
    pub settings: Settings,
    pub base: BranchName,
    pub places: Places,
    pub cancel: Cancel,
}

impl RepoContext {
    pub fn new(repo: Arc<Repository>, git: &Repo, env: Env, cancel: Cancel) -> Result<Self> {
        let settings = (repo.load_settings)(&repo.dir, &env).map_err(RuntimeError::Config)?;
        let git = git.at_home()?.with_timeout(settings.git_timeout).with_env(&settings.without_keys(&env));
        let (base, places) = (base_branch(&git, &settings)?, Places::new(&env, &repo.dir, &repo.store_id)?);
        repo.secrets.learn_environment(&env);
        git.relink_worktrees(&places.root)?;
        Ok(Self { repo, git, env, settings, base, places, cancel })
    }

    /// Reads the config again. One that is broken in mid-run leaves the last good settings in force.
    pub(crate) fn reload(&mut self) {
        if let Ok(settings) = (self.repo.load_settings)(&self.repo.dir, &self.env)
            && let Ok(base) = base_branch(&self.git, &settings)
        {
            self.git = self.git.with_timeout(settings.git_timeout).with_env(&settings.without_keys(&self.env));
            (self.settings, self.base) = (settings, base);
        }
    }

    pub fn state(&self) -> Arc<State> {
        self.repo.journal.state()
    }

    pub fn record(&self, id: TaskId) -> Result<Record> {
        Ok(self.state().get(id)?.clone())
    }

    /// What tasks start from and land on.
    pub fn base_tip(&self) -> Result<CommitId, GitError> {
        remote::tip_of(self, &self.base)
    }

    pub(crate) fn policy(&self) -> Policy {
        let Settings { merge, run, tests, remote, forge, poll, .. } = &self.settings;
        let opens_requests = self.settings.opens_requests();
        Policy {
            challenges: self.settings.run.challenger.is_some(),
            base: self.base.clone(),
            push_to: (merge.pushes && !opens_requests).then(|| remote.clone()),
            opens_requests,
            merges_requests: forge.as_ref().is_some_and(|forge| forge.merges),
            has_forge: forge.is_some(),
            poll_secs: poll.as_secs(),
            agents: run.traits(),
            review_by: run.review_by,
            max_attempts: run.max_attempts,
            resolve_conflicts: merge.resolves_conflicts,
            lesson_secs: run.lesson_lifetime.as_secs(),
            test_slots: tests.concurrency,
            batch_size: if opens_requests { 1 } else { merge.batch_size },
        }
    }

    /// Those that neither agents nor tests get.
    pub(crate) fn withheld_variables(&self) -> &'static [&'static str] {
        if self.settings.names_a_forge { &TOKEN_VARIABLES } else { &[] }
    }

    pub(crate) fn agents_env(&self) -> Env {
        let mut env = self.env.clone();
        env.0.retain(|name, _| !self.withheld_variables().contains(&name.as_str()));
        env
    }

    pub(crate) fn jobs(&self) -> JobSettings {
        let tests = &self.settings.tests;
        let held_out = tests.held_out.as_deref().map(|dir| self.expand(dir));
        let [state, checkouts] =
            [&self.places.root, &self.places.checkouts].map(|dir| dir.parent().map(Path::to_owned));
        let protected = [state, checkouts, self.settings.user_file.clone(), held_out];
        let env = self.settings.without_keys(&self.agents_env());
        JobSettings {
            git: self.git.clone(),
            env,
            writable: tests.writable.as_ref().map(|paths| paths.iter().map(|path| self.expand(path)).collect()),
            protected: protected.into_iter().flatten().collect(),
            timeout: tests.timeout,
            setup: tests.setup.clone(),
            keep: tests.keep.clone(),
            siblings: tests.siblings.clone(),
            secrets: self.repo.secrets.clone(),
            cancel: self.cancel.clone(),
            lock: self.repo.children_lock.clone(),
        }
    }

    /// The checkout of the worker with this number.
    pub(crate) fn slot(&self, slot: u32) -> Workspace {
        Workspace::at(&self.jobs(), &self.places.slots().join(slot.to_string()), slot as usize)
    }

    /// A path in the config may start with `~/`, or be relative to the user's checkout.
    pub(crate) fn expand(&self, path: &str) -> PathBuf {
        let in_home = Path::new(path).strip_prefix("~").ok().and_then(|rest| Some(self.env.dir("HOME")?.join(rest)));
        in_home.unwrap_or_else(|| self.git.location().root.join(path))
    }
}

/// The configured one; else the remote's default, a usual name, or the branch that is checked out.
pub fn base_branch(git: &Repo, settings: &Settings) -> Result<BranchName> {
    if let Some(base) = &settings.base {
        return Ok(base.clone());
    }
    let remote = format!("refs/remotes/{}/", settings.remote);
    let default = git.symbolic_ref(&format!("{remote}HEAD"))?;
    let names = default.as_deref().and_then(|name| name.strip_prefix(&remote)).into_iter().chain(["main", "master"]);
    match names.filter_map(|name| name.parse().ok()).find(|name| git.tip(name).is_ok()) {
        Some(name) => Ok(name),
        None => git.current_branch()?.ok_or(RuntimeError::NoBase),
    }
}
