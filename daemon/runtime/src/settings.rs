//! All that the runtime is told. It reads no config of its own.

use std::path::PathBuf;
use std::time::Duration;

use devrag_agents::AgentSpec;
use devrag_engine::{AgentTraits, Agents, ReviewBy, Running};
use devrag_executor::ExecutorSettings;
use devrag_forge::ForgeKind;
use devrag_gates::{Format, Suite};
use devrag_proto::agent::withhold_keys;
use devrag_proto::{Age, BranchName, Env, Phase, Role};

use crate::error::{Result, RuntimeError};

#[derive(Clone)]
pub struct Settings {
    /// `None` where it is to be detected.
    pub base: Option<BranchName>,
    pub remote: String,
    pub branch_prefix: String,
    pub slug_max_length: usize,
    pub git_timeout: Duration,
    pub merge: MergeSettings,
    /// `None` unless there are pull requests to open or issues to take.
    pub forge: Option<ForgeSettings>,
    pub poll: Duration,
    pub run: RunSettings,
    pub tests: TestSettings,
    /// `None` where everything runs here.
    pub executor: Option<ExecutorSettings>,
    /// How long the logs and refs of an ended task stay.
    pub keep_for: Age,
    pub log_bytes: u64,
    /// Where the private checkouts go, as the user wrote it.
    pub checkouts_dir: Option<String>,
    /// Whether any `forge` setting is made, so that its token is kept from agents and tests.
    pub names_a_forge: bool,
    /// The user's own config file.
    pub user_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct MergeSettings {
    /// A person's branch lands as one commit too.
    pub squashes: bool,
    pub message: String,
    pub pushes: bool,
    pub resolves_conflicts: bool,
    pub batch_size: usize,
}

#[derive(Clone)]
pub struct ForgeSettings {
    /// `None` where it is to follow from the remote's URL, like the next two.
    pub kind: Option<ForgeKind>,
    pub url: Option<String>,
    pub repo: Option<String>,
    pub label: Option<String>,
    pub opens_requests: bool,
    pub merges: bool,
}

impl Settings {
    pub fn opens_requests(&self) -> bool {
        self.forge.as_ref().is_some_and(|forge| forge.opens_requests)
    }

    /// For tests, set-up and hooks, which run what the agents wrote.
    pub fn without_keys(&self, env: &Env) -> Env {
        let mut env = env.clone();
        withhold_keys(&mut env, &self.run.key_variables());
        env
    }

    pub fn runs_agents_elsewhere(&self) -> bool {
        self.executor.as_ref().is_some_and(|executor| executor.runs_agents)
    }

    /// Set-up can run an agent's code, which an executor is to keep off this machine.
    pub fn may_set_up_here(&self) -> bool {
        self.executor.as_ref().is_none_or(|executor| executor.sets_up_here)
    }

    /// Whether the remote's branch is the base, and not the local one.
    pub fn follows_remote(&self) -> bool {
        self.merge.pushes || self.opens_requests()
    }
}

#[derive(Clone)]
pub struct RunSettings {
    pub worker: Option<AgentSpec>,
    pub manager: Option<AgentSpec>,
    /// The manager's program, able to write. `None` unless `review.challenge` is on.
    pub challenger: Option<AgentSpec>,
    pub planner: Option<AgentSpec>,
    pub fallback: Option<Fallback>,
    pub review_by: ReviewBy,
    pub max_attempts: u32,
    pub timeout: Duration,
    pub stall: Duration,
    pub lesson_lifetime: Duration,
    pub notify_command: Option<String>,
}

/// `agent.fallback`, with the rights and the tools of each role.
#[derive(Clone)]
pub struct Fallback {
    pub worker: AgentSpec,
    pub manager: AgentSpec,
    pub challenger: AgentSpec,
    pub planner: AgentSpec,
}

/// Paths and globs are as the user wrote them.
#[derive(Clone)]
pub struct TestSettings {
    pub suite: Option<Suite>,
    pub quick_suite: Option<Suite>,
    pub checks: Vec<CheckSettings>,
    pub known_failures: Vec<String>,
    pub timeout: Duration,
    pub experiment_time: Duration,
    pub concurrency: usize,
    /// `None` leaves tests unconfined.
    pub writable: Option<Vec<String>>,
    pub held_out: Option<String>,
    pub setup: Option<String>,
    pub keep: Vec<String>,
    pub siblings: Vec<String>,
}

#[derive(Clone)]
pub struct CheckSettings {
    pub name: String,
    pub command: Option<String>,
    pub format: Format,
    pub paths: Vec<String>,
}

impl RunSettings {
    fn agent(&self, role: Role) -> Result<&AgentSpec> {
        if role == Role::Manager { &self.manager } else { &self.worker }.as_ref().ok_or(RuntimeError::NoAgent)
    }

