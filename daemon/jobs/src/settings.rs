//! All that a job is told. This crate reads no config of its own.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devrag_git::{Repo, TreeId};
use devrag_process::{Cancel, Ending, Limits, ProcessIdentity, Program, Watcher};
use devrag_proto::Env;
use sha2::{Digest, Sha256};

use crate::denials::{Denial, DenialWatch};
use crate::outside::{included_files, installed_packages, newest_change};
use crate::{JobError, Result, Secrets, confinement};

/// The variables that tell one shell or terminal of a user from the next. A name that ends in `_` is a prefix.
const SESSION_VARIABLES: &str = "PWD OLDPWD SHLVL COLUMNS LINES WINDOWID STY TMUX TMUX_PANE GPG_TTY INVOCATION_ID \
    JOURNAL_STREAM SYSTEMD_EXEC_PID SSH_CLIENT SSH_CONNECTION SSH_TTY TERM_SESSION_ID XDG_SESSION_ GNOME_TERMINAL_ \
    KITTY_ KONSOLE_ WEZTERM_ VSCODE_ DEVRAG_";

#[derive(Clone, Debug)]
pub struct JobSettings {
    pub git: Repo,
    /// The caller's environment.
    pub env: Env,
    /// What tests and set-up may write to, beside the usual; `None` leaves them unconfined.
    pub writable: Option<Vec<PathBuf>>,
    /// Out of their reach even below `/tmp`, like the repository itself.
    pub protected: Vec<PathBuf>,
    /// For one test run or one set-up.
    pub timeout: Duration,
    /// The shell command that makes a checkout ready.
    pub setup: Option<String>,
    /// The names of ignored folders that stay in a checkout from one use to the next.
    pub keep: Vec<String>,
    /// The names of the folders beside the repository that are linked beside each checkout.
    pub siblings: Vec<String>,
    pub secrets: Secrets,
    pub cancel: Cancel,
    /// See [`Limits::lock`].
    pub lock: PathBuf,
}

impl JobSettings {
    /// Runs code that an agent may have written, with `scratch` as its `$TMPDIR`. Also says what confinement has refused it.
    pub fn run(
        &self,
        mut program: Program,
        scratch: &Path,
        watcher: &mut dyn Watcher,
    ) -> Result<(Ending, Option<Denial>)> {
        if self.writable.is_some() && devrag_process::can_confine() {
            program.writable = Some(self.writable_paths(&program.dir, scratch));
        }
        program.env = program.env.with("TMPDIR", scratch.display());
        let limits = Limits { timeout: self.timeout, stall: None, cancel: &self.cancel, lock: &self.lock };
        let (dir, writable) = (program.dir.clone(), program.writable.clone());
        let mut watch =
            DenialWatch { inner: watcher, dir: &dir, writable: writable.as_deref(), recent: Vec::new(), denial: None };
        match (Program { identity: Some(ProcessIdentity::least("gates")), ..program }).supervise(&limits, &mut watch)? {
            Ending::Cancelled => Err(JobError::Cancelled),
            ending => Ok((ending, watch.denial)),
        }
    }

    /// What confined code in `checkout` may write to.
    pub fn writable_paths(&self, checkout: &Path, scratch: &Path) -> Vec<PathBuf> {
        let location = self.git.location();
        let protected = [&[location.root.clone(), location.common_dir.clone()][..], &self.protected].concat();
        confinement::writable(&self.env, &protected, self.writable.as_deref().unwrap_or_default(), [checkout, scratch])
    }

    /// A digest of what a command's result depends on beside the tree: the variables, the installed programs and
    /// Python packages, the included files, the siblings, the set-up and the confinement.
    pub fn environment_digest(&self) -> Result<String> {
        let mut digest = Sha256::new();
        let mut add = |part: &dyn std::fmt::Debug| digest.update(format!("{part:?}\n"));
        add(&(&self.setup, &self.writable));
        for variable in self.env.0.iter().filter(|(name, _)| !is_of_the_session(name)) {
            add(&variable);
        }
        // Installing or removing something changes the time of its folder.
        let root = &self.git.location().root;
        let programs = std::env::split_paths(self.env.get("PATH").unwrap_or_default());
        let included = included_files(&self.git)?.into_iter().map(|file| root.join(file));
        for path in programs.chain(installed_packages(&self.env, root)).chain(included) {
            let stamp = fs::metadata(&path).ok().map(|entry| (entry.ino(), entry.mtime(), entry.mtime_nsec()));
            add(&(path, stamp));
        }
        for name in &self.siblings {
            add(&(name, newest_change(&root.with_file_name(name), &self.keep)));
        }
        Ok(format!("{:x}", digest.finalize()))
    }

    /// The line in which `content` has a secret. What `public` holds already, as in a `.env.example`, is none.
    pub fn find_secret(&self, content: &[u8], public: &TreeId) -> Result<Option<u32>> {
        Ok(self.secrets.find(&*self.git, content, public)?)
    }

    /// Learns the secrets in the user's `.worktreeinclude` files as they are now, and returns those files.
    pub fn learn_included_secrets(&self) -> Result<Vec<PathBuf>> {
        let (root, files) = (&self.git.location().root, included_files(&self.git)?);
        // A copy of `node_modules` is there to save time, and holds nothing of the user's.
        let is_cache = |file: &&PathBuf| file.iter().any(|part| self.keep.iter().any(|name| **name == *part));
        self.secrets.learn_files(files.iter().filter(|file| !is_cache(file)).map(|file| root.join(file)))?;
        Ok(files)
    }
}

fn is_of_the_session(name: &str) -> bool {
    let matches = |known: &str| name == known || known.ends_with('_') && name.starts_with(known);
    name == "_" || SESSION_VARIABLES.split_whitespace().any(matches)
}
