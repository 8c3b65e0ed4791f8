//! Starting, watching and stopping a run.

use devrag_proto::methods::{LogChunk, Logs, RunStart, RunStatus, RunStop, RunWait, Summary};
use devrag_proto::{Result, RunEnd};

use crate::rpc::call::Call;
use crate::runtime::read_logs;
use crate::workflow::Site;

pub fn start(call: &Call, params: RunStart) -> Result<Summary> {
    let state = call.project.state();
    if params.after_crash && state.run().is_none_or(|run| run.end != Some(RunEnd::Crashed)) {
        return Ok(call.daemon.runs.summary(&call.project));
    }
    let (daemon, detach) = (call.daemon, params.detach);
    let site = Site { cancel: daemon.cancel_runs.child(), ..call.site()? };
    let seq = daemon.runs.start(site, params, (daemon.work.enter(), daemon.presence.enter()))?;
    if detach { Ok(Summary { seq, ..call.daemon.runs.summary(&call.project) }) } else { wait(call, RunWait {}) }
}

pub fn wait(call: &Call, RunWait {}: RunWait) -> Result<Summary> {
    call.daemon.runs.wait(&call.project);
    let state = call.project.state();
    match state.run().and_then(|run| run.end.as_ref()) {
        Some(RunEnd::Failed { error }) => Err(error.clone()),
        _ => Ok(call.daemon.runs.summary(&call.project)),
    }
}

pub fn stop(call: &Call, RunStop {}: RunStop) -> Result<Summary> {
    call.daemon.runs.stop(&call.project)?;
    // After a crash there is no run to save what its agents left.
    if let Ok(site) = call.site() {
        call.daemon.runs.unless_active(&call.project, || site.salvage_all())?;
    }
    status(call, RunStatus {})
}

pub fn status(call: &Call, RunStatus {}: RunStatus) -> Result<Summary> {
    Ok(call.daemon.runs.summary(&call.project))
}

pub fn logs(call: &Call, params: Logs) -> Result<LogChunk> {
    read_logs(&call.project, &call.project.places(&call.env)?, params)
}
