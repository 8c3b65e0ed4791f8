//! A pod's own process. It keeps the pod for as long as a runner is in it, so a pod whose daemon has died ends by itself.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use devrag_proto::Env;
use nix::sys::signal::{SigSet, Signal};
use rustix::process::{WaitOptions, wait};

use super::home::lock_file;
use crate::kubernetes::POD_LOCK_VARIABLE;

const TICK: Duration = Duration::from_millis(250);
const FIRST_WAIT: Duration = Duration::from_secs(300);
/// For the daemon to read from the pod's status why its runner has left.
const LAST_WAIT: Duration = Duration::from_secs(3);

pub fn hold(env: &Env) -> io::Result<()> {
    let path = env.dir(POD_LOCK_VARIABLE).ok_or_else(|| io::Error::other(format!("{POD_LOCK_VARIABLE} is not set")))?;
    let (file, signals, (sender, told)) = (lock_file(&path)?, Signal::SIGTERM | Signal::SIGINT, mpsc::channel());
    SigSet::thread_block(&signals)?;
    thread::spawn(move || while sender.send(signals.wait()).is_ok() {});
    let mut deadline = Instant::now() + FIRST_WAIT;
    while Instant::now() < deadline {
        if told.recv_timeout(TICK).is_ok() {
            // The runner then saves its agent's files, and leaves.
            _ = fs::remove_file(&path);
            deadline = Instant::now();
        }
        // As the pod's first process, it gets the orphans.
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        if file.try_lock().is_err() {
            deadline = Instant::now() + LAST_WAIT;
        } else {
            file.unlock()?;
            // A runner writes to it, so one that came and went between two looks is noticed too.
            if file.metadata()?.len() > 0 {
                deadline = deadline.min(Instant::now() + LAST_WAIT);
            }
        }
    }
    Ok(())
}

/// The runner's side.
pub struct PodLock {
    path: PathBuf,
    _file: File,
}

impl PodLock {
    /// `None` outside a pod.
    pub fn take(env: &Env) -> io::Result<Option<Self>> {
        let Some(path) = env.dir(POD_LOCK_VARIABLE) else { return Ok(None) };
        let file = lock_file(&path)?;
        file.lock_shared()?;
        file.set_len(1)?;
        Ok(Some(Self { path, _file: file }))
    }

    pub fn must_leave(&self) -> bool {
        !self.path.exists()
    }
}
