//! One project's folder on this machine, which all its runners share, and the checkout that this one has to itself.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devrag_jobs::{JobError, Result};
use devrag_process::{Cancel, Program};
use devrag_proto::{Env, ErrorKind};

use crate::protocol::Purpose;

pub struct Home {
    pub root: PathBuf,
    pub checkout: PathBuf,
    /// For the guards.
    pub lock: PathBuf,
    _seat: File,
}

impl Home {
    /// Takes the first checkout for this purpose that no runner, and no process of one, is in.
    pub fn enter(env: &Env, project: &str, purpose: Purpose) -> Result<Self> {
        let hint = "give it a HOME, or an XDG_STATE_HOME, that it can write to";
        let unusable = |why: String| JobError::Unusable(ErrorKind::ExecutorError.because(why).hint(hint));
        let state =
            env.xdg_dir("XDG_STATE_HOME", ".local/state").ok_or_else(|| unusable("there is no HOME".to_owned()))?;
        let root = state.join("devrag/runners").join(project);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(root.join("locks"));
        let root = made
            .and_then(|()| root.canonicalize())
            .map_err(|error| unusable(format!("{}: {error}", root.display())))?;
        let folder = if purpose == Purpose::Agents { "work" } else { "gates" };
        for number in 1.. {
            let [seat, lock] = ["seat", "guards"].map(|what| root.join(format!("locks/{folder}-{number}.{what}")));
            let Some(seat) = try_lock(&seat)? else { continue };
            if try_lock(&lock)?.is_some() {
                devrag_process::end_strays(&lock)?;
                return Ok(Self { checkout: root.join(format!("{folder}/{number}")), root, lock, _seat: seat });
            }
        }
        unreachable!("there is no end of numbers")
    }

    pub fn git_version(&self, env: &Env) -> Result<String> {
        let output = Program::new(["git", "version"], &self.root, env.clone()).output(
            Duration::from_secs(60),
            &Cancel::default(),
            None,
        );
        let missing =
            |error| JobError::Unusable(ErrorKind::ExecutorError.because(format!("git cannot be run: {error}")));
        Ok(String::from_utf8_lossy(&output.map_err(missing)?.stdout)
            .trim()
            .trim_start_matches("git version ")
            .to_owned())
    }
}

pub fn lock_file(path: &Path) -> io::Result<File> {
    fs::File::options().create(true).truncate(false).read(true).write(true).open(path)
}

fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = lock_file(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}
