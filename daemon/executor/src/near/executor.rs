//! The executor, as one caller sees it.

use std::time::Duration;

use devrag_agents::AgentSpec;
use devrag_gates::{Elsewhere, Run, TestJob};
use devrag_git::Head;
use devrag_jobs::{JobError, JobSettings, Result};
use devrag_proto::{BranchName, CommitId, Env};

use super::agent::AgentSeat;
use super::objects;
use super::pool::{Lease, Runners};
use super::start::RunnerStarter;
use crate::protocol::{JobConfig, Order, Purpose, Reply};
use crate::settings::ExecutorSettings;

pub struct Executor {
    starter: RunnerStarter,
    runners: Runners,
    /// What agents may have of the caller's environment.
    agents_env: Env,
    keys: Vec<String>,
    /// The one branch that the far side is shown.
    base: (BranchName, CommitId),
}

impl Executor {
    /// `project` is a name for this clone that is fit for a folder and a label. `envs` are the caller's, and the agents'.
    pub fn new(
        settings: ExecutorSettings,
        runners: Runners,
        (project, dir): (String, std::path::PathBuf),
        [env, agents_env]: [Env; 2],
        keys: Vec<String>,
        base: (BranchName, CommitId),
    ) -> Self {
        Self { starter: RunnerStarter { settings, env, dir, project }, runners, agents_env, keys, base }
    }

    /// Removes what an earlier daemon has left in the cluster.
    pub fn clear_leftovers(&self) -> Result<()> {
        self.starter.cluster().map_or(Ok(()), |cluster| cluster.delete_leftovers())
    }

    fn sent(&self, env: &Env) -> Env {
        let named = env.0.iter().filter(|(name, _)| self.starter.settings.env.contains(name));
        Env(named.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    /// A runner that has all the objects for `head`, and the config for a job there.
    fn lease(&self, purpose: Purpose, jobs: &JobSettings, head: &Head, slot: usize) -> Result<(Lease, JobConfig)> {
        let base = head.base.clone().or(head.shows_refs.then(|| self.base.clone()));
        let commits: Vec<_> = [&head.commit].into_iter().chain(base.iter().map(|(_, tip)| tip)).cloned().collect();
        let mut runner = self.runners.take(&self.starter, purpose, &jobs.cancel)?;
        let sides = head.conflicts.iter().flat_map(|conflicts| conflicts.objects());
        objects::send(&mut runner, &jobs.git, &commits.into_iter().chain(sides).collect::<Vec<_>>(), &jobs.cancel)?;
        let config = JobConfig {
            env: self.sent(if purpose == Purpose::Agents { &self.agents_env } else { &jobs.env }),
            keys: self.keys.clone(),
            writable: self.starter.settings.writable.clone(),
            timeout: jobs.timeout,
            setup: jobs.setup.clone(),
            keep: jobs.keep.clone(),
            slot,
            commit: head.commit.clone(),
            branch: head.branch.clone(),
            base,
            conflicts: head.conflicts.clone(),
        };
        Ok((runner, config))
    }

    /// A checkout of `head` for an agent. Also returns how its set-up failed, if it did.
    pub fn seat(&self, jobs: &JobSettings, head: &Head, slot: usize) -> Result<(AgentSeat, Option<JobError>)> {
        let (mut runner, config) = self.lease(Purpose::Agents, jobs, head, slot)?;
        runner.begin(&Order::Prepare(config), jobs.timeout)?;
        let failure = match runner.finish(&jobs.cancel, |reply| matches!(reply, Reply::Done).then_some(())) {
            Err(JobError::Setup(why)) => Some(JobError::Setup(jobs.secrets.mask(&why).into_owned())),
            prepared => prepared.map(|()| None)?,
        };
        Ok((AgentSeat { runner, save_interval: self.starter.settings.save_interval }, failure))
    }

    /// What a runner says of itself.
    pub fn describe(&self, jobs: &JobSettings) -> Result<String> {
        let purpose = if self.starter.settings.runs_agents { Purpose::Agents } else { Purpose::Tests };
        Ok(self.runners.take(&self.starter, purpose, &jobs.cancel)?.description.clone())
    }

    /// As `doctor` does here.
    pub fn examine(&self, jobs: &JobSettings, spec: &AgentSpec) -> Result<Option<String>> {
        let (mut runner, config) = self.lease(Purpose::Agents, jobs, &Head::detached(&self.base.1), 0)?;
        runner.begin(&Order::Examine(config, Box::new(spec.clone())), Duration::ZERO)?;
        runner.finish(&jobs.cancel, |reply| if let Reply::Examined(found) = reply { Some(found) } else { None })
    }
}

impl Elsewhere for Executor {
    fn identity(&self) -> String {
        format!("{} {:?}", self.starter.destination(), self.starter.settings.env)
    }

    fn run(&self, jobs: &JobSettings, job: &TestJob) -> Result<Run> {
        let (mut runner, config) = self.lease(Purpose::Tests, jobs, &Head::detached(&job.commit), job.slot)?;
        // Set-up has as long as the tests.
        runner.begin(&Order::Test(config, Box::new(job.clone())), jobs.timeout * 2)?;
        runner.finish(&jobs.cancel, |reply| match reply {
            Reply::Tested { mut run, denial } => {
                run.denial = denial;
                Some(run)
            }
            _ => None,
        })
    }
}

impl std::fmt::Debug for Executor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.starter.settings.fmt(f)
    }
}
