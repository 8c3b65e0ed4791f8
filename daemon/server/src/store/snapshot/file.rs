//! The snapshot's file: when it is trusted, how it is brought up to date, and what happens if it cannot be read.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::time::Duration;

use devrag_engine::{Head, Rank, Record, Snapshot, State, Tag};
use devrag_process::OWN_PROGRAM;
use devrag_proto::{TaskId, Time};
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::rows::{from_json, to_json};
use super::{queries, rows, words};
use crate::store::events::Store;
use crate::store::replay::replay;
use crate::store::stamp::Stamp;

const FILE: &str = "snapshot.db";
const SPARE_READERS: usize = 8;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// Another build may add the same log up to another state.
static BUILD: LazyLock<String> = LazyLock::new(|| Stamp::of(OWN_PROGRAM.as_ref()).unwrap_or_default().to_string());

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Debug)]
pub struct SnapshotFile {
    path: PathBuf,
    store: PathBuf,
    readers: Mutex<Vec<Connection>>,
    /// Those that some state may still use, oldest first.
    versions: Mutex<Vec<Weak<Version>>>,
    /// A new `SnapshotFile` then takes its place.
    is_discarded: AtomicBool,
}

/// The snapshot of one `seq`.
#[derive(Debug)]
struct Version {
    file: Arc<SnapshotFile>,
    seq: i64,
    /// A database in memory that is made from the log if the file cannot be read.
    stand_in: OnceLock<Mutex<Connection>>,
}

impl SnapshotFile {
    pub fn beside(store: &Path) -> Arc<Self> {
        let (readers, versions, is_discarded) = Default::default();
        Arc::new(Self { path: store.with_file_name(FILE), store: store.to_owned(), readers, versions, is_discarded })
    }

    /// The state to replay the log from: the snapshot's if that can be trusted, or else the empty one.
    pub fn load(self: &Arc<Self>, store: &Store) -> State {
        if !self.path.exists() {
            return State::default();
        }
        self.try_load(store).unwrap_or_else(|why| {
            tracing::info!(%why, "the snapshot is made again");
            self.remove();
            State::default()
        })
    }

    fn try_load(self: &Arc<Self>, store: &Store) -> Result<State> {
        if !Stamp::is_as_saved(&self.store) {
            return Err("the store is not as a daemon left it".into());
        }
        let db = self.connect()?;
        let (seq, build, last_event): (i64, String, String) =
            db.query_row("SELECT seq, build, last_event FROM head", [], |row| row.try_into())?;
        if build != *BUILD {
            return Err("another build of devrag wrote it".into());
        } else if store.event_json(seq as u64)? != Some(last_event) {
            return Err("it belongs to another log".into());
        }
        let (head, unsettled) = (db.query_row("SELECT json FROM head", [], from_json)?, queries::unsettled(&db, seq)?);
        self.readers.lock().push(db);
        Ok(State::from_snapshot(head, unsettled, self.version(seq)))
    }

    /// Brings the file from the state's last snapshot up to the state, in one transaction. One call at a time.
    pub fn write(self: &Arc<Self>, state: &State) -> Result<Arc<dyn Snapshot>> {
        let is_first = state.snapshot_seq() == 0;
        if is_first {
            self.remove();
            // It holds what the store does.
            File::options().write(true).create_new(true).mode(0o600).open(&self.path)?;
        }
        let last_event = Store::open(&self.store)?.event_json(state.seq())?.ok_or("the store was replaced")?;
        let db = self.connect()?;
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32768;")?;
        let written = self.add(&db, state, &last_event);
        // Also after a failure, which may be a full disk that the log needs more.
        _ = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        written.map(|()| self.version(state.seq() as i64))
    }

    fn add(&self, db: &Connection, state: &State, last_event: &str) -> Result<()> {
        let transaction = db.unchecked_transaction()?;
        if state.snapshot_seq() == 0 {
            create_tables(db)?;
        } else if db.execute("DELETE FROM head WHERE seq = ?", [state.snapshot_seq() as i64])? == 0 {
            self.discard();
            return Err("it is not the one that the state rests on".into());
        }
        rows::prune(db, self.oldest_in_use().unwrap_or(0))?;
        rows::add(db, state)?;
        let head = (state.seq() as i64, &*BUILD, last_event, to_json(state.head())?);
        db.execute("INSERT INTO head VALUES (?, ?, ?, ?)", head)?;
        Ok(transaction.commit()?)
    }

