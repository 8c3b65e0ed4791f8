//! The single writer. It decides all the commands that are waiting, stores them in one transaction, and only then
//! lets anyone see them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use devrag_engine::{Decision, Fact, State, record};
use devrag_proto::{Error, Result, Time};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::store::{Answer, Store, StoreError};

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

/// Between our checkpoints the main file does not change, so any change means that it was replaced.
struct StoreFile {
    path: PathBuf,
    stamp: Mutex<Option<Stamp>>,
    /// SQLite then stays so until it is opened again.
    was_read_only: bool,
}

type Stamp = (u64, u64, SystemTime);

fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some((file.ino(), file.len(), file.modified().ok()?))
}

fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

impl Writer {
    pub(super) fn start(
        state: State,
        store: Store,
        path: PathBuf,
        on_change: Box<dyn Fn() + Send>,
    ) -> (Self, watch::Receiver<Arc<State>>) {
        let file = Arc::new(StoreFile { stamp: Mutex::new(stamp(&path)), was_read_only: !is_writable(&path), path });
        let (published, watcher) = watch::channel(Arc::new(state));
        let (sender, jobs) = mpsc::channel();
        let mut writer =
            WriterThread { store, published, on_change, file: Arc::clone(&file), commits: 0, unsettled: false };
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
        *self.file.stamp.lock() = Some((0, 0, SystemTime::UNIX_EPOCH));
    }

    pub(super) fn store_is_in_place(&self) -> bool {
        self.file.is_in_place()
    }
}

impl StoreFile {
    fn is_in_place(&self) -> bool {
        // It is locked only during a checkpoint, which has just looked.
        let is_same = self.stamp.try_lock().is_none_or(|known| *known == stamp(&self.path));
        is_same && !(self.was_read_only && is_writable(&self.path))
    }
}

/// glibc otherwise keeps what an import or a burst has freed.
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "it takes no pointer, and may be called at any time")]
    unsafe {
        nix::libc::malloc_trim(0);
    }
}

struct WriterThread {
    store: Store,
    published: watch::Sender<Arc<State>>,
    on_change: Box<dyn Fn() + Send>,
    file: Arc<StoreFile>,
    commits: u32,
    /// The journal may hold something.
    unsettled: bool,
}

impl WriterThread {
    fn serve(&mut self, jobs: &Receiver<Job>) {
        loop {
            let next = match self.patience() {
                Some(patience) => jobs.recv_timeout(patience),
                None => jobs.recv().map_err(Into::into),
            };
            match next {
                Ok(job) => self.commit([job].into_iter().chain(jobs.try_iter()).take(BATCH_COMMANDS).collect()),
                Err(RecvTimeoutError::Timeout) => {
                    self.checkpoint(true);
                    return_free_memory();
                    self.commit(Vec::new());
                }
                Err(RecvTimeoutError::Disconnected) => return self.checkpoint(true),
            }
        }
    }

    fn patience(&self) -> Option<Duration> {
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

        let (mut outcomes, mut answers) = (Vec::new(), Vec::new());
        for Job { rule, reply } in jobs {
            let ruling = catch_unwind(AssertUnwindSafe(|| rule(&state, now)));
            let outcome = ruling.unwrap_or_else(|panic| Err(devrag_runtime::panicked(&panic).into())).map(
                |(decision, answer)| {
                    state = decision.state.clone();
                    answers.extend(answer);
                    decision
                },
            );
            outcomes.push((outcome, reply));
        }

        let mut stored = Ok(());
        if state.seq() > before.seq() || !answers.is_empty() {
            let decided = outcomes.iter().flat_map(|(outcome, _)| outcome).flat_map(|decision| &decision.events);
            stored = self.store.append(expired.iter().chain(decided), &answers).map_err(Error::from);
            (self.commits, self.unsettled) = (self.commits + 1, true);
            if stored.is_ok() {
                self.published.send_replace(Arc::new(state));
                (self.on_change)();
            }
        }
        for (outcome, reply) in outcomes {
            _ = reply.send(stored.clone().and(outcome));
        }
        if self.commits >= COMMITS_PER_CHECKPOINT {
            self.checkpoint(false);
        }
    }

    fn checkpoint(&mut self, empty: bool) {
        let mut known = self.file.stamp.lock();
        if self.unsettled && *known == stamp(&self.file.path) {
            if let Err(error) = self.store.checkpoint(empty) {
                tracing::warn!(%error, "the journal stays as it is");
            }
            *known = stamp(&self.file.path);
        }
        self.commits = 0;
        self.unsettled &= !empty;
    }
}
