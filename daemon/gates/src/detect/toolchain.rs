//! What one language's files say.

use crate::{Format, Suite};

#[derive(Debug)]
pub struct ProposedCheck {
    pub name: String,
    pub suite: Suite,
    /// Globs, separated by commas.
    pub paths: Option<&'static str>,
}

impl ProposedCheck {
    pub(super) fn new(name: &str, command: impl Into<String>, paths: Option<&'static str>) -> Self {
        Self { name: name.to_owned(), suite: Suite::new(command, Format::ExitCode), paths }
    }
}

#[derive(Default)]
pub(super) struct Toolchain {
    pub(super) name: &'static str,
    pub(super) suite: Option<Suite>,
    pub(super) setup: Option<String>,
    pub(super) checks: Vec<ProposedCheck>,
}
