//! The flags that every command takes, and the shape of the help.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{StyledStr, Styles};
use devrag_proto::Role;

use crate::outcome::Format;

// A global flag replaces any argument of the same id, so none is called `key` or `role`.
#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Print one JSON envelope, on one line
    #[arg(long, global = true)]
    pub json: bool,
    /// Act as if started in this directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Who is calling [default: $DEVRAG_ACTOR, then Git's user.name]
    #[arg(long, global = true, value_name = "NAME")]
    pub actor: Option<String>,
    /// The role to act in [default: $DEVRAG_ROLE, then worker in an agent program's shell, else human]
    #[arg(long = "as", global = true, value_name = "ROLE")]
    pub acting_as: Option<Role>,
    /// Make the call safe to repeat: the same key gets the first answer again
    #[arg(long = "key", global = true, value_name = "KEY")]
    pub idempotency_key: Option<String>,
}

impl Globals {
    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { Format::Human }
    }
}

/// The section that ends a command's help.
pub fn examples(lines: &[&str]) -> StyledStr {
    let heading = *Styles::default().get_header();
    let plural = if lines.len() > 1 { "s" } else { "" };
    format!("{heading}Example{plural}:{heading:#}\n  {}", lines.join("\n  ")).into()
}
