//! An agent's process: its environment, its link to devrag and its log.

use std::fs;

use devrag_agents::{Hookup, Launch, Live, mcp_program};
use devrag_engine::{AgentEnd, Running};
use devrag_jobs::Workspace;
use devrag_process::{Limits, ProcessIdentity, Program, files};
use devrag_proto::{Role, TaskId, Usage};

use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// Who is told of an agent's progress.
pub(crate) struct Observers<'a> {
    pub live: &'a Live,
    pub on_usage: &'a dyn Fn(Usage),
}

pub(super) fn launch(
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
