//! Messages both ways over a pair of streams. A blank line is a heartbeat, and no wait outlasts the other side's silence.

use std::io::{BufRead, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A test report or a transcript comes in one line.
const LINE_BYTES: usize = 128 << 20;
const QUEUED_LINES: usize = 4;
const HEARTBEAT: Duration = Duration::from_secs(2);
pub const TICK: Duration = Duration::from_millis(50);

/// Why the other side counts as gone.
#[derive(Clone, Debug)]
pub struct Gone(pub String);

#[derive(Clone)]
pub struct Sender {
    lines: SyncSender<String>,
    heard: Arc<Mutex<Instant>>,
    silence: Duration,
}

pub struct Channel<Incoming> {
    pub sender: Sender,
    messages: Receiver<Result<Incoming, Gone>>,
    writer: JoinHandle<()>,
}

impl<Incoming: DeserializeOwned + Send + 'static> Channel<Incoming> {
    pub fn new(
        input: impl BufRead + Send + 'static,
        mut output: impl Write + Send + 'static,
        silence: Duration,
    ) -> Self {
        let ((lines, outgoing), (incoming, messages)) =
            (mpsc::sync_channel::<String>(QUEUED_LINES), mpsc::sync_channel(QUEUED_LINES));
        let heard = Arc::new(Mutex::new(Instant::now()));
        let sender = Sender { lines, heard: Arc::clone(&heard), silence };
        thread::spawn(move || {
            let gone = read_all(input, &heard, &incoming);
            _ = incoming.send(Err(gone));
        });
        let writer = thread::spawn(move || {
            loop {
                let line = match outgoing.recv_timeout(HEARTBEAT.min(silence / 4)) {
                    Ok(line) => line,
                    Err(RecvTimeoutError::Timeout) => "\n".to_owned(),
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                if output.write_all(line.as_bytes()).and_then(|()| output.flush()).is_err() {
                    return;
                }
            }
        });
        Self { sender, messages, writer }
    }

    /// `None` if nothing comes within `wait`.
    pub fn receive(&self, wait: Duration) -> Result<Option<Incoming>, Gone> {
        match self.messages.recv_timeout(wait) {
            Ok(message) => message.map(Some),
            Err(RecvTimeoutError::Timeout) => self.sender.ensure_heard_within(self.sender.silence).map(|()| None),
            Err(RecvTimeoutError::Disconnected) => Err(closed()),
        }
    }

    /// Gives what is queued a moment to get out, and ends the output.
    pub fn close(self, patience: Duration) {
        let (writer, deadline) = (self.writer, Instant::now() + patience);
        drop(self.sender);
        while !writer.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Sender {
    pub fn send(&self, message: &impl Serialize) -> Result<(), Gone> {
        let mut line =
            serde_json::to_string(message).map_err(|error| Gone(format!("a message cannot be sent: {error}")))?;
        line.push('\n');
        loop {
            line = match self.lines.try_send(line) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Full(line)) => line,
                Err(TrySendError::Disconnected(_)) => return Err(closed()),
            };
            self.ensure_heard_within(self.silence)?;
            thread::sleep(Duration::from_micros(200));
        }
    }

    pub fn ensure_heard_within(&self, time: Duration) -> Result<(), Gone> {
        if self.heard.lock().elapsed() > time {
            return Err(Gone(format!("nothing was heard for {} s", time.as_secs())));
        }
        Ok(())
    }
}

fn closed() -> Gone {
    Gone("the connection was closed".to_owned())
}

pub fn read_all<Incoming: DeserializeOwned>(
    mut input: impl BufRead,
    heard: &Mutex<Instant>,
    messages: &SyncSender<Result<Incoming, Gone>>,
) -> Gone {
    let mut line = Vec::new();
    // By the piece, so that a long line on a slow link is no silence.
    while let Ok(piece @ [_, ..]) = input.fill_buf() {
        let end = piece.iter().position(|byte| *byte == b'\n');
        let length = end.map_or(piece.len(), |end| end + 1);
        line.extend(&piece[..length]);
        input.consume(length);
        if line.len() > LINE_BYTES {
            return Gone(format!("it sent a message of more than {LINE_BYTES} bytes"));
        }
        if let Some(line) = end.map(|_| std::mem::take(&mut line)).filter(|line| !line.trim_ascii().is_empty()) {
            let Ok(message) = serde_json::from_slice(&line) else {
                return Gone("it sent what is no message; does something else write to its stdout?".to_owned());
            };
            if messages.send(Ok(message)).is_err() {
                break;
            }
        }
        *heard.lock() = Instant::now();
    }
    closed()
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, sink};

    use super::*;

    fn all_of(text: &'static str) -> (Vec<u32>, String) {
        let (channel, mut numbers) = (Channel::new(text.as_bytes(), sink(), Duration::from_secs(60)), Vec::new());
        loop {
            match channel.receive(TICK) {
                Ok(number) => numbers.extend::<Option<u32>>(number),
                Err(Gone(why)) => return (numbers, why),
            }
        }
    }

    #[test]
    fn heartbeats_are_skipped_and_a_line_that_is_cut_off_is_no_message() {
        assert_eq!(all_of("1\r\n\n\r\n2\n3"), (vec![1, 2], closed().0));
        assert!(all_of("1\nWelcome\n2\n").1.contains("no message"));
    }

    #[test]
    fn a_peer_that_neither_reads_nor_writes_holds_nobody_up() {
        let (ours, _theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        let channel = Channel::<u32>::new(BufReader::new(ours.try_clone().unwrap()), ours, Duration::from_millis(100));
        let large = "x".repeat(1 << 20);
        assert!((0..20).any(|_| channel.sender.send(&large).is_err()) && channel.receive(TICK).is_err());
    }
}
