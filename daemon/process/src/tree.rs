//! The process tree, from Linux's `/proc`. A port to another system replaces this file.

use std::collections::HashMap;
use std::ffi::CStr;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

#[cfg(not(target_os = "linux"))]
compile_error!("devrag can follow a process tree only on Linux");

/// The running program, even if its file has been replaced since.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

pub(crate) struct Process {
    pub pid: u32,
    parent: u32,
    /// Its own and that of the children that it has reaped.
    cpu_ticks: u64,
    /// Since the machine started.
    start_ticks: u64,
    is_zombie: bool,
}

/// A process that devrag did not start.
#[derive(Debug, PartialEq)]
pub struct Running {
    pub pid: u32,
    pub dir: PathBuf,
    pub args: Vec<String>,
}

fn read(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name may hold anything, a parenthesis too; proc(5) numbers the fields after it from 3.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let cpu_ticks = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
    let (parent, start_ticks) = (fields[1].parse().ok()?, fields.get(19)?.parse().ok()?);
    Some(Process { pid, parent, cpu_ticks, start_ticks, is_zombie: fields[0] == "Z" })
}

pub(crate) fn all() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

pub(crate) fn is_alive(pid: u32) -> bool {
    read(pid).is_some_and(|process| !process.is_zombie)
}

/// This user's processes of the program `name` that are younger than `age`.
pub fn running(name: &str, age: Duration) -> Vec<Running> {
    let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    let since = Duration::new(uptime.tv_sec as u64, uptime.tv_nsec as u32).saturating_sub(age);
    let describe = |pid: u32| {
        if fs::read_to_string(format!("/proc/{pid}/comm")).ok()?.trim_end() != name {
            return None;
        }
        if from_ticks(read(pid)?.start_ticks) < since {
            return None;
        }
        let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let args = String::from_utf8_lossy(&line).split('\0').map(str::to_owned).collect();
        Some(Running { pid, dir: fs::read_link(format!("/proc/{pid}/cwd")).ok()?, args })
    };
    all().filter_map(describe).collect()
}

fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}

pub(crate) fn parent_of(pid: u32) -> Option<u32> {
    Some(read(pid)?.parent)
}

pub(crate) fn descendants(root: u32) -> Vec<Process> {
    let mut children: HashMap<u32, Vec<Process>> = HashMap::new();
    for process in all().filter_map(read) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = children.remove(&root).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// The processor time used by `root` and all below it.
pub(crate) fn cpu_time(root: u32) -> Duration {
    from_ticks(descendants(root).into_iter().chain(read(root)).map(|process| process.cpu_ticks).sum())
}

/// What `ps` and `pkill` know this process as.
pub fn set_own_name(name: &CStr) -> io::Result<()> {
    Ok(rustix::thread::set_name(name)?)
}

/// From now on, orphans below this process become its children.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}
