//! Where only Git itself can say whether a caller is in a repository that it accepts.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devrag_process::{Cancel, Output, Program};
use devrag_proto::Env;

use crate::{GitError, Location, Result, neutral_env};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Another user's repository holds that user's commands, in devrag's config as in Git's. So it must be a
/// `safe.directory`.
pub fn ensure_trusted(location: &Location, env: impl FnOnce() -> Env) -> Result<()> {
    let user = rustix::process::geteuid().as_raw();
    if [&location.root, &location.common_dir].iter().all(|dir| dir.metadata().is_ok_and(|dir| dir.uid() == user)) {
        return Ok(());
    }
    match ask_for_git_dir(&location.root, neutral_env(&env()))? {
        Output { code: Some(0), .. } => Ok(()),
        output => Err(GitError::Untrusted(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}

/// The Git directory that variables such as `GIT_DIR` lead to from `dir`.
pub fn found_by_environment(dir: &Path, env: Env) -> Option<PathBuf> {
    let output = ask_for_git_dir(dir, env).ok().filter(|output| output.code == Some(0))?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end().into())
}

fn ask_for_git_dir(dir: &Path, env: Env) -> Result<Output> {
    Ok(Program::new(["git", "rev-parse", "--absolute-git-dir"], dir, env).output(TIMEOUT, &Cancel::default(), None)?)
}
