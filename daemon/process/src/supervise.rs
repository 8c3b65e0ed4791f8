//! The daemon's side of a guarded process: its output, its deadlines and its end.

use std::ffi::OsStr;
use std::fmt;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use devrag_proto::Env;

use crate::guard::{self, Orders, Report};
use crate::{Cancel, Excerpt, Program, badge, tree};

const TICK: Duration = Duration::from_millis(100);
const CHUNK_BYTES: usize = 64 << 10;
const QUEUED_CHUNKS: usize = 16;
/// A tree that used this share of a core while it was silent is at work. An idle event loop uses far less.
const BUSY_SHARE: f64 = 0.05;

pub struct Limits<'a> {
    pub timeout: Duration,
    /// How long it may be both silent and idle.
    pub stall: Option<Duration>,
    pub cancel: &'a Cancel,
    /// An existing file, on which the guard holds a shared lock until the tree is gone.
    pub lock: &'a Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub trait Watcher {
    fn output(&mut self, stream: Stream, bytes: &[u8]);

    /// Asked several times a second; `true` ends the tree.
    fn has_seen_enough(&mut self) -> bool {
        false
    }
}

impl Watcher for Excerpt {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        self.push(bytes);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// As a shell gives it: 128 and the signal's number if one ended it.
    Exited(i32),
    TimedOut(Duration),
    Stalled(Duration),
    Cancelled,
    /// The watcher had seen enough.
    Dismissed,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::TimedOut(time) => write!(f, "timed out after {} s", time.as_secs()),
            Self::Stalled(time) => write!(f, "stalled: no output and no work for {} s", time.as_secs()),
            Self::Cancelled | Self::Dismissed => f.write_str("was stopped"),
        }
    }
}

impl Program {
    /// Runs it under a guard, and returns once none of its processes is left.
    pub fn supervise(self, limits: &Limits, watcher: &mut dyn Watcher) -> io::Result<Ending> {
        let (mut control, theirs) = UnixStream::pair()?;
        let mut command = Program::new([tree::OWN_PROGRAM], "/", Env::default()).command();
        command.arg0(OsStr::from_bytes(guard::NAME.to_bytes()));
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut guard, _badge) = badge::spawn(&mut command, self.badge.as_ref())?;
        drop(command);

        let (sender, chunks) = mpsc::sync_channel(QUEUED_CHUNKS);
        forward(guard.stdout.take(), Stream::Stdout, sender.clone());
        forward(guard.stderr.take(), Stream::Stderr, sender);
        let mut orders = serde_json::to_vec(&Orders { program: self, lock: limits.lock.to_owned() })?;
        orders.push(b'\n');
        // If this fails the guard is gone, which its missing report shows below.
        let _ = control.write_all(&orders);

        let mut clock = Clock::start(guard.id());
        let mut verdict = None;
        loop {
            match chunks.recv_timeout(TICK) {
                Ok((stream, bytes)) => {
                    clock.silent_since = Instant::now();
                    watcher.output(stream, &bytes);
                }
                // A process outside the tree may have been handed the pipes.
                Err(RecvTimeoutError::Timeout) if guard.try_wait()?.is_none() => {}
                Err(_) => break,
            }
            if verdict.is_none() {
                verdict = clock.overdue(limits).or_else(|| watcher.has_seen_enough().then_some(Ending::Dismissed));
                if verdict.is_some() {
                    let _ = control.write_all(b"!");
                }
            }
        }
        guard.wait()?;
        if let Some(ending) = verdict {
            return Ok(ending);
        }
        let report: Report = serde_json::from_reader(control).unwrap_or_else(|_| Err("its guard was killed".into()));
        report.map(Ending::Exited).map_err(io::Error::other)
    }
}

fn forward(pipe: Option<impl Read + Send + 'static>, stream: Stream, chunks: SyncSender<(Stream, Vec<u8>)>) {
    let Some(mut pipe) = pipe else { return };
    thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if chunks.send((stream, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
}

struct Clock {
    guard: u32,
    started: Instant,
    silent_since: Instant,
    /// The tree's processor time halfway through the present silence.
    halfway: Option<Duration>,
}

impl Clock {
    fn start(guard: u32) -> Self {
        Self { guard, started: Instant::now(), silent_since: Instant::now(), halfway: None }
    }

    fn overdue(&mut self, limits: &Limits) -> Option<Ending> {
        if limits.cancel.is_cancelled() {
            return Some(Ending::Cancelled);
        }
        if self.started.elapsed() >= limits.timeout {
            return Some(Ending::TimedOut(limits.timeout));
        }
        let (stall, silence) = (limits.stall?, self.silent_since.elapsed());
        if silence < stall / 2 {
            self.halfway = None;
            return None;
        }
        let before = *self.halfway.get_or_insert_with(|| tree::cpu_time(self.guard));
        if silence < stall {
            return None;
        }
        if tree::cpu_time(self.guard).saturating_sub(before) < (stall / 2).mul_f64(BUSY_SHARE) {
            return Some(Ending::Stalled(stall));
        }
        self.silent_since = Instant::now();
        None
    }
}
