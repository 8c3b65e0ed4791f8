//! One launch of an agent, worker or manager: recorded, run, and recorded again.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use devrag_engine::{Action, Actor, Command, Record, Refusal};
use devrag_jobs::Workspace;
use devrag_process::{Badge, Limits, Program};
use devrag_proto::{AttemptEnd, Edge, ErrorKind, Phase, Result, Role, Time};

use super::Board;
use super::crew::{Agent, mcp_program};
use crate::agent::{Hookup, Launch, Live, Outcome, shell};
use crate::config::seconds;
use crate::files;
use crate::workflow::Site;

/// For an agent that does not say when its limit resets.
const DEFAULT_LIMIT_PAUSE: Duration = Duration::from_secs(900);
/// No plan has a longer cycle than a week.
const LONGEST_LIMIT_PAUSE: Duration = Duration::from_secs(7 * 24 * 3600);

/// One step for one task, in one slot.
pub struct Shift {
    pub site: Site,
    pub slot: u32,
    pub board: Board,
    /// The run has a budget in dollars.
    pub needs_cost: bool,
}

/// What a step tells the scheduler.
pub enum Sign {
    None,
    /// An agent did some work, or reported.
    Alive {
        manager: bool,
    },
    BrokeDown {
        manager: bool,
        output: String,
    },
    /// Nothing more should start until a human has seen to this.
    Halt(String),
}

impl Shift {
    pub fn actor(&self, role: Role) -> Actor {
        Actor::new(format!("run-{role}-{}", self.slot), role)
    }

    /// Returns the task as it then is.
    pub fn act(&self, actor: &Actor, record: &Record, action: Action) -> Result<Record> {
        Ok(self.site.act(actor, record, action)?.state[record.id].clone())
    }

    pub fn take(&self, record: &Record, edge: Edge, reason: impl Into<String>) -> Result<()> {
        self.act(&Actor::daemon(), record, Action::take(edge, reason)).map(drop)
    }

    pub fn fail(&self, actor: &Actor, record: &Record, reason: String) -> Result<()> {
        let max_attempts = self.site.config.max_attempts.get();
        self.act(actor, record, Action::FailAttempt { reason, max_attempts }).map(drop)
    }

    /// Returns the task as it then is.
    pub fn start(&self, record: &Record, phase: Phase) -> Result<Record> {
        let role = if phase == Phase::Review { Role::Manager } else { Role::Worker };
        let base = self.site.git.tip(&self.site.base)?;
        self.act(&self.actor(role), record, Action::StartAttempt { phase, slot: self.slot, base })
    }

