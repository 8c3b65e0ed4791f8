//! Reading and replaying the log.

use std::sync::Arc;

use devrag_engine::State;
use devrag_exchange::{Input, read_events};
use devrag_proto::methods::{EventPage, Events, Replay, Replayed};
use devrag_proto::{Caller, Result};
use sha2::{Digest, Sha256};

use crate::rpc::call::{Call, Peer};
use crate::rpc::daemon::Daemon;

pub fn events(call: &Call, Events { since }: Events) -> Result<EventPage> {
    let latest = call.project.state().seq();
    Ok(EventPage { events: call.project.log.events(since)?, latest })
}

pub fn replay(daemon: &Arc<Daemon>, peer: &Peer, caller: Caller, Replay { file, until }: Replay) -> Result<Replayed> {
    let state = match file {
        Some(file) => read_events(&caller.cwd.join(file), &Input::default(), until, drop)?,
        None => Call::open(daemon, peer, caller, false)?.project.log.replay(until)?,
    };
    Ok(Replayed { seq: state.seq(), counts: state.counts(), digest: digest(&state)? })
}

pub fn digest(state: &State) -> Result<String> {
    let mut digest = Sha256::new();
    for record in state.records() {
        _ = serde_json::to_writer(&mut digest, &state.task(record.id)?);
    }
    Ok(format!("{:x}", digest.finalize()))
}
