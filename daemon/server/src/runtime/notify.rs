//! `notify.command`: it gets each event that calls for a human, and the run's last, in order and off the run's path.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use devrag_process::{Excerpt, Program};
use devrag_proto::{Change, Event, MergeFailure, Role};

use crate::workflow::Site;

const POLL: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Notifier {
    running: Sender<()>,
    thread: JoinHandle<()>,
}

pub fn start(site: &Site, mut seen: u64) -> Notifier {
    let (site, (running, ended)) = (site.clone(), mpsc::channel());
    let thread = thread::spawn(move || {
        loop {
            let is_last = ended.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout);
            while seen < site.project.state().seq() {
                let events = site.project.events(seen).unwrap_or_default();
                let Some(last) = events.last() else { return };
                seen = last.seq;
                events.iter().filter(|event| calls_for_a_human(&site, event)).for_each(|event| deliver(&site, event));
            }
            if is_last {
                return;
            }
        }
    });
    Notifier { running, thread }
}

impl Notifier {
    /// Returns once all that the log holds has been delivered.
    pub fn finish(self) {
        drop(self.running);
        _ = self.thread.join();
    }
}

fn calls_for_a_human(site: &Site, event: &Event) -> bool {
    match &event.change {
        Change::RunFinished { .. } => true,
        // Whoever stops a run is at the keyboard.
        _ if site.cancel.is_cancelled() => false,
        Change::TaskTransitioned(step) => step.to.role() == Some(Role::Human) && event.role != Some(Role::Human),
        Change::MergeFailed { cause, .. } => *cause == MergeFailure::Waiting,
        Change::PushFinished { error } => error.is_some(),
        _ => false,
    }
}

fn deliver(site: &Site, event: &Event) {
    let config = site.project.config(&site.env).unwrap_or_else(|_| site.config.clone());
    let Some(command) = config.notify_command else { return };
    let input = format!("{}\n", serde_json::json!(event));
    let program =
        Program { input: input.into(), ..Program::shell(&command, &site.git.location().root, site.env.clone()) };
    match program.output(TIMEOUT, &site.cancel, None) {
        Ok(output) if output.code == Some(0) => {}
        Ok(output) => {
            tracing::warn!(stderr = ?site.project.secrets.mask(&Excerpt::of(&output.stderr).to_string()), "notify.command failed")
        }
        Err(error) => tracing::warn!(%error, "notify.command failed"),
    }
}
