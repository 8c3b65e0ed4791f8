//! One open repository.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use devrag_engine::{Actor, Command, Decision, State, decide};
use devrag_gates::TestRunner;
use devrag_git::Shared;
use devrag_jobs::Secrets;
use devrag_proto::{Env, Result};
use devrag_runtime::{Driver, Journal, NamedLocks, Repository};

use super::lock::RepoLock;
use super::log::Log;
use crate::config::{self, Config};
use crate::store::{self, Store};

pub struct Project {
    pub log: Arc<Log>,
    pub repo: Arc<Repository>,
    pub driver: Driver,
    /// By idempotency key: a repeat that comes early waits for the first call's answer.
    pub keys: NamedLocks,
    /// The store was made when this was opened, and `init` has yet to say so.
    pub is_new: AtomicBool,
    lock: RepoLock,
}

impl Project {
    pub(super) fn open(dir: &Path, socket: &Path, create: bool) -> Result<Self> {
        let lock = RepoLock::acquire(dir, socket)?;
        let path = dir.join(store::FILE);
        let is_new = create && !path.exists();
        if is_new {
            Store::create(&path)?;
        }
        let store = Store::open_checked(&path)?;
        let (store_id, secrets, driver) = (store.id()?, Secrets::default(), Driver::default());
        let to_wake = driver.clone();
        let log = Log::open(store, secrets.clone(), Box::new(move || to_wake.wake()))?;
        let repo = Arc::new(Repository {
            dir: dir.to_owned(),
            store_id,
            socket: socket.to_owned(),
            children_lock: lock.children.clone(),
            journal: log.clone(),
            load_settings: config::load_settings,
            secrets,
            tests: TestRunner::default(),
            runners: Default::default(),
            git: Shared::new(lock.children.clone()),
            forge_memory: Default::default(),
            remote_locks: NamedLocks::new(),
            collected_at: Default::default(),
            checkout_locks: NamedLocks::new(),
        });
        Ok(Self { log, repo, driver, keys: NamedLocks::new(), is_new: is_new.into(), lock })
    }

    /// Later writes fail, and another daemon may take the repository.
    pub(super) fn close(&self) {
        self.log.close();
        self.driver.wake();
        self.lock.release();
        self.repo.runners.close_idle();
    }

    /// Whether the store and the lock on disk are still the ones that were opened.
    pub(super) fn is_current(&self) -> bool {
        self.log.writer.store_is_in_place() && self.lock.is_in_place()
    }

    /// All that is durable, and nothing else.
    pub fn state(&self) -> Arc<State> {
        self.log.state()
    }

    /// Returns once the command's events are on disk.
    pub fn write(&self, actor: Actor, command: Command) -> Result<Decision> {
        Ok(self.log.write(Box::new(move |state, now| decide(state, &actor, command, now)))??)
    }

    pub fn config_file(&self) -> PathBuf {
        self.repo.dir.join(config::FILE)
    }

    pub fn config(&self, env: &Env) -> Result<Config> {
        Ok(Config::load(&self.repo.dir, env)?)
    }
}
