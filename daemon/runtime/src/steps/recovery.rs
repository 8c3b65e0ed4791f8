//! What the last daemon left outside the log: processes, a move of the base that was cut short, and the refs.

use std::fs::File;
use std::thread;
use std::time::{Duration, Instant};

use devrag_engine::Settlement;
use devrag_git::Repo;
use devrag_process::files;
use devrag_proto::{BranchName, CommitId};

use crate::context::seen_ref;
use crate::error::Result;
use crate::repository::Repository;

/// Guards end their trees at once. A `git` may finish its write, and its hook may be waiting for us.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(10);

pub fn clear_leftovers(repo: &Repository, was_busy: bool) -> Result<()> {
    if was_busy {
        await_children(repo);
    }
    devrag_process::end_strays(&repo.children_lock).map_err(files::failure(&repo.children_lock))?;
    Ok(repo.plain_git()?.finish_interrupted_moves()?)
}

fn await_children(repo: &Repository) {
    let deadline = Instant::now() + PATIENCE;
    let Ok(lock) = File::open(&repo.children_lock) else { return };
    while lock.try_lock().is_err() && Instant::now() < deadline {
        thread::sleep(POLL);
    }
    _ = lock.unlock();
}

/// Whether `branch` was moved to `candidate`.
pub fn settle(git: &Repo, branch: &BranchName, candidate: &CommitId) -> Result<Settlement> {
    let is_pushed = git.find_ref(&seen_ref(branch))?.map_or(Ok(false), |seen| git.contains(&seen, candidate))?;
    if is_pushed || git.contains(&git.tip(branch)?, candidate)? {
        Ok(Settlement::Landed)
    } else if git.was_ever_at(branch, candidate)? {
        Ok(Settlement::Unclear(format!("{branch} was at {}, but has been reset or rewritten since", candidate.short())))
    } else {
        Ok(Settlement::NotLanded)
    }
}
