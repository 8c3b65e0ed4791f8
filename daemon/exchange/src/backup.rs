//! A backup is the log, one event a line, after a line that says how many follow.

use std::ops::ControlFlow;
use std::path::Path;

use devrag_engine::State;
use devrag_proto::Event;
use devrag_proto::methods::BackupHeader;

use super::input::{Input, json_fault};
use crate::error::{ExchangeError, Result};

pub struct Backup {
    pub events: Vec<Event>,
    pub state: State,
}

impl Backup {
    pub fn read(path: &Path, input: &Input) -> Result<Self> {
        let mut events = Vec::new();
        let state = read_events(path, input, None, |event| events.push(event))?;
        Ok(Self { events, state })
    }
}

/// The state that a backup, or plain `events` output, adds up to.
pub fn read_events(path: &Path, input: &Input, until: Option<u64>, mut keep: impl FnMut(Event)) -> Result<State> {
    let (mut state, mut promised) = (State::default(), None);
    let bad = |line: usize, why: String| ExchangeError::Malformed(format!("{}:{line}: {why}", path.display()));
    let mut last = 0;
    input.lines(path, |number, line| {
        last = number;
        if until.is_some_and(|until| state.seq() >= until) {
            promised = None;
            return Ok(ControlFlow::Break(()));
        }
        if let Some(header) = (state.seq() == 0).then(|| serde_json::from_str::<BackupHeader>(line).ok()).flatten() {
            if header.devrag_backup > BackupHeader::VERSION {
                return Err(bad(number, "this backup comes from a newer version of devrag".into()));
            }
            promised = Some(header.events);
        } else if !line.trim().is_empty() {
            let event = serde_json::from_str(line)
                .map_err(|error| bad(number, format!("not an event: {}", json_fault(&error))))?;
            state.apply(&event).map_err(|error| bad(number, error.to_string()))?;
            keep(event);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    match promised {
        Some(count) if count > state.seq() => {
            Err(bad(last, format!("it is cut off after {} of {count} events", state.seq())))
        }
        _ => Ok(state),
    }
}
