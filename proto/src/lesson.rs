//! The repository's memory.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, TaskId, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lesson {
    pub id: LessonId,
    pub text: String,
    /// The task that it was learned in; null for one that a person added.
    pub task: Option<TaskId>,
    pub actor: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

impl Lesson {
    pub fn holds_at(&self, time: Time) -> bool {
        self.expires_at.is_none_or(|end| time < end)
    }

    pub fn source(&self) -> String {
        self.task.map_or_else(|| self.actor.clone(), |task| task.to_string())
    }
}

/// `M-1`, `M-2`, …; never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LessonId(pub u32);

impl LessonId {
    pub const FIRST: Self = Self(1);
}

crate::ids::wire_string!(LessonId);

impl FromStr for LessonId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = text.trim().trim_start_matches(['M', 'm']).trim_start_matches('-').parse();
        number
            .map(Self)
            .map_err(|_| ErrorKind::UsageError.because(format!("{text:?} is not a lesson's id such as M-1")))
    }
}

impl fmt::Display for LessonId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "M-{}", self.0)
    }
}
