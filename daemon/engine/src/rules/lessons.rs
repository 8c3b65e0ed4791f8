//! What enters the memory, and what leaves it.

use devrag_proto::limits::{LESSON_BYTES, LESSONS_PER_ATTEMPT};
use devrag_proto::{Age, Change, LessonId, TaskId, Time};

use super::bounds;
use super::draft::{Draft, Ruling};

impl Draft {
    pub(super) fn remember(&mut self, text: &str, lifetime: Option<Age>) -> Ruling {
        self.ensure_supervisor("add a lesson; a worker reports its own with `done`")?;
        bounds::text("the lesson", text)?;
        bounds::at_most("the lesson", text.trim().len(), LESSON_BYTES, "bytes")?;
        self.learn(None, text.trim().to_owned(), lifetime.map(|age| self.now.plus_secs(age.secs)))
    }

    pub(super) fn forget(&mut self, lesson: LessonId) -> Ruling {
        self.ensure_supervisor("forget a lesson")?;
        self.state.lesson(lesson)?;
        self.emit(None, Change::LessonForgotten { lesson })
    }

    /// Work is not refused for the sake of its lessons, so those past the limits are dropped.
    pub(crate) fn propose_lessons(&mut self, id: TaskId, lessons: &[String]) -> Ruling {
        let fitting = lessons.iter().map(|text| text.trim()).filter(|text| (1..=LESSON_BYTES).contains(&text.len()));
        let lessons: Vec<_> = fitting.take(LESSONS_PER_ATTEMPT).map(str::to_owned).collect();
        if lessons == self.state[id].work.lessons() {
            Ok(())
        } else {
            self.emit(id, Change::LessonsProposed { lessons })
        }
    }

    /// Those that the task has proposed, but for any that is known already.
    pub(crate) fn learn_lessons(&mut self, id: TaskId, lifetime_secs: u64) -> Ruling {
        for text in self.state[id].work.lessons().to_vec() {
            if !self.state.lessons(LessonId::FIRST, self.now).any(|known| known.text == text) {
                self.learn(Some(id), text, Some(self.now.plus_secs(lifetime_secs)))?;
            }
        }
        Ok(())
    }

    pub(super) fn forget_lessons_of(&mut self, id: TaskId) -> Ruling {
        let own = self.state.lessons(LessonId::FIRST, self.now).filter(|lesson| lesson.task == Some(id));
        let own: Vec<_> = own.map(|lesson| lesson.id).collect();
        own.into_iter().try_for_each(|lesson| self.emit(None, Change::LessonForgotten { lesson }))
    }

    fn learn(&mut self, task: Option<TaskId>, text: String, expires_at: Option<Time>) -> Ruling {
        self.emit(task, Change::LessonLearned { lesson: self.state.next_lesson_id(), text, expires_at })
    }
}
