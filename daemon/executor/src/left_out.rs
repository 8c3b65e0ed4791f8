//! Work that stays out of a task's change, whether its agent ran here or on an executor.

use std::fmt::Display;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// More paths than this are only counted in a message.
const PATHS_NAMED: usize = 20;

/// Why some of the work is left out, and where it is. It is sent by runners, and stored in reservations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    pub message: String,
    /// No agent can put it right.
    pub needs_human: bool,
}

impl From<String> for LeftOut {
    fn from(message: String) -> Self {
        Self { message, needs_human: false }
    }
}

impl LeftOut {
    /// With a line for each path. `None` if there are none.
    pub fn listing(
        mut reasons: impl ExactSizeIterator<Item = (impl AsRef<Path>, impl Display)>,
        needs_human: bool,
    ) -> Option<Self> {
        let named = reasons.by_ref().take(PATHS_NAMED);
        let mut lines: Vec<_> = named.map(|(path, why)| format!("{}: {why}", path.as_ref().display())).collect();
        if reasons.len() > 0 {
            lines.push(format!("(and {} more)", reasons.len()));
        }
        (!lines.is_empty()).then(|| Self { message: lines.join("\n"), needs_human })
    }

    /// Adds where those paths are now.
    pub fn kept_in(self, place: impl Display) -> Self {
        Self {
            message: format!("{}\nThat is left out of the task's change, and kept in {place}.", self.message),
            ..self
        }
    }

    pub(crate) fn join(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        match (first, second) {
            (Some(first), Some(second)) => Some(Self {
                message: format!("{}\n{}", first.message, second.message),
                needs_human: first.needs_human || second.needs_human,
            }),
            (first, second) => first.or(second),
        }
    }
}
