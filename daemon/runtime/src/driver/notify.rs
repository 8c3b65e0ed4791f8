//! `notify.command`: it gets each event that calls for a human, and the run's last, in order and off the run's path.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use devrag_process::{Excerpt, Program};
use devrag_proto::{Change, Event, MergeFailure, Role};

use super::shared::{RunHandle, Shared};
use crate::context::RepoContext;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Once this is dropped and all is delivered, the run counts as over for those who wait for it.
pub struct Notifier {
    /// The events after one `seq` and up to another, and the command that is to get them.
    ranges: Sender<(u64, u64, String)>,
    seen: u64,
}

impl Notifier {
    /// `started` is the `seq` of the run's start.
    pub fn start(shared: &Arc<Shared>, context: &RepoContext, started: u64, keep_alive: Box<dyn Send>) -> Self {
        shared.view.lock().runs.insert(started, RunHandle { env: context.env.clone(), cancel: context.cancel.clone() });
        context.repo.runners.begin_run();
        let (shared, context, (ranges, received)) =
            (Arc::clone(shared), context.clone(), mpsc::channel::<(u64, u64, String)>());
        thread::spawn(move || {
            for (since, until, command) in received {
                deliver_range(&context, since, until, &command);
            }
            context.repo.runners.end_run();
            shared.view.lock().runs.remove(&started);
            shared.run_ended.notify_all();
            drop(keep_alive);
        });
        Self { ranges, seen: started }
    }

    pub fn advance(&mut self, seq: u64, command: &Option<String>) {
        if let Some(command) = command.clone().filter(|_| seq > self.seen) {
            _ = self.ranges.send((self.seen, seq, command));
        }
        self.seen = seq;
    }
}

fn deliver_range(context: &RepoContext, mut since: u64, until: u64, command: &str) {
    while since < until {
        let events = context.repo.journal.events(since).unwrap_or_default();
        let Some(last) = events.last() else { return };
        since = last.seq;
        for event in events.iter().filter(|event| event.seq <= until) {
            if calls_for_a_human(event, context.cancel.is_cancelled()) {
                deliver(context, event, command);
            }
        }
    }
}

fn calls_for_a_human(event: &Event, is_stopped: bool) -> bool {
    match &event.change {
        Change::RunFinished { .. } => true,
        // Whoever stops a run is at the keyboard.
        _ if is_stopped => false,
        Change::TaskTransitioned(step) => step.to.role() == Some(Role::Human) && event.role != Some(Role::Human),
        Change::MergeFailed { cause, .. } => *cause == MergeFailure::Waiting,
        Change::RemoteLost { .. } => true,
        Change::PushFinished { error } => error.is_some(),
        _ => false,
    }
}

fn deliver(context: &RepoContext, event: &Event, command: &str) {
    let input = format!("{}\n", serde_json::json!(event)).into();
    let program = Program {
        input,
        ..Program::shell(command, &context.git.location().root, context.settings.without_keys(&context.env))
    };
    match program.output(TIMEOUT, &context.cancel, None) {
        Ok(output) if output.code == Some(0) => {}
        Ok(output) => {
            tracing::warn!(stderr = ?context.repo.secrets.mask(&Excerpt::of(&output.stderr).to_string()), "notify.command failed")
        }
        Err(error) => tracing::warn!(%error, "notify.command failed"),
    }
}
