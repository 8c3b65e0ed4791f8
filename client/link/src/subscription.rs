//! The stream of a repository's events.

use std::time::Duration;

use devrag_proto::{ErrorKind, Event, Result};

use crate::connection::{Connection, Fault, QUIET};
use crate::wire::{self, Raw};

/// Events in the order of their `seq`. It ends only with an error: a `DaemonUnavailableError` if the daemon went
/// away, after which a new subscription from the last `seq` misses nothing.
#[derive(Debug)]
pub struct Subscription {
    connection: Connection,
    ended: bool,
}

impl Subscription {
    pub(crate) fn new(connection: Connection) -> Self {
        Self { connection, ended: false }
    }

    /// The next event, or `None` if there is none within `timeout`.
    pub fn next_within(&mut self, timeout: Duration) -> Result<Option<Raw<Event>>> {
        let event = match self.connection.receive_within(timeout) {
            Ok(line) => line.map(|line| wire::notification(&line).map(Raw::new)).transpose(),
            Err(Fault::Final(error)) => Err(error),
            Err(_) => Err(ErrorKind::DaemonUnavailableError.because("the daemon went away")),
        };
        self.ended |= event.is_err();
        event
    }
}

impl Iterator for Subscription {
    type Item = Result<Raw<Event>>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.ended {
            if let Some(item) = self.next_within(QUIET).transpose() {
                return Some(item);
            }
        }
        None
    }
}
