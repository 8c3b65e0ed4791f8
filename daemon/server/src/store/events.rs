//! The event log: an append-only SQLite table, and the answers that idempotency keys repeat.

use std::fs::{self, File};
use std::ops::ControlFlow;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devrag_proto::{Event, TaskId, limits};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params};

use super::error::{Result, StoreError};
use super::stamp::Stamp;

pub const FILE: &str = "store.db";
/// Kept in SQLite's `user_version`.
const FORMAT_VERSION: u32 = 1;
/// "dvrg"
const APPLICATION_ID: u32 = 0x6476_7267;
/// For someone's `sqlite3` shell; among daemons the repository's lock decides.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// The extension of an empty file beside a store that was found damaged.
const DAMAGE_MARK: &str = "db-damaged";

const SCHEMA: &str = "
    CREATE TABLE meta (id TEXT NOT NULL) STRICT;
    INSERT INTO meta VALUES (lower(hex(randomblob(8))));
    CREATE TABLE events (seq INTEGER PRIMARY KEY, task INTEGER, json TEXT NOT NULL) STRICT;
    CREATE INDEX events_by_task ON events (task);
    CREATE TRIGGER no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
    CREATE TRIGGER no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
    CREATE TABLE answers (key TEXT PRIMARY KEY, request TEXT NOT NULL, reply TEXT NOT NULL) STRICT;
";

/// One connection.
#[derive(Debug)]
pub struct Store {
    db: Connection,
    path: PathBuf,
}

/// What a call with an idempotency key was told.
#[derive(Debug)]
pub struct Answer {
    pub key: String,
    /// A digest of the request.
    pub request: String,
    pub reply: String,
}

impl Store {
    /// Built aside and then moved in, so that a store is whole or absent.
    pub fn create(path: &Path) -> Result<()> {
        let draft = path.with_extension("new");
        let build = || -> Result<(), Box<dyn std::error::Error>> {
            // What failing tests print is in it, and may hold secrets.
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
            let db = Connection::open(&draft)?;
            db.execute_batch(&format!(
                "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};
                 BEGIN; {SCHEMA} COMMIT; PRAGMA journal_mode = WAL;"
            ))?;
            db.close().map_err(|(_, error)| error)?;
            // The journal of a store that was deleted would be played into this one.
            for suffix in ["db-wal", "db-shm"] {
                _ = fs::remove_file(path.with_extension(suffix));
            }
            fs::rename(&draft, path)?;
            Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
        };
        build().map_err(|error| StoreError::Create { path: path.to_owned(), why: error.to_string() })
    }

    pub fn open(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(path, flags).map_err(|error| failure(path, &error))?;
        let store = Self { db, path: path.to_owned() };
        let (application, version): (u32, u32) = store.with(|db| {
            // By the time we close, the file at this path may be another store. Only `checkpoint` writes to it.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            // Or SQLite plans a query again for each new value of its parameters.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            // The kernel caches the file already, so each connection keeps only 256 KiB of it.
            db.execute_batch("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -256;")?;
            db.query_row("SELECT * FROM pragma_application_id, pragma_user_version", [], |row| row.try_into())
        })?;
        if application != APPLICATION_ID {
            return Err(damaged(path, "it is not a devrag store"));
        }
        if version > FORMAT_VERSION {
            let why = format!("it has format {version}, and this devrag reads {FORMAT_VERSION}");
            return Err(StoreError::Newer { path: path.to_owned(), why });
        }
        Ok(store)
    }

    /// As `open`, for the connection that writes. SQLite plays a journal into whatever file it finds beside it, so
    /// where that file is not as we left it, or after damage was found, all is checked before anything is written.
    pub fn open_checked(path: &Path) -> Result<Self> {
        let own_last_event = has_journal(path).then(|| last_event_without_journal(path));
        let store = Self::open(path)?;
        if own_last_event.is_some() && !Stamp::is_as_saved(path) || path.with_extension(DAMAGE_MARK).exists() {
            store.check_integrity()?;
            _ = fs::remove_file(path.with_extension(DAMAGE_MARK));
        }
        if let Some((seq, json)) = own_last_event.flatten()
            && store.event_json(seq as u64)? != Some(json)
        {
            return Err(damaged(path, "its journal takes back events that it holds"));
        }
        Ok(store)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_journal(&self) -> bool {
        has_journal(&self.path)
    }

    pub fn event_json(&self, seq: u64) -> Result<Option<String>> {
        self.with(|db| db.query_row("SELECT json FROM events WHERE seq = ?", [seq as i64], |row| row.get(0)).optional())
    }

    /// Has the next `open_checked` check it, and so refuse it.
    pub fn mark_damaged(&self) {
        _ = File::create(self.path.with_extension(DAMAGE_MARK));
    }

    /// Tells this store from any that was at its path before.
    pub fn id(&self) -> Result<String> {
        self.with(|db| db.query_row("SELECT id FROM meta", [], |row| row.get(0)))
    }

    /// All or nothing, and on disk when it returns.
    pub fn append<'a>(&self, events: impl Iterator<Item = &'a Event>, answers: &[Answer]) -> Result<()> {
        self.with(|db| {
            let transaction = db.unchecked_transaction()?;
            let mut insert = db.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?;
            for event in events {
                let json =
                    serde_json::to_string(event).map_err(|it| rusqlite::Error::ToSqlConversionFailure(it.into()))?;
                insert.execute(params![event.seq as i64, event.task.map(|id| id.0), json])?;
            }
            for Answer { key, request, reply } in answers {
                db.prepare_cached("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)")?.execute([key, request, reply])?;
                db.prepare_cached("DELETE FROM answers WHERE rowid <= last_insert_rowid() - ?")?
                    .execute([limits::KEYS_KEPT])?;
            }
            transaction.commit()
        })
    }

