//! A trusted tool that answers each line of input with a line of output.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::pipes::Pipes;
use crate::{Excerpt, Program, tool};

/// Dropping it closes the tool's input, and waits for its end.
pub struct Dialogue {
    child: Child,
    answers: Pipes,
    stderr: File,
    timeout: Duration,
}

impl Program {
    /// `timeout` is for each answer.
    pub fn converse(&self, timeout: Duration) -> io::Result<Dialogue> {
        let (mut command, stderr) = (self.command(), tempfile::tempfile()?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone()?).process_group(0);
        let mut child = command.spawn()?;
        Ok(Dialogue { answers: Pipes::of(&mut child)?, child, stderr, timeout })
    }
}

impl Dialogue {
    /// Sends `text`, and waits for output that ends with `expected`. The error holds what the tool complained of.
    pub fn ask(&mut self, text: &str, expected: &str) -> io::Result<()> {
        if let Some(stdin) = &mut self.child.stdin {
            // If it has exited, its complaint says more than the broken pipe.
            _ = stdin.write_all(text.as_bytes());
        }
        let (mut answer, deadline) = (Excerpt::default(), Instant::now() + self.timeout);
        while !answer.to_string().ends_with(expected) {
            if !self.answers.are_open() {
                return Err(io::Error::other(Excerpt::of(&tool::read_back(&mut self.stderr)?).to_string()));
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                _ = kill_process_group(Pid::from_child(&self.child), Signal::TERM);
                return Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    format!("no end after {} s", self.timeout.as_secs()),
                ));
            };
            self.answers.wait(left)?;
            self.answers.read_waiting(&mut answer)?;
        }
        Ok(())
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        _ = self.child.wait();
    }
}