    /// Compares it with `state`, which is what the log adds up to at its `seq`. If they differ, it is discarded.
    pub fn check(&self, state: &State) -> std::result::Result<(), String> {
        let compare = || -> Result<()> {
            let db = self.connect()?;
            let is_sound = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))? == "ok";
            let head: Head = db.query_row("SELECT json FROM head", [], from_json)?;
            if is_sound && head == *state.head() && rows::agree_with(&db, state)? {
                return Ok(());
            }
            Err("it does not agree with the log".into())
        };
        compare().map_err(|why| format!("{}: {why}", self.path.display())).inspect_err(|_| self.discard())
    }

    pub fn is_discarded(&self) -> bool {
        self.is_discarded.load(Ordering::Relaxed)
    }

    /// Whether a state that rests on it needs a whole new one.
    pub fn is_lost(&self) -> bool {
        if !self.path.exists() {
            self.discard();
        }
        self.is_discarded()
    }

    pub fn close_readers(&self) {
        self.readers.lock().clear();
    }

    fn discard(&self) {
        // Only once: later, the file there may be its successor.
        if !self.is_discarded.swap(true, Ordering::Relaxed) {
            self.remove();
        }
    }

    fn remove(&self) {
        self.close_readers();
        // The journal first, so that it is never played into another file.
        for extension in ["db-wal", "db-shm", "db"] {
            _ = fs::remove_file(self.path.with_extension(extension));
        }
    }

    fn version(self: &Arc<Self>, seq: i64) -> Arc<dyn Snapshot> {
        let version = Arc::new(Version { file: Arc::clone(self), seq, stand_in: OnceLock::new() });
        self.versions.lock().push(Arc::downgrade(&version));
        version
    }

    fn oldest_in_use(&self) -> Option<u64> {
        let mut versions = self.versions.lock();
        versions.retain(|version| version.strong_count() > 0);
        versions.iter().find_map(Weak::upgrade).map(|version| version.seq())
    }

    fn connect(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(&self.path, flags)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // The journal's files then stay, so that a reader need not make them on a full disk.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.execute_batch("PRAGMA cache_size = -256")?;
        Ok(db)
    }

    fn read<T>(&self, query: impl Fn(&Connection) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        let spare = self.readers.lock().pop();
        let db = spare.map_or_else(|| self.connect(), Ok)?;
        let found = query(&db)?;
        let mut readers = self.readers.lock();
        if readers.len() < SPARE_READERS {
            readers.push(db);
        }
        Ok(found)
    }
}

impl Version {
    /// It panics only if the log cannot be read either. The call or the job then fails, with nothing decided.
    fn read<T>(&self, query: impl Fn(&Connection) -> rusqlite::Result<T>) -> T {
        if !self.file.is_discarded() {
            match self.file.read(&query) {
                Ok(found) => return found,
                Err(error) => {
                    tracing::warn!(%error, "the snapshot cannot be read, so the log is replayed");
                    self.file.discard();
                }
            }
        }
        let stand_in = self.stand_in.get_or_init(|| Mutex::new(self.rebuild().expect("the log can be read")));
        query(&stand_in.lock()).expect("a database in memory can be read")
    }

    fn rebuild(&self) -> Result<Connection> {
        let state = replay(&Store::open(&self.file.store)?, State::default(), Some(self.seq()))?;
        let mut db = Connection::open_in_memory()?;
        db.execute_batch("PRAGMA temp_store = MEMORY")?;
        let transaction = db.transaction()?;
        create_tables(&transaction)?;
        rows::add(&transaction, &state)?;
        transaction.commit()?;
        Ok(db)
    }
}

impl Snapshot for Version {
    fn seq(&self) -> u64 {
        self.seq as u64
    }

    fn record(&self, id: TaskId) -> Record {
        self.read(|db| queries::record(db, self.seq, id))
    }

    fn tagged(&self, tags: &[Tag], limit: usize) -> Vec<Rank> {
        self.read(|db| queries::tagged(db, self.seq, tags, limit))
    }

    fn search(&self, words: &[String], tags: &[Tag]) -> Vec<Rank> {
        self.read(|db| queries::search(db, self.seq, words, tags))
    }

    fn worked_on_since(&self, time: Time) -> Vec<TaskId> {
        self.read(|db| queries::worked_on_since(db, self.seq, time))
    }
}

fn create_tables(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(rows::SCHEMA)?;
    db.execute_batch(words::SCHEMA)
}
