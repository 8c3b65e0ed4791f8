//! One launch of an agent: its checkout, its prompt, its environment and its process.

use std::fs;

use devrag_agents::prompt::{self, Briefing, INSTRUCTION_FILES, Situation};
use devrag_agents::{Hookup, Launch, Live, mcp_program};
use devrag_engine::{AgentEnd, Record, Refusal, Running};
use devrag_git::NewCommit;
use devrag_jobs::Workspace;
use devrag_process::{Limits, ProcessIdentity, Program, files};
use devrag_proto::methods::RunStart;
use devrag_proto::{AttemptEnd, CommitId, Phase, Role, TaskId, Usage, limits};

use super::message::Headline;
use super::refusals::HookProbe;
use super::{acquire, hooks, review, saving};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// Past this, a manager reads the change in its checkout.
const DIFF_BYTES: usize = 200 << 10;
const TEMPLATE_BYTES: usize = 1 << 20;

/// Who is told of an agent's progress.
pub(crate) struct Observers<'a> {
    pub live: &'a Live,
    pub on_usage: &'a dyn Fn(Usage),
}

/// What is known to be wrong is refused before any money is spent.
pub(crate) fn check_agents(context: &RepoContext, options: &RunStart) -> Result<()> {
    if options.workers.is_some_and(|workers| workers.get() > limits::WORKERS) {
        return Err(RuntimeError::TooManyWorkers);
    }
    if options.budget_usd.is_some_and(|budget| budget < 0.0) {
        return Err(RuntimeError::NegativeBudget);
    }
    for (role, agent) in context.settings.run.agents()? {
        if let Some(name) = agent.missing_program(&context.env) {
            return Err(RuntimeError::AgentMissing(role, name));
        }
        if let Some(preset) = agent.preset.filter(|preset| options.budget_usd.is_some() && !preset.reports_dollars) {
            return Err(RuntimeError::NoDollars(preset.name));
        }
    }
    Ok(())
}

/// Runs the agent of the attempt that `record` shows as started.
pub(crate) fn run(context: &RepoContext, record: &Record, observers: &Observers) -> Result<AgentEnd> {
    let running = record.agent.running().ok_or(Refusal::Moved(record.id))?;
    match running.attempt.phase {
        Phase::Work | Phase::Red | Phase::Green => run_worker(context, record, running, observers),
        Phase::Challenge => run_challenger(context, record, running, observers),
        Phase::Review => run_manager(context, record, running, observers),
    }
}

/// Its work stays in the checkout, for the job that saves it.
fn run_worker(context: &RepoContext, record: &Record, running: &Running, observers: &Observers) -> Result<AgentEnd> {
    let (slot, tests) = (running.attempt.slot, &context.settings.tests);
    let acquired = acquire::acquire_for_work(context, slot, record, &running.base)?;
    let suites = tests.quick_suite.iter().chain(&tests.suite).map(|suite| suite.command.as_str());
    let situation = Situation {
        base: &context.base,
        conflicts: &acquired.reservation.conflicts,
        setup_failure: acquired.setup_failure.as_deref(),
        commands: suites.chain(tests.checks.iter().filter_map(|check| check.command.as_deref())).collect(),
    };
    let ask = || {
        ensure_work_can_be_committed(context, record.id, &running.base)?;
        let prompt = prompt::for_worker(&briefing(context, record, running)?, &situation);
        launch(context, record, running, &acquired.workspace, &prompt, observers)
    };
    ask().inspect_err(|_| _ = saving::save_slot(context, slot, record.id, false))
}

/// What no agent can fix is found before one is paid.
fn ensure_work_can_be_committed(context: &RepoContext, id: TaskId, base: &CommitId) -> Result<()> {
    // By now it has its branch.
    let record = context.record(id)?;
    let git = hooks::git_for_task(context, &record, Role::Worker).with_cancel(context.cancel.clone());
    git.check_committer()?;
    HookProbe { context, git: &git, headline: Headline::of(&record), base }.ensure_message_passes()
}

/// It gets the submitted commit on no branch.
fn run_manager(context: &RepoContext, record: &Record, running: &Running, observers: &Observers) -> Result<AgentEnd> {
    let evidence = record.work.evidence.as_deref().ok_or(Refusal::Unjudged(record.id))?;
    let workspace = acquire::acquire_for_review(context, running.attempt.slot, record, &evidence.commit)?;
    let change = review::diff(context, evidence.base.clone(), evidence.commit.clone(), DIFF_BYTES)?;
    let prompt = prompt::for_manager(&briefing(context, record, running)?, evidence, change);
    launch(context, record, running, &workspace, &prompt, observers)
}

/// It gets the base with the worker's tests, and no branch that leads to the work.
fn run_challenger(
    context: &RepoContext,
    record: &Record,
    running: &Running,
    observers: &Observers,
) -> Result<AgentEnd> {
    let (git, evidence) = (&context.git, record.work.evidence.as_deref().ok_or(Refusal::Unjudged(record.id))?);
    let (workspace, given) = acquire::acquire_for_challenge(context, running.attempt.slot, evidence)?;
    let tests = review::diff(context, evidence.base.clone(), given.clone(), DIFF_BYTES)?;
    let prompt = prompt::for_challenger(&briefing(context, record, running)?, tests);
    let mut end = launch(context, record, running, &workspace, &prompt, observers)?;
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

fn briefing<'a>(context: &RepoContext, record: &'a Record, running: &Running) -> Result<Briefing<'a>> {
    let (role, agent) = context.settings.run.agent_for(running.attempt.phase)?;
    let name = if running.attempt.phase == Phase::Challenge { "challenger".to_owned() } else { role.to_string() };
    let user_folder = context.settings.user_file.as_ref().and_then(|file| file.parent());
    let folders = [context.repo.dir.as_path()].into_iter().chain(user_folder);
    let template = folders.map(|folder| folder.join(format!("prompts/{name}.md"))).find(|file| file.exists());
    let template =
        template.map(|file| files::read_text(&file, TEMPLATE_BYTES).map_err(files::failure(&file))).transpose()?;

    // As the base has them, less the one that the program reads by itself.
    let (preset, mut instructions) = (agent.preset, Vec::new());
    if let Some(preset) = preset {
        let tree = context.git.tree_of(&context.git.tip(&context.base)?)?;
        for name in INSTRUCTION_FILES.into_iter().filter(|name| Some(*name) != preset.reads) {
            let content = context.git.read_file(&tree, name)?.unwrap_or_default();
            instructions.push((name, String::from_utf8_lossy(&content).into_owned()));
        }
    }
    let changelog = context.repo.journal.changelog(record.id, &context.state()).map_err(RuntimeError::Journal)?;
    Ok(Briefing { record, changelog, template, preset, instructions })
}

fn launch(
    context: &RepoContext,
    record: &Record,
    running: &Running,
    workspace: &Workspace,
    prompt: &str,
    observers: &Observers,
) -> Result<AgentEnd> {
    let (RepoContext { repo, places, cancel, .. }, settings) = (context, &context.settings.run);
    let (Running { attempt, actor, .. }, id) = (running, record.id);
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
