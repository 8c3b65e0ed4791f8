//! Creating, switching, committing to, pushing and deleting a branch.

use std::io::Write;
use std::path::PathBuf;

use devrag_proto::{BranchName, CommitId};
use tempfile::NamedTempFile;

use super::folder::nul_separated;
use super::{Git, Ran};
use crate::{Branches, GitError, History, Result, Selection};

impl Branches for Git {
    fn create_branch(&self, name: &BranchName, from: &str) -> Result<CommitId> {
        let commit = self.resolve(from).map_err(|_| GitError::BranchNotFound(from.to_owned()))?;
        let _locked = self.lock_refs()?;
        if self.find_ref(&name.reference())?.is_some() {
            return Err(GitError::BranchExists(name.clone()));
        }
        let ran = self.try_run(["branch", "--no-track", "--", name.as_str(), commit.as_str()])?;
        // `a` and `a/b` cannot both exist.
        if ran.complaint().contains("exists; cannot create") {
            return Err(GitError::BranchClash(name.clone(), ran.complaint()));
        }
        ran.checked().map(|_| commit)
    }

    fn checkout(&self, name: &BranchName) -> Result<()> {
        self.tip(name)?;
        let _locked = self.lock_refs()?;
        let ran = self.try_run(["switch", "--quiet", "--no-guess", "--no-overwrite-ignore", "--", name.as_str()])?;
        // A failing post-checkout hook sets the exit code, but undoes nothing.
        if self.current_branch()?.as_ref() == Some(name) { Ok(()) } else { Err(GitError::InTheWay(ran.complaint())) }
    }

    fn commit(&self, message: &str, selection: Selection) -> Result<CommitId> {
        self.refuse_unmerged()?;
        let paths: Vec<PathBuf> = match selection {
            Selection::Paths(paths) => paths.iter().map(PathBuf::from).collect(),
            Selection::Staged | Selection::All => Vec::new(),
        };
        if !matches!(selection, Selection::Staged) {
            with_paths(self, &["add", "--all"], &paths)?.or_fail(GitError::CommitRejected)?;
        }
        // It exits with 1 where there is nothing to commit, and runs no hook.
        if with_paths(self, &["commit", "--dry-run", "--untracked-files=no"], &paths)?.output.code == Some(1) {
            return Err(GitError::NothingToCommit);
        }
        commit_paths(self, message, &paths)
    }

    fn push(&self, remote: &str, branch: &BranchName) -> Result<()> {
        self.tip(branch)?;
        push(self, remote, &format!("{0}:{0}", branch.reference()))
    }

    fn push_commit(&self, remote: &str, commit: &CommitId, branch: &BranchName) -> Result<()> {
        push(self, remote, &format!("{commit}:{}", branch.reference()))
    }

    fn fetch(&self, remote: &str, branch: &BranchName, into: &str) -> Result<Option<CommitId>> {
        let refspec = format!("+{}:{into}", branch.reference());
        // The user's own `git pull` reads FETCH_HEAD.
        let quietly =
            ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--no-prune"];
        let ran = self.without_hooks().try_run([&["fetch"], &quietly[..], &["--", remote, &refspec]].concat());
        let ran = ran.map_err(|it| GitError::Fetch(it.to_string()))?;
        if ran.complains_of("couldn't find remote ref") {
            return self.set_ref(into, None).map(|()| None);
        }
        ran.or_fail(GitError::Fetch)?;
        self.find_ref(into)
    }

    fn delete_branch(&self, name: &BranchName, keeper: Option<&BranchName>) -> Result<()> {
        let _locked = self.lock_refs()?;
        let tip = self.tip(name)?;
        if let Some(keeper) = keeper {
            let keepers = [
                self.tip(keeper).ok().filter(|_| keeper != name),
                self.resolve("HEAD").ok().filter(|_| keeper != name),
            ];
            if !keepers.iter().flatten().any(|keeper| self.contains(keeper, &tip).unwrap_or(false)) {
                return Err(GitError::NotMerged(name.clone()));
            }
        }
        if self.is_listed_only_by_a_copy(name)? {
            return self.set_ref(&name.reference(), None);
        }
        self.try_run(["branch", "--quiet", "-D", "--", name.as_str()])?.or_fail(GitError::InTheWay).map(drop)
    }

    fn refuse_unmerged(&self) -> Result<()> {
        let unmerged =
            self.try_run(["diff", "--name-only", "--diff-filter=U", "-z"])?.or_fail(GitError::CommitRejected)?;
        if unmerged.fields().next().is_some() {
            return Err(GitError::CommitRejected(format!("resolve and stage first: {}", unmerged.names().join(", "))));
        }
        Ok(())
    }

    fn replace_tip(&self, branch: &BranchName, old: &CommitId, new: &CommitId, keeper: Option<&str>) -> Result<()> {
        let mut updates = format!("update {} {new} {old}\n", branch.reference());
        updates.extend(keeper.map(|keeper| format!("update {keeper} {new}\n")));
        let args = ["update-ref", "-m", "devrag: attempt", "--stdin"];
        self.without_hooks().try_run_with(args, Some(updates.into()))?.checked().map(drop)
    }

    fn delete_refs(&self, refs: &[(String, CommitId)]) -> Result<()> {
        if refs.is_empty() {
            return Ok(());
        }
        let _locked = self.lock_refs()?;
        let lines: String = refs.iter().map(|(name, commit)| format!("delete {name} {commit}\n")).collect();
        self.without_hooks().try_run_with(["update-ref", "--stdin"], Some(lines.into()))?.checked().map(drop)
    }

    fn set_ref(&self, name: &str, commit: Option<&CommitId>) -> Result<()> {
        let git = self.without_hooks();
        match commit {
            Some(commit) => git.run(["update-ref", name, commit.as_str()]),
            None => {
                // Deleting rewrites `packed-refs`, which all refs share.
                let _locked = self.lock_refs()?;
                git.run(["update-ref", "-d", name])
            }
        }
    }
}

fn push(git: &Git, remote: &str, refspec: &str) -> Result<()> {
    let ran =
        git.try_run(["push", "--porcelain", "--", remote, refspec]).map_err(|it| GitError::Push(it.to_string()))?;
    // Git exits with 1 when the remote or a pre-push hook says no, and with 128 when it cannot get through.
    let refused = ran.output.code == Some(1);
    ran.or_fail(if refused { GitError::PushRejected } else { GitError::Push }).map(drop)
}

fn with_paths(git: &Git, args: &[&str], paths: &[PathBuf]) -> Result<Ran> {
    if paths.is_empty() {
        return git.try_run(args);
    }
    git.try_run_with([args, &["--pathspec-from-file=-", "--pathspec-file-nul"]].concat(), Some(nul_separated(paths)))
}

fn commit_paths(git: &Git, message: &str, paths: &[PathBuf]) -> Result<CommitId> {
    let file = message_file(message)?;
    let path = file.path().to_string_lossy();
    with_paths(git, &["commit", "--quiet", "--file", &path], paths)?.or_fail(|output| {
        let not_the_change = ["failed to write commit object", "identity unknown", "empty ident name"];
        match not_the_change.iter().any(|sign| output.contains(sign)) {
            true => GitError::CannotCommit(output),
            false => GitError::CommitRejected(output),
        }
    })?;
    git.resolve("HEAD")
}

/// A message can be longer than an argument may be, and hooks edit it in place.
pub(super) fn message_file(message: &str) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    // `git log` prints a message as it is.
    let message: String = message.trim_end().chars().filter(|c| !devrag_proto::steers_a_terminal(*c)).collect();
    writeln!(file, "{message}")?;
    Ok(file)
}
