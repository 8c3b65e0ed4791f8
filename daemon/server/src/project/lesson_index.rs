//! Full-text search of the lessons. The log is their only store, so the index is in memory, and is built when first used.

use std::collections::HashSet;

use devrag_engine::State;
use devrag_proto::{Lesson, LessonId, Time};
use rusqlite::Connection;

/// Of a longer text, only the first so many words are looked for.
const QUERY_WORDS: usize = 200;
/// Nearly every task and lesson has some of these.
const STOP_WORDS: &str = "a add also an and any are as at be but by can do does each for from has have how if in into is it \
    its make may must new no not of on one only or should so than that the their then there these this to use was we what \
    when where which will with you";

pub struct LessonIndex {
    db: Connection,
    /// The first that it does not have yet.
    next: LessonId,
}

impl LessonIndex {
    pub fn new() -> rusqlite::Result<Self> {
        let db = Connection::open_in_memory()?;
        db.execute_batch("CREATE VIRTUAL TABLE lessons USING fts5(text, content = '', tokenize = 'porter unicode61')")?;
        Ok(Self { db, next: LessonId::FIRST })
    }

    pub fn search(&mut self, state: &State, text: &str, limit: usize, now: Time) -> rusqlite::Result<Vec<Lesson>> {
        let transaction = self.db.transaction()?;
        for lesson in state.lessons(self.next, now) {
            transaction
                .prepare_cached("INSERT INTO lessons (rowid, text) VALUES (?, ?)")?
                .execute((lesson.id.0, &lesson.text))?;
        }
        transaction.commit()?;
        self.next = self.next.max(state.next_lesson_id());

        let Some(query) = any_word_of(text) else { return Ok(Vec::new()) };
        let mut statement =
            self.db.prepare_cached("SELECT rowid FROM lessons WHERE lessons MATCH ? ORDER BY rank, rowid DESC")?;
        let ids =
            statement.query_map([query], |row| row.get(0).map(LessonId))?.collect::<rusqlite::Result<Vec<_>>>()?;
        let lessons = ids.into_iter().filter_map(|id| state.lesson(id).ok()).filter(|lesson| lesson.holds_at(now));
        Ok(lessons.take(limit).cloned().collect())
    }
}

/// Each word is quoted, so that none is FTS5's syntax.
fn any_word_of(text: &str) -> Option<String> {
    let (text, mut seen) = (text.to_lowercase(), STOP_WORDS.split_whitespace().collect::<HashSet<_>>());
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && seen.insert(word));
    words.take(QUERY_WORDS).map(|word| format!("\"{word}\"")).reduce(|query, word| query + " OR " + &word)
}
