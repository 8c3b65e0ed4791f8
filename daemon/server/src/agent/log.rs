//! One attempt's output, capped: the start as it comes, and the end once it is known.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use devrag_process::Excerpt;

const HEAD_BYTES: usize = 7 << 20;
const TAIL_BYTES: usize = 1 << 20;

pub struct Log {
    file: File,
    room: usize,
    overflow: Excerpt,
}

impl Log {
    pub fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        Ok(Self { file: File::create(path)?, room: HEAD_BYTES, overflow: Excerpt::new(0, TAIL_BYTES) })
    }

    /// A full disk costs the log, not the attempt.
    pub fn write(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.room));
        self.room -= head.len();
        _ = self.file.write_all(head);
        self.overflow.push(rest);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        _ = self.file.write_all(&self.overflow.bytes());
    }
}
