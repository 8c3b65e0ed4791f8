//! The single writer. It decides all the commands that are waiting, stores them in one transaction, and only then
//! lets anyone see them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use devrag_engine::{Decision, Fact, State, record};
use devrag_process::return_free_memory;
use devrag_proto::{Error, Result, Time};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::store::{Answer, Stamp, Store, StoreError};

const BATCH_COMMANDS: usize = 256;
/// Keeps the journal to a few megabytes.
const COMMITS_PER_CHECKPOINT: u32 = 256;
/// After this much quiet the journal is emptied, so that a copy of the one file is a whole store.
const SETTLE: Duration = Duration::from_secs(1);
/// Timers stand still while the machine sleeps or its clock is set, and leases do not.
const LONGEST_WAIT_FOR_A_LEASE: Duration = Duration::from_secs(60);

type Ruling = Result<(Decision, Option<Answer>)>;
type Rule = Box<dyn FnOnce(&State, Time) -> Ruling + Send>;

struct Job {
    rule: Rule,
    reply: SyncSender<Result<Decision>>,
}

pub struct Writer {
    running: Mutex<Option<(Sender<Job>, JoinHandle<()>)>>,
    file: Arc<StoreFile>,
}

/// What the writer tells its log.
pub(super) struct Hooks {
    /// New events are durable and visible.
    pub on_change: Box<dyn Fn() + Send>,
    /// With whether the writer has come to rest.
    pub on_checkpoint: Box<dyn Fn(bool) + Send>,
}

struct StoreFile {
    path: PathBuf,
    stamp: Mutex<Option<Stamp>>,
    /// SQLite keeps a connection read-only until the file is reopened.
    was_read_only: bool,
}

fn save_stamp(path: &Path) -> Option<Stamp> {
    Stamp::of(path).inspect(|stamp| stamp.save(path))
}

fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

impl Writer {
    pub(super) fn start(state: State, store: Store, hooks: Hooks) -> (Self, watch::Receiver<Arc<State>>) {
        let path = store.path().to_owned();
        let stamp = Mutex::new(save_stamp(&path));
        let file = Arc::new(StoreFile { stamp, was_read_only: !is_writable(&path), path });
        let (published, watcher) = watch::channel(Arc::new(state));
        let (sender, jobs) = mpsc::channel();
        // A daemon that was killed has left its journal.
        let unsettled = store.has_journal();
        let mut writer = WriterThread { store, published, hooks, file: Arc::clone(&file), commits: 0, unsettled };
        // Before the first read, so that it shows no lease that ran out while no daemon was there.
        writer.commit(Vec::new());
        let thread = thread::Builder::new().name("writer".into()).spawn(move || writer.serve(&jobs));
        let thread = thread.expect("a thread can be started");
        (Self { running: Mutex::new(Some((sender, thread))), file }, watcher)
    }

    /// Runs `rule` against the newest state, and returns once what it decided is on disk.
    pub fn submit(&self, rule: impl FnOnce(&State, Time) -> Ruling + Send + 'static) -> Result<Decision> {
        let (reply, answer) = mpsc::sync_channel(1);
        let job = Job { rule: Box::new(rule), reply };
        _ = self.running.lock().as_ref().map(move |(jobs, _)| jobs.send(job));
        answer.recv().unwrap_or_else(|_| Err(StoreError::Closed.into()))
    }

    pub(super) fn stop(&self) {
        let running = self.running.lock().take();
        if let Some((jobs, thread)) = running {
            drop(jobs);
            _ = thread.join();
        }
    }

    /// From now on the file counts as replaced: it is not written to, and the next call opens it afresh.
    pub(super) fn disown_store(&self) {
        *self.file.stamp.lock() = Some(Stamp::default());
    }

    pub(super) fn store_is_in_place(&self) -> bool {
        self.file.is_in_place()
    }
}

