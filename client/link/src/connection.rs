//! One connection to the socket. A call may take any time, but no wait outlasts a daemon that has stopped answering.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use devrag_proto::methods::DaemonStatus;
use devrag_proto::{Caller, Error, ErrorKind, Result};
use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr, sockopt};

use crate::wire::Request;

/// After this much silence, the daemon is asked whether it is still there.
pub const QUIET: Duration = Duration::from_millis(if cfg!(test) { 50 } else { 3_000 });
/// How long it may take over what it does at once: accepting, reading, and answering that question.
const PATIENCE: Duration = Duration::from_millis(if cfg!(test) { 1_000 } else { 7_000 });

/// Why an exchange failed, by what that says about sending it again.
pub enum Fault {
    /// Nothing listens on the socket.
    Absent,
    /// The daemon hung up with the request unread.
    Unread,
    /// The daemon read the request, and then hung up.
    Unanswered,
    /// Trying again would not help.
    Final(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

#[derive(Debug)]
pub struct Connection {
    stream: BufReader<UnixStream>,
    socket: PathBuf,
    pid: i32,
    /// The start of a line whose end has not come yet.
    partial: Vec<u8>,
    /// The daemon's last sign of life.
    heard: Instant,
}

impl Connection {
    pub fn open(socket: &Path) -> Result<Self, Fault> {
        let stream = connect(socket).map_err(|error| refusal(socket, &error))?;
        let peer = socket::getsockopt(&stream, sockopt::PeerCredentials).map_err(|e| refusal(socket, &e.into()))?;
        // Every request carries the caller's environment, with its secrets.
        if peer.uid() != nix::unistd::geteuid().as_raw() {
            let message = format!("another user (uid {}) listens on {}", peer.uid(), socket.display());
            return Err(ErrorKind::SocketDeniedError.because(message).hint(CHOOSE_ANOTHER).into());
        }
        let stream = BufReader::new(stream);
        Ok(Self { stream, socket: socket.to_owned(), pid: peer.pid(), partial: Vec::new(), heard: Instant::now() })
    }

    pub fn send(&mut self, request: &Request) -> Result<(), Fault> {
        self.stream.get_mut().write_all(&request.line).map_err(|error| self.fault(&error))
    }

    /// The next line, however long it takes a live daemon.
    pub fn receive(&mut self) -> Result<Vec<u8>, Fault> {
        loop {
            if let Some(line) = self.receive_within(QUIET)? {
                return Ok(line);
            }
        }
    }

    /// The next line, or `None` if a live daemon sends none in that time.
    pub fn receive_within(&mut self, timeout: Duration) -> Result<Option<Vec<u8>>, Fault> {
        if let Some(line) = self.read_line(timeout)? {
            self.heard = Instant::now();
            return Ok(Some(line));
        }
        if self.heard.elapsed() >= QUIET {
            self.probe()?;
            self.heard = Instant::now();
        }
        Ok(None)
    }

    /// Waits for the daemon's end to close, which after `daemon.stop` happens only as its process exits.
    pub fn await_close(mut self, timeout: Duration) -> Result<()> {
        match self.read_line(timeout) {
            Err(Fault::Absent | Fault::Unread | Fault::Unanswered) => Ok(()),
            Err(Fault::Final(error)) => Err(error),
            Ok(_) => Err(self.stuck(&format!("has not exited after {} seconds", timeout.as_secs()))),
        }
    }

    fn read_line(&mut self, timeout: Duration) -> Result<Option<Vec<u8>>, Fault> {
        // To the kernel, a timeout of zero is none at all.
        let timed = self.stream.get_ref().set_read_timeout(Some(timeout.max(Duration::from_micros(1))));
        match timed.and_then(|()| self.stream.read_until(b'\n', &mut self.partial)) {
            Ok(_) if self.partial.ends_with(b"\n") => Ok(Some(std::mem::take(&mut self.partial))),
            Ok(_) => Err(Fault::Unanswered),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(self.fault(&error)),
        }
    }

    /// Tells a long call from a wedged daemon, by asking a trivial question on a second connection.
    fn probe(&self) -> Result<()> {
        let question = Request::new(&DaemonStatus {}, &Caller::default())?;
        let answer = Self::open(&self.socket).and_then(|mut second| {
            second.send(&question)?;
            second.read_line(PATIENCE)
        });
        match answer {
            Ok(None) | Err(Fault::Final(_)) => Err(self.stuck("does not answer")),
            // One that is shutting down takes no new calls, but finishes those that it has.
            Ok(Some(_)) | Err(Fault::Absent | Fault::Unread | Fault::Unanswered) => Ok(()),
        }
    }

    fn fault(&self, error: &io::Error) -> Fault {
        match error.kind() {
            io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => Fault::Unread,
            io::ErrorKind::WouldBlock => self.stuck("does not read").into(),
            _ => refusal(&self.socket, error),
        }
    }

    fn stuck(&self, symptom: &str) -> Error {
        let pid = self.pid;
        let error = ErrorKind::DaemonUnavailableError.because(format!("the daemon (pid {pid}) {symptom}"));
        match pid {
            // The daemon is outside this pid namespace, and `kill 0` would hit the caller's own processes.
            0 => error,
            _ => error.hint(format!("if it stays so, `kill -KILL {pid}` loses nothing that it has acknowledged")),
        }
    }
}

const CHOOSE_ANOTHER: &str = "set DEVRAG_SOCKET to a short path in a folder of your own";

/// `UnixStream::connect` would wait for ever on a full backlog; a send timeout that is set first bounds it.
fn connect(path: &Path) -> io::Result<UnixStream> {
    let address = UnixAddr::new(path)?;
    let stream = UnixStream::from(socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?);
    stream.set_write_timeout(Some(PATIENCE))?;
    loop {
        match socket::connect(stream.as_raw_fd(), &address) {
            Ok(()) => return Ok(stream),
            Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}

fn refusal(socket: &Path, error: &io::Error) -> Fault {
    let socket = socket.display();
    Fault::Final(match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => return Fault::Absent,
        io::ErrorKind::PermissionDenied => ErrorKind::SocketDeniedError
            .because(format!("a sandbox or a file permission forbids the socket {socket}"))
            .hint("a sandboxed agent reaches devrag over MCP: add `devrag mcp` to its MCP servers"),
        io::ErrorKind::InvalidFilename => ErrorKind::DaemonUnavailableError
            .because(format!("the path {socket} is too long for a Unix socket"))
            .hint(CHOOSE_ANOTHER),
        io::ErrorKind::WouldBlock => {
            ErrorKind::DaemonUnavailableError.because(format!("the daemon on {socket} accepts no connections"))
        }
        _ => ErrorKind::DaemonUnavailableError.because(format!("cannot use the socket {socket}: {error}")),
    })
}
