//! One connection: a message a line, answered in order. A call goes on to its end whether or not anyone listens.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use devrag_proto::{ErrorKind, limits};
use jsonrpsee::Methods;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Semaphore, mpsc};

use super::call::Peer;
use super::daemon::{Daemon, STEP_BYTES};
use super::dispatch::{Dispatcher, refusal};

/// With this many messages unsent, the connection's calls and subscriptions wait.
const QUEUED_MESSAGES: usize = 4;
/// A subscriber that has closed only its sending side gives no sign when it closes the other.
const HANGUP_CHECK: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
enum Frame {
    Line(Vec<u8>),
    TooLong,
    End,
}

pub async fn serve(stream: UnixStream, number: usize, crowded: bool, daemon: Arc<Daemon>, methods: Methods) {
    let _present = daemon.presence.enter();
    let admitted = admit(&stream, crowded);
    let (reader, writer) = stream.into_split();
    let (outbox, queued) = mpsc::channel(QUEUED_MESSAGES);
    let mut reader = BufReader::new(reader);
    let listen = async {
        let peer = match admitted {
            Ok(Some(peer)) => peer,
            // The daemon itself, which relays a call from another machine, says first whose that is.
            Ok(None) => match read_frame(&mut reader, limits::REQUEST_BYTES, &daemon.long_lines).await {
                Ok(Frame::Line(line)) => match serde_json::from_slice(&line) {
                    Ok(identity) => Peer::new(Some(identity)),
                    Err(_) => return,
                },
                _ => return,
            },
            Err(error) => return drop(outbox.send(refusal(error)).await),
        };
        let dispatcher = Dispatcher::new(methods, number, peer, outbox);
        loop {
            let frame = tokio::select! {
                biased;
                () = daemon.stopping.cancelled() => return,
                frame = read_frame(&mut reader, limits::REQUEST_BYTES, &daemon.long_lines) => frame.unwrap_or(Frame::End),
            };
            let _working = daemon.work.enter();
            match frame {
                Frame::Line(line) => dispatcher.answer(&line).await,
                Frame::TooLong => return dispatcher.refuse_long_line().await,
                Frame::End => break,
            }
            if !reader.buffer().is_empty() {
                tokio::task::yield_now().await;
            }
            if daemon.stopping.is_cancelled() {
                // It then closes only with the process, which is how `daemon stop` knows that we are gone.
                std::mem::forget(reader.get_ref().as_ref().as_fd().try_clone_to_owned());
            }
        }
        while dispatcher.has_subscriptions() && !daemon.stopping.is_cancelled() {
            match reader.get_ref().ready(Interest::WRITABLE).await {
                Ok(ready) if !ready.is_write_closed() => tokio::time::sleep(HANGUP_CHECK).await,
                _ => return dispatcher.hang_up(),
            }
        }
    };
    tokio::join!(listen, write_all(writer, queued));
}

/// `None` for this process itself.
fn admit(stream: &UnixStream, crowded: bool) -> devrag_proto::Result<Option<Peer>> {
    let credentials = stream.peer_cred().ok().filter(|peer| peer.uid() == rustix::process::geteuid().as_raw());
    let credentials =
        credentials.ok_or_else(|| ErrorKind::SocketDeniedError.because("this daemon serves another user"))?;
    if crowded {
        return Err(ErrorKind::LimitError.because(format!("the daemon has {} connections", limits::CONNECTIONS)));
    }
    let pid = credentials.pid().unwrap_or(0).unsigned_abs();
    // At once: later the process may have left its tree, or its number have gone to another.
    Ok((pid != std::process::id()).then(|| Peer::new(devrag_process::identity_of(pid))))
}

/// Blank lines are skipped, and the last line needs no end.
async fn read_frame(
    reader: &mut (impl AsyncBufRead + Unpin),
    max_bytes: usize,
    shared: &Semaphore,
) -> io::Result<Frame> {
    let (mut line, mut held) = (Vec::new(), Vec::new());
    loop {
        let room = STEP_BYTES.min(max_bytes + 1 - line.len());
        let length = reader.take(room as u64).read_until(b'\n', &mut line).await?;
        if line.len() > max_bytes {
            return Ok(Frame::TooLong);
        } else if length > 0 && !line.ends_with(b"\n") {
            let Ok(more) = shared.try_acquire_many(u32::from(length == STEP_BYTES)) else { return Ok(Frame::TooLong) };
            held.push(more);
        } else if !line.trim_ascii().is_empty() {
            return Ok(Frame::Line(line));
        } else if length == 0 {
            return Ok(Frame::End);
        } else {
            (line, held) = Default::default();
        }
    }
}

async fn write_all(mut writer: OwnedWriteHalf, mut queued: mpsc::Receiver<Box<RawValue>>) {
    while let Some(message) = queued.recv().await {
        let mut line = String::from(Box::<str>::from(message));
        line.push('\n');
        if writer.write_all(line.as_bytes()).await.is_err() {
            break;
        }
    }
    // Dropping it would shut the socket down, also for a copy that is held to the end.
    writer.forget();
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn frames(chunks: &[&[u8]], count: usize) -> Vec<Frame> {
        let mut script = tokio_test::io::Builder::new();
        chunks.iter().for_each(|chunk| _ = script.read(chunk));
        let (mut reader, mut frames) = (BufReader::new(script.build()), Vec::new());
        for _ in 0..count {
            frames.push(read_frame(&mut reader, 8, &Semaphore::new(0)).await.unwrap());
        }
        frames
    }

    #[tokio::test]
    async fn a_line_may_come_in_pieces_or_share_one() {
        let line = |text: &str| Frame::Line(text.into());
        let read = frames(&[b"a", b"b\r\n\n \nc\nd", b"e"], 4).await;
        assert_eq!(read, [line("ab\r\n"), line("c\n"), line("de"), Frame::End]);
    }

    #[tokio::test]
    async fn a_long_line_is_refused_before_it_ends() {
        assert_eq!(frames(&[b"1234567\n12345", b"6789"], 2).await, [Frame::Line("1234567\n".into()), Frame::TooLong]);
    }
}
