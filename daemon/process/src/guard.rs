//! The guard: the daemon's own program, run again as the parent of one untrusted process.
//!
//! Its standard input is a socket to the daemon. It reads its orders there, and answers with how the process ended.
//! A further byte asks it to end the tree; the end of input means that the daemon has died.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use serde::{Deserialize, Serialize};

use crate::{Program, confine, mark, tree};

/// Not `devragd`, so that killing the daemon by name leaves the guards to clean up.
pub(crate) const NAME: &CStr = c"devrag-guard";
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const SWEEP_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub program: Program,
    pub lock: PathBuf,
}

/// The exit code as a shell gives it, or why the program could not start.
pub(crate) type Report = Result<i32, String>;

enum News {
    Exited(i32),
    TreeGone,
    Stop,
    DaemonDied,
}

/// Acts as a guard if this process was started as one.
pub fn main() -> Option<ExitCode> {
    let is_guard = std::env::args_os().next()?.as_encoded_bytes() == NAME.to_bytes();
    is_guard.then(|| if serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn serve() -> io::Result<()> {
    let mut control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut reader = BufReader::new(control.try_clone()?);
    let mut line = String::new();
    reader.read_line(&mut line)?;
    let report: Report = guard(serde_json::from_str(&line)?, reader).map_err(|error| error.to_string());
    control.write_all(&serde_json::to_vec(&report)?)
}

fn guard(orders: Orders, mut control: impl Read + Send + 'static) -> io::Result<i32> {
    // With no terminal, nothing below can prompt on it or be hit by its Ctrl-C.
    rustix::process::setsid()?;
    tree::set_own_name(NAME)?;
    tree::adopt_orphans()?;
    mark::set(&orders.lock)?;
    let lock = File::open(&orders.lock)?;
    lock.lock_shared()?;

    let (sender, news) = mpsc::channel();
    let listener = sender.clone();
    thread::spawn(move || {
        while control.read_exact(&mut [0]).is_ok() {
            let _ = listener.send(News::Stop);
        }
        let _ = listener.send(News::DaemonDied);
    });

    orders.program.writable.as_deref().map_or(Ok(()), confine::allow_writes_only_to)?;
    // In a group of its own, so that its `kill 0` spares the guard.
    let mut child = orders.program.command().stdin(Stdio::piped()).process_group(0).spawn()?;
    let (pid, stdin) = (Pid::from_child(&child), child.stdin.take());
    let first = orders.program.stops_first.then_some(pid);
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&orders.program.input)));
    thread::spawn(move || reap(pid, &sender));
    Ok(end_tree(&news, first))
}

fn reap(main: Pid, news: &Sender<News>) {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == main => {
                let status = ExitStatus::from_raw(status.as_raw());
                let _ = news.send(News::Exited(status.code().unwrap_or(128 + status.signal().unwrap_or(0))));
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => break,
        }
    }
    let _ = news.send(News::TreeGone);
}

/// Waits for the first reason to end the tree, and returns once no process is left in it. The others are not
/// asked to end while `first` lives.
fn end_tree(news: &Receiver<News>, mut first: Option<Pid>) -> i32 {
    let (mut code, mut asked) = (0, false);
    let mut next = news.recv().ok();
    let mut deadline = Instant::now() + GRACE;
    loop {
        match next {
            Some(News::TreeGone) => return code,
            Some(News::Exited(exit)) => {
                code = exit;
                if first.take().is_some() {
                    // Only `first` has been asked so far.
                    asked = false;
                }
            }
            // The next daemon could not tell these processes from the user's, so they get no grace.
            Some(News::DaemonDied) => deadline = Instant::now(),
            Some(News::Stop) => {}
            None if Instant::now() >= deadline => signal_tree(Signal::KILL),
            None if !asked => {
                asked = true;
                match first {
                    Some(pid) => _ = kill_process(pid, Signal::TERM),
                    None => signal_tree(Signal::TERM),
                }
            }
            None => {}
        }
        next = news.recv_timeout(SWEEP_INTERVAL).ok();
    }
}

fn signal_tree(signal: Signal) {
    for pid in tree::descendants(std::process::id()).iter().filter_map(|process| Pid::from_raw(process.pid as i32)) {
        let _ = kill_process(pid, signal);
    }
}