    /// Visits the events after `since`, oldest first, each as JSON.
    pub fn scan(&self, since: u64, visit: impl FnMut(&str) -> Result<ControlFlow<()>>) -> Result<()> {
        self.each(
            "SELECT json FROM events WHERE seq > ? ORDER BY seq",
            [i64::try_from(since).unwrap_or(i64::MAX)],
            visit,
        )
    }

    pub fn changelog(&self, task: TaskId, until: u64) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.each(
            "SELECT json FROM events WHERE task = ? AND seq <= ? ORDER BY seq",
            (task.0, until as i64),
            |json| {
                events.push(self.parse(json)?);
                Ok(ControlFlow::Continue(()))
            },
        )?;
        Ok(events)
    }

    pub fn parse(&self, json: &str) -> Result<Event> {
        serde_json::from_str(json).map_err(|error| damaged(&self.path, format!("an event cannot be read: {error}")))
    }

    pub fn answer(&self, key: &str) -> Result<Option<Answer>> {
        self.with(|db| {
            let read = |row: &rusqlite::Row| Ok(Answer { key: key.into(), request: row.get(0)?, reply: row.get(1)? });
            db.prepare_cached("SELECT request, reply FROM answers WHERE key = ?")?.query_row([key], read).optional()
        })
    }

    /// Moves what the journal holds into the main file. With `empty`, that file is then the whole store.
    pub fn checkpoint(&self, empty: bool) -> Result<()> {
        let mode = if empty { "TRUNCATE" } else { "PASSIVE" };
        self.with(|db| {
            // A long read, such as an export, must not hold the writer up; a later checkpoint does the rest.
            db.busy_timeout(Duration::ZERO)?;
            let done = db.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |_| Ok(()));
            db.busy_timeout(BUSY_TIMEOUT).and(done)
        })
    }

    pub fn check_integrity(&self) -> Result<()> {
        match self.with(|db| db.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0)))? {
            report if report == "ok" => Ok(()),
            report => Err(damaged(&self.path, report)),
        }
    }

    fn each(
        &self,
        query: &str,
        params: impl rusqlite::Params,
        mut visit: impl FnMut(&str) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.with(|db| {
            let mut statement = db.prepare_cached(query)?;
            let mut rows = statement.query(params)?;
            while let Some(row) = rows.next()? {
                match visit(row.get_ref(0)?.as_str()?) {
                    Ok(ControlFlow::Continue(())) => {}
                    end => return Ok(end.map(drop)),
                }
            }
            Ok(Ok(()))
        })?
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.db).map_err(|error| failure(&self.path, &error))
    }
}

fn has_journal(path: &Path) -> bool {
    path.with_extension("db-wal").metadata().is_ok_and(|journal| journal.len() > 0)
}

/// `None` also where the file alone makes no sense, as when a checkpoint was cut short.
fn last_event_without_journal(path: &Path) -> Option<(i64, String)> {
    let path =
        percent_encoding::percent_encode(path.as_os_str().as_encoded_bytes(), percent_encoding::NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = Connection::open_with_flags(format!("file:{path}?immutable=1"), flags).ok()?;
    let (seq, json): (i64, String) =
        db.query_row("SELECT seq, json FROM events ORDER BY seq DESC LIMIT 1", [], |row| row.try_into()).ok()?;
    serde_json::from_str::<Event>(&json).is_ok().then_some((seq, json))
}

fn failure(path: &Path, error: &rusqlite::Error) -> StoreError {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => damaged(path, error),
        Some(_) => StoreError::Unusable { path: path.to_owned(), why: error.to_string() },
    }
}

pub fn damaged(path: &Path, why: impl ToString) -> StoreError {
    StoreError::Damaged { path: path.to_owned(), why: why.to_string(), has_journal: has_journal(path) }
}
