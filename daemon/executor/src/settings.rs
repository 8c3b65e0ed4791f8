//! All that an executor is told.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct ExecutorSettings {
    pub launcher: Launcher,
    pub runs_agents: bool,
    pub runs_tests: bool,
    /// Set-up may run here too, for Git's hooks.
    pub sets_up_here: bool,
    /// The names of the variables that are sent.
    pub env: Vec<String>,
    /// After this long with no sign of the other, each side gives up.
    pub silence: Duration,
    pub save_interval: Duration,
    pub start_time: Duration,
    pub idle_time: Duration,
    /// `test.writable` as the user wrote it, since `~` is another folder there. `None` leaves tests unconfined.
    pub writable: Option<Vec<String>>,
}

#[derive(Clone, Debug)]
pub enum Launcher {
    Command {
        prefix: String,
        /// The names of further variables for the prefix itself.
        env: Vec<String>,
    },
    Kubernetes(Kubernetes),
}

#[derive(Clone, Debug)]
pub struct Kubernetes {
    pub image: Option<String>,
    pub namespace: Option<String>,
    pub pod_template: Option<std::path::PathBuf>,
}
