//! Finding the processes of a guard that was killed.
//!
//! Its orphans have no ancestry left, and a server may overwrite even its environment. But every process inherits its
//! resource limits, and Linux has not enforced the limit on file locks since 2.4. So that limit carries a mark.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

use crate::tree;

const SWEEP_INTERVAL: Duration = Duration::from_millis(10);
/// A process that is stuck in the kernel must not hold us up for ever.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Mark {
    /// Stands for the repository's lock file.
    owner: u32,
    guard: u32,
}

/// Far above any limit that a person would set, and below "unlimited".
const TAG: u64 = 0b01 << 62;
const OWNER_BITS: u64 = (1 << 30) - 1;

fn owner(lock: &Path) -> io::Result<u32> {
    let file = fs::metadata(lock)?;
    Ok(((file.ino() ^ file.dev().rotate_left(19)) & OWNER_BITS) as u32)
}

fn mark_of(pid: u32) -> Option<Mark> {
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
    let soft = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?.split_whitespace().next()?;
    let value: u64 = soft.parse().ok()?;
    (value >> 62 == TAG >> 62).then_some(Mark { owner: (value >> 32 & OWNER_BITS) as u32, guard: value as u32 })
}

/// Marks this guard, and so all that it starts. Under a hard limit on file locks there is no room for a mark.
pub(crate) fn set(lock: &Path) -> io::Result<()> {
    let current = Some(TAG | u64::from(owner(lock)?) << 32 | u64::from(std::process::id()));
    if getrlimit(Resource::Locks).maximum.is_none() {
        setrlimit(Resource::Locks, Rlimit { current, maximum: None })?;
    }
    Ok(())
}

/// Kills the processes whose guard held `lock` and is gone, and returns once they are gone too.
pub fn end_strays(lock: &Path) -> io::Result<()> {
    let (owner, deadline) = (owner(lock)?, Instant::now() + PATIENCE);
    let is_running = |pid: u32, mark: Mark| mark_of(pid) == Some(mark) && tree::is_alive(pid);
    let is_stray = |pid: &u32| {
        let Some(mark) = mark_of(*pid) else { return false };
        mark.owner == owner && *pid != std::process::id() && tree::is_alive(*pid) && !is_running(mark.guard, mark)
    };
    loop {
        let strays: Vec<Pid> = tree::all().filter(is_stray).filter_map(|pid| Pid::from_raw(pid as i32)).collect();
        if strays.is_empty() || Instant::now() > deadline {
            return Ok(());
        }
        for pid in strays {
            _ = kill_process(pid, Signal::KILL);
        }
        thread::sleep(SWEEP_INTERVAL);
    }
}
