//! `devrag events`: the log as lines of JSON, with no envelope.

use std::thread;
use std::time::Duration;

use clap::Args;
use devrag_link::Link;
use devrag_proto::methods::Events;
use devrag_proto::{ErrorKind, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::outcome::Outcome;
use crate::terminal::print_json;

/// Lets a daemon that is shutting down finish, before another is started.
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Print the event log, one JSON object a line
#[derive(Debug, Args)]
pub struct EventsArgs {
    /// Only the events after this one
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    since: u64,
    /// Go on printing events as they happen
    #[arg(short, long)]
    follow: bool,
}

impl EventsArgs {
    pub fn run(self, link: &mut Link) -> Result<Outcome> {
        if self.follow { follow(link, self.since) } else { list(link, self.since) }.map(|()| Outcome::streamed())
    }
}

/// An `EventPage` with its events left as they came.
#[derive(Deserialize)]
struct Page {
    events: Vec<Value>,
    latest: u64,
}

fn list(link: &mut Link, mut since: u64) -> Result<()> {
    loop {
        let Page { events, latest } = link.call_raw(&Events { since })?.parse_as()?;
        let exhausted = events.is_empty();
        for event in events {
            since = seq(&event);
            if print_json(event)?.is_break() {
                return Ok(());
            }
        }
        if exhausted || since >= latest {
            return Ok(());
        }
    }
}

fn follow(link: &mut Link, mut since: u64) -> Result<()> {
    loop {
        for event in link.subscribe(since)? {
            let event = match event {
                Err(error) if error.kind == ErrorKind::DaemonUnavailableError => break,
                event => event?.json,
            };
            since = seq(&event);
            if print_json(event)?.is_break() {
                return Ok(());
            }
        }
        thread::sleep(RECONNECT_PAUSE);
    }
}

/// All that is read of an event here, so that those of any version pass through.
fn seq(event: &Value) -> u64 {
    event["seq"].as_u64().expect("every event has a seq")
}
