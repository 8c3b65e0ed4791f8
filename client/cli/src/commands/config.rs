//! `devrag config`.

use clap::Subcommand;
use devrag_proto::Result;
use devrag_proto::methods::{ConfigGet, ConfigList, ConfigSet, ConfigUnset};

use crate::args::examples;
use crate::outcome::Outcome;
use crate::session::Session;
use crate::view::setup;

/// Read and change settings
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ConfigCommand {
    #[command(after_help = examples(&["devrag config get repo.base_branch"]))]
    Get(ConfigGet),
    #[command(after_help = examples(&[
        "devrag config set test.command 'cargo test'",
        "devrag config set --global run.max_attempts 5",
    ]))]
    Set(ConfigSet),
    #[command(after_help = examples(&["devrag config unset agent.manager"]))]
    Unset(ConfigUnset),
    #[command(alias = "ls", after_help = examples(&["devrag config list"]))]
    List(ConfigList),
}

impl ConfigCommand {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        match self {
            Self::Get(params) => session.ask(&params, setup::bare_value),
            Self::Set(params) => session.ask(&params, setup::setting),
            Self::Unset(params) => session.ask(&params, setup::setting),
            Self::List(params) => session.ask(&params, setup::settings),
        }
    }
}
