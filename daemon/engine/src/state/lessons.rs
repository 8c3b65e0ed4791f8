//! The lessons that have not been forgotten.

use std::sync::Arc;

use devrag_proto::{Change, Event, Lesson, LessonId};
use imbl::OrdMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Lessons {
    pub kept: OrdMap<LessonId, Arc<Lesson>>,
    pub learned: u32,
}

impl Lessons {
    pub(super) fn apply(&mut self, event: &Event) {
        match event.change {
            Change::LessonLearned { lesson: id, ref text, expires_at } => {
                let (text, actor) = (text.clone(), event.actor.clone());
                let lesson = Lesson { id, text, task: event.task, actor, created_at: event.time, expires_at };
                self.kept.insert(id, Arc::new(lesson));
                self.learned = id.0;
            }
            Change::LessonForgotten { lesson } => _ = self.kept.remove(&lesson),
            _ => {}
        }
    }
}
