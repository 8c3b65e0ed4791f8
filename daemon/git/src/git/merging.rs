//! A merge in three steps that touch nothing until the last: the tree, the commit, and moving the branch.

use std::fs;
use std::path::{Path, PathBuf};

use devrag_proto::methods::Merge;
use devrag_proto::{BranchName, CommitId};

use super::branches::message_file;
use super::reading::commit_id;
use super::{Git, Owned};
use crate::{Advance, GitError, MergeCommit, MergedTree, Result, TreeId};

const HOOKS: [&str; 3] = ["pre-merge-commit", "prepare-commit-msg", "commit-msg"];
const MAX_OVERTAKES: usize = 10;

pub(super) fn merge(git: &Git, branch: &BranchName, into: &BranchName, stage: &Path) -> Result<Merge> {
    let _turn = git.take_turn()?;
    for _ in 0..MAX_OVERTAKES {
        let (theirs, ours) = (git.tip(branch)?, git.tip(into)?);
        if git.contains(&ours, &theirs)? {
            return Ok(Merge::landed(ours));
        }
        let policy = git.setting("merge.ff", "bool-or-str")?;
        let commit = if git.contains(&theirs, &ours)? && policy.as_deref() != Some("false") {
            theirs
        } else if policy.as_deref() == Some("only") {
            return Err(GitError::Merge(format!("{branch} is no fast-forward of {into}, and merge.ff is `only`")));
        } else {
            let tree = match git.merge_trees(&ours, &theirs)? {
                MergedTree::Clean(tree) => tree,
                MergedTree::Conflicts(files) => return Ok(Merge::conflicted(files)),
            };
            let message = format!("Merge branch '{branch}' into {into}");
            let merge = MergeCommit { tree: &tree, parents: &[&ours, &theirs], message: &message };
            let stage = git.has_merge_hooks()?.then(|| Owned::open(git, stage, &ours)).transpose()?;
            git.commit_merge(&merge, stage.as_ref()).map_err(|error| match error {
                GitError::CannotCommit(output) => GitError::Merge(output),
                other => other,
            })?
        };
        if git.advance(into, &ours, &commit)? == Advance::Done {
            return Ok(Merge::landed(commit));
        }
    }
    Err(GitError::Merge(format!("{into} keeps moving")))
}

impl Git {
    /// Merges in the object store alone.
    pub fn merge_trees(&self, ours: &CommitId, theirs: &CommitId) -> Result<MergedTree> {
        let args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours.as_str(), theirs.as_str()];
        // From the top, because it gives paths relative to where it runs.
        let ran = Self { dir: self.location.root.clone(), ..self.clone() }.attempt(args)?;
        match (ran.output.code, &mut ran.names()[..]) {
            (Some(0), [tree]) => Ok(MergedTree::Clean(TreeId(tree.clone()))),
            (Some(1), [_, files @ ..]) => {
                files.sort();
                Ok(MergedTree::Conflicts(files.to_vec()))
            }
            _ => Err(GitError::Merge(ran.complaint())),
        }
    }

    /// The folder that hooks are taken from.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        match &self.hooks {
            Some(hooks) => Ok(hooks.clone()),
            None => Ok(self.text(["rev-parse", "--path-format=absolute", "--git-path", "hooks"])?.into()),
        }
    }

    pub fn has_merge_hooks(&self) -> Result<bool> {
        let dir = self.hooks_dir()?;
        Ok(HOOKS.iter().any(|hook| dir.join(hook).exists()))
    }

    /// Makes the commit as `git merge` would, signed if config says so. `commit-tree` runs no hooks, so they are
    /// run in `stage`, which shows them the merged files. No ref moves.
    pub fn commit_merge(&self, merge: &MergeCommit, stage: Option<&Owned>) -> Result<CommitId> {
        let file = message_file(merge.message)?;
        let path = file.path().to_string_lossy();
        if let Some(stage) = stage {
            let git = self.at(stage.path())?.with_hooks(self.hooks_dir()?);
            stage.show(merge.tree, merge.parents)?;
            let args: [&[&str]; 3] = [&[], &[&path, "merge"], &[&path]];
            let ran = HOOKS.into_iter().zip(args).try_for_each(|(hook, args)| {
                let ran = git.attempt([&["hook", "run", "--ignore-missing", hook, "--"], args].concat())?;
                ran.or_fail(|output| GitError::MergeRejected(format!("{hook}: {output}").trim_end().into())).map(drop)
            });
            stage.reset(merge.parents[0])?;
            ran?;
        }
        let mut args = vec!["commit-tree", merge.tree.as_str(), "-F", &path];
        args.extend(merge.parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        if self.signs()? {
            args.push("-S");
        }
        let ran = self.attempt(args).map_err(|error| GitError::CannotCommit(error.to_string()))?;
        commit_id(ran.or_fail(GitError::CannotCommit)?.text())
    }

    /// Moves `branch` from `old` to its descendant `new`. Where it is checked out, ref, index and files move
    /// together, or nothing does.
    pub fn advance(&self, branch: &BranchName, old: &CommitId, new: &CommitId) -> Result<Advance> {
        let _turn = self.take_turn()?;
        let checkout = self.checkout_of(branch)?;
        if self.tip(branch)? != *old {
            return Ok(Advance::Overtaken);
        }
        let ran = match &checkout {
            // Git would otherwise overwrite ignored files, and with `merge.autoStash` write conflict markers into
            // the user's edits. `branch.NAME.mergeOptions` may ask for a squash.
            Some(dir) => self.at(dir)?.attempt([
                "merge",
                "--quiet",
                "--ff-only",
                "--no-squash",
                "--no-overwrite-ignore",
                "--no-autostash",
                new.as_str(),
            ]),
            None => {
                self.attempt(["update-ref", "-m", "devrag: merge", &branch.reference(), new.as_str(), old.as_str()])
            }
        };
        // The ref tells what happened: a hook may fail or hang after it has moved.
        let now = self.tip(branch)?;
        match checkout {
            _ if self.contains(&now, new)? => Ok(Advance::Done),
            _ if now != *old => Ok(Advance::Overtaken),
            Some(dir) => {
                Err(GitError::InTheWay(format!("{branch} cannot move in {}:\n{}", dir.display(), ran?.complaint())))
            }
            None => Err(GitError::Merge(ran?.complaint())),
        }
    }

    pub fn signs(&self) -> Result<bool> {
        Ok(self.setting("commit.gpgsign", "bool")?.as_deref() == Some("true"))
    }

    /// The commit that is being merged in this worktree.
    pub fn merge_head(&self) -> Result<Option<CommitId>> {
        let text = fs::read_to_string(self.location.git_dir.join("MERGE_HEAD")).ok();
        text.as_deref().and_then(|text| text.lines().next()).map(commit_id).transpose()
    }

    /// From Git's config, as the caller's `git` would read it.
    pub fn setting(&self, key: &str, kind: &str) -> Result<Option<String>> {
        let ran = self.attempt(["config", "--type", kind, "--get", key])?;
        if ran.output.code == Some(1) { Ok(None) } else { Ok(Some(ran.checked()?.text())) }
    }
}
