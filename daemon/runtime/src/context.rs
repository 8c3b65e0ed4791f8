//! A repository, with one caller's environment and today's config.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use devrag_engine::{Policy, Record, State, Unpushed};
use devrag_forge::TOKEN_VARIABLES;
use devrag_git::{GitError, Repo};
use devrag_jobs::{JobSettings, Workspace};
use devrag_process::Cancel;
use devrag_proto::{BranchName, CommitId, Env, TaskId};

use crate::error::{Result, RuntimeError};
use crate::places::Places;
use crate::repository::Repository;
use crate::settings::Settings;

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

    /// `None` if the task has no branch, or that is gone.
    pub(crate) fn branch_tip(&self, record: &Record) -> Result<Option<CommitId>> {
        let Some(branch) = &record.work.branch else { return Ok(None) };
        Ok(self.git.find_ref(&branch.reference())?)
    }

    /// What tasks start from and land on.
    pub fn base_tip(&self) -> Result<CommitId, GitError> {
        self.tip_of(&self.base)
    }

    /// Where the remote is followed, its branch as last seen, with any merges that it has refused on top. Otherwise, and
    /// until the remote has that branch, the local one.
    pub(crate) fn tip_of(&self, branch: &BranchName) -> Result<CommitId, GitError> {
        let git = &self.git;
        let seen = if self.settings.follows_remote() { git.find_ref(&seen_ref(branch))? } else { None };
        let Some(seen) = seen else { return git.tip(branch) };
        match self.state().unpushed().filter(|owed| owed.branch == *branch && !self.settings.opens_requests()) {
            Some(Unpushed { commit, .. })
                if git.contains(commit, &seen)? && git.contains(&git.tip(branch)?, commit)? =>
            {
                Ok(commit.clone())
            }
            _ => Ok(seen),
        }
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
        self.env.expand_home(path).unwrap_or_else(|| self.git.location().root.join(path))
    }
}

/// The user's remote-tracking refs follow their own refspecs, and a remote that is only a URL has none.
pub(crate) fn seen_ref(branch: &BranchName) -> String {
    format!("refs/devrag/remote/{branch}")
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
