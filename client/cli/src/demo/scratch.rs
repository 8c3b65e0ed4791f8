//! The demo's own world: a home, a repository and a daemon that share nothing with the user's, and go when it does.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use devrag_link::Link;
use devrag_proto::methods::{DaemonStop, Init};
use devrag_proto::{Env, Error, ErrorKind, Result};
use tempfile::TempDir;

const REPOSITORY: &str = "calculator";

/// By their paths below the home folder.
const FILES: [(&str, &str); 7] = [
    (".gitconfig", "[user]\nname = demo\nemail = demo@devrag.invalid\n[init]\ndefaultBranch = main\n"),
    ("config.toml", include_str!("files/config.toml")),
    ("scripted-planner.sh", include_str!("files/scripted-planner.sh")),
    ("scripted-worker.sh", include_str!("files/scripted-worker.sh")),
    ("scripted-manager.sh", include_str!("files/scripted-manager.sh")),
    ("calculator/README", "A calculator in sh.\n\nSums: none yet\n"),
    ("calculator/test.sh", include_str!("files/test.sh")),
];

pub struct ScratchHome {
    pub link: Link,
    env: Env,
    home: TempDir,
}

impl ScratchHome {
    pub fn build() -> Result<Self> {
        let private = Permissions::from_mode(0o700);
        let home =
            tempfile::Builder::new().prefix("devrag-demo-").permissions(private).tempdir().map_err(unwritable)?;
        let repository = home.path().join(REPOSITORY);
        fs::create_dir(&repository).map_err(unwritable)?;
        for (name, text) in FILES {
            fs::write(home.path().join(name), text).map_err(unwritable)?;
        }

        let env = environment(home.path());
        let mut scratch = Self { link: Link::new(repository, env.clone()), env, home };
        scratch.git(&["init"])?;
        scratch.git(&["add", "."])?;
        scratch.git(&["commit", "--message", "Start a calculator"])?;
        scratch.link.call(&Init { config: Some("../config.toml".into()), ..Init::default() })?;
        Ok(scratch)
    }

    /// Tells the scripted agents that something has happened.
    pub fn signal_agents(&self, name: &str) -> Result<()> {
        fs::write(self.home.path().join(name), "").map_err(unwritable)
    }

    #[expect(clippy::disallowed_methods, reason = "the demo stands in for the user, who runs git too")]
    pub fn git(&self, args: &[&str]) -> Result<String> {
        let failed = |cause: &str| ErrorKind::GitError.because(format!("`git {}` failed: {cause}", args.join(" ")));
        let output = Command::new("git")
            .args(args)
            .current_dir(self.home.path().join(REPOSITORY))
            .env_clear()
            .envs(&self.env.0)
            .output()
            .map_err(|error| failed(&error.to_string()).hint("the demo needs git on the PATH"))?;
        if !output.status.success() {
            return Err(failed(String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Does what dropping it would, but says if that fails.
    pub fn remove(self) -> Result<()> {
        self.link.daemon_stop(&DaemonStop::default())?;
        fs::remove_dir_all(&self.home).map_err(unwritable)
    }
}

impl Drop for ScratchHome {
    fn drop(&mut self) {
        _ = self.link.daemon_stop(&DaemonStop::default());
    }
}

/// Of the user's variables only `PATH` is kept. State and config follow `HOME`, and the socket the runtime folder.
fn environment(home: &Path) -> Env {
    Env::from_os(std::env::vars_os().filter(|(name, _)| name == "PATH"))
        .with("HOME", home.display())
        .with("XDG_RUNTIME_DIR", home.display())
        .with("GIT_CONFIG_NOSYSTEM", 1)
}

fn unwritable(error: io::Error) -> Error {
    ErrorKind::FileError
        .because(format!("cannot write the demo's scratch folder: {error}"))
        .hint("set TMPDIR to a folder that you can write to")
}
