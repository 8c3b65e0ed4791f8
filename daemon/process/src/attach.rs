//! A program that is talked to on its standard streams, for as long as its caller likes.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::Program;

const GRACE: Duration = Duration::from_secs(1);

/// Dropping it ends the program's group.
pub struct Attached(Child);

impl Program {
    pub fn attach(&self, stderr: impl Into<Stdio>) -> io::Result<(Attached, ChildStdin, ChildStdout)> {
        let mut command = self.command();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).process_group(0).spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok((Attached(child), stdin, stdout))
    }
}

impl Attached {
    /// Returns when it has exited, or after `patience`. It is not reaped, so its group's number stays its own.
    pub fn await_exit(&mut self, patience: Duration) {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let (pid, deadline) = (Pid::from_child(&self.0), Instant::now() + patience);
        while matches!(waitid(WaitId::Pid(pid), options), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        // `srun` gives its place in the queue up only if it is asked.
        _ = kill_process_group(Pid::from_child(&self.0), Signal::TERM);
        self.await_exit(GRACE);
        _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        _ = self.0.wait();
    }
}
