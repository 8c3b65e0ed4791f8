//! The lessons that have not been forgotten.

use std::sync::Arc;

use devrag_proto::{Change, Event, Lesson, LessonId, Time};
use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::State;
use crate::Refusal;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Lessons {
    kept: OrdMap<LessonId, Arc<Lesson>>,
    learned: u32,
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

impl State {
    /// Expired or not.
    pub fn lesson(&self, id: LessonId) -> Result<&Lesson, Refusal> {
        self.head.lessons.kept.get(&id).map(Arc::as_ref).ok_or(Refusal::NoLesson(id))
    }

    /// Those from `first` on that have not expired, oldest first.
    pub fn lessons(&self, first: LessonId, now: Time) -> impl Iterator<Item = &Lesson> {
        self.head.lessons.kept.range(first..).map(|(_, lesson)| &**lesson).filter(move |lesson| lesson.holds_at(now))
    }

    pub fn next_lesson_id(&self) -> LessonId {
        LessonId(self.head.lessons.learned + 1)
    }
}
