//! The event log of one open repository: its state, its writer and its readers.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use devrag_engine::{Decision, Refusal, State};
use devrag_jobs::Secrets;
use devrag_proto::{Error, ErrorKind, Event, Lesson, TaskId};
use devrag_runtime::{Journal, Rule};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::lesson_index::LessonIndex;
use super::masking::mask_decision;
use super::replay::replay;
use super::writer::Writer;
use crate::store::{Result, Store};

/// A page of the log ends with the event that passes this size.
const PAGE_BYTES: usize = 1 << 20;
const SPARE_READERS: usize = 8;

pub struct Log {
    pub writer: Writer,
    path: PathBuf,
    secrets: Secrets,
    state: watch::Receiver<Arc<State>>,
    readers: Mutex<Vec<Store>>,
    lessons: Mutex<Option<LessonIndex>>,
}

impl Log {
    /// `on_change` is called once new events are durable and visible.
    pub(super) fn open(store: Store, path: PathBuf, secrets: Secrets, on_change: Box<dyn Fn() + Send>) -> Result<Self> {
        let (writer, state) = Writer::start(replay(&store, &path, None)?, store, path.clone(), on_change);
        Ok(Self { writer, path, secrets, state, readers: Mutex::default(), lessons: Mutex::default() })
    }

    pub(super) fn close(&self) {
        self.writer.stop();
        self.readers.lock().clear();
    }

    /// It closes with the log.
    pub fn watch(&self) -> watch::Receiver<Arc<State>> {
        self.state.clone()
    }

    pub fn read<T>(&self, work: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let spare = self.readers.lock().pop();
        let store = spare.map_or_else(|| Store::open(&self.path), Ok)?;
        let result = work(&store);
        let mut readers = self.readers.lock();
        if readers.len() < SPARE_READERS {
            readers.push(store);
        }
        result
    }

    /// A store that fails takes no more writes.
    pub fn check_store(&self) -> Result<()> {
        self.read(|store| {
            store.check_integrity().inspect_err(|_| {
                store.mark_damaged();
                self.writer.disown_store();
            })
        })
    }

    pub fn changelog(&self, id: TaskId, state: &State) -> Result<Vec<Event>> {
        self.read(|store| store.changelog(id, state.seq()))
    }

    /// The first events after `since`; none only if there are none.
    pub fn events(&self, since: u64) -> Result<Vec<Event>> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        self.read(|store| {
            store.scan(since, |json| {
                events.push(store.parse(json)?);
                bytes += json.len();
                Ok(if bytes < PAGE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })
        })?;
        Ok(events)
    }

    /// The state that the log on disk adds up to.
    pub fn replay(&self, until: Option<u64>) -> Result<State> {
        self.read(|store| replay(store, &self.path, until))
    }
}

impl Journal for Log {
    fn state(&self) -> Arc<State> {
        self.state.borrow().clone()
    }

    fn write(&self, rule: Rule) -> Result<Result<Decision, Refusal>, Error> {
        let (secrets, (refuse, refusal)) = (self.secrets.clone(), mpsc::channel());
        let decision = self.writer.submit(move |state, now| match rule(state, now) {
            Ok(decision) => Ok((mask_decision(&secrets, state, decision)?, None)),
            Err(refusal) => {
                _ = refuse.send(refusal);
                Ok((Decision { events: Vec::new(), state: state.clone() }, None))
            }
        })?;
        Ok(refusal.try_recv().map_or(Ok(decision), Err))
    }

    fn changelog(&self, id: TaskId, state: &State) -> Result<Vec<Event>, Error> {
        Ok(self.changelog(id, state)?)
    }

    fn events(&self, since: u64) -> Result<Vec<Event>, Error> {
        Ok(self.events(since)?)
    }

    fn search_lessons(&self, text: &str, limit: usize) -> Result<Vec<Lesson>, Error> {
        let search = || {
            let mut slot = self.lessons.lock();
            let index = slot.take().map_or_else(LessonIndex::new, Ok)?;
            slot.insert(index).search(&self.state(), text, limit, SystemTime::now().into())
        };
        search().map_err(|error| ErrorKind::StoreError.because(format!("the lessons cannot be searched: {error}")))
    }

    fn is_closed(&self) -> bool {
        self.state.has_changed().is_err()
    }
}
