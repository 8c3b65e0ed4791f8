//! One launch of an agent: its checkout, its prompt, its environment and its process.

use std::fs;

use devrag_agents::prompt::{self, Briefing, Situation, sizes};
use devrag_agents::{Hookup, Launch, Live, mcp_program};
use devrag_engine::{AgentEnd, Facet, Record, Refusal, Running, State};
use devrag_gates::changes_product;
use devrag_git::NewCommit;
use devrag_jobs::Workspace;
use devrag_process::{Limits, ProcessIdentity, Program, files};
use devrag_proto::methods::RunStart;
use devrag_proto::{AttemptEnd, CommitId, Document, Evidence, Phase, Role, TaskId, Usage, limits};

use super::message::Headline;
use super::refusals::HookProbe;
use super::{acquire, briefing, documents, hooks, review, saving};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// Who is told of an agent's progress.
pub(crate) struct Observers<'a> {
    pub live: &'a Live,
    pub on_usage: &'a dyn Fn(Usage),
}

/// What is known to be wrong is refused before any money is spent.
pub fn check_agents(context: &RepoContext, options: &RunStart) -> Result<()> {
    if options.workers.is_some_and(|workers| workers.get() > limits::WORKERS) {
        return Err(RuntimeError::TooManyWorkers);
    }
    if options.budget_usd.is_some_and(|budget| budget < 0.0) {
        return Err(RuntimeError::NegativeBudget);
    }
    let plans = context.state().count(&Facet::AwaitsPlanner) > 0 || options.plans_only;
    let planner = plans.then(|| context.settings.run.agent_for(Phase::Plan)).transpose()?;
    let others = if options.plans_only { Vec::new() } else { context.settings.run.agents()? };
    for (_, agent) in others.into_iter().chain(planner) {
        if let Some(name) = agent.missing_program(&context.env) {
            return Err(RuntimeError::AgentMissing(name));
        }
        if let Some(preset) = agent.preset.filter(|preset| options.budget_usd.is_some() && !preset.reports_dollars) {
            return Err(RuntimeError::NoDollars(preset.name));
        }
    }
    Ok(())
}

/// Runs the agent of the attempt that `state` shows as started.
pub(crate) fn run(context: &RepoContext, state: &State, id: TaskId, observers: &Observers) -> Result<AgentEnd> {
    let record = &state[id];
    let call =
        AgentCall { context, state, record, running: record.agent.running().ok_or(Refusal::Moved(id))?, observers };
    match (call.running.attempt.phase, record.proposed()) {
        (Phase::Work | Phase::Red | Phase::Green, _) => call.run_worker(),
        (Phase::Plan | Phase::Research | Phase::Spec | Phase::Synthesize, _) => call.run_planner(),
        (Phase::Challenge, _) => call.run_challenger(),
        (Phase::Review, Some(specification)) => call.review_specification(specification),
        (Phase::Review, None) => call.review_change(),
    }
}

#[derive(Clone, Copy)]
struct AgentCall<'a> {
    context: &'a RepoContext,
    state: &'a State,
    record: &'a Record,
    running: &'a Running,
    observers: &'a Observers<'a>,
}

impl<'a> AgentCall<'a> {
    /// Its work stays in the checkout, for the job that saves it.
    fn run_worker(self) -> Result<AgentEnd> {
        let Self { context, state, record, running: Running { attempt, base, .. }, .. } = self;
        let acquired = acquire::acquire_for_work(context, attempt.slot, record, base)?;
        let ask = || {
            ensure_work_can_be_committed(context, record.id, base)?;
            let situation = Situation {
                base: &context.base,
                conflicts: &acquired.reservation.conflicts,
                collisions: briefing::collisions(context, state, record, base, &acquired.reservation.conflicts)?,
                setup_failure: acquired.setup_failure.as_deref(),
                commands: briefing::commands(context),
                max_attempts: context.settings.run.max_attempts,
            };
            self.launch(&acquired.workspace, &prompt::for_worker(&self.briefing("worker")?, &situation))
        };
        ask().inspect_err(|_| _ = saving::save_slot(context, attempt.slot, record.id, false))
    }

    fn run_planner(self) -> Result<AgentEnd> {
        let Self { context, state, record, running: Running { attempt, base, .. }, .. } = self;
        let workspace = acquire::acquire_for_reading(context, attempt.slot, base)?;
        let (briefing, commands) = (self.briefing(&attempt.phase.to_string())?, briefing::commands(context));
        let prompt = match attempt.phase {
            Phase::Plan => prompt::for_plan(&briefing, &commands, &briefing::backlog(state, record.id)),
            Phase::Research => prompt::for_research(&briefing, &commands),
            Phase::Spec => prompt::for_spec(&briefing),
            _ => prompt::for_synthesis(&briefing, &review::change(context, record, None, sizes::DIFF)?),
        };
        let mut end = self.launch(&workspace, &prompt)?;
        // Notes need no form, so an agent's last words will do.
        if attempt.phase == Phase::Research && end.end == AttemptEnd::Done {
            end.document = end.document.or(end.message.clone());
        }
        if let Some(text) = end.document.as_ref().filter(|_| end.end == AttemptEnd::Done) {
            end.linted = documents::lint(context, record, attempt.phase, base, text)?;
        }
        Ok(end)
    }

    fn review_specification(self, specification: &Document) -> Result<AgentEnd> {
        let workspace = acquire::acquire_for_reading(self.context, self.running.attempt.slot, &self.running.base)?;
        self.launch(&workspace, &prompt::for_spec_review(&self.briefing("spec-review")?, specification))
    }

