//! The repository's lessons.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Age, Lesson, LessonId};

/// Keep a lesson, for the prompts of the tasks that it bears on
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct MemoryAdd {
    /// A short fact about this repository
    pub text: String,
    /// Forget it after so long, such as 30d [default: never]
    #[arg(long, value_name = "AGE")]
    pub expires: Option<Age>,
}

/// Find the lessons that have any of these words, the best match first
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct MemorySearch {
    /// Words, in any form and order
    pub text: String,
    /// At most this many [default: 20]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

/// List the lessons, oldest first
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryList {}

/// Keep a lesson out of all further prompts and searches
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct MemoryForget {
    /// Such as M-1
    pub id: LessonId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LessonReply {
    pub lesson: Lesson,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lessons {
    pub lessons: Vec<Lesson>,
}
