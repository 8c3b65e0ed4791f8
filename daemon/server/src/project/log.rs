//! The event log of one open repository: its state, its writer and its readers.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Weak, mpsc};
use std::thread;
use std::time::SystemTime;

use devrag_engine::{Decision, Refusal, State};
use devrag_jobs::Secrets;
use devrag_process::return_free_memory;
use devrag_proto::{Error, ErrorKind, Event, Lesson, TaskId, Time};
use devrag_runtime::{Journal, Rule};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::lesson_index::LessonIndex;
use super::masking::mask_decision;
use super::writer::{Hooks, Writer};
use crate::store::{Answer, Result, SnapshotFile, Store, replay};

/// A page of the log ends with the event that passes this size.
const PAGE_BYTES: usize = 1 << 20;
const SPARE_READERS: usize = 8;
/// A snapshot is taken at the next pause once so many events have followed the last. A start replays them.
const EVENTS_PER_SNAPSHOT: u64 = 500;
/// Or without a pause, after so many.
const MOST_EVENTS_PER_SNAPSHOT: u64 = 100_000;

pub struct Log {
    pub(super) writer: Writer,
    path: PathBuf,
    secrets: Secrets,
    state: watch::Receiver<Arc<State>>,
    readers: Mutex<Vec<Store>>,
    lessons: Mutex<Option<LessonIndex>>,
    /// Locked while a snapshot is taken or checked, and gone once the log is closed.
    snapshot: Mutex<Option<Arc<SnapshotFile>>>,
}

impl Log {
    /// `on_change` is called once new events are durable and visible.
    pub(super) fn open(store: Store, secrets: Secrets, on_change: Box<dyn Fn() + Send>) -> Result<Arc<Self>> {
        let (path, snapshot) = (store.path().to_owned(), SnapshotFile::beside(store.path()));
        let state = replay(&store, snapshot.load(&store), None)?;
        let log = Arc::new_cyclic(|log: &Weak<Self>| {
            let log = log.clone();
            let on_checkpoint = Box::new(move |is_at_rest| {
                if let Some(log) = log.upgrade() {
                    log.snapshot_in_background(if is_at_rest { EVENTS_PER_SNAPSHOT } else { MOST_EVENTS_PER_SNAPSHOT });
                }
            });
            let (writer, state) = Writer::start(state, store, Hooks { on_change, on_checkpoint });
            let (readers, lessons) = Default::default();
            Self { writer, path, secrets, state, readers, lessons, snapshot: Mutex::new(Some(snapshot)) }
        });
        Arc::clone(&log).snapshot_in_background(EVENTS_PER_SNAPSHOT);
        Ok(log)
    }

    pub(super) fn close(&self) {
        self.snapshot_if_due();
        if let Some(snapshot) = self.snapshot.lock().take() {
            snapshot.close_readers();
        }
        self.writer.stop();
        self.readers.lock().clear();
    }

    /// Runs `rule` on the newest state, and returns once its events are on disk, masked, with what `answer` makes of them.
    pub fn submit(
        &self,
        rule: impl FnOnce(&State, Time) -> Result<Decision, Error> + Send + 'static,
        answer: impl FnOnce(&Decision) -> Result<Option<Answer>, Error> + Send + 'static,
    ) -> Result<Decision, Error> {
        let secrets = self.secrets.clone();
        self.writer.submit(move |state, now| {
            let decision = mask_decision(&secrets, state, rule(state, now)?)?;
            answer(&decision).map(|answer| (decision, answer))
        })
    }

    /// Stores a backup's events as they are, if `check` accepts the present state.
    pub fn restore(&self, backup: Decision, check: fn(&State) -> Result<(), Error>) -> Result<(), Error> {
        self.writer.submit(move |present, _| check(present).map(|()| (backup, None))).map(drop)
    }

    fn snapshot_in_background(self: Arc<Self>, least_events: u64) {
        let is_due = |file: &Arc<SnapshotFile>| self.is_snapshot_due(file, least_events);
        if self.snapshot.try_lock().is_some_and(|file| file.as_ref().is_some_and(is_due)) {
            _ = thread::Builder::new().name("snapshot".into()).spawn(move || self.snapshot_if_due());
        }
    }

    fn is_snapshot_due(&self, file: &SnapshotFile, least_events: u64) -> bool {
        let state = self.state();
        let is_lost = state.snapshot_seq() > 0 && file.is_lost();
        (is_lost || state.seq() - state.snapshot_seq() >= least_events) && self.writer.store_is_in_place()
    }

    /// Takes a snapshot, and lets the settled tasks go from memory. Without one, all works, only more slowly.
    pub fn snapshot_if_due(&self) {
        let mut file = self.snapshot.lock();
        if let Some(file) = file.as_mut().filter(|file| self.is_snapshot_due(file, EVENTS_PER_SNAPSHOT)) {
            if let Err(error) = self.take_snapshot(file) {
                tracing::warn!(%error, "no snapshot is taken");
            }
            return_free_memory();
        }
    }

    fn take_snapshot(&self, file: &mut Arc<SnapshotFile>) -> Result<(), Box<dyn std::error::Error>> {
        let taken = self.state();
        let snapshot = if file.is_discarded() {
            let successor = SnapshotFile::beside(&self.path);
            let snapshot = successor.write(&self.replay(Some(taken.seq()))?)?;
            *file = successor;
            snapshot
        } else {
            file.write(&taken)?
        };
        self.writer.submit(move |state, _| Ok((Decision::empty(&state.with_snapshot(snapshot, &taken)), None)))?;
        Ok(())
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

    /// Checks the store, the snapshot and the live state against each other. Returns how many events there are.
    pub fn check(&self) -> Result<u64, Error> {
        self.read(|store| {
            // A store that fails takes no more writes.
            store.check_integrity().inspect_err(|_| {
                store.mark_damaged();
                self.writer.disown_store();
            })
        })?;
        let stale = |why: String| {
            ErrorKind::StoreError
                .because(why)
                .hint("nothing is lost: after `devrag daemon stop`, all is rebuilt from the log")
        };
        self.snapshot_if_due();
        let (file, live) = (self.snapshot.lock(), self.state());
        let replayed = self.replay(Some(live.snapshot_seq()))?;
        if let Some(file) = file.as_ref().filter(|_| live.snapshot_seq() > 0) {
            file.check(&replayed).map_err(stale)?;
        }
        if self.read(|store| replay(store, replayed, Some(live.seq())))? != *live {
            return Err(stale("the log does not add up to the daemon's state".into()));
        }
        Ok(live.seq())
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
        self.read(|store| replay(store, State::default(), until))
    }
}

impl Journal for Log {
    fn state(&self) -> Arc<State> {
        // A copy, so that what the caller reads from the snapshot is freed with it.
        Arc::new(State::clone(&self.state.borrow()))
    }

    fn write(&self, rule: Rule) -> Result<Result<Decision, Refusal>, Error> {
        let (refuse, refusal) = mpsc::channel();
        let rule = move |state: &State, now| {
            Ok(rule(state, now).unwrap_or_else(|refusal| {
                _ = refuse.send(refusal);
                Decision::empty(state)
            }))
        };
        let decision = self.submit(rule, |_| Ok(None))?;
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