    /// Runs the agent for the attempt that `record` shows as started.
    pub fn launch(&self, record: &Record, workspace: &Workspace, prompt: String) -> Result<Outcome> {
        let (Site { project, config, cancel, .. }, id) = (&self.site, record.id);
        let attempt = record.attempt.as_deref().ok_or(Refusal::Moved(id))?;
        let role = if attempt.phase == Phase::Review { Role::Manager } else { Role::Worker };
        let (agent, actor, log) =
            (Agent::of(config, role)?, self.actor(role).name, self.site.places.log(id, attempt.seq));
        let mut env = (workspace.env().with("DEVRAG_TASK", id).with("DEVRAG_PHASE", attempt.phase))
            .with("DEVRAG_ATTEMPT", attempt.number)
            .with("DEVRAG_ROLE", role)
            .with("DEVRAG_ACTOR", &actor)
            .with("DEVRAG_SOCKET", project.socket.display());
        env = agent.model.iter().fold(env, |env, model| env.with("DEVRAG_MODEL", model));

        let root = &self.site.places.root;
        let scratch = tempfile::Builder::new().prefix("attempt-").tempdir_in(root).map_err(files::failure(root))?;
        if let Some(preset) = agent.preset {
            let mcp_args =
                vec![format!("--socket={}", project.socket.display()), format!("-C={}", workspace.path().display())];
            let hookup = Hookup { role, mcp_program: &mcp_program(&env)?, mcp_args, scratch: scratch.path() };
            env = (preset.hook_up)(&hookup, env).map_err(files::failure(scratch.path()))?;
        }
        let litter = agent.preset.iter().flat_map(|preset| preset.litter).map(|name| workspace.path().join(name));
        let litter: Vec<_> = litter.filter(|file| !file.exists()).collect();

        let badge = Some(Badge { actor, role, task: Some((project.dir.clone(), id)) });
        let (timeout, stall) = (seconds(config.timeout_secs), Some(seconds(config.stall_secs)));
        let live = Arc::new(Live::default());
        self.board.lock().insert(id, Arc::clone(&live));
        let launch = Launch {
            program: Program {
                input: project.secrets.mask(&prompt).into_owned().into(),
                badge,
                ..Program::shell(&agent.command, workspace.path(), env)
            },
            adapter: agent.preset.map_or(shell::hear, |preset| preset.adapter),
            limits: Limits { timeout, stall, cancel, lock: project.children_lock() },
            needs_result: agent.preset.is_some(),
            secrets: &project.secrets,
            log: &log,
            live: &live,
            is_unwanted: &|| project.state()[id].taken_away || project.watch().has_changed().is_err(),
        };
        let span = self.site.trace.span("agent").with("task", id).with("phase", attempt.phase);
        let outcome = launch.run().map_err(files::failure(&log));
        if let Ok(outcome @ Outcome { usage, .. }) = &outcome {
            let span = span.with("input_tokens", usage.input_tokens).with("output_tokens", usage.output_tokens);
            span.with("cost_usd", usage.cost_usd).end(outcome.end, outcome.is_breakdown());
        }
        self.board.lock().remove(&id);
        litter
            .iter()
            .filter(|file| file.metadata().is_ok_and(|it| it.len() == 0))
            .for_each(|file| _ = fs::remove_file(file));
        outcome
    }

    /// Records how the attempt ended, wherever the task has got to meanwhile. Returns the task as it then is.
    pub fn finish(&self, record: &Record, outcome: &Outcome) -> Result<Record> {
        let write = |command| self.site.project.write(&Actor::daemon(), command);
        if outcome.end == AttemptEnd::Limit {
            let pause = outcome
                .retry_after
                .unwrap_or(DEFAULT_LIMIT_PAUSE)
                .min(LONGEST_LIMIT_PAUSE)
                .as_secs_f64()
                .ceil()
                .max(1.0);
            write(Command::LimitRun { until: Time::from(SystemTime::now()).plus_secs(pause as u64) })?;
        }
        let finish =
            Action::FinishAttempt { outcome: outcome.end, message: outcome.message.clone(), usage: outcome.usage };
        Ok(write(Command::On(record.id, finish))?.state[record.id].clone())
    }

    /// For an attempt that devrag could not carry out.
    pub fn abandon(&self, record: &Record, why: &devrag_proto::Error) {
        _ = self.finish(record, &Outcome::bare(AttemptEnd::Interrupted, why.to_string()));
    }

    /// What the scheduler should know of an agent that ended so. `worked` is whether it changed anything.
    pub fn sign(&self, role: Role, outcome: &Outcome, worked: bool) -> Result<Sign> {
        let manager = role == Role::Manager;
        match outcome.end {
            AttemptEnd::Limit | AttemptEnd::Interrupted => Ok(Sign::None),
            AttemptEnd::Denied => Ok(Sign::Halt(outcome.message.clone().unwrap_or_default())),
            _ if outcome.is_breakdown() && !worked => {
                Ok(Sign::BrokeDown { manager, output: outcome.message.clone().unwrap_or_default() })
            }
            _ if self.needs_cost && outcome.usage.cost_usd.is_none() && !outcome.is_breakdown() => {
                Err(ErrorKind::BudgetError
                    .because(format!("the {role} reports no dollars, so --budget-usd cannot be kept"))
                    .hint("have it report `cost_usd`, or use --budget-attempts or --budget-secs"))
            }
            _ => Ok(Sign::Alive { manager }),
        }
    }
}
