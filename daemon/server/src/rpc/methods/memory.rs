//! The repository's lessons.

use std::time::SystemTime;

use devrag_engine::{Command, Decision};
use devrag_proto::methods::{LessonReply, Lessons, MemoryAdd, MemoryForget, MemoryList, MemorySearch};
use devrag_proto::{LessonId, Result};
use devrag_runtime::Journal;

use crate::rpc::call::Call;

const DEFAULT_MATCHES: usize = 20;

pub fn add(call: &Call, MemoryAdd { text, expires }: MemoryAdd) -> Result<LessonReply> {
    call.conclude(Command::Remember { text, lifetime: expires }, |Decision { state, .. }| {
        Ok(LessonReply { lesson: state.lesson(LessonId(state.next_lesson_id().0 - 1))?.clone() })
    })
}

pub fn search(call: &Call, MemorySearch { text, limit }: MemorySearch) -> Result<Lessons> {
    Ok(Lessons { lessons: call.project.log.search_lessons(&text, limit.unwrap_or(DEFAULT_MATCHES))? })
}

pub fn list(call: &Call, MemoryList {}: MemoryList) -> Result<Lessons> {
    Ok(Lessons { lessons: call.project.state().lessons(LessonId::FIRST, SystemTime::now().into()).cloned().collect() })
}

pub fn forget(call: &Call, MemoryForget { id }: MemoryForget) -> Result<LessonReply> {
    let lesson = call.project.state().lesson(id)?.clone();
    call.conclude(Command::Forget(id), move |_| Ok(LessonReply { lesson: lesson.clone() }))
}
