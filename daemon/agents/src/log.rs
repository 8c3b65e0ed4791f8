//! One attempt's output, masked and capped: the start as it comes, and the end once it is known.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use devrag_jobs::{MaskedStream, Secrets};
use devrag_process::{Excerpt, Stream};

const HEAD_BYTES: usize = 7 << 20;
const TAIL_BYTES: usize = 1 << 20;

pub struct Log {
    file: File,
    stdout: MaskedStream,
    stderr: MaskedStream,
    room: usize,
    overflow: Excerpt,
}

impl Log {
    pub fn create(path: &Path, secrets: &Secrets) -> io::Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let (stdout, stderr) = (MaskedStream::new(secrets.clone()), MaskedStream::new(secrets.clone()));
        Ok(Self { file: File::create(path)?, stdout, stderr, room: HEAD_BYTES, overflow: Excerpt::new(0, TAIL_BYTES) })
    }

    pub fn write(&mut self, stream: Stream, bytes: &[u8]) {
        let masked = if stream == Stream::Stdout { self.stdout.push(bytes) } else { self.stderr.push(bytes) };
        self.append(&masked);
    }

    /// A full disk costs the log, not the attempt.
    fn append(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.room));
        self.room -= head.len();
        _ = self.file.write_all(head);
        self.overflow.push(rest);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let rest = [self.stdout.finish(), self.stderr.finish()].concat();
        self.append(&rest);
        _ = self.file.write_all(&self.overflow.bytes());
    }
}
