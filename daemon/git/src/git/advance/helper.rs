//! The helper: the daemon's own program, run again in the worktree whose branch is to move.

use std::collections::HashSet;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use devrag_process::Dialogue;
use devrag_proto::Env;
use serde::{Deserialize, Serialize};

use super::journal::{Journal, Move};
use super::user_commands;
use crate::git::folder::relative_path;
use crate::git::{Git, Shared};
use crate::{Branches, GitError, History, Location, Result, disk};

pub(super) const FLAG: &str = "--move-branch";
/// Not `devragd`, so that killing the daemon by name lets it finish.
const NAME: &CStr = c"devrag-merge";
/// Editors take the index's lock for a moment, to refresh it.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
/// How `read-tree` says that it has touched nothing.
const REFUSALS: [&str; 4] = ["not uptodate", "would be overwritten", "would be removed", "resolve your current index"];

#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub wanted: Move,
    /// Whether the branch is checked out where the helper runs.
    pub is_checked_out: bool,
    /// The worktrees that must not be switched to the branch meanwhile.
    pub others: Vec<PathBuf>,
    pub hooks: Option<PathBuf>,
    pub timeout: Duration,
    pub lock: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Moved,
    /// The user got in between, and nothing has changed.
    TryAgain,
    Refused(String),
}

