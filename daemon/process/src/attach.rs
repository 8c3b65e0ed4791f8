//! A program that is talked to on its standard streams, for as long as its caller likes.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::Program;

/// Dropping it kills the program's group.
pub struct Attached(Child);

impl Program {
    pub fn attach(&self, stderr: impl Into<Stdio>) -> io::Result<(Attached, ChildStdin, ChildStdout)> {
        let mut command = self.command();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).process_group(0).spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok((Attached(child), stdin, stdout))
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        _ = self.0.wait();
    }
}
