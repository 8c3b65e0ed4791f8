//! Starts `devragd`, which detaches itself, and closes its stderr once it listens or has given up.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use devrag_proto::{Env, Error, ErrorKind, Result};

const PROGRAM: &str = "devragd";
const START_TIME: Duration = Duration::from_secs(10);
const STDERR_BYTES: u64 = 64 << 10;
/// With `XDG_*`, all that the daemon inherits: it outlives its first caller, and must not keep that one's secrets.
const INHERITED: [&str; 8] = ["HOME", "PATH", "USER", "LOGNAME", "LANG", "TMPDIR", "DEVRAG_LOG", "DEVRAG_IDLE_SECS"];

/// Returns once it is worth connecting, with any text that the daemon printed: the reason, should it not be there.
pub fn start(socket: &Path, env: &Env) -> Result<Option<String>> {
    let mut daemon = spawn(socket, env).map_err(|error| {
        failure(format!("cannot run {PROGRAM}: {error}")).hint("install devragd next to devrag, or on the PATH")
    })?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut printed = Vec::new();
        if let Some(stderr) = daemon.stderr.take() {
            _ = stderr.take(STDERR_BYTES).read_to_end(&mut printed);
        }
        _ = sender.send(printed);
        // It is still our child, and would be a zombie for as long as this process lives.
        _ = daemon.wait();
    });
    let printed = receiver
        .recv_timeout(START_TIME)
        .map_err(|_| failure(format!("it is not listening after {} seconds", START_TIME.as_secs())))?;
    let printed = String::from_utf8_lossy(&printed);
    match printed.lines().find_map(|line| serde_json::from_str::<Error>(line).ok()) {
        Some(error) => Err(error),
        None => Ok(Some(printed.trim().to_owned()).filter(|text| !text.is_empty())),
    }
}

pub fn failure(cause: impl Display) -> Error {
    ErrorKind::DaemonUnavailableError
        .because(format!("the daemon did not start: {cause}"))
        .hint("run `devragd` in a terminal to see what it does")
}

#[expect(clippy::disallowed_methods, reason = "the daemon must outlive the client, so nothing may supervise it")]
fn spawn(socket: &Path, env: &Env) -> io::Result<Child> {
    let inherited = env.0.iter().filter(|(name, _)| INHERITED.contains(&name.as_str()) || name.starts_with("XDG_"));
    Command::new(installed(PROGRAM))
        .args(["--on-demand", "--socket"])
        .arg(socket)
        .current_dir("/")
        .env_clear()
        .envs(inherited)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
}

/// The program of this name that was installed with this one, else the one on the `PATH`.
pub fn installed(name: &str) -> PathBuf {
    let sibling = std::env::current_exe().ok().map(|exe| exe.with_file_name(name));
    sibling.filter(|path| path.is_file()).unwrap_or_else(|| name.into())
}