    /// The manager gets the submitted commit on no branch.
    fn review_change(self) -> Result<AgentEnd> {
        let (Self { context, record, running, .. }, evidence) = (self, self.evidence()?);
        let workspace = acquire::acquire_for_review(context, running.attempt.slot, record, &evidence.commit)?;
        let change = review::diff(context, evidence.base.clone(), evidence.commit.clone(), sizes::DIFF)?;
        let changes_product = changes_product(&*context.git, &evidence.base, &evidence.commit)?;
        self.launch(&workspace, &prompt::for_manager(&self.briefing("manager")?, evidence, &change, changes_product))
    }

    /// It gets the base with the worker's tests, and no branch that leads to the work.
    fn run_challenger(self) -> Result<AgentEnd> {
        let (Self { context, record, running, .. }, git, evidence) = (self, &self.context.git, self.evidence()?);
        let (workspace, given) = acquire::acquire_for_challenge(context, running.attempt.slot, evidence)?;
        let tests = review::diff(context, evidence.base.clone(), given.clone(), sizes::DIFF)?;
        let mut end = self.launch(&workspace, &prompt::for_challenger(&self.briefing("challenger")?, &tests))?;
        if end.end == AttemptEnd::Done {
            let written = workspace
                .capture(&git.tree_of(&given)?, &git.tree_of(&evidence.base)?)?
                .ok_or(RuntimeError::CheckoutDeleted)?;
            let commit =
                git.snapshot(&NewCommit { tree: &written.tree, parents: &[given], message: "The challenger's tests" })?;
            git.set_ref(&format!("refs/devrag/challenge/{}", record.id), Some(&commit))?;
            end.tests = Some(commit);
        }
        Ok(end)
    }

    fn evidence(self) -> Result<&'a Evidence> {
        Ok(self.record.work.evidence.as_deref().ok_or(Refusal::Unjudged(self.record.id))?)
    }

    fn briefing(self, template: &str) -> Result<Briefing<'a>> {
        briefing::briefing(self.context, self.state, self.record.id, self.running.attempt.phase, template)
    }

    fn launch(self, workspace: &Workspace, prompt: &str) -> Result<AgentEnd> {
        launch(self.context, self.record.id, self.running, workspace, prompt, self.observers)
    }
}

/// What no agent can fix is found before one is paid.
fn ensure_work_can_be_committed(context: &RepoContext, id: TaskId, base: &CommitId) -> Result<()> {
    // By now it has its branch.
    let record = context.record(id)?;
    let git = hooks::git_for_task(context, &record, Role::Worker).with_cancel(context.cancel.clone());
    git.check_committer()?;
    HookProbe { context, git: &git, headline: Headline::of(&record), base }.ensure_message_passes()
}

fn launch(
    context: &RepoContext,
    id: TaskId,
    running: &Running,
    workspace: &Workspace,
    prompt: &str,
    observers: &Observers,
) -> Result<AgentEnd> {
    let (RepoContext { repo, places, cancel, .. }, settings) = (context, &context.settings.run);
    let Running { attempt, actor, .. } = running;
    let (role, agent) = settings.agent_for(attempt.phase)?;
    let mut env = (workspace.env().with("DEVRAG_TASK", id).with("DEVRAG_PHASE", attempt.phase))
        .with("DEVRAG_ATTEMPT", attempt.number)
        .with("DEVRAG_ROLE", role)
        .with("DEVRAG_ACTOR", actor)
        .with("DEVRAG_SOCKET", repo.socket.display());
    if let Some(model) = &agent.model {
        env = env.with("DEVRAG_MODEL", model);
    }

    let scratch =
        tempfile::Builder::new().prefix("attempt-").tempdir_in(&places.root).map_err(files::failure(&places.root))?;
    if let Some(preset) = agent.preset {
        let mcp_args =
            vec![format!("--socket={}", repo.socket.display()), format!("-C={}", workspace.path().display())];
        let mcp_program = &mcp_program(&env).ok_or(RuntimeError::McpMissing)?;
        // A planner's sandbox is the read-only one of a manager.
        let role = if attempt.phase.is_the_planners() { Role::Manager } else { role };
        let hookup = Hookup { role, mcp_program, mcp_args, scratch: scratch.path() };
        env = (preset.hook_up)(&hookup, env).map_err(files::failure(scratch.path()))?;
    }
    let litter = agent.preset.iter().flat_map(|preset| preset.litter).map(|name| workspace.path().join(name));
    let litter: Vec<_> = litter.filter(|file| !file.exists()).collect();

    let identity = Some(ProcessIdentity { actor: actor.clone(), role, task: Some((repo.dir.clone(), id)) });
    let (input, log) = (repo.secrets.mask(prompt).into_owned().into(), places.log(id, attempt.seq));
    let launch = Launch {
        program: Program { input, identity, ..Program::shell(&agent.command, workspace.path(), env) },
        agent,
        limits: Limits { timeout: settings.timeout, stall: Some(settings.stall), cancel, lock: &repo.children_lock },
        secrets: &repo.secrets,
        log: &log,
        live: observers.live,
        on_usage: observers.on_usage,
    };
    let end = launch.run().map_err(files::failure(&log))?;
    for file in litter.iter().filter(|file| file.metadata().is_ok_and(|entry| entry.len() == 0)) {
        _ = fs::remove_file(file);
    }
    Ok(end)
}