/// Acts as the helper if this process was started as one.
pub fn main() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    if args.next()? != FLAG {
        return None;
    }
    let orders: Orders = serde_json::from_slice(args.next()?.as_encoded_bytes()).ok()?;
    let report = serve(orders).unwrap_or_else(|error| Report::Refused(error.to_string()));
    Some(serde_json::to_writer(std::io::stdout(), &report).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn serve(Orders { wanted, is_checked_out, others, hooks, timeout, lock }: Orders) -> Result<Report> {
    devrag_process::set_own_name(NAME)?;
    let (dir, env) = (std::env::current_dir()?, Env::from_os(std::env::vars_os()));
    let git = Git { hooks, timeout, ..Git::new(Location::discover(&dir)?, dir, &env, Shared::new(lock)) };

    let mut journals = Vec::new();
    let report = lock_and_move(&git, &wanted, is_checked_out, &others, &mut journals);
    journals.into_iter().try_for_each(|journal| journal.end(&git))?;
    if is_checked_out && matches!(report, Ok(Report::Moved)) && git.has_any_hook(&["post-merge"])? {
        git.set_ref("ORIG_HEAD", Some(&wanted.old))?;
        // As with `git merge`, its failure undoes nothing.
        _ = git.try_run(["hook", "run", "--ignore-missing", "post-merge", "--", "0"]);
    }
    report
}

/// Each journal holds the lock of its worktree's index, so no command of the user's can change that or the files.
fn lock_and_move(
    git: &Git,
    wanted: &Move,
    is_checked_out: bool,
    others: &[PathBuf],
    journals: &mut Vec<Journal>,
) -> Result<Report> {
    let Move { branch, old, new } = wanted;
    if is_checked_out {
        journals.push(Journal::begin(git, wanted, LOCK_PATIENCE)?);
    }
    for dir in others {
        let other = git.in_worktree(dir)?;
        // Where somebody else holds the lock, no switch can begin either.
        journals.extend(Journal::begin(&other, wanted, Duration::ZERO).ok());
    }
    let roots = [others, std::slice::from_ref(&git.location.root)].concat();
    if !user_commands::present(&roots).is_empty() {
        return Ok(Report::TryAgain);
    }
    // Once prepared, the transaction holds the locks of the branch and, where that is checked out, of HEAD.
    let mut transaction = git.program(["update-ref", "-m", "devrag: merge", "--stdin"]).converse(git.timeout)?;
    transaction.ask(&format!("start\nupdate {} {new} {old}\nprepare\n", branch.reference()), "prepare: ok")?;
    if is_checked_out {
        return move_together(git, wanted, &journals[0], transaction, &roots);
    }
    for dir in others {
        if git.in_worktree(dir)?.current_branch()?.as_ref() == Some(branch) {
            return Ok(Report::TryAgain);
        }
    }
    commit(transaction, &roots)?;
    Ok(Report::Moved)
}

fn commit(mut transaction: Dialogue, roots: &[PathBuf]) -> Result<()> {
    transaction.ask("commit\n", "commit: ok")?;
    drop(transaction);
    // A command that began meanwhile has read the old commit. It now fails on the lock, before it can act on that.
    user_commands::await_present(roots);
    Ok(())
}

fn move_together(
    git: &Git,
    wanted: &Move,
    journal: &Journal,
    transaction: Dialogue,
    roots: &[PathBuf],
) -> Result<Report> {
    let Move { branch, old, new } = wanted;
    if git.current_branch()?.as_ref() != Some(branch) {
        return Ok(Report::TryAgain);
    }
    let mut draft = git.without_hooks();
    draft.env = draft.env.with("GIT_INDEX_FILE", journal.copy_index()?.display());
    let changed = changed_paths(git, wanted)?;
    refuse_untracked_files(&draft, &changed)?;
    journal.back_up(changed.iter().map(|(path, _)| path))?;
    let ran = draft.switch_files(old, new)?;
    if !ran.succeeded() && REFUSALS.iter().any(|words| ran.complains_of(words)) {
        journal.forget_backup()?;
    }
    // A file that it could not remove is only a warning to Git.
    if !ran.succeeded() || ran.complains_of("unable to unlink") {
        return Ok(Report::Refused(ran.complaint()));
    }
    journal.install_index()?;
    commit(transaction, roots)?;
    // `git switch --create` needs no index, and so may have got through.
    if git.current_branch()?.as_ref() != Some(branch) && git.resolve("HEAD")? == *old {
        journal.copy_index()?;
        if draft.switch_files(new, old)?.succeeded() {
            journal.install_index()?;
        }
    }
    Ok(Report::Moved)
}

/// The files that differ, each with whether it is new. Submodules are left out, since Git does not touch them.
fn changed_paths(git: &Git, Move { old, new, .. }: &Move) -> Result<Vec<(PathBuf, bool)>> {
    let args = ["diff-tree", "-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=all"];
    let ran = git.try_run([&args[..], &[old.as_str(), new.as_str()]].concat())?.checked()?;
    let fields: Vec<&[u8]> = ran.fields().collect();
    Ok(fields.chunks_exact(2).map(|entry| (relative_path(entry[1]), entry[0] == b"A")).collect())
}

/// `read-tree` overwrites ignored files, such as `.env`, without a word.
fn refuse_untracked_files(git: &Git, changed: &[(PathBuf, bool)]) -> Result<()> {
    let root = &git.location.root;
    let is_file = |path: &Path| root.join(path).symlink_metadata().is_ok_and(|entry| !entry.is_dir());
    let mut pending: Vec<PathBuf> = Vec::new();
    for (path, _) in changed.iter().filter(|(_, is_new)| *is_new) {
        let mut from_the_top = path.ancestors().collect::<Vec<_>>().into_iter().rev();
        match from_the_top.find(|part| is_file(part)) {
            Some(file) => pending.push(file.to_owned()),
            None if disk::is_folder(&root.join(path)) => pending.push(path.clone()),
            None => {}
        }
    }
    if pending.is_empty() {
        return Ok(());
    }
    let tracked: HashSet<PathBuf> = git.try_run(["ls-files", "-z"])?.checked()?.fields().map(relative_path).collect();
    while let Some(path) = pending.pop() {
        if tracked.contains(&path) {
            continue;
        }
        if is_file(&path) {
            return Err(GitError::InTheWay(format!("the untracked file {} would be overwritten", path.display())));
        }
        for entry in std::fs::read_dir(root.join(&path))? {
            pending.push(path.join(entry?.file_name()));
        }
    }
    Ok(())
}
