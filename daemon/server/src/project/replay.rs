//! From the log to the state. One thread reads and parses while another applies; each is about half the work.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use devrag_engine::{BadEvent, State};
use devrag_proto::Event;

use crate::store::{self, Result, Store, StoreError};

const BATCH_EVENTS: usize = 512;
const QUEUED_BATCHES: usize = 4;

pub(super) fn replay(store: &Store, path: &Path, until: Option<u64>) -> Result<State> {
    let (sender, batches) = mpsc::sync_channel::<Vec<Event>>(QUEUED_BATCHES);
    // A batch goes back to be freed by the thread that made it, or the two fight over the allocator's lock.
    let (give_back, spent) = mpsc::channel();
    let apply = move || {
        let mut state = State::default();
        for batch in batches {
            batch.iter().try_for_each(|event| state.apply(event))?;
            _ = give_back.send(batch);
        }
        Ok(state)
    };
    thread::scope(|scope| {
        let applier = scope.spawn(apply);
        let (mut batch, mut left) = (Vec::new(), until.unwrap_or(u64::MAX));
        let read = store.scan(0, |json| {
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
            Err(bad) => Err(store::damaged(path, bad)),
        }
    })
}
