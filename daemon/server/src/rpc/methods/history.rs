//! Reading and replaying the log.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use devrag_engine::State;
use devrag_proto::methods::{EventPage, Events, Replay, Replayed};
use devrag_proto::{Caller, ErrorKind, Event, Result, limits};
use sha2::{Digest, Sha256};

use crate::files;
use crate::rpc::call::{Call, Peer};
use crate::rpc::daemon::Daemon;

pub fn events(call: &Call, Events { since }: Events) -> Result<EventPage> {
    let latest = call.project.state().seq();
    Ok(EventPage { events: call.project.events(since)?, latest })
}

pub fn replay(daemon: &Arc<Daemon>, peer: &Peer, caller: Caller, Replay { file, until }: Replay) -> Result<Replayed> {
    let state = match file {
        Some(file) => replay_file(&caller.cwd.join(file), until)?,
        None => Call::open(daemon, peer, caller, false)?.project.replay(until)?,
    };
    let mut digest = Sha256::new();
    for record in state.records() {
        digest.update(serde_json::json!(state.task(record.id)?).to_string());
    }
    Ok(Replayed { seq: state.seq(), counts: state.counts(), digest: format!("{:x}", digest.finalize()) })
}

fn replay_file(path: &Path, until: Option<u64>) -> Result<State> {
    let mut reader = BufReader::new(File::open(path).map_err(files::failure(path))?);
    let mut state = State::default();
    for number in 1.. {
        let mut line = String::new();
        let length =
            (&mut reader).take(limits::REQUEST_BYTES as u64).read_line(&mut line).map_err(files::failure(path))?;
        if length == 0 || until.is_some_and(|until| state.seq() >= until) {
            break;
        }
        let bad = |why: String| ErrorKind::UsageError.because(format!("{}:{number}: {why}", path.display()));
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            let event: Event = serde_json::from_str(line).map_err(|error| bad(format!("not an event: {error}")))?;
            state.apply(&event).map_err(|error| bad(error.to_string()))?;
        }
    }
    Ok(state)
}
