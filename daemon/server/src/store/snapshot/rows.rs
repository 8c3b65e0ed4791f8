//! The snapshot's tables, and how tasks are written to them.
//!
//! A row holds a task from the snapshot `since` up to the snapshot `until`, so that a reader with an older state is
//! not disturbed by a newer snapshot.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use devrag_engine::{Record, State, Tag};
use devrag_proto::Time;
use rusqlite::types::Type;
use rusqlite::{Connection, Error, Result, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::words;

pub const SCHEMA: &str = "
    CREATE TABLE head (seq INTEGER NOT NULL, build TEXT NOT NULL, last_event TEXT NOT NULL, json TEXT NOT NULL) STRICT;
    CREATE TABLE tasks (
        entry INTEGER PRIMARY KEY, id INTEGER NOT NULL, since INTEGER NOT NULL, until INTEGER,
        is_settled INTEGER NOT NULL, priority INTEGER NOT NULL, worked_at INTEGER, text TEXT NOT NULL) STRICT;
    CREATE INDEX tasks_by_id ON tasks (id);
    CREATE INDEX unsettled_tasks ON tasks (id) WHERE NOT is_settled;
    CREATE INDEX replaced_tasks ON tasks (until) WHERE until IS NOT NULL;
    CREATE INDEX tasks_by_work ON tasks (worked_at) WHERE worked_at IS NOT NULL;
    CREATE TABLE records (entry INTEGER PRIMARY KEY, json TEXT NOT NULL) STRICT;
    CREATE TABLE tags (tag INTEGER, priority INTEGER, id INTEGER, entry INTEGER, PRIMARY KEY (tag, priority, id, entry))
        WITHOUT ROWID, STRICT;
";

/// Distinct words are gathered from so many tasks before they are looked up.
const TASKS_PER_VOCABULARY: usize = 50_000;

/// Adds what has changed since the state's last snapshot.
pub fn add(db: &Connection, state: &State) -> Result<()> {
    let seq = state.seq() as i64;
    let mut end = db.prepare("UPDATE tasks SET until = ? WHERE id = ? AND until IS NULL")?;
    let mut add_task = db.prepare("INSERT INTO tasks VALUES (NULL, ?, ?, NULL, ?, ?, ?, ?)")?;
    let mut add_record = db.prepare("INSERT INTO records VALUES (?, ?)")?;
    let mut add_tag = db.prepare("INSERT INTO tags VALUES (?, ?, ?, ?)")?;
    let last_entry = db.query_row("SELECT coalesce(max(entry), 0) FROM tasks", [], |row| row.get(0))?;
    let (mut vocabulary, mut tags) = (HashSet::new(), Vec::new());
    for (at, record) in state.changed_since_snapshot().enumerate() {
        let (id, priority, text) = (record.id.0, record.spec.priority.get(), record.searched_text());
        end.execute((seq, id))?;
        let entry = add_task.insert(params![id, seq, record.is_settled(), priority, worked_at(record), text])?;
        add_record.execute((entry, to_json(record)?))?;
        tags.extend(record.tags().iter().map(|tag| (number_of(tag), priority, id, entry)));
        words::gather(&text, &mut vocabulary);
        if at % TASKS_PER_VOCABULARY == TASKS_PER_VOCABULARY - 1 {
            words::learn(db, vocabulary.drain())?;
        }
    }
    words::learn(db, vocabulary.drain())?;
    words::index_after(db, last_entry)?;
    // Rows are added fastest in the table's own order.
    tags.sort_unstable();
    tags.into_iter().try_for_each(|tag| add_tag.execute(tag).map(drop))
}

/// Removes the rows that no snapshot from `oldest` on has.
pub fn prune(db: &Connection, oldest: u64) -> Result<()> {
    let mut replaced = db.prepare("SELECT json, entry FROM tasks JOIN records USING (entry) WHERE until <= ?")?;
    let mut remove_tag = db.prepare("DELETE FROM tags WHERE (tag, priority, id, entry) = (?, ?, ?, ?)")?;
    let mut rows = replaced.query([oldest as i64])?;
    while let Some(row) = rows.next()? {
        let (record, entry): (Record, i64) = (from_json(row)?, row.get(1)?);
        for tag in record.tags() {
            remove_tag.execute((number_of(&tag), record.spec.priority.get(), record.id.0, entry))?;
        }
    }
    words::forget_replaced(db, oldest as i64)?;
    db.execute("DELETE FROM records WHERE entry IN (SELECT entry FROM tasks WHERE until <= ?)", [oldest as i64])?;
    db.execute("DELETE FROM tasks WHERE until <= ?", [oldest as i64]).map(drop)
}

/// Whether the newest rows are those that `state` would get.
pub fn agree_with(db: &Connection, state: &State) -> Result<bool> {
    let mut row_of = db.prepare(
        "SELECT json, entry FROM tasks JOIN records USING (entry)
         WHERE id = ? AND until IS NULL AND is_settled = ? AND priority = ? AND worked_at IS ? AND text = ?",
    )?;
    let mut has_tag = db.prepare("SELECT 1 FROM tags WHERE (tag, priority, id, entry) = (?, ?, ?, ?)")?;
    let mut tags = 0;
    for record in state.records() {
        let (id, priority) = (record.id.0, record.spec.priority.get());
        let mut rows = row_of.query((id, record.is_settled(), priority, worked_at(record), record.searched_text()))?;
        let Some(row) = rows.next()? else { return Ok(false) };
        if from_json::<Record>(row)? != *record {
            return Ok(false);
        }
        for tag in record.tags() {
            tags += 1;
            if !has_tag.exists((number_of(&tag), priority, id, row.get::<_, i64>(1)?))? {
                return Ok(false);
            }
        }
    }
    let counts = "SELECT (SELECT count(*) FROM tasks WHERE until IS NULL),
        (SELECT count(*) FROM tags JOIN tasks USING (entry) WHERE until IS NULL)";
    let counts: (u32, i64) = db.query_row(counts, [], |row| row.try_into())?;
    Ok(counts == (state.next_id().0 - 1, tags) && words::are_all_known(db)?)
}

fn worked_at(record: &Record) -> Option<i64> {
    record.worked_at().map(Time::millis)
}

/// The hash is stable within one build, which is all that a snapshot serves.
pub fn number_of(tag: &Tag) -> i64 {
    let mut hasher = DefaultHasher::new();
    tag.hash(&mut hasher);
    hasher.finish() as i64
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::ToSqlConversionFailure(error.into()))
}

/// Of the row's first column.
pub fn from_json<T: DeserializeOwned>(row: &Row) -> Result<T> {
    serde_json::from_str(row.get_ref(0)?.as_str()?)
        .map_err(|error| Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}
