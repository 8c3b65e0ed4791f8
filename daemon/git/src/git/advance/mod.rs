//! Moving a branch that the user may have checked out, while they go on using Git.
//!
//! `git merge --ff-only` will not do: it moves whichever branch is checked out by then, and a filter that fails
//! leaves the files half updated. So a helper process moves ref, index and files under Git's own locks. It outlives
//! a daemon that is killed, and keeps a journal in case it is killed itself.

pub mod helper;
mod journal;
mod user_commands;

use std::path::{Path, PathBuf};

use devrag_process::{Cancel, OWN_PROGRAM, Program};
use devrag_proto::{BranchName, CommitId};

use self::helper::{Orders, Report};
use self::journal::Move;
use super::Git;
use crate::{Advance, GitError, History, Result, Worktrees};

/// How often the user may switch branches under one move.
const MAX_SWITCHES: usize = 30;
/// The helper runs a few commands, each with the usual time limit.
const COMMANDS_PER_MOVE: u32 = 6;

impl Git {
    pub(super) fn move_branch(&self, branch: &BranchName, old: &CommitId, new: &CommitId) -> Result<Advance> {
        let _locked = self.lock_refs()?;
        self.end_journals()?;
        let wanted = Move { branch: branch.clone(), old: old.clone(), new: new.clone() };
        for _ in 0..MAX_SWITCHES {
            let worktrees: Vec<_> = self.worktrees()?.into_iter().map(|worktree| worktree.path).collect();
            user_commands::await_quiet(&worktrees)?;
            if self.tip(branch)? != *old {
                return Ok(Advance::Overtaken);
            }
            let checkout = self.checkout_of(branch)?;
            // The user may switch to it at any moment. Where they never have, nothing is locked on their account.
            let mut others = worktrees.clone();
            others.retain(|dir| {
                Some(dir) != checkout.as_ref() && self.in_worktree(dir).is_ok_and(|git| git.has_been_on(branch))
            });
            let report = match checkout.as_ref().or(others.first()) {
                Some(dir) => self.run_helper(dir, &wanted, checkout.is_some(), &others),
                None => self.move_ref(&wanted),
            };
            // The ref tells what happened: a hook may fail or hang after it has moved.
            self.end_journals()?;
            let now = self.tip(branch)?;
            if matches!(report, Ok(Report::Moved)) || self.contains(&now, new)? {
                user_commands::await_present(&worktrees);
                self.catch_up_other_checkouts(&wanted, checkout.as_deref())?;
                return Ok(Advance::Done);
            }
            if now != *old {
                return Ok(Advance::Overtaken);
            }
            if let Report::Refused(why) = report? {
                return Err(match checkout {
                    Some(dir) => GitError::InTheWay(format!("{branch} cannot move in {}:\n{why}", dir.display())),
                    None => GitError::Merge(why),
                });
            }
        }
        Err(GitError::InTheWay(format!("{branch} is switched to and from all the time")))
    }

    fn move_ref(&self, Move { branch, old, new }: &Move) -> Result<Report> {
        let ran =
            self.try_run(["update-ref", "-m", "devrag: merge", &branch.reference(), new.as_str(), old.as_str()])?;
        Ok(if ran.succeeded() { Report::Moved } else { Report::Refused(ran.complaint()) })
    }

    fn run_helper(&self, dir: &Path, wanted: &Move, is_checked_out: bool, others: &[PathBuf]) -> Result<Report> {
        let orders = Orders {
            wanted: wanted.clone(),
            is_checked_out,
            others: others.to_vec(),
            hooks: self.hooks.clone(),
            timeout: self.timeout,
            lock: self.shared.lock_file.clone(),
        };
        let orders = serde_json::to_string(&orders).map_err(std::io::Error::from)?;
        let mut program = Program::new([OWN_PROGRAM, helper::FLAG, &orders], dir, self.env.clone());
        program.identity = self.process_identity.clone();
        let output = program.output(self.timeout * COMMANDS_PER_MOVE, &Cancel::default(), self.shared.hold_lock())?;
        Ok(serde_json::from_slice(&output.stdout).unwrap_or_else(|_| Report::Refused("the move was killed".into())))
    }

    /// A `git switch` that read the branch just before it moved leaves the old files, which look like its undoing.
    fn catch_up_other_checkouts(&self, Move { branch, old, new }: &Move, moved: Option<&Path>) -> Result<()> {
        for worktree in self.worktrees()? {
            if worktree.branch.as_ref() == Some(branch)
                && Some(worktree.path.as_path()) != moved
                && let Ok(git) = self.in_worktree(&worktree.path)
            {
                // It changes nothing where the new files are there already, or edits are in the way.
                git.without_hooks().switch_files(old, new)?;
            }
        }
        Ok(())
    }

    /// Takes the index and the files from one commit to another, and keeps the user's edits as `git switch` does.
    fn switch_files(&self, from: &CommitId, to: &CommitId) -> Result<super::Ran> {
        let switch = || self.try_run(["read-tree", "-m", "-u", "--no-recurse-submodules", from.as_str(), to.as_str()]);
        let ran = switch()?;
        // Git says this before it changes anything, and also of a file that was only touched. A refresh tells the two
        // apart, but looks at every file.
        if ran.succeeded() || !ran.complains_of("not uptodate") {
            return Ok(ran);
        }
        self.try_run(["update-index", "-q", "--ignore-submodules", "--refresh"])?;
        switch()
    }
}
