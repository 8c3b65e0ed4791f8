//! The process tree, from Linux's `/proc`. A port to another system replaces this file.

use std::collections::HashMap;
use std::ffi::CStr;
use std::time::Duration;
use std::{fs, io};

#[cfg(not(target_os = "linux"))]
compile_error!("devrag can follow a process tree only on Linux");

/// The running program, even if its file has been replaced since.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";

pub(crate) struct Process {
    pub pid: u32,
    parent: u32,
    /// Its own and that of the children that it has reaped.
    cpu_ticks: u64,
}

fn read(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name may hold anything, a parenthesis too; proc(5) numbers the fields after it from 3.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let cpu_ticks = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
    Some(Process { pid, parent: fields[1].parse().ok()?, cpu_ticks })
}

pub(crate) fn parent_of(pid: u32) -> Option<u32> {
    Some(read(pid)?.parent)
}

pub(crate) fn descendants(root: u32) -> Vec<Process> {
    let mut children: HashMap<u32, Vec<Process>> = HashMap::new();
    let pids = fs::read_dir("/proc").into_iter().flatten().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    for process in pids.filter_map(read) {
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
    let ticks: u64 = descendants(root).into_iter().chain(read(root)).map(|process| process.cpu_ticks).sum();
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}

/// From now on, orphans below this process become its children.
pub(crate) fn adopt_orphans(name: &CStr) -> io::Result<()> {
    rustix::thread::set_name(name)?;
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}
