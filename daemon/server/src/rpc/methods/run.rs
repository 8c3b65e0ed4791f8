//! Starting, watching and stopping a run.

use std::sync::Arc;

use devrag_proto::methods::{
    LogChunk, Logs, RemoteSync, Report, Reported, RunStart, RunStatus, RunStop, RunWait, Summary, Synced,
};
use devrag_proto::{ErrorKind, Result, RunEnd};
use devrag_runtime::steps::logs::read_logs;
use devrag_runtime::steps::{forge, remote, salvage};
use devrag_runtime::{Places, RepoContext};

use crate::rpc::call::Call;

pub fn start(call: &Call, params: RunStart) -> Result<Summary> {
    let state = call.project.state();
    if params.after_crash && state.run().is_none_or(|run| run.end != Some(RunEnd::Crashed)) {
        return Ok(summary(call));
    }
    let detach = params.detach;
    let seq = begin(call, params)?;
    if detach { Ok(Summary { seq, ..summary(call) }) } else { wait(call, RunWait {}) }
}

/// Returns the `seq` of the last event before the run.
pub(super) fn begin(call: &Call, params: RunStart) -> Result<u64> {
    let daemon = call.daemon;
    let context = RepoContext { cancel: daemon.cancel_runs.child(), ..call.context()? };
    let keep_alive = Box::new((daemon.work.enter(), daemon.presence.enter(), Arc::clone(&call.project)));
    Ok(call.project.driver.start_run(context, params, keep_alive)?)
}

pub fn wait(call: &Call, RunWait {}: RunWait) -> Result<Summary> {
    call.project.driver.wait_for_run();
    let state = call.project.state();
    match state.run().and_then(|run| run.end.as_ref()) {
        Some(RunEnd::Failed { error }) => Err(error.clone()),
        _ => Ok(summary(call)),
    }
}

pub fn stop(call: &Call, RunStop {}: RunStop) -> Result<Summary> {
    call.project.driver.stop_run(&call.project.repo)?;
    if let Ok(context) = call.context() {
        salvage::salvage_without_a_run(&context)?;
    }
    Ok(summary(call))
}

pub fn sync(call: &Call, RemoteSync {}: RemoteSync) -> Result<Synced> {
    let context = call.context()?;
    if !context.settings.follows_remote() && context.settings.forge.is_none() {
        let hint = "set merge.push, deliver.by or forge.label";
        return Err(ErrorKind::UsageError.because("no remote or forge is followed").hint(hint));
    }
    let (changed, state) = (forge::sync(&context)?, call.project.state());
    remote::note_arrival(&context)?;
    Ok(Synced { base: context.base_tip()?, tasks: changed.into_iter().map(|id| state.row(&state[id])).collect() })
}

pub fn status(call: &Call, RunStatus {}: RunStatus) -> Result<Summary> {
    if call.project.state().unpushed().is_some_and(|owed| owed.error.is_some()) {
        // If that cannot be told, the rejection is still shown.
        _ = call.context().map(|context| remote::note_arrival(&context));
    }
    Ok(summary(call))
}

pub fn report(call: &Call, params: Report) -> Result<Reported> {
    call.ensure_may_see_work()?;
    devrag_runtime::report(&*call.project.log, params)
}

pub fn logs(call: &Call, params: Logs) -> Result<LogChunk> {
    call.ensure_may_see_work()?;
    let repo = &call.project.repo;
    Ok(read_logs(&*repo.journal, &Places::new(&call.env, &repo.dir, &repo.store_id)?, params)?)
}

fn summary(call: &Call) -> Summary {
    call.project.driver.summary(&call.project.repo)
}
