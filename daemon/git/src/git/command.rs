//! A handle on a repository, and the one way that it runs `git`.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use devrag_process::{Cancel, Excerpt, Output, ProcessIdentity, Program};
use devrag_proto::Env;
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};

use super::config::KnownConfig;
use crate::{GitError, Location, Result};

/// A caller inside a hook has these set, and they would point our commands at its repository and index.
const REDIRECTING: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
];
/// By default Git syncs neither loose objects nor refs, and the log must not name a commit that a power cut can lose.
/// A background `gc` would hold locks that we know nothing of.
const SETTINGS: [&str; 4] = ["core.fsync=committed,reference", "maintenance.auto=false", "gc.auto=0", "color.ui=false"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// What all handles on one repository share.
#[derive(Debug)]
pub struct Shared {
    /// Branches and the list of worktrees change one command at a time, or they fight over Git's own locks.
    pub(super) refs: ReentrantMutex<()>,
    /// An existing file, on which each `git` that writes holds a shared lock for as long as it lives.
    pub(super) lock_file: PathBuf,
    /// The newest first.
    pub(super) configs: Mutex<Vec<Arc<KnownConfig>>>,
}

impl Shared {
    pub fn new(lock_file: PathBuf) -> Arc<Self> {
        Arc::new(Self { refs: ReentrantMutex::new(()), lock_file, configs: Mutex::default() })
    }

    pub(super) fn hold_lock(&self) -> Option<File> {
        File::open(&self.lock_file).ok().filter(|file| file.try_lock_shared().is_ok())
    }
}

/// One directory of a repository, seen with one caller's environment.
#[derive(Clone, Debug)]
pub(super) struct Git {
    pub(super) location: Location,
    pub(super) dir: PathBuf,
    pub(super) env: Env,
    pub(super) shared: Arc<Shared>,
    pub(super) timeout: Duration,
    /// Given with `-c`.
    pub(super) settings: Vec<&'static str>,
    pub(super) hooks: Option<PathBuf>,
    pub(super) process_identity: Option<ProcessIdentity>,
    pub(super) cancel: Cancel,
}

/// `env` without what ties Git to one repository.
pub fn neutral_env(env: &Env) -> Env {
    let mut env = env.clone();
    env.0.retain(|name, _| !REDIRECTING.contains(&name.as_str()));
    env
}

impl Git {
    pub(super) fn new(location: Location, dir: PathBuf, env: &Env, shared: Arc<Shared>) -> Self {
        Self {
            location,
            dir,
            env: neutral_env(env),
            shared,
            timeout: DEFAULT_TIMEOUT,
            settings: SETTINGS.into(),
            hooks: None,
            process_identity: None,
            cancel: Cancel::default(),
        }
    }

    pub(super) fn in_worktree(&self, dir: &Path) -> Result<Self> {
        let location = Location::discover(dir)?;
        if location.common_dir != self.location.common_dir || location.root != dir.canonicalize()? {
            return Err(GitError::NotARepository { dir: dir.to_owned(), why: "it is no worktree of this one".into() });
        }
        Ok(Self { dir: location.root.clone(), location, ..self.clone() })
    }

    pub(super) fn lock_refs(&self) -> Result<ReentrantMutexGuard<'_, ()>> {
        // Bounded, because a hook that calls `devrag repo` waits here for the command that ran it.
        self.shared.refs.try_lock_for(self.timeout).ok_or_else(|| GitError::Command {
            command: "…".into(),
            output: "another Git command in this repository has not ended".into(),
        })
    }

    /// The user's hooks get their own locale; only Git's messages are untranslated.
    pub(super) fn program(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Program {
        let mut argv: Vec<OsString> = vec!["git".into()];
        argv.extend(self.settings.iter().flat_map(|setting| ["-c".into(), setting.into()]));
        if let Some(hooks) = &self.hooks {
            argv.extend(["-c".into(), [OsStr::new("core.hooksPath="), hooks.as_os_str()].into_iter().collect()]);
        }
        argv.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        let env = self.env.clone().with("LANGUAGE", "C").with("GIT_TERMINAL_PROMPT", 0).with("GIT_EDITOR", ":");
        Program { identity: self.process_identity.clone(), ..Program::new(argv, &self.dir, env) }
    }

    /// Any exit code is a result.
    pub(super) fn try_run_with(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: Option<Vec<u8>>,
    ) -> Result<Ran> {
        let mut program = self.program(args);
        let command = program.argv[1..]
            .iter()
            .find(|arg| *arg != "-c" && !arg.as_encoded_bytes().contains(&b'='))
            .map(|arg| arg.to_string_lossy().into_owned())
            .unwrap_or_default();
        let lock = if input.is_none() { self.shared.hold_lock() } else { None };
        program.input = input.unwrap_or_default();
        match program.output(self.timeout, &self.cancel, lock) {
            Ok(output) => Ok(Ran { command, output }),
            Err(error) => Err(GitError::Command { command, output: error.to_string() }),
        }
    }

    pub(super) fn try_run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Ran> {
        self.try_run_with(args, None)
    }

    /// What it printed, as one line of text.
    pub(super) fn text(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        Ok(self.try_run(args)?.checked()?.text())
    }

    pub(super) fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<()> {
        self.try_run(args)?.checked().map(drop)
    }
}

/// A `git` that has ended.
pub(super) struct Ran {
    pub(super) command: String,
    pub(super) output: Output,
}

impl Ran {
    pub(super) fn succeeded(&self) -> bool {
        self.output.code == Some(0)
    }

    pub(super) fn checked(self) -> Result<Self> {
        let command = self.command.clone();
        self.or_fail(|output| GitError::Command { command, output })
    }

    pub(super) fn or_fail(self, error: impl FnOnce(String) -> GitError) -> Result<Self> {
        if self.succeeded() { Ok(self) } else { Err(error(self.complaint())) }
    }

    pub(super) fn complaint(&self) -> String {
        let printed = Excerpt::of(&[&self.output.stdout[..], &self.output.stderr].concat()).to_string();
        if printed.is_empty() { "nothing was printed".to_owned() } else { printed }
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.output.stdout).trim_end_matches('\n').to_owned()
    }

    /// The fields of `-z` output.
    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        self.output.stdout.split(|byte| *byte == 0).filter(|field| !field.is_empty())
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.fields().map(|field| String::from_utf8_lossy(field).into_owned()).collect()
    }
}
