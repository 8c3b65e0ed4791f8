//! An agent's process, as data. It is run by the same code here and on another machine.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use devrag_jobs::{JobError, Result, Workspace, scratch};
use devrag_process::{Ending, Limits, ProcessIdentity, Program, Watcher};
use devrag_proto::Env;
use devrag_proto::agent::Earlier;
use serde::{Deserialize, Serialize};

use crate::agent::{AgentSpec, AttemptInputs};

#[derive(Clone, Serialize, Deserialize)]
pub struct AgentJob {
    pub spec: AgentSpec,
    pub prompt: String,
    /// Those that tell it of its attempt.
    pub variables: Env,
    /// Variables that it may not get from a file of the user's either, such as the forge's tokens.
    pub withheld: Vec<String>,
    pub earlier: Earlier,
    pub timeout: Duration,
    pub stall: Duration,
}

/// Where it runs.
pub struct JobContext<'a> {
    pub workspace: &'a Workspace,
    /// The agent gets those of these that the workspace lacks, such as its key.
    pub env: &'a Env,
    pub socket: &'a Path,
    pub identity: ProcessIdentity,
}

impl AgentJob {
    /// The inner error is that of a process that could not be run.
    pub fn run(&self, context: &JobContext, watcher: &mut dyn Watcher) -> Result<io::Result<Ending>> {
        let (agent, jobs, checkout) = (self.spec.agent(), context.workspace.settings(), context.workspace.path());
        let mut env = context.workspace.env().with("DEVRAG_SOCKET", context.socket.display());
        env.0.extend(context.env.0.clone().into_iter().filter(|(name, _)| !jobs.env.0.contains_key(name)));
        env.0.extend(self.variables.0.clone());
        agent.check_installed(&env).map_err(JobError::Unusable)?;

        let (scratch, abilities) = (scratch()?, agent.abilities());
        let inputs = AttemptInputs {
            prompt: self.prompt.clone(),
            checkout,
            mcp_args: vec![format!("--socket={}", context.socket.display()), format!("-C={}", checkout.display())],
            scratch: scratch.path(),
            writable: if abilities.asks_each_turn { jobs.writable_paths(checkout, scratch.path()) } else { Vec::new() },
            earlier: self.earlier.clone(),
        };
        let from_files = agent.variables_from_files(&env);
        jobs.secrets.learn_environment(&from_files);
        let mut program = Program { identity: Some(context.identity.clone()), ..agent.program(inputs, env)? };
        for (name, value) in from_files.0.into_iter().filter(|(name, _)| !self.withheld.contains(name)) {
            program.env.0.entry(name).or_insert(value);
        }

        let litter: Vec<_> =
            abilities.litter.iter().map(|name| checkout.join(name)).filter(|it| !it.exists()).collect();
        let stall = (!abilities.bounds_its_waits).then_some(self.stall);
        let ending = program
            .supervise(&Limits { timeout: self.timeout, stall, cancel: &jobs.cancel, lock: &jobs.lock }, watcher);
        for file in litter.iter().filter(|file| file.metadata().is_ok_and(|entry| entry.len() == 0)) {
            _ = fs::remove_file(file);
        }
        Ok(ending)
    }
}
