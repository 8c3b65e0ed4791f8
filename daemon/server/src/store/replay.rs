//! From the log to the state. One thread reads and parses while another applies; each is about half the work.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::thread;

use devrag_engine::{BadEvent, State};
use devrag_proto::Event;

use super::error::{Result, StoreError};
use super::events::{Store, damaged};

const BATCH_EVENTS: usize = 512;
const QUEUED_BATCHES: usize = 4;

/// Applies the events that follow `state`.
pub fn replay(store: &Store, mut state: State, until: Option<u64>) -> Result<State> {
    let (path, since) = (store.path(), state.seq());
    let (sender, batches) = mpsc::sync_channel::<Vec<Event>>(QUEUED_BATCHES);
    // A batch goes back to be freed by the thread that made it, or the two fight over the allocator's lock.
    let (give_back, spent) = mpsc::channel();
    let apply = move || {
        for batch in batches {
            batch.iter().try_for_each(|event| state.apply(event))?;
            _ = give_back.send(batch);
        }
        Ok(state)
    };
    thread::scope(|scope| {
        let applier = scope.spawn(apply);
        let (mut batch, mut left) = (Vec::new(), until.unwrap_or(u64::MAX).saturating_sub(since));
        let read = store.scan(since, |json| {
            if batch.len() == BATCH_EVENTS {
                spent.try_iter().for_each(drop);
                left = if sender.send(std::mem::take(&mut batch)).is_ok() { left } else { 0 };
            }
            if left == 0 {
                return Ok(ControlFlow::Break(()));
            }
            left -= 1;
            batch.push(store.parse(json)?);
            Ok(ControlFlow::Continue(()))
        });
        _ = sender.send(batch);
        drop(sender);
        match applier.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            Ok(state) => read.map(|()| state),
            Err(bad @ BadEvent::Newer(_)) => Err(StoreError::Newer { path: path.to_owned(), why: bad.to_string() }),
            Err(bad) => Err(damaged(path, bad)),
        }
    })
}
