//! `devrag daemon`: the two commands that never start one.

use clap::Subcommand;
use devrag_link::Shutdown;
use devrag_proto::Result;
use devrag_proto::methods::{DaemonStatus, DaemonStop};
use serde_json::json;

use crate::args::examples;
use crate::outcome::Outcome;
use crate::session::Session;
use crate::view;

const NOT_RUNNING: &str = "No daemon is running. A command that needs one starts it.";

/// Look at the daemon, or stop it
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum DaemonCommand {
    #[command(after_help = examples(&["devrag daemon status"]))]
    Status(DaemonStatus),
    #[command(after_help = examples(&["devrag daemon stop --if-idle"]))]
    Stop(DaemonStop),
}

impl DaemonCommand {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        match self {
            Self::Status(_) => match session.link.daemon_status()? {
                Some(info) => session.present(info, view::setup::daemon),
                None => Ok(session.format.choose(json!({"running": false}), NOT_RUNNING)),
            },
            Self::Stop(params) => {
                let shutdown = session.link.daemon_stop(&params)?;
                let data = json!({"running": shutdown == Shutdown::Busy, "stopped": shutdown == Shutdown::Stopped});
                let text = match shutdown {
                    Shutdown::NotRunning => NOT_RUNNING,
                    Shutdown::Stopped => "The daemon has stopped.",
                    Shutdown::Busy => "The daemon is busy, and was left running.",
                };
                Ok(session.format.choose(data, text))
            }
        }
    }
}
