//! Merging in the object store. No ref, index or file moves until the branch is advanced.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use devrag_proto::methods::Merge;
use devrag_proto::{BranchName, CommitId};

use super::Git;
use super::branches::message_file;
use super::folder::Folder;
use super::reading::commit_id;
use crate::{Advance, Conflicts, GitError, History, MergedTree, Merges, NewCommit, Result, TreeId};

const MAX_OVERTAKES: usize = 10;
/// The merge drivers that need no program.
const BUILT_IN_DRIVERS: [&str; 3] = ["merge=text", "merge=binary", "merge=union"];

impl Merges for Git {
    fn merge(&self, rev: &str, into: &BranchName, commit: &dyn Fn(&NewCommit) -> Result<CommitId>) -> Result<Merge> {
        // A branch goes before a tag of its name.
        let branch = rev.parse().ok().and_then(|branch| self.tip(&branch).ok());
        let name = if branch.is_some() { format!("branch '{rev}'") } else { format!("'{rev}'") };
        let theirs =
            branch.or_else(|| self.resolve(rev).ok()).ok_or_else(|| GitError::BranchNotFound(rev.to_owned()))?;
        for _ in 0..MAX_OVERTAKES {
            let (theirs, ours) = (theirs.clone(), self.tip(into)?);
            if self.contains(&ours, &theirs)? {
                return Ok(Merge { up_to_date: true, ..Merge::landed(ours) });
            }
            let policy = self.typed_setting("merge.ff", "bool-or-str")?;
            let commit = if self.contains(&theirs, &ours)? && policy.as_deref() != Some("false") {
                theirs
            } else if policy.as_deref() == Some("only") {
                return Err(GitError::Merge(format!("{rev} is no fast-forward of {into}, and merge.ff is `only`")));
            } else {
                let tree = match self.merge_trees(&ours, &theirs, &ours)? {
                    MergedTree::Clean(tree) => tree,
                    MergedTree::Conflicts(conflicts) => return Ok(Merge::conflicted(conflicts.files)),
                };
                let message = format!("Merge {name} into {into}");
                let merge = NewCommit { tree: &tree, parents: &[ours.clone(), theirs], message: &message };
                commit(&merge).map_err(|error| match error {
                    GitError::CannotCommit(output) => GitError::Merge(output),
                    other => other,
                })?
            };
            if self.advance(into, &ours, &commit)? == Advance::Done {
                return Ok(Merge::landed(commit));
            }
        }
        Err(GitError::Merge(format!("{into} keeps moving")))
    }

    fn merge_since(
        &self,
        since: &CommitId,
        [ours, theirs]: [&CommitId; 2],
        attributes: &CommitId,
    ) -> Result<MergedTree> {
        let (before, our_tree, their_tree) = (self.tree_of(since)?, self.tree_of(ours)?, self.tree_of(theirs)?);
        if our_tree == before {
            return Ok(MergedTree::Clean(their_tree));
        }
        if their_tree == before {
            return Ok(MergedTree::Clean(our_tree));
        }
        if self.merge_base(ours, theirs)?.as_ref() == Some(since) {
            return self.merge_trees(ours, theirs, attributes);
        }
        // `merge-tree --merge-base` came only with Git 2.40.
        let side = |tree| self.snapshot(&NewCommit { tree, parents: std::slice::from_ref(since), message: "One side" });
        self.merge_trees(&side(&our_tree)?, &side(&their_tree)?, attributes)
    }

    fn commit_tree(&self, commit: &NewCommit) -> Result<CommitId> {
        let signs = self.typed_setting("commit.gpgsign", "bool")?.as_deref() == Some("true");
        self.write_commit(commit, if signs { "--gpg-sign" } else { "--no-gpg-sign" })
    }

    fn snapshot(&self, commit: &NewCommit) -> Result<CommitId> {
        let mut git = self.clone();
        for who in ["GIT_AUTHOR", "GIT_COMMITTER"] {
            git.env = git.env.with(&format!("{who}_NAME"), "devrag").with(&format!("{who}_EMAIL"), "devrag@localhost");
        }
        git.write_commit(commit, "--no-gpg-sign")
    }

    fn merge_head(&self) -> Result<Option<CommitId>> {
        match fs::read_to_string(self.location.git_dir.join("MERGE_HEAD")) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            text => text?.lines().next().map(commit_id).transpose(),
        }
    }

    fn advance(&self, branch: &BranchName, old: &CommitId, new: &CommitId) -> Result<Advance> {
        self.move_branch(branch, old, new)
    }

    fn finish_interrupted_moves(&self) -> Result<()> {
        self.end_journals()
    }
}

impl Git {
    /// The `.gitattributes` files of `attributes` decide how, whatever is checked out.
    fn merge_trees(&self, ours: &CommitId, theirs: &CommitId, attributes: &CommitId) -> Result<MergedTree> {
        // Git reads attributes from the work tree, and only from 2.41 on from anywhere else.
        let scratch = tempfile::tempdir()?;
        let folder = Folder::new(self, &scratch.path().join("files"), scratch.path().join("index"));
        fs::create_dir(&folder.root)?;
        self.lay_out_attributes(&folder, &self.tree_of(attributes)?, [&self.tree_of(ours)?, &self.tree_of(theirs)?])?;

        let ran = folder.git.try_run([
            "merge-tree",
            "--write-tree",
            "-z",
            "--no-messages",
            ours.as_str(),
            theirs.as_str(),
        ])?;
        let mut fields = ran.fields();
        let tree = fields.next().map(|id| TreeId(String::from_utf8_lossy(id).into_owned()));
        match (ran.output.code, tree) {
            (Some(0), Some(tree)) => Ok(MergedTree::Clean(tree)),
            (Some(1), Some(tree)) => Ok(MergedTree::Conflicts(Conflicts::new(tree, fields))),
            _ => Err(GitError::Merge(ran.complaint())),
        }
    }

    /// Writes the `.gitattributes` files of `tree` that govern what differs between the two sides.
    fn lay_out_attributes(&self, folder: &Folder, tree: &TreeId, [ours, theirs]: [&TreeId; 2]) -> Result<()> {
        let changes = self.changes(ours, theirs)?;
        let folders: BTreeSet<&Path> =
            changes.iter().flat_map(|change| Path::new(&change.path).ancestors().skip(1)).collect();
        let mut rules = fs::read(self.location.common_dir.join("info/attributes")).unwrap_or_default();
        for dir in folders {
            let file = dir.join(".gitattributes");
            if let Some(text) = self.read_file(tree, &file.to_string_lossy())? {
                fs::create_dir_all(folder.root.join(dir))?;
                fs::write(folder.root.join(file), &text)?;
                rules.push(b'\n');
                rules.extend(text);
            }
        }
        // A driver of the project's own may be one of its scripts.
        let is_custom = |word: &str| word.starts_with("merge=") && !BUILT_IN_DRIVERS.contains(&word);
        if String::from_utf8_lossy(&rules).split_whitespace().any(is_custom)
            && self.config()?.values_ending(".driver").any(|command| !["true", "false"].contains(&command))
        {
            folder.check_out(tree)?;
        }
        Ok(())
    }

    fn write_commit(&self, commit: &NewCommit, signing: &str) -> Result<CommitId> {
        let file = message_file(commit.message)?;
        let path = file.path().to_string_lossy();
        let mut args = vec!["commit-tree", commit.tree.as_str(), signing, "-F", &path];
        args.extend(commit.parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        let ran = self.try_run(args).map_err(|error| GitError::CannotCommit(error.to_string()))?;
        commit_id(ran.or_fail(GitError::CannotCommit)?.text())
    }
}
