//! The user's own Git commands, which take several steps and hold no lock between them.
//!
//! `git switch` reads a branch, then writes the index, then moves HEAD; `git stash` reads HEAD, then resets to it. If
//! the branch moves in between, they leave the old files under the new commit, or even move it back.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use crate::{GitError, Result};

const COMMANDS: [&str; 11] =
    ["checkout", "switch", "stash", "reset", "restore", "commit", "merge", "pull", "rebase", "cherry-pick", "revert"];
/// An older one waits for an editor, a hook or the network, and reads the branch afresh or checks it afterwards.
const MAX_AGE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

/// The process ids of those that are running in these worktrees.
pub(super) fn present(worktrees: &[PathBuf]) -> Vec<u32> {
    let mut running = devrag_process::running("git", MAX_AGE);
    running.retain(|git| worktrees.contains(&git.dir));
    running.retain(|git| git.args.iter().any(|arg| COMMANDS.contains(&arg.as_str())));
    running.into_iter().map(|git| git.pid).collect()
}

/// Waits for a moment in which none is running.
pub(super) fn await_quiet(worktrees: &[PathBuf]) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !present(worktrees).is_empty() {
        if Instant::now() > deadline {
            return Err(GitError::InTheWay("other Git commands keep running in your checkout".into()));
        }
        thread::sleep(POLL);
    }
    Ok(())
}

/// Waits for those that are running now, and not for later ones.
pub(super) fn await_present(worktrees: &[PathBuf]) {
    let mut left = present(worktrees);
    while !left.is_empty() {
        thread::sleep(POLL);
        let now = present(worktrees);
        left.retain(|pid| now.contains(pid));
    }
}
