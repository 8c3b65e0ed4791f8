//! Runs: which are active, and their start and end.

mod attempt;
mod crew;
mod logs;
mod notify;
mod prompt;
mod review;
mod scheduler;
mod summary;
mod work;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use devrag_engine::{Actor, Command, Refusal};
use devrag_process::Cancel;
use devrag_proto::methods::{RunStart, Summary};
use devrag_proto::{Env, ErrorKind, Result, RunEnd, TaskId, limits};
use parking_lot::{Condvar, Mutex};

pub use self::crew::{crew, find_program, mcp_program};
pub use self::logs::read_logs;
use crate::agent::Live;
use crate::project::Project;
use crate::trace::Trace;
use crate::workflow::Site;

const RETRY: Duration = Duration::from_secs(1);

/// A run's agents that are at work.
type Board = Arc<Mutex<HashMap<TaskId, Arc<Live>>>>;

#[derive(Default)]
pub struct Runs {
    /// By the project's folder.
    active: Mutex<HashMap<PathBuf, Active>>,
    changed: Condvar,
}

struct Active {
    cancel: Cancel,
    env: Env,
    board: Board,
    /// The log says that it is over; only its last notification is still being delivered.
    ended: bool,
}

impl Runs {
    /// Returns the `seq` of the last event before the run. `presence` is dropped when the run has ended.
    pub fn start(self: &Arc<Self>, site: Site, params: RunStart, presence: impl Send + 'static) -> Result<u64> {
        let workers = params.workers.map_or(1, Into::into);
        if workers > limits::WORKERS {
            return Err(ErrorKind::LimitError.because(format!("a run may have {} workers", limits::WORKERS)));
        }
        if params.budget_usd.is_some_and(|budget| budget < 0.0) {
            return Err(ErrorKind::UsageError.because("a budget cannot be negative"));
        }
        check_crew(&site, &params)?;
        site.git.tip(&site.base)?;
        site.gates()?;
        let warnings = site.confinement_warning().into_iter().collect();

        let site = Site { mends_base: params.allow_red_base, ..site };
        let dir = site.project.dir.clone();
        let project = Arc::clone(&site.project);
        let _turn = project.turns.starting_a_run.lock();
        let mut active = self.active.lock();
        self.changed.wait_while(&mut active, |active| active.get(&dir).is_some_and(|run| run.ended));
        if active.contains_key(&dir) {
            return Err(Refusal::RunActive.into());
        }
        let started = site.project.write(&Actor::daemon(), Command::StartRun { workers, warnings })?.state.seq();
        let board = Board::default();
        active.insert(
            dir.clone(),
            Active { cancel: site.cancel.clone(), env: site.env.clone(), board: board.clone(), ended: false },
        );

        let runs = Arc::clone(self);
        thread::spawn(move || {
            let _span = tracing::info_span!("run", dir = %dir.display()).entered();
            let notifier = notify::start(&site, started);
            let span =
                Trace::from_env(&site.env).span("run").with("run", site.project.state().run().map(|run| run.number));
            let traced = Site { trace: span.children(), ..site.clone() };
            let end = catch_unwind(AssertUnwindSafe(|| scheduler::run(traced, &params, workers, board)));
            let end = end.unwrap_or_else(|panic| RunEnd::Failed { error: crate::panicked(&panic) });
            tracing::info!(end = %site.project.secrets.mask(&format!("{end:?}")), "ended");
            span.with("workers", workers).end(&serde_json::json!(end)["cause"], matches!(end, RunEnd::Failed { .. }));
            runs.active.lock().entry(dir.clone()).and_modify(|run| run.ended = true);
            record_end(&site, &end);
            notifier.finish();
            runs.active.lock().remove(&dir);
            runs.changed.notify_all();
            drop(presence);
        });
        Ok(started - 1)
    }

    /// Returns once the project has no run.
    pub fn wait(&self, project: &Project) {
        self.changed.wait_while(&mut self.active.lock(), |active| active.contains_key(&project.dir));
    }

    /// Also ends one that is paused, so that the next starts afresh.
    pub fn stop(&self, project: &Project) -> Result<()> {
        let mut active = self.active.lock();
        while let Some(run) = active.get(&project.dir) {
            run.cancel.cancel();
            self.changed.wait(&mut active);
        }
        project.write(&Actor::daemon(), Command::EndRun(RunEnd::Stopped)).map(drop)
    }

    /// Does `work` if the project has no run, and lets none start meanwhile.
    pub fn unless_active(&self, project: &Project, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let _turn = project.turns.starting_a_run.lock();
        if self.active.lock().contains_key(&project.dir) { Ok(()) } else { work() }
    }

    pub fn live(&self, project: &Project, task: TaskId) -> Option<Arc<Live>> {
        self.active.lock().get(&project.dir)?.board.lock().get(&task).cloned()
    }

    /// How things stand, with what each agent is doing.
    pub fn summary(&self, project: &Project) -> Summary {
        let mut summary = summary::of(&project.state());
        for activity in &mut summary.active {
            let (doing, usage) =
                self.live(project, activity.task).map(|live| live.progress.lock().clone()).unwrap_or_default();
            activity.doing = doing;
            activity.usage += usage;
        }
        summary
    }

    /// The environment that the project's run was started with.
    pub fn env(&self, project: &Project) -> Option<Env> {
        self.active.lock().get(&project.dir).map(|run| run.env.clone())
    }
}

/// What is known to be wrong is refused before any money is spent.
fn check_crew(site: &Site, params: &RunStart) -> Result<()> {
    for (role, agent) in crew(&site.config)? {
        if let Some(name) = agent.missing_program(&site.env) {
            let message = format!("the {role} is `{name}`, which is not on the PATH");
            return Err(ErrorKind::AgentNotConfiguredError
                .because(message)
                .hint("`devrag doctor` says what is missing"));
        }
        if let Some(preset) = agent.preset.filter(|preset| params.budget_usd.is_some() && !preset.reports_dollars) {
            let message = format!("{} reports no dollars, so --budget-usd cannot be kept", preset.name);
            return Err(ErrorKind::BudgetError.because(message).hint("use --budget-attempts or --budget-secs"));
        }
    }
    Ok(())
}

/// A run that the log shows as active bars the next, so this waits for a full disk to be cleared.
fn record_end(site: &Site, end: &RunEnd) {
    // What a failed write left behind is freed as after a crash.
    let record = || {
        site.project.write(&Actor::daemon(), Command::FreeAttempts)?;
        site.project.write(&Actor::daemon(), Command::EndRun(end.clone()))
    };
    while record().is_err() && !site.cancel.is_cancelled() && site.project.watch().has_changed().is_ok() {
        thread::sleep(RETRY);
    }
}
