//! Gets one request answered on one socket, sending it again only where that cannot do it twice.

use std::path::Path;
use std::thread;
use std::time::Duration;

use devrag_proto::{Env, Error, ErrorKind, Result};
use serde_json::Value;

use crate::connection::{Connection, Fault};
use crate::launch;
use crate::wire::{self, Request};

/// The pause before each try. Together they outlast a daemon that is on its way out.
const PAUSES_MILLIS: [u64; 10] = [0, 0, 10, 30, 100, 250, 500, 1_000, 2_000, 3_000];

pub struct Answer {
    pub result: Value,
    /// Still open, for whatever follows the result.
    pub connection: Connection,
}

/// `None` if no daemon listens there.
pub fn to_running(socket: &Path, request: &Request) -> Result<Option<Answer>> {
    for () in tries() {
        match exchange(socket, request) {
            Ok(answer) => return Ok(Some(answer)),
            Err(Fault::Absent) => return Ok(None),
            Err(Fault::Unread) => {}
            Err(Fault::Unanswered) if request.repeatable => {}
            Err(Fault::Unanswered) => return Err(outcome_unknown()),
            Err(Fault::Final(error)) => return Err(error),
        }
    }
    Err(ErrorKind::DaemonUnavailableError.because(format!("the daemon on {} keeps hanging up", socket.display())))
}

/// Starts a daemon if none listens there.
pub fn starting(socket: &Path, env: &Env, request: &Request) -> Result<Answer> {
    let mut last_words = None;
    for () in tries() {
        if let Some(answer) = to_running(socket, request)? {
            return Ok(answer);
        }
        if let Some(words) = last_words {
            return Err(launch::failure(words));
        }
        last_words = launch::start(socket, env)?;
    }
    Err(launch::failure(format!("nothing listens on {}", socket.display())))
}

fn tries() -> impl Iterator<Item = ()> {
    PAUSES_MILLIS.into_iter().map(|millis| thread::sleep(Duration::from_millis(millis)))
}

fn exchange(socket: &Path, request: &Request) -> Result<Answer, Fault> {
    let mut connection = Connection::open(socket)?;
    connection.send(request)?;
    let result = wire::response(&connection.receive()?)?;
    Ok(Answer { result, connection })
}

fn outcome_unknown() -> Error {
    ErrorKind::DaemonUnavailableError
        .because("the daemon went away before it answered, so the call may have taken effect")
        .hint("look before you repeat it; a call with `--key KEY` is always safe to repeat")
}