    /// A challenger and a planner have a worker's rights, and so cannot approve.
    pub fn agent_for(&self, phase: Phase) -> Result<(Role, &AgentSpec)> {
        match (phase, &self.challenger) {
            (Phase::Challenge, challenger) => Ok((Role::Worker, challenger.as_ref().ok_or(RuntimeError::NoAgent)?)),
            (Phase::Review, _) => Ok((Role::Manager, self.agent(Role::Manager)?)),
            _ if phase.is_the_planners() => Ok((Role::Worker, self.planner.as_ref().ok_or(RuntimeError::NoAgent)?)),
            _ => Ok((Role::Worker, self.agent(Role::Worker)?)),
        }
    }

    /// The one that the engine has chosen for an attempt.
    pub fn agent_of(&self, running: &Running) -> Result<(Role, &AgentSpec)> {
        let phase = running.attempt.phase;
        let (role, own) = self.agent_for(phase)?;
        let Some(fallback) = self.fallback.as_ref().filter(|_| running.is_fallback) else { return Ok((role, own)) };
        Ok(match phase {
            Phase::Work | Phase::Red | Phase::Green => (role, &fallback.worker),
            Phase::Challenge => (role, &fallback.challenger),
            Phase::Review => (role, &fallback.manager),
            _ => (role, &fallback.planner),
        })
    }

    pub fn traits(&self) -> Agents {
        let traits = |spec: &AgentSpec| AgentTraits {
            name: spec.identity(),
            asks_each_turn: spec.agent().abilities().asks_each_turn,
        };
        let [worker, manager, planner] =
            [&self.worker, &self.manager, &self.planner].map(|spec| spec.as_ref().map(traits).unwrap_or_default());
        Agents { worker, manager, planner, fallback: self.fallback.as_ref().map(|it| traits(&it.worker)) }
    }

    pub(crate) fn key_variables(&self) -> Vec<String> {
        let own = [&self.worker, &self.manager, &self.planner].into_iter().flatten();
        own.chain(self.fallback.as_ref().map(|it| &it.worker)).flat_map(AgentSpec::key_variables).collect()
    }

    /// As `agents`, by the name of each one's role, and with the fallback.
    pub fn by_role(&self) -> Result<Vec<(&'static str, &AgentSpec)>> {
        let own = self.agents()?.into_iter().map(|(phase, spec)| (phase.agent(), spec));
        Ok(own.chain(self.fallback.as_ref().map(|fallback| ("fallback", &fallback.worker))).collect())
    }

    /// The agents that a run may launch, each with one of its phases.
    pub fn agents(&self) -> Result<Vec<(Phase, &AgentSpec)>> {
        let phases = [
            Some(Phase::Work),
            (self.review_by == ReviewBy::Agent).then_some(Phase::Review),
            self.challenger.as_ref().map(|_| Phase::Challenge),
            Some(Phase::Plan),
        ];
        phases.into_iter().flatten().map(|phase| Ok((phase, self.agent_for(phase)?.1))).collect()
    }
}