impl StoreFile {
    fn is_in_place(&self) -> bool {
        // Only a checkpoint holds this lock for long, and it has just checked the stamp.
        let is_same = self.stamp.try_lock().is_none_or(|known| *known == Stamp::of(&self.path));
        is_same && !(self.was_read_only && is_writable(&self.path))
    }
}

struct WriterThread {
    store: Store,
    published: watch::Sender<Arc<State>>,
    hooks: Hooks,
    file: Arc<StoreFile>,
    commits: u32,
    /// The journal may hold something.
    unsettled: bool,
}

impl WriterThread {
    fn serve(&mut self, jobs: &Receiver<Job>) {
        loop {
            let next = match self.next_timeout() {
                Some(timeout) => jobs.recv_timeout(timeout),
                None => jobs.recv().map_err(Into::into),
            };
            match next {
                Ok(job) => self.commit([job].into_iter().chain(jobs.try_iter()).take(BATCH_COMMANDS).collect()),
                Err(RecvTimeoutError::Timeout) => {
                    self.checkpoint(true);
                    (self.hooks.on_checkpoint)(true);
                    return_free_memory();
                    self.commit(Vec::new());
                }
                Err(RecvTimeoutError::Disconnected) => return self.checkpoint(true),
            }
        }
    }

    fn next_timeout(&self) -> Option<Duration> {
        let lease = self.published.borrow().next_expiry().map(|expiry| match expiry.since(SystemTime::now().into()) {
            // It is overdue because the store could not be written.
            Duration::ZERO => SETTLE,
            wait => wait.min(LONGEST_WAIT_FOR_A_LEASE),
        });
        lease.into_iter().chain(self.unsettled.then_some(SETTLE)).min()
    }

    fn commit(&mut self, jobs: Vec<Job>) {
        let now = SystemTime::now().into();
        let before = self.published.borrow().clone();
        let expiry = record(&before, Fact::TimePassed, now);
        let Decision { events: expired, mut state } = expiry.expect("the daemon may release any lease");

        let (mut outcomes, mut answers, has_jobs) = (Vec::new(), Vec::new(), !jobs.is_empty());
        for Job { rule, reply } in jobs {
            let ruling = catch_unwind(AssertUnwindSafe(|| rule(&state, now)));
            let outcome = match ruling {
                Ok(Ok((decision, answer))) => {
                    state = decision.state.clone();
                    answers.extend(answer);
                    Ok(decision)
                }
                Ok(Err(error)) => Err(error),
                Err(panic) => Err(devrag_runtime::panicked(&panic).into()),
            };
            outcomes.push((outcome, reply));
        }

        let has_news = state.seq() > before.seq() || !answers.is_empty();
        let mut stored = Ok(());
        if has_news {
            let decided = outcomes.iter().flat_map(|(outcome, _)| outcome).flat_map(|decision| &decision.events);
            stored = self.store.append(expired.iter().chain(decided), &answers).map_err(Error::from);
            (self.commits, self.unsettled) = (self.commits + 1, true);
        }
        if stored.is_ok() && has_news {
            self.published.send_replace(Arc::new(state));
            (self.hooks.on_change)();
        } else if stored.is_ok() && has_jobs {
            // It may rest on a new snapshot, which is no news to anyone.
            self.published.send_if_modified(|published| {
                *published = Arc::new(state);
                false
            });
        }
        // Before the replies, so that a caller who frees memory frees this too.
        drop(before);
        for (outcome, reply) in outcomes {
            _ = reply.send(stored.clone().and(outcome));
        }
        if self.commits >= COMMITS_PER_CHECKPOINT {
            self.checkpoint(false);
            (self.hooks.on_checkpoint)(false);
        }
    }

    fn checkpoint(&mut self, empty: bool) {
        let mut known = self.file.stamp.lock();
        if self.unsettled && *known == Stamp::of(&self.file.path) {
            if let Err(error) = self.store.checkpoint(empty) {
                tracing::warn!(%error, "the journal stays as it is");
            }
            *known = save_stamp(&self.file.path);
        }
        self.commits = 0;
        self.unsettled &= !empty;
    }
}
