//! An agent's process: its environment, its link to devrag and its log.

use std::fs;

use devrag_agents::{Hookup, Launch, Live};
use devrag_engine::{AgentEnd, Running};
use devrag_jobs::{Workspace, scratch};
use devrag_process::{Limits, ProcessIdentity, Program, files};
use devrag_proto::TaskId;
use devrag_proto::agent::{Earlier, News};

use super::transcripts;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// Who is told of an agent's progress.
pub(crate) struct Observers<'a> {
    pub live: &'a Live,
    pub on_news: &'a dyn Fn(News),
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
    let (role, spec) = settings.agent_of(running)?;
    let (agent, jobs) = (spec.agent(), context.jobs());
    let abilities = agent.abilities();
    let mut env = (workspace.env().with("DEVRAG_TASK", id).with("DEVRAG_PHASE", attempt.phase))
        .with("DEVRAG_ATTEMPT", attempt.number)
        .with("DEVRAG_ROLE", role)
        .with("DEVRAG_ACTOR", actor)
        .with("DEVRAG_SOCKET", repo.socket.display());
    env.0.extend(context.agents_env().0.into_iter().filter(|(name, _)| !jobs.env.0.contains_key(name)));
    if let Some(model) = &spec.model {
        env = env.with("DEVRAG_MODEL", model);
    }
    agent.check_installed(&env).map_err(RuntimeError::Config)?;

    let scratch = scratch().map_err(files::failure(&places.root))?;
    let hookup = Hookup {
        prompt: repo.secrets.mask(prompt).into_owned(),
        checkout: workspace.path(),
        mcp_args: vec![format!("--socket={}", repo.socket.display()), format!("-C={}", workspace.path().display())],
        scratch: scratch.path(),
        writable: if abilities.asks_each_turn { jobs.writable_paths(workspace.path(), scratch.path()) } else { vec![] },
        earlier: if abilities.records {
            transcripts::open(context, id, running, spec, observers.live)?
        } else {
            Earlier::default()
        },
    };
    let program = agent.program(hookup, env).map_err(files::failure(scratch.path()))?;
    let litter = abilities.litter.iter().map(|name| workspace.path().join(name));
    let litter: Vec<_> = litter.filter(|file| !file.exists()).collect();

    let identity = Some(ProcessIdentity { actor: actor.clone(), role, task: Some((repo.dir.clone(), id)) });
    let log = places.log(id, attempt.seq);
    let launch = Launch {
        program: Program { identity, ..program },
        agent: &*agent,
        limits: Limits { timeout: settings.timeout, stall: Some(settings.stall), cancel, lock: &repo.children_lock },
        secrets: &repo.secrets,
        log: &log,
        live: observers.live,
        on_news: observers.on_news,
    };
    let end = launch.run().map_err(files::failure(&log))?;
    for file in litter.iter().filter(|file| file.metadata().is_ok_and(|entry| entry.len() == 0)) {
        _ = fs::remove_file(file);
    }
    Ok(end)
}
