//! A program with its arguments, folder and environment.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use devrag_proto::Env;
use serde::{Deserialize, Serialize};

use crate::ProcessIdentity;

/// What to run. It gets `env` and nothing of the daemon's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub argv: Vec<OsString>,
    pub dir: PathBuf,
    pub env: Env,
    /// Written to its standard input.
    pub input: Vec<u8>,
    /// Under a guard: the only files and folders that it may write to.
    pub writable: Option<Vec<PathBuf>>,
    /// Under a guard: a stop goes to it alone at first, so that it can tell its peers.
    pub stops_first: bool,
    /// What it and its descendants count as when they call the daemon.
    #[serde(skip)]
    pub identity: Option<ProcessIdentity>,
}

impl Program {
    pub fn new(argv: impl IntoIterator<Item: Into<OsString>>, dir: impl Into<PathBuf>, env: Env) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            dir: dir.into(),
            env,
            input: Vec::new(),
            writable: None,
            stops_first: false,
            identity: None,
        }
    }

    pub fn shell(script: &str, dir: impl Into<PathBuf>, env: Env) -> Self {
        Self::new(["/bin/sh", "-c", script], dir, env)
    }

    #[expect(clippy::disallowed_methods, reason = "this is the door")]
    pub(crate) fn command(&self) -> Command {
        // Given a bare name, the standard library would fork, and so copy the page tables of a large daemon.
        let found =
            self.argv[0].to_str().filter(|name| !name.contains('/')).and_then(|name| find_program(&self.env, name));
        let mut command = Command::new(found.map_or(self.argv[0].clone(), Into::into));
        command.arg0(&self.argv[0]).args(&self.argv[1..]).current_dir(&self.dir).env_clear().envs(&self.env.0);
        command
    }
}

/// The first file of this name that can be run, among the absolute folders of the `PATH`.
pub fn find_program(env: &Env, name: &str) -> Option<PathBuf> {
    let mut paths = std::env::split_paths(env.get("PATH")?).filter(|dir| dir.is_absolute()).map(|dir| dir.join(name));
    paths.find(|path| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok())
}
