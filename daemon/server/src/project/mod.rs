//! One open repository: its lock, its state and its single writer.

mod keys;
mod lock;
mod masking;
mod places;
mod registry;
mod replay;
mod writer;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use devrag_engine::{Actor, Command, Decision, State, decide};
use devrag_gates::Bench;
use devrag_git::{Git, Identity, Shared};
use devrag_jobs::Secrets;
use devrag_proto::{Env, Event, Result, TaskId};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::keys::Keys;
use self::lock::RepoLock;
pub use self::masking::{mask_decision, mask_error};
pub use self::places::Places;
pub use self::registry::Projects;
use self::replay::replay;
pub use self::writer::Writer;
use crate::config::{self, Config};
use crate::store::{self, Store};

/// In the repository's Git common directory.
pub const DIR: &str = "devrag";
/// A page of the log ends with the event that passes this size.
const PAGE_BYTES: usize = 1 << 20;
const SPARE_READERS: usize = 8;
const REMEMBERED_IDENTITIES: usize = 64;

pub struct Project {
    pub dir: PathBuf,
    /// Where this daemon listens.
    pub socket: PathBuf,
    pub writer: Writer,
    pub keys: Keys,
    /// The checkouts whose work is being saved, by path.
    pub checkouts: Keys,
    pub secrets: Secrets,
    pub bench: Bench,
    pub git: Arc<Shared>,
    pub turns: Turns,
    /// The store was made when this was opened, and `init` has yet to say so.
    pub is_new: AtomicBool,
    store_id: String,
    state: watch::Receiver<Arc<State>>,
    readers: Mutex<Vec<Store>>,
    identities: Mutex<Vec<Identity>>,
    lock: RepoLock,
}

/// What only one caller may use at a time.
#[derive(Default)]
pub struct Turns {
    pub starting_a_run: Mutex<()>,
    pub merge_queue: Mutex<()>,
    /// The checkouts that hooks are taken from, and that merge hooks run in.
    pub hooks: Mutex<()>,
}

impl Project {
    fn open(dir: &Path, socket: &Path, create: bool) -> Result<Self> {
        let lock = RepoLock::acquire(dir, socket)?;
        let path = dir.join(store::FILE);
        let is_new = create && !path.exists();
        if is_new {
            Store::create(&path)?;
        }
        let store = Store::open_checked(&path)?;
        let store_id = store.id()?;
        let (writer, state) = Writer::start(replay(&store, &path, None)?, store, path);
        Ok(Self {
            dir: dir.to_owned(),
            socket: socket.to_owned(),
            writer,
            keys: Keys::default(),
            checkouts: Keys::default(),
            secrets: Secrets::default(),
            bench: Bench::default(),
            git: Shared::new(lock.children.clone()),
            turns: Turns::default(),
            is_new: is_new.into(),
            store_id,
            state,
            readers: Mutex::default(),
            identities: Mutex::default(),
            lock,
        })
    }

    /// Later writes fail, and another daemon may take the repository.
    fn close(&self) {
        self.writer.stop();
        self.readers.lock().clear();
        self.lock.release();
    }

    /// Whether the store and the lock on disk are still the ones that were opened.
    fn is_current(&self) -> bool {
        self.writer.store_is_in_place() && self.lock.is_in_place()
    }

    /// All that is durable, and nothing else.
    pub fn state(&self) -> Arc<State> {
        self.state.borrow().clone()
    }

    /// It closes with the project.
    pub fn watch(&self) -> watch::Receiver<Arc<State>> {
        self.state.clone()
    }

    /// Returns once the command's events are on disk.
    pub fn write(&self, actor: &Actor, command: Command) -> Result<Decision> {
        let (actor, secrets) = (actor.clone(), self.secrets.clone());
        self.writer
            .submit(move |state, now| Ok((mask_decision(&secrets, state, decide(state, &actor, command, now)?)?, None)))
    }

    pub fn read<T>(&self, work: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let spare = self.readers.lock().pop();
        let store = spare.map_or_else(|| Store::open(&self.dir.join(store::FILE)), Ok)?;
        let result = work(&store);
        let mut readers = self.readers.lock();
        if readers.len() < SPARE_READERS {
            readers.push(store);
        }
        result
    }

    /// A store that fails takes no more writes.
    pub fn check_store(&self) -> Result<()> {
        self.read(|store| {
            store.check_integrity().inspect_err(|_| {
                store.mark_damaged();
                self.writer.disown_store();
            })
        })
    }

    pub fn changelog(&self, id: TaskId, state: &State) -> Result<Vec<Event>> {
        self.read(|store| store.changelog(id, state.seq()))
    }

    /// The first events after `since`; none only if there are none.
    pub fn events(&self, since: u64) -> Result<Vec<Event>> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        self.read(|store| {
            store.scan(since, |json| {
                events.push(store.parse(json)?);
                bytes += json.len();
                Ok(if bytes < PAGE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })
        })?;
        Ok(events)
    }

    /// The state that the log on disk adds up to.
    pub fn replay(&self, until: Option<u64>) -> Result<State> {
        self.read(|store| replay(store, &self.dir.join(store::FILE), until))
    }

    pub fn config_file(&self) -> PathBuf {
        self.dir.join(config::FILE)
    }

    pub fn config(&self, env: &Env) -> Result<Config> {
        Config::load(env, self.config_file())
    }

    pub fn places(&self, env: &Env) -> Result<Places> {
        Places::new(env, &self.dir, &self.store_id)
    }

    /// Each process that we start holds a shared lock on this file, so the next daemon can wait for them.
    pub fn children_lock(&self) -> &Path {
        &self.lock.children
    }

    /// Git's `user.name` for this caller.
    pub fn user_name(&self, git: &Git, env: &Env) -> Result<Option<String>> {
        let holds = |known: &&Identity| known.holds_for(&git.location().git_dir, env);
        if let Some(known) = self.identities.lock().iter().find(holds) {
            return Ok(known.name.clone());
        }
        let identity = git.identity()?;
        let mut identities = self.identities.lock();
        identities.insert(0, identity.clone());
        identities.truncate(REMEMBERED_IDENTITIES);
        Ok(identity.name)
    }
}
