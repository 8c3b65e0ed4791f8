//! What the engine asks of the snapshot that was taken at `seq`.

use devrag_engine::{Rank, Record, Tag};
use devrag_proto::{Priority, TaskId, Time};
use rusqlite::{Connection, Error, Result, Row, ToSql};

use super::rows::{from_json, number_of, to_json};
use super::words::{Candidates, candidates};

/// Each query has the `seq` as its first parameter.
const IS_IN_SNAPSHOT: &str = "since <= ?1 AND (until IS NULL OR until > ?1)";
/// The second is a JSON array of tags.
const HAS_ALL_TAGS: &str = "NOT EXISTS (SELECT 1 FROM json_each(?2) AS wanted WHERE NOT EXISTS (SELECT 1 FROM tags
    WHERE (tag, tags.priority, tags.id, tags.entry) = (wanted.value, tasks.priority, tasks.id, tasks.entry)))";

pub fn record(db: &Connection, seq: i64, id: TaskId) -> Result<Record> {
    let query = format!("SELECT json FROM tasks JOIN records USING (entry) WHERE {IS_IN_SNAPSHOT} AND id = ?2");
    db.prepare_cached(&query)?.query_row((seq, id.0), from_json)
}

pub fn unsettled(db: &Connection, seq: i64) -> Result<Vec<Record>> {
    let tables = "tasks INDEXED BY unsettled_tasks CROSS JOIN records USING (entry)";
    let query = format!("SELECT json FROM {tables} WHERE {IS_IN_SNAPSHOT} AND NOT is_settled");
    db.prepare(&query)?.query_map([seq], from_json)?.collect()
}

pub fn tagged(db: &Connection, seq: i64, tags: &[Tag], limit: usize) -> Result<Vec<Rank>> {
    let query = format!(
        "SELECT first.priority, first.id FROM tags AS first CROSS JOIN tasks USING (entry)
         WHERE first.tag = ?3 AND {IS_IN_SNAPSHOT} AND (?2 = '[]' OR {HAS_ALL_TAGS})
         ORDER BY first.priority, first.id LIMIT ?4"
    );
    let params = (seq, numbers(&tags[1..])?, number_of(&tags[0]), i64::try_from(limit).unwrap_or(i64::MAX));
    db.prepare_cached(&query)?.query_map(params, rank)?.collect()
}

pub fn search(db: &Connection, seq: i64, words: &[String], tags: &[Tag]) -> Result<Vec<Rank>> {
    let (tags, matching) = (numbers(tags)?, candidates(db, words)?);
    let (tables, params): (_, &[&dyn ToSql]) = match &matching {
        Candidates::None => return Ok(Vec::new()),
        Candidates::Matching(query) => ("words(?3) CROSS JOIN tasks ON entry = words.rowid", &[&seq, &tags, query]),
        Candidates::All => ("tasks", &[&seq, &tags]),
    };
    let mut statement = db.prepare_cached(&format!(
        "SELECT priority, id, tasks.text FROM {tables}
         WHERE {IS_IN_SNAPSHOT} AND (?2 = '[]' OR NOT is_settled OR {HAS_ALL_TAGS})"
    ))?;
    let (mut rows, mut ranks) = (statement.query(params)?, Vec::new());
    while let Some(row) = rows.next()? {
        let text = row.get_ref(2)?.as_str()?;
        if words.iter().all(|word| text.contains(word)) {
            ranks.push(rank(row)?);
        }
    }
    Ok(ranks)
}

pub fn worked_on_since(db: &Connection, seq: i64, time: Time) -> Result<Vec<TaskId>> {
    let query = format!("SELECT id FROM tasks INDEXED BY tasks_by_work WHERE {IS_IN_SNAPSHOT} AND worked_at >= ?2");
    db.prepare_cached(&query)?.query_map((seq, time.millis()), |row| row.get(0).map(TaskId))?.collect()
}

fn numbers(tags: &[Tag]) -> Result<String> {
    to_json(&tags.iter().map(number_of).collect::<Vec<_>>())
}

fn rank(row: &Row) -> Result<Rank> {
    let priority: u8 = row.get(0)?;
    let priority = Priority::try_from(priority).map_err(|_| Error::IntegralValueOutOfRange(0, priority.into()))?;
    Ok((priority, TaskId(row.get(1)?)))
}
