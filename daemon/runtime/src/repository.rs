//! What all the work on one open repository shares.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use devrag_engine::{Decision, Fact, Refusal, State};
use devrag_gates::TestRunner;
use devrag_git::{Location, Repo, Shared};
use devrag_jobs::Secrets;
use devrag_proto::{Env, Error, Event, Lesson, TaskId, Time};
use parking_lot::Mutex;

use crate::error::{Result, RuntimeError};
use crate::locks::NamedLocks;
use crate::settings::Settings;

pub type Rule = Box<dyn FnOnce(&State, Time) -> Result<Decision, Refusal> + Send>;

/// The event log, which the server keeps.
pub trait Journal: Send + Sync {
    /// All that is durable, and nothing else.
    fn state(&self) -> Arc<State>;

    /// Runs `rule` on the newest state, and returns once what it decided is on disk. The outer error is the store's.
    fn write(&self, rule: Rule) -> Result<Result<Decision, Refusal>, Error>;

    fn changelog(&self, id: TaskId, state: &State) -> Result<Vec<Event>, Error>;

    /// The first events after `since`; none only if there are none.
    fn events(&self, since: u64) -> Result<Vec<Event>, Error>;

    /// The lessons that have any of the words of `text`, the best match first.
    fn search_lessons(&self, text: &str, limit: usize) -> Result<Vec<Lesson>, Error>;

    /// No write will ever succeed again.
    fn is_closed(&self) -> bool;
}

pub struct Repository {
    /// devrag's folder in the Git directory.
    pub dir: PathBuf,
    pub store_id: String,
    /// Where this daemon listens.
    pub socket: PathBuf,
    /// Each process that we start holds a shared lock on this file, so the next daemon can wait for them.
    pub children_lock: PathBuf,
    pub journal: Arc<dyn Journal>,
    /// Reads the config as it is now, given `dir` and a caller's environment.
    pub load_settings: fn(&Path, &Env) -> Result<Settings, Error>,
    pub secrets: Secrets,
    pub tests: TestRunner,
    pub runners: devrag_executor::Runners,
    pub git: Arc<Shared>,
    pub forge_memory: devrag_forge::Memory,
    /// For the exchange with the forge, and inside that for each ref that is fetched.
    pub remote_locks: NamedLocks,
    /// When old logs and refs were last deleted. It is locked meanwhile.
    pub collected_at: Mutex<Option<Instant>>,
    /// By path. Their order: a worker's checkout or the merge stage, then the hooks' checkout.
    pub checkout_locks: NamedLocks,
}

impl Repository {
    pub fn record(&self, fact: Fact) -> Result<()> {
        self.decide_fact(fact).map(drop)
    }

    /// As `record`, for a caller that needs the events.
    pub(crate) fn decide_fact(&self, fact: Fact) -> Result<Decision> {
        let rule = Box::new(move |state: &State, now| devrag_engine::record(state, fact, now));
        Ok(self.journal.write(rule).map_err(RuntimeError::Journal)??)
    }

    pub(crate) fn lock_checkout(&self, path: &Path) -> impl Drop + use<'_> {
        self.checkout_locks.hold(path.display().to_string())
    }

    /// For recovery, which has no caller whose environment it could use.
    pub(crate) fn plain_git(&self) -> Result<Repo> {
        // Our own folder may be a mount point, which Git does not look beyond.
        let git_dir = self.dir.parent().unwrap_or(&self.dir);
        Ok(devrag_git::open(Location::discover(git_dir)?, git_dir.to_owned(), &Env::default(), Arc::clone(&self.git)))
    }
}

pub(crate) fn now() -> Time {
    SystemTime::now().into()
}
