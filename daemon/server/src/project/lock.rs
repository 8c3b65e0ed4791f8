//! The kernel lock that decides which daemon owns a repository. Its file says where that daemon listens.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use devrag_process::files;
use devrag_proto::{Error, ErrorKind, Result};

/// An owner that cannot be reached is most likely on its way out.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

pub(super) struct RepoLock {
    file: File,
    path: PathBuf,
    inode: u64,
    pub children: PathBuf,
}

impl RepoLock {
    pub fn acquire(dir: &Path, socket: &Path) -> Result<Self> {
        let (path, children) = (dir.join("lock"), dir.join("children.lock"));
        let failed = |error| Error { kind: ErrorKind::StoreError, ..files::failure(dir)(error).into() };
        // On a read-only disk the lock can still be held, and reads go on.
        let open =
            |path| File::options().create(true).append(true).open(path).or_else(|it| File::open(path).or(Err(it)));
        let file = open(&path).map_err(failed)?;
        let deadline = Instant::now() + PATIENCE;
        while let Err(refusal) = file.try_lock() {
            if let TryLockError::Error(error) = refusal {
                return Err(failed(error));
            }
            let owner = PathBuf::from(OsStr::from_bytes(&fs::read(&path).unwrap_or_default()));
            if Instant::now() > deadline || owner != socket && UnixStream::connect(&owner).is_ok() {
                return Err(locked(&path, &owner));
            }
            thread::sleep(POLL);
        }
        // If this write fails, other daemons only cannot send their clients here.
        _ = file.set_len(0).and_then(|()| file.write_all_at(socket.as_os_str().as_bytes(), 0));
        open(&children).map_err(failed)?;
        Ok(Self { inode: file.metadata().map_err(failed)?.ino(), file, path, children })
    }

    /// The file is open, so its number cannot have gone to another.
    pub fn is_in_place(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode)
    }

    pub fn release(&self) {
        _ = self.file.unlock();
    }
}

fn locked(lock: &Path, owner: &Path) -> Error {
    ErrorKind::RepoLockedError
        .because(format!("another daemon owns this repository, and should listen on {}", owner.display()))
        .hint(format!("it lets go when it is idle; `fuser {}` names its process", lock.display()))
        .data(serde_json::json!({"socket": owner.to_string_lossy()}))
}
