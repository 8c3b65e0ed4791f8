//! Which attempts share a transcript, and what a running agent is told between its turns.

use std::sync::atomic::Ordering;

use devrag_agents::{AgentSpec, Live, Transcript};
use devrag_engine::{Fact, Record, Running};
use devrag_process::files;
use devrag_proto::agent::Earlier;
use devrag_proto::{AttemptEnd, Change, TaskId, Usage};

use super::briefing::changelog;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};
use crate::repository::Repository;

/// An attempt goes on from its agent's last one, if that and all since had this phase and were cut short or asked a question.
pub(super) fn open(
    context: &RepoContext,
    id: TaskId,
    running: &Running,
    spec: &AgentSpec,
    live: &Live,
) -> Result<Earlier> {
    // Each with its transcript's path, and its usage.
    let (mut started, mut unfinished) = (0, Vec::new());
    for event in changelog(context, id)? {
        match event.change {
            Change::AttemptStarted { .. } => started = event.seq,
            Change::AttemptFinished { phase, outcome, usage, .. }
                if phase == running.attempt.phase && (outcome.is_cut_short() || outcome == AttemptEnd::NeedsHuman) =>
            {
                unfinished.push((context.places.transcript(id, started), usage));
            }
            Change::AttemptFinished { .. } => unfinished.clear(),
            _ => {}
        }
    }
    let earlier = unfinished.iter().rev().map(|(path, _)| path.as_path());
    let path = context.places.transcript(id, running.attempt.seq);
    let agent = context.repo.secrets.mask(&spec.identity()).into_owned();
    let (file, transcript) = Transcript::open(&path, &agent, earlier).map_err(files::failure(&path))?;
    let mut logged = Usage::default();
    for (_, usage) in unfinished.iter().filter(|(path, _)| file.is_at(path)) {
        logged += *usage;
    }
    *live.transcript.lock() = Some(file);
    Ok(Earlier { transcript, logged })
}

/// Those that the task's agent has not had. From now on they count as heard.
pub fn take_corrections(repo: &Repository, live: &Live, record: &Record) -> Result<Vec<String>> {
    let is_listening = live.asks_each_turn.load(Ordering::Relaxed);
    let Some(running) = record.agent.running().filter(|it| it.is_steered && it.can_be_corrected() && is_listening)
    else {
        return Ok(Vec::new());
    };
    let events = repo.journal.changelog(record.id, &repo.journal.state()).map_err(RuntimeError::Journal)?;
    match repo.record(Fact::SteeringHeard { id: record.id, revision: record.revision }) {
        // There is a newer one, and the next turn gets them all.
        Err(RuntimeError::Refused(_)) => return Ok(Vec::new()),
        recorded => recorded?,
    };
    let mut corrections = Vec::new();
    for event in events.into_iter().filter(|event| event.seq > running.briefed_at) {
        if let Change::TaskSteered { text } = event.change {
            corrections.push(text);
        }
    }
    Ok(corrections)
}
