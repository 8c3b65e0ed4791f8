//! Narrows a search down to a few tasks. A search also finds part of a word, so it takes two steps: from that part to
//! the words that contain it, by trigrams, and from those to the tasks. Trigrams of all the text would take six times
//! as long to index.

use std::collections::HashSet;

use rusqlite::{Connection, Result};

pub const SCHEMA: &str = "
    CREATE TABLE vocabulary (number INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE) STRICT;
    CREATE VIRTUAL TABLE trigrams USING fts5(
        word, content = vocabulary, content_rowid = number, tokenize = 'trigram case_sensitive 1', columnsize = 0);
    CREATE VIRTUAL TABLE words USING fts5(
        text, content = tasks, content_rowid = entry, tokenize = ascii, detail = none, columnsize = 0);
    CREATE VIRTUAL TABLE indexed_words USING fts5vocab(words, row);
";

/// A part that more words contain does not narrow the search.
const MOST_WORDS: usize = 500;
/// Parts after these are checked only on the tasks that are found.
const MOST_PARTS: usize = 8;
/// FTS5 cuts a longer word off.
const LONGEST_WORD: i64 = 32_768;

/// As FTS5's `ascii` tokenizer splits it.
fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

pub fn gather(text: &str, vocabulary: &mut HashSet<String>) {
    for word in split(text) {
        if !vocabulary.contains(word) {
            vocabulary.insert(word.to_owned());
        }
    }
}

pub fn learn(db: &Connection, words: impl Iterator<Item = String>) -> Result<()> {
    let last: i64 = db.query_row("SELECT coalesce(max(number), 0) FROM vocabulary", [], |row| row.get(0))?;
    let mut words: Vec<_> = words.collect();
    words.sort_unstable();
    let mut add = db.prepare("INSERT OR IGNORE INTO vocabulary (word) VALUES (?)")?;
    words.iter().try_for_each(|word| add.execute([word]).map(drop))?;
    db.execute("INSERT INTO trigrams (rowid, word) SELECT number, word FROM vocabulary WHERE number > ?", [last])
        .map(drop)
}

pub fn index_after(db: &Connection, entry: i64) -> Result<()> {
    db.execute("INSERT INTO words (rowid, text) SELECT entry, text FROM tasks WHERE entry > ?", [entry]).map(drop)
}

pub fn forget_replaced(db: &Connection, oldest: i64) -> Result<()> {
    let replaced = "SELECT 'delete', entry, text FROM tasks INDEXED BY replaced_tasks WHERE until <= ? ORDER BY entry";
    db.execute(&format!("INSERT INTO words (words, rowid, text) {replaced}"), [oldest]).map(drop)
}

pub fn are_all_known(db: &Connection) -> Result<bool> {
    let unknown =
        "SELECT 1 FROM indexed_words WHERE octet_length(term) < ? AND term NOT IN (SELECT word FROM vocabulary)";
    Ok(!db.prepare(unknown)?.exists([LONGEST_WORD])?)
}

pub enum Candidates {
    None,
    /// Those that match this query on `words`.
    Matching(String),
    All,
}

/// The tasks that may contain all of `searched`.
pub fn candidates(db: &Connection, searched: &[String]) -> Result<Candidates> {
    let mut containing = db.prepare_cached("SELECT word FROM trigrams WHERE trigrams MATCH ? LIMIT ?")?;
    let mut clauses = Vec::new();
    let parts = searched.iter().flat_map(|text| split(text)).filter(|part| part.chars().count() >= 3);
    for part in parts.take(MOST_PARTS) {
        // No word has a quote in it.
        let words = containing.query_map((format!("\"{part}\""), MOST_WORDS as i64 + 1), |row| row.get(0))?;
        let words: Vec<String> = words.collect::<Result<_>>()?;
        match words.len() {
            0 => return Ok(Candidates::None),
            1..=MOST_WORDS => clauses.push(format!("(\"{}\")", words.join("\" OR \""))),
            _ => {}
        }
    }
    Ok(if clauses.is_empty() { Candidates::All } else { Candidates::Matching(clauses.join(" AND ")) })
}
