//! Shell completions and man pages, made from the grammar.

use std::path::PathBuf;

use clap::Args;
use clap_complete::Shell;
use devrag_proto::{ErrorKind, Result};
use serde_json::json;

use crate::outcome::{Format, Outcome};

/// Print the completion script for a shell
#[derive(Debug, Args)]
pub struct CompletionsArgs {
    /// Whose syntax
    shell: Shell,
}

/// Write a man page for each command
#[derive(Debug, Args)]
pub struct ManArgs {
    /// The folder to write them to
    dir: PathBuf,
}

impl CompletionsArgs {
    pub fn run(self, mut grammar: clap::Command, format: Format) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut grammar, "devrag", &mut script);
        let script = String::from_utf8_lossy(&script);
        format.choose(json!({"script": script}), script.trim_end())
    }
}

impl ManArgs {
    pub fn run(self, grammar: clap::Command, format: Format) -> Result<Outcome> {
        let written = std::fs::create_dir_all(&self.dir).and_then(|()| clap_mangen::generate_to(grammar, &self.dir));
        written.map_err(|error| {
            ErrorKind::FileError.because(format!("cannot write to {}: {error}", self.dir.display()))
        })?;
        Ok(format.choose(json!({"path": self.dir}), &format!("Wrote the man pages to {}.", self.dir.display())))
    }
}
