//! What all connections share, and the counts that say whether the daemon is idle.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use devrag_engine::State;
use devrag_exchange::Input;
use devrag_git::Locator;
use devrag_process::Cancel;
use devrag_proto::{Env, limits};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::project::Projects;

/// A line longer than this draws on what all connections share.
pub const STEP_BYTES: usize = 64 << 10;
/// For a caller that sends no environment: enough to find Git, its config and our folders.
const BASIC: [&str; 7] = ["HOME", "PATH", "USER", "LOGNAME", "LANG", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

pub struct Daemon {
    pub socket: PathBuf,
    pub locator: Locator,
    pub projects: Projects,
    /// Those under way, by the project's folder.
    pub imports: Mutex<HashMap<PathBuf, Arc<Input>>>,
    pub basic_env: Env,
    /// Calls and runs.
    pub work: Tally,
    pub subscriptions: Tally,
    /// What all connections together may hold of long lines, in steps.
    pub long_lines: Semaphore,
    /// Connections and runs.
    pub presence: Tally,
    /// A repository may have been opened.
    pub used: Notify,
    pub stopping: CancellationToken,
    pub cancel_runs: Cancel,
    pub cancel_calls: Cancel,
}

impl Daemon {
    pub fn new(socket: PathBuf, env: &Env) -> Self {
        let mut basic_env = env.clone();
        basic_env.0.retain(|name, _| BASIC.contains(&name.as_str()));
        Self {
            projects: Projects::new(socket.clone()),
            basic_env: basic_env.with("DEVRAG_SOCKET", socket.display()),
            socket,
            locator: Locator::default(),
            imports: Mutex::default(),
            work: Tally::default(),
            subscriptions: Tally::default(),
            long_lines: Semaphore::new(limits::UNFINISHED_BYTES / STEP_BYTES),
            presence: Tally::default(),
            used: Notify::new(),
            stopping: CancellationToken::new(),
            cancel_runs: Cancel::default(),
            cancel_calls: Cancel::default(),
        }
    }

    /// That of the repository at `cwd`, if a call will find it open.
    pub fn warm_state(&self, cwd: &Path) -> Option<Arc<State>> {
        self.projects.state_if_open(&self.locator.last_common_dir(cwd)?)
    }

    /// Lets go of idle repositories, and returns when the daemon should exit. With nothing open, no timer runs.
    pub async fn run_until_idle(self: &Arc<Self>, idle: Idle) {
        let release = async {
            loop {
                self.used.notified().await;
                loop {
                    sleep(idle.after.max(Duration::from_secs(1))).await;
                    let daemon = Arc::clone(self);
                    let open = tokio::task::spawn_blocking(move || daemon.projects.release_idle(idle.after)).await;
                    if open.is_ok_and(|open| open == 0) {
                        break;
                    }
                }
            }
        };
        let unvisited = async {
            let mut presence = self.presence.0.subscribe();
            loop {
                _ = presence.wait_for(|count| *count == 0).await;
                if tokio::time::timeout(idle.after, presence.changed()).await.is_err() {
                    break;
                }
            }
        };
        tokio::select! {
            () = release => {}
            () = unvisited, if idle.exits => {}
        }
    }
}

#[derive(Default)]
pub struct Tally(watch::Sender<usize>);

/// Counts until it is dropped.
pub struct Counted(watch::Sender<usize>);

impl Tally {
    pub fn enter(&self) -> Counted {
        self.0.send_modify(|count| *count += 1);
        Counted(self.0.clone())
    }

    pub fn count(&self) -> usize {
        *self.0.borrow()
    }

    pub async fn none(&self) {
        _ = self.0.subscribe().wait_for(|count| *count == 0).await;
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

#[derive(Clone, Copy)]
pub struct Idle {
    pub after: Duration,
    /// Whether the daemon then exits, as well as letting go of repositories.
    pub exits: bool,
}
