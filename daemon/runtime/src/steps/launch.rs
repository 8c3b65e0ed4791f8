//! An agent's process: its job, where that runs, and its log.

use devrag_agents::{AgentJob, JobContext, Launch, Live};
use devrag_engine::{AgentEnd, Running};
use devrag_executor::{LeftOut, Relay};
use devrag_jobs::Workspace;
use devrag_process::ProcessIdentity;
use devrag_proto::agent::{Earlier, News};
use devrag_proto::{AttemptEnd, Env, Phase, TaskId};

use super::acquire::Acquired;
use super::reservation::Reservation;
use super::transcripts;
use crate::context::RepoContext;
use crate::error::Result;

/// Who is told of an agent's progress.
pub(crate) struct Observers<'a> {
    pub live: &'a Live,
    pub on_news: &'a dyn Fn(News),
}

pub(super) fn launch(
    context: &RepoContext,
    id: TaskId,
    running: &Running,
    Acquired { workspace, seat, .. }: Acquired,
    prompt: &str,
    observers: &Observers,
) -> Result<AgentEnd> {
    let (RepoContext { repo, places, .. }, settings) = (context, &context.settings.run);
    let (Running { attempt, actor, .. }, (role, spec)) = (running, settings.agent_of(running)?);
    let mut variables = (Env::default().with("DEVRAG_TASK", id).with("DEVRAG_PHASE", attempt.phase))
        .with("DEVRAG_ATTEMPT", attempt.number)
        .with("DEVRAG_ROLE", role)
        .with("DEVRAG_ACTOR", actor);
    if let Some(model) = &spec.model {
        variables = variables.with("DEVRAG_MODEL", model);
    }
    let (agent, live) = (spec.agent(), observers.live);
    let job = AgentJob {
        spec: spec.clone(),
        prompt: repo.secrets.mask(prompt).into_owned(),
        variables,
        withheld: context.withheld_variables().iter().map(ToString::to_string).collect(),
        earlier: if agent.abilities().records {
            transcripts::open(context, id, running, spec, live)?
        } else {
            Earlier::default()
        },
        timeout: settings.timeout,
        stall: settings.stall,
    };

    let identity = ProcessIdentity { actor: actor.clone(), role, task: Some((repo.dir.clone(), id)) };
    let (log, mut left_out) = (places.log(id, attempt.seq), None);
    let launch = Launch { agent: &*agent, secrets: &repo.secrets, log: &log, live, on_news: observers.on_news };
    let end = launch.run(|watcher| {
        let Some(seat) = seat else {
            return job.run(
                &JobContext { workspace: &workspace, env: &context.agents_env(), socket: &repo.socket, identity },
                watcher,
            );
        };
        let relay = Relay::new(repo.socket.clone(), identity, workspace.path().to_owned());
        let note = |now: Option<LeftOut>| {
            left_out = now.clone();
            note_left_out(&workspace, now).map_err(|error| std::io::Error::other(error.to_string()).into())
        };
        seat.run(&job, &workspace, (&relay, || repo.lock_checkout(workspace.path())), note, watcher).map(Ok)
    })?;
    // A challenger whose files were left out has failed. For a worker, the save reads that from the reservation.
    Ok(match left_out.filter(|_| attempt.phase == Phase::Challenge && !end.end.is_cut_short()) {
        Some(left_out) => AgentEnd { usage: end.usage, ..AgentEnd::bare(AttemptEnd::Failed, left_out.message) },
        None => end,
    })
}

fn note_left_out(workspace: &Workspace, left_out: Option<LeftOut>) -> Result<()> {
    let Some(reservation) = Reservation::of(&workspace.checkout)? else { return Ok(()) };
    Reservation { set_aside: left_out, ..reservation }.save(&workspace.checkout)
}
