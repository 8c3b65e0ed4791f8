//! Reading a child's output on the supervising thread, so that none of it is still on its way when the child ends.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};

use crate::Excerpt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

/// The pipes that have not reached their end.
pub(crate) struct Pipes(Vec<(Stream, File)>);

impl Pipes {
    pub fn of(child: &mut Child) -> io::Result<Self> {
        let stdout = child.stdout.take().map(|pipe| (Stream::Stdout, OwnedFd::from(pipe)));
        let stderr = child.stderr.take().map(|pipe| (Stream::Stderr, OwnedFd::from(pipe)));
        let mut open = Vec::new();
        for (stream, pipe) in stdout.into_iter().chain(stderr) {
            ioctl_fionbio(&pipe, true)?;
            open.push((stream, File::from(pipe)));
        }
        Ok(Self(open))
    }

    pub fn are_open(&self) -> bool {
        !self.0.is_empty()
    }

    /// Returns when there is output, when a pipe has closed, or after `timeout`.
    pub fn wait(&self, timeout: Duration) -> io::Result<()> {
        let mut pipes: Vec<_> = self.0.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)).collect();
        match poll(&mut pipes, Some(&Timespec::try_from(timeout).map_err(io::Error::other)?)) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Passes on all that the pipes hold now, and returns its length. It never waits for more.
    pub fn read_waiting(&mut self, watcher: &mut dyn Watcher) -> io::Result<usize> {
        let mut total = 0;
        for (stream, mut pipe) in std::mem::take(&mut self.0) {
            // At least one byte, because only a read shows that the pipe has closed.
            let mut bytes = vec![0; (ioctl_fionread(&pipe)? as usize).max(1)];
            match pipe.read(&mut bytes) {
                Ok(0) => continue,
                Ok(length) => {
                    watcher.output(stream, &bytes[..length]);
                    total += length;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
            self.0.push((stream, pipe));
        }
        Ok(total)
    }
}
