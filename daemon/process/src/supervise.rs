//! The daemon's side of a guarded process: its output, its deadlines and its end.

use std::ffi::OsStr;
use std::fmt;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use devrag_proto::Env;

use crate::guard::{self, Orders, Report};
use crate::pipes::{Pipes, Watcher};
use crate::{Cancel, Program, identity, mark, tree};

const TICK: Duration = Duration::from_millis(100);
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
        let (mut guard, _registration) = identity::spawn(&mut command, self.identity.as_ref())?;
        drop(command);

        let mut pipes = Pipes::of(&mut guard)?;
        let mut orders = serde_json::to_vec(&Orders { program: self, lock: limits.lock.to_owned() })?;
        orders.push(b'\n');
        // If this fails the guard is gone, which its missing report shows below.
        let _ = control.write_all(&orders);

        let mut clock = Clock::start(guard.id());
        let mut verdict = None;
        // A process outside the tree may have been handed the pipes, so they need not close when the guard exits.
        while pipes.are_open() && guard.try_wait()?.is_none() {
            pipes.wait(TICK)?;
            if pipes.read_waiting(watcher)? > 0 {
                clock.silent_since = Instant::now();
            }
            if verdict.is_none() {
                verdict = clock.overdue(limits).or_else(|| watcher.has_seen_enough().then_some(Ending::Dismissed));
                if verdict.is_some() {
                    let _ = control.write_all(b"!");
                }
            }
        }
        if !guard.wait()?.success() {
            mark::end_strays(limits.lock)?;
        }
        // The tree is gone, so all that it wrote is in the pipes by now.
        pipes.read_waiting(watcher)?;
        if let Some(ending) = verdict {
            return Ok(ending);
        }
        let report: Report = serde_json::from_reader(control).unwrap_or_else(|_| Err("its guard was killed".into()));
        report.map(Ending::Exited).map_err(io::Error::other)
    }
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
