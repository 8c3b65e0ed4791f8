//! What an agent may ask about the attempt that it is in.

use std::sync::Arc;

use devrag_proto::methods::{Attempting, Claim, RunAttempt, RunReport};
use devrag_proto::{Caller, ErrorKind, Result, Role, limits};

use crate::rpc::call::{Call, Peer};
use crate::rpc::daemon::Daemon;

pub fn own(_: &Arc<Daemon>, peer: &Peer, _: Caller, RunAttempt {}: RunAttempt) -> Result<Option<Attempting>> {
    Ok(peer
        .identity
        .as_ref()
        .and_then(|identity| Some(Attempting { task: identity.task.as_ref()?.1, role: identity.role })))
}

/// It takes effect when the agent ends; a later report replaces it.
pub fn report(call: &Call, report: RunReport) -> Result<Attempting> {
    let own = call
        .identity
        .as_ref()
        .and_then(|identity| identity.task.as_ref())
        .filter(|(dir, _)| *dir == call.project.repo.dir);
    let running = own.and_then(|(_, id)| Some((*id, call.project.driver.live(*id)?)));
    let (task, live) =
        running.ok_or_else(|| ErrorKind::RoleError.because("only an agent that a run started can report"))?;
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
    *live.report.lock() = Some(report);
    Ok(Attempting { task, role: call.role })
}
