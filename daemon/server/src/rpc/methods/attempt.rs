//! What an agent may ask about the attempt that it is in.

use std::sync::Arc;

use devrag_agents::Live;
use devrag_engine::Record;
use devrag_process::{ProcessIdentity, files};
use devrag_proto::limits::{LESSON_BYTES, LESSONS_PER_ATTEMPT};
use devrag_proto::methods::{Attempting, Claim, RunAttempt, RunRecord, RunReport, RunTurn, Turn};
use devrag_proto::{Caller, ErrorKind, Phase, Result, Role, TaskId, limits};
use devrag_runtime::steps::{documents, transcripts};
use serde_json::Value;

use crate::rpc::call::{Call, Peer};
use crate::rpc::daemon::Daemon;

pub fn own(daemon: &Arc<Daemon>, peer: &Peer, _: Caller, RunAttempt {}: RunAttempt) -> Result<Option<Attempting>> {
    let Some(ProcessIdentity { role, task: Some((dir, task)), .. }) = &peer.identity else { return Ok(None) };
    let project = daemon.projects.get(dir.parent().unwrap_or(dir), false)?;
    let phase = project.state().get(*task)?.attempt().map(|attempt| attempt.phase);
    Ok(Some(Attempting { task: *task, role: *role, phase }))
}

/// The task whose running agent is calling.
fn running(call: &Call) -> Result<(TaskId, Arc<Live>)> {
    let running = call.own_task().and_then(|id| Some((id, call.project.driver.live(id)?)));
    running.ok_or_else(|| ErrorKind::RoleError.because("only an agent that a run started can report"))
}

pub fn record(call: &Call, RunRecord { mut entry }: RunRecord) -> Result<Value> {
    let (_, live) = running(call)?;
    let mut transcript = live.transcript.lock();
    let transcript =
        transcript.as_mut().ok_or_else(|| ErrorKind::UsageError.because("this agent has no transcript"))?;
    transcript.append(&mut entry, &call.project.repo.secrets).map_err(files::failure("the transcript".as_ref()))?;
    Ok(entry)
}

pub fn turn(call: &Call, RunTurn { spent }: RunTurn) -> Result<Turn> {
    let ((task, live), state) = (running(call)?, call.project.state());
    let corrections = transcripts::take_corrections(&call.project.repo, &live, &state[task])?;
    live.report.lock().take_if(|_| !corrections.is_empty());
    let has_reported = live.report.lock().is_some();
    Ok(Turn { corrections, has_reported, is_budget_spent: call.project.driver.are_dollars_spent(&state, task, spent) })
}

/// It takes effect when the agent ends; a later report replaces it.
pub fn report(call: &Call, report: RunReport) -> Result<Attempting> {
    let (task, live) = running(call)?;
    let usage = |message: &str| Err(ErrorKind::UsageError.because(message));
    match (call.role, report.outcome) {
        (Role::Worker, Claim::Approve | Claim::Rework) => {
            return usage("a worker reports done, blocked or needs_human");
        }
        (Role::Manager, Claim::Done | Claim::Blocked) => {
            return usage("a manager reports approve, rework or needs_human");
        }
        (_, Claim::Done | Claim::Approve) => {}
        _ if report.message.as_deref().is_none_or(|message| message.trim().is_empty()) => {
            return usage("say why, in `message`");
        }
        _ => {}
    }
    if report.message.as_ref().is_some_and(|message| message.len() > limits::TEXT_BYTES / 2) {
        return Err(ErrorKind::LimitError.because("the message is longer than a reason may be"));
    }
    let state = call.project.state();
    if let Some(flag) = state[task]
        .open_flags()
        .find(|flag| report.outcome == Claim::Approve && !report.accept.contains_key(&flag.name))
    {
        return Err(ErrorKind::GateError.because(format!("accept this in `accept`, or send the work back: {flag}")));
    }
    if report
        .lessons
        .as_ref()
        .is_some_and(|all| all.len() > LESSONS_PER_ATTEMPT || all.iter().any(|it| it.len() > LESSON_BYTES))
    {
        return Err(ErrorKind::LimitError
            .because(format!("give at most {LESSONS_PER_ATTEMPT} lessons, of {LESSON_BYTES} bytes each")));
    }
    if report.outcome == Claim::Done {
        check_document(call, &state[task], report.document.as_deref())?;
    }
    *live.report.lock() = Some(report);
    Ok(Attempting { task, role: call.role, phase: state[task].attempt().map(|attempt| attempt.phase) })
}

/// A planner that is told now can fix it without another attempt.
fn check_document(call: &Call, record: &Record, document: Option<&str>) -> Result<()> {
    let Some(running) = record.agent.running().filter(|it| matches!(it.attempt.phase, Phase::Plan | Phase::Spec))
    else {
        return Ok(());
    };
    let text = document.ok_or_else(|| ErrorKind::UsageError.because("give what you have written as `document`"))?;
    match documents::lint(&call.context()?, record, running.attempt.phase, &running.base, text)? {
        Some(Err(findings)) => Err(ErrorKind::GateError.because(findings).hint("fix that, and report again")),
        _ => Ok(()),
    }
}
