//! Owning the socket. A kernel lock beside it decides; only its holder removes or makes the socket file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use devrag_proto::{Error, ErrorKind, Result};
use rustix::fs::{Mode, inotify};

/// For a lock holder that does not listen: it is starting, or leaving.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    /// The lock, and the socket file's inode. Absent where systemd owns the socket.
    own: Option<(File, u64)>,
}

impl Listener {
    /// `None` if another daemon listens there.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let failed = |error: io::Error| {
            let denied = error.kind() == io::ErrorKind::PermissionDenied;
            let kind = if denied { ErrorKind::SocketDeniedError } else { ErrorKind::DaemonUnavailableError };
            refusal(kind, path, error)
        };
        if let Some(socket) = listenfd::ListenFd::from_env().take_unix_listener(0).map_err(failed)? {
            let path = socket.local_addr().map_err(failed)?.as_pathname().unwrap_or(path).to_owned();
            return Ok(Some(Self { socket, path, own: None }));
        }
        secure_folder(path.parent().unwrap_or(path)).map_err(failed)?;
        let mut lock_path = path.as_os_str().to_owned();
        lock_path.push(".lock");
        let lock = File::options().create(true).append(true).mode(0o600).open(lock_path).map_err(failed)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let locked = lock.try_lock().is_ok();
            // Under the lock too: systemd listens without one.
            if UnixStream::connect(path).is_ok() {
                return Ok(None);
            } else if locked {
                break;
            } else if Instant::now() > deadline {
                return Err(refusal(
                    ErrorKind::DaemonUnavailableError,
                    path,
                    "a daemon holds its lock, but does not listen",
                ));
            }
            thread::sleep(POLL);
        }
        if fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
            fs::remove_file(path).map_err(failed)?;
        }
        let usual = rustix::process::umask(Mode::from_raw_mode(0o177));
        let socket = UnixListener::bind(path);
        rustix::process::umask(usual);
        let socket = socket.map_err(failed)?;
        Ok(Some(Self { socket, path: path.to_owned(), own: Some((lock, fs::metadata(path).map_err(failed)?.ino())) }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_activated(&self) -> bool {
        self.own.is_none()
    }

    pub(super) fn accepting(&self) -> io::Result<tokio::net::UnixListener> {
        self.socket.set_nonblocking(true)?;
        tokio::net::UnixListener::from_std(self.socket.try_clone()?)
    }

    /// Returns once nobody can reach us by the path, as after a logout that clears the runtime folder.
    pub(super) async fn unlinked(&self) {
        let (sender, mut changes) = tokio::sync::mpsc::channel(1);
        let watch = || {
            let events = inotify::init(inotify::CreateFlags::CLOEXEC).ok()?;
            // A bound socket keeps its inode, so its deletion shows as a change in its count of links.
            inotify::add_watch(&events, &self.path, inotify::WatchFlags::ATTRIB | inotify::WatchFlags::MOVE_SELF)
                .ok()?;
            Some(File::from(events))
        };
        if let Some(mut events) = self.own.as_ref().and_then(|_| watch()) {
            thread::spawn(move || while events.read(&mut [0; 1024]).is_ok() && sender.blocking_send(()).is_ok() {});
        }
        while self.is_activated() || self.is_in_place() {
            if changes.recv().await.is_none() {
                std::future::pending().await
            }
        }
    }

    fn is_in_place(&self) -> bool {
        self.own.as_ref().is_some_and(|(_, inode)| fs::metadata(&self.path).is_ok_and(|file| file.ino() == *inode))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.is_in_place() {
            _ = fs::remove_file(&self.path);
        }
        self.own.iter().for_each(|(lock, _)| _ = lock.unlock());
    }
}

/// Whoever can write to the folder can put a socket of their own in place of ours.
fn secure_folder(dir: &Path) -> io::Result<()> {
    const STICKY: u32 = 0o1000;
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let user = rustix::process::geteuid().as_raw();
    let (link, folder) = (fs::symlink_metadata(dir)?, fs::metadata(dir)?);
    let open_to_all = folder.mode() & 0o002 != 0 && folder.mode() & STICKY == 0;
    if open_to_all || [link.uid(), folder.uid()].iter().any(|owner| ![user, 0].contains(owner)) {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "another user owns its folder, or can write to it",
        ));
    }
    Ok(())
}

fn refusal(kind: ErrorKind, path: &Path, why: impl std::fmt::Display) -> Error {
    let hint = "set DEVRAG_SOCKET to a short path in a folder of your own; from a sandbox, use MCP (`devrag mcp`)";
    kind.because(format!("devragd cannot listen on {}: {why}", path.display())).hint(hint)
}
