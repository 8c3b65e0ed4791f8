//! The columns of a Backlog.md board, which say what a project's own statuses mean.

use std::path::Path;

use devrag_proto::Status;

use super::record::meaning_of;
use crate::error::{ExchangeError, Result};
use crate::fields::{Fields, folded};
use crate::front_matter;
use crate::input::Input;

const NAMES: [&str; 4] = ["config.yml", "config.yaml", "backlog.config.yml", "backlog/config.yml"];
/// From `backlog/archive/tasks/x.md` up to the project.
const LEVELS: usize = 5;

#[derive(Default)]
pub struct Columns {
    /// Where new tasks go, unless another column is plainly the one for work that is ready.
    start: Option<String>,
    last: Option<String>,
}

impl Columns {
    /// From the nearest config at or above `path` that lists statuses.
    pub fn near(path: &Path) -> Result<Self> {
        let candidates = path.ancestors().take(LEVELS).flat_map(|folder| NAMES.map(|name| folder.join(name)));
        for file in candidates.filter(|file| file.is_file()) {
            // Other programs have a `config.yml` too, which need not be readable.
            let text = Input::default().text(&file).unwrap_or_default();
            if !text.lines().any(|line| line.to_lowercase().starts_with("statuses")) {
                continue;
            }
            let malformed = |error| ExchangeError::Malformed(format!("{}: this is not YAML: {error}", file.display()));
            let mut config = Fields::of(front_matter::parse(&text).map_err(malformed)?);
            let statuses = config.texts("statuses");
            let has_todo = statuses.iter().any(|status| meaning_of(status) == Some(Status::Todo));
            let start = config.word("defaultstatus").or(statuses.first().cloned());
            let start = start.filter(|start| meaning_of(start).is_none() || !has_todo && folded(start) == "backlog");
            let last = statuses.last().filter(|last| meaning_of(last).is_none());
            return Ok(Self { start: start.as_deref().map(key), last: last.map(|last| key(last)) });
        }
        Ok(Self::default())
    }

    /// As a word that every tracker's reader knows, where the board gives it a meaning.
    pub fn translate(&self, status: String) -> String {
        match Some(key(&status)) {
            column if column == self.start => "todo".to_owned(),
            column if column == self.last => "done".to_owned(),
            _ => status,
        }
    }
}

/// A status may be a mere symbol.
fn key(status: &str) -> String {
    Some(folded(status)).filter(|word| !word.is_empty()).unwrap_or_else(|| status.trim().to_owned())
}
