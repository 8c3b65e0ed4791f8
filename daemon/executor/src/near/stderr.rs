//! The end of what a transport prints on stderr, in bounded memory.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::sync::Arc;
use std::thread;

use devrag_process::Excerpt;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};

const KEPT_BYTES: usize = 2 << 10;
/// One read of this size empties a pipe.
const PIPE_BYTES: usize = 64 << 10;

pub struct StderrTail {
    pipe: PipeReader,
    kept: Mutex<Excerpt>,
}

impl StderrTail {
    /// A thread reads the pipe until its last writer is gone.
    pub fn open() -> io::Result<(Arc<Self>, PipeWriter)> {
        let (pipe, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let tail = Arc::new(Self { pipe, kept: Mutex::new(Excerpt::new(0, KEPT_BYTES)) });
        let own = Arc::clone(&tail);
        thread::spawn(move || {
            while own.read_available() {
                _ = poll(&mut [PollFd::new(&own.pipe, PollFlags::IN)], None);
            }
        });
        Ok((tail, writer))
    }

    pub fn text(&self) -> String {
        // The thread may not have come to the last words yet.
        self.read_available();
        self.kept.lock().to_string().trim_start().to_owned()
    }

    /// Returns whether more may come.
    fn read_available(&self) -> bool {
        let (mut kept, mut buffer) = (self.kept.lock(), vec![0; PIPE_BYTES]);
        match (&self.pipe).read(&mut buffer) {
            Ok(count) => {
                kept.push(&buffer[..count]);
                count > 0
            }
            Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_flood_neither_blocks_its_writer_nor_hides_the_last_words() {
        let (tail, mut writer) = StderrTail::open().unwrap();
        writer.write_all(&vec![b'x'; 20 * PIPE_BYTES]).unwrap();
        writer.write_all(b"no route").unwrap();
        let text = tail.text();
        assert!(text.ends_with("no route") && text.len() < 2 * KEPT_BYTES, "{text}");
    }
}
