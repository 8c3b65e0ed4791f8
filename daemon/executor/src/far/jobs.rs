//! Carries out the daemon's orders, as the same jobs that it would run itself.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use devrag_agents::{AgentJob, AgentSpec};
use devrag_gates::TestJob;
use devrag_git::Repo;
use devrag_jobs::{JobError, JobSettings, Result, Secrets, Workspace};
use devrag_process::Cancel;
use devrag_proto::Env;
use devrag_proto::agent::withhold_keys;
use parking_lot::Mutex;

use super::calls::Calls;
use super::home::Home;
use super::memory::OomWatch;
use super::{agent, mirror};
use crate::channel::Sender;
use crate::protocol::{JobConfig, Reply};

pub struct JobHost {
    pub home: Home,
    pub calls: Calls,
    env: Env,
    replies: Sender,
    /// This machine may have some that the daemon does not know, such as a pod's.
    secrets: Secrets,
    git: OnceLock<Repo>,
    /// Those of the checkout that is ready for an agent.
    prepared: Mutex<Option<JobConfig>>,
}

impl JobHost {
    pub fn new(home: Home, env: Env, replies: Sender) -> Self {
        let (calls, secrets) = (Calls::default(), Secrets::default());
        Self { home, calls, env, replies, secrets, git: OnceLock::new(), prepared: Mutex::default() }
    }

    fn agents_env(&self, config: &JobConfig) -> Env {
        let env = Env(self.env.0.clone().into_iter().chain(config.env.0.clone()).collect());
        self.secrets.learn_environment(&env);
        env
    }

    fn settings(&self, config: &JobConfig, cancel: Cancel) -> Result<JobSettings> {
        let mut env = self.agents_env(config);
        withhold_keys(&mut env, &config.keys);
        if self.git.get().is_none() {
            _ = self.git.set(devrag_git::open_mirror(
                &mirror::path_of(&self.home, &[]),
                false,
                &self.env,
                self.home.lock.clone(),
            )?);
        }
        let expand = |path: &String| env.expand_home(path).unwrap_or_else(|| self.home.checkout.join(path));
        Ok(JobSettings {
            git: self.git.get().expect("it has just been set").clone(),
            writable: config.writable.as_ref().map(|paths| paths.iter().map(expand).collect()),
            protected: self.home.root.parent().map(Path::to_owned).into_iter().collect(),
            timeout: config.timeout,
            setup: config.setup.clone(),
            keep: config.keep.clone(),
            siblings: Vec::new(),
            secrets: self.secrets.clone(),
            lock: self.home.lock.clone(),
            cancel,
            env,
        })
    }

    pub fn test(&self, config: &JobConfig, job: &TestJob, cancel: Cancel) -> Result<Reply> {
        let memory = OomWatch::start();
        let mut run = job.run(&self.settings(config, cancel)?, &self.home.checkout, &config.head())?;
        if run.exit != Some(0) && memory.has_killed() {
            run.summary += "\nA process was killed because the executor ran out of memory.";
        }
        Ok(Reply::Tested { denial: run.denial.take(), run })
    }

    pub fn prepare(&self, config: JobConfig, cancel: Cancel) -> Result<Reply> {
        let (settings, head) = (self.settings(&config, cancel)?, config.head());
        let (mut workspace, tree) =
            (Workspace::at(&settings, &self.home.checkout, config.slot), settings.git.tree_of(&head.commit)?);
        workspace.reset(&tree, &head)?;
        *self.prepared.lock() = Some(config);
        workspace.set_up(&tree).map(|()| Reply::Done)
    }

    pub fn run_agent(&self, job: &AgentJob, save_interval: Duration, cancel: Cancel) -> Result<Reply> {
        let config =
            self.prepared.lock().take().ok_or_else(|| JobError::Lost("no checkout was prepared".to_owned()))?;
        let workspace = Workspace::at(&self.settings(&config, cancel)?, &self.home.checkout, config.slot);
        let agent = agent::AgentRun {
            workspace,
            env: self.agents_env(&config),
            config,
            calls: &self.calls,
            replies: &self.replies,
        };
        let memory = OomWatch::start();
        match agent.run(job, save_interval)? {
            Ok(devrag_process::Ending::Exited(1..)) | Err(_) if memory.has_killed() => {
                Err(JobError::OutOfMemory("the agent's machine".to_owned()))
            }
            ending => Ok(Reply::Ended(ending.map_err(|error| error.to_string()))),
        }
    }

    pub fn examine(&self, config: &JobConfig, spec: &AgentSpec) -> Result<Reply> {
        let (agent, env) = (spec.agent(), self.agents_env(config));
        let found = agent.check_installed(&env).and_then(|()| agent.examine(&env, &self.home.lock));
        found.map(Reply::Examined).map_err(JobError::Unusable)
    }
}
