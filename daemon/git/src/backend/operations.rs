//! The parts of the backend that need no private checkout.

use std::fs::File;
use std::path::{Path, PathBuf};

use devrag_proto::methods::Merge;
use devrag_proto::{BranchName, CommitId};

use crate::{Advance, BlobId, FileChange, MergedTree, NewCommit, Result, Selection, TreeId, Worktree};

/// Reading refs, commits, trees and files.
pub trait History: Sync {
    fn resolve(&self, rev: &str) -> Result<CommitId>;

    fn has_commit(&self, commit: &CommitId) -> Result<bool>;

    fn message_of(&self, commit: &CommitId) -> Result<String>;

    /// The commit at a full ref name, if there is one.
    fn find_ref(&self, name: &str) -> Result<Option<CommitId>>;

    fn branches_starting(&self, prefix: &str) -> Result<Vec<String>>;

    /// Full names, each with its commit.
    fn refs_starting(&self, prefix: &str) -> Result<Vec<(String, CommitId)>>;

    /// What those refs below `prefix` point to that `commit` has in its history.
    fn commits_of_refs_in(&self, prefix: &str, commit: &CommitId) -> Result<Vec<CommitId>>;

    fn tip(&self, branch: &BranchName) -> Result<CommitId>;

    /// The ref that a symbolic ref such as `HEAD` names, whether or not that has a commit.
    fn symbolic_ref(&self, name: &str) -> Result<Option<String>>;

    fn current_branch(&self) -> Result<Option<BranchName>>;

    fn tree_of(&self, commit: &CommitId) -> Result<TreeId>;

    fn find_tree(&self, id: &str) -> Result<TreeId>;

    fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>>;

    fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>>;

    /// As `merge_base`, where there must be one.
    fn fork_point(&self, base: &CommitId, head: &CommitId) -> Result<CommitId>;

    /// Whether `commit` is `tip` or one of its ancestors.
    fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool>;

    /// The commits that `tip` has and `since` has not, newest first.
    fn commits_since(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>>;

    /// The first lines of the newest commits that are no merges.
    fn subjects(&self, tip: &CommitId, count: usize) -> Result<Vec<String>>;

    /// Whether a commit that `tip` has and `since` has not has a line in its message that matches `pattern`.
    fn has_message_line(&self, since: Option<&CommitId>, tip: &CommitId, pattern: &str) -> Result<bool>;

    /// Whether a file of `tree` is exactly this.
    fn tree_has_content(&self, tree: &TreeId, content: &[u8]) -> Result<bool>;

    /// Whether a file of `tree` holds this text, which is one line.
    fn tree_has_text(&self, tree: &TreeId, text: &str) -> Result<bool>;

    /// Whether the branch's reflog shows it at `commit`.
    fn was_ever_at(&self, branch: &BranchName, commit: &CommitId) -> Result<bool>;

    /// Whether `tree` has a file or folder at `path`.
    fn tracks(&self, tree: &TreeId, path: &str) -> Result<bool>;

    /// By path. A rename is a deletion and an addition, and a submodule has neither side.
    /// It enters only the folders that differ, where libgit2's own diff would visit every file.
    fn changes(&self, old: &TreeId, new: &TreeId) -> Result<Vec<FileChange>>;

    /// Every file, by path.
    fn files(&self, tree: &TreeId) -> Result<Vec<(String, BlobId)>>;

    /// The file or link at `path`, if `tree` has one.
    fn find_blob(&self, tree: &TreeId, path: &str) -> Result<Option<BlobId>>;

    fn is_executable(&self, tree: &TreeId, path: &str) -> Result<bool>;

    /// `None` unless `tree` has an ordinary file at `path`.
    fn read_file(&self, tree: &TreeId, path: &str) -> Result<Option<Vec<u8>>>;

    fn read(&self, blob: BlobId) -> Result<Vec<u8>>;

    /// A unified diff, made by no program that the change itself could name.
    fn diff(&self, old: &CommitId, new: &CommitId) -> Result<String>;
}

pub trait Branches {
    /// Does not switch to it.
    fn create_branch(&self, name: &BranchName, from: &str) -> Result<CommitId>;

    fn checkout(&self, name: &BranchName) -> Result<()>;

    fn commit(&self, message: &str, selection: Selection) -> Result<CommitId>;

    /// Never forces.
    fn push(&self, remote: &str, branch: &BranchName) -> Result<()>;

    /// Never forces.
    fn push_commit(&self, remote: &str, commit: &CommitId, branch: &BranchName) -> Result<()>;

    /// Has the ref `into` say where the remote's branch is, and deletes it if the remote has no such branch.
    fn fetch(&self, remote: &str, branch: &BranchName, into: &str) -> Result<Option<CommitId>>;

    /// Unless `keeper` is `None`, refuses a branch whose commits are in neither that branch nor HEAD.
    fn delete_branch(&self, name: &BranchName, keeper: Option<&BranchName>) -> Result<()>;

    /// Staging files with conflicts unseen would commit their markers.
    fn refuse_unmerged(&self) -> Result<()>;

    /// Moves `branch` from `old` to any commit, and has the ref `keeper` keep that whatever becomes of the branch.
    /// The branch must be checked out nowhere.
    fn replace_tip(&self, branch: &BranchName, old: &CommitId, new: &CommitId, keeper: Option<&str>) -> Result<()>;

    /// Sets a ref of devrag's own, or with `None` deletes it.
    fn set_ref(&self, name: &str, commit: Option<&CommitId>) -> Result<()>;

    /// Deletes refs of devrag's own: all, or none if one has moved.
    fn delete_refs(&self, refs: &[(String, CommitId)]) -> Result<()>;
}

/// Commits are made in the object store. No ref, index or file moves until a branch is advanced.
pub trait Merges {
    /// Switches no branch. A conflict is a result. `commit` makes the merge commit, if one is needed.
    fn merge(&self, rev: &str, into: &BranchName, commit: &dyn Fn(&NewCommit) -> Result<CommitId>) -> Result<Merge>;

    /// Takes from each side only how it differs from `since`, whatever their histories are. The `.gitattributes` files of
    /// `attributes` decide how, whatever is checked out.
    fn merge_since(&self, since: &CommitId, sides: [&CommitId; 2], attributes: &CommitId) -> Result<MergedTree>;

    /// With the user's identity, and signed if config says so. It runs no hook, and moves no ref.
    fn commit_tree(&self, commit: &NewCommit) -> Result<CommitId>;

    /// A commit for devrag's own use, which needs no signer or identity.
    fn snapshot(&self, commit: &NewCommit) -> Result<CommitId>;

    /// The commit that is being merged in this worktree.
    fn merge_head(&self) -> Result<Option<CommitId>>;

    /// Moves `branch` from `old` to its descendant `new`. Where it is checked out, ref, index and files move
    /// together, or nothing does.
    fn advance(&self, branch: &BranchName, old: &CommitId, new: &CommitId) -> Result<Advance>;

    /// Finishes or undoes each `advance` that was killed.
    fn finish_interrupted_moves(&self) -> Result<()>;
}

pub trait Worktrees {
    /// Without those of another repository, which a copy of one still lists.
    fn worktrees(&self) -> Result<Vec<Worktree>>;

    /// With `branch` checked out, and its submodules. No hook runs.
    fn add_worktree(&self, path: &Path, branch: &BranchName) -> Result<()>;

    /// Refuses one that holds unsaved work.
    fn remove_worktree(&self, path: &Path) -> Result<()>;

    /// Removes a worktree with whatever it holds.
    fn discard_worktree(&self, path: &Path) -> Result<()>;

    /// Each linked worktree's own part of the Git directory, with the top of its files as that records it.
    fn worktree_dirs(&self) -> Result<Vec<(PathBuf, PathBuf)>>;

    /// Points the worktrees below `folder`, which devrag made, at this repository. After a move they lead nowhere.
    fn relink_worktrees(&self, folder: &Path) -> Result<()>;

    /// Lets go of this worktree's branch, and leaves index and files as they are.
    fn detach(&self) -> Result<()>;

    /// Merges `commit` into this worktree without committing. Files that conflict are left with their markers.
    fn start_merge(&self, commit: &CommitId) -> Result<()>;

    /// Whether there are changes that are not committed, commits that only this worktree's HEAD keeps, or commits
    /// in its submodules that were made there and are on no remote branch.
    fn has_unsaved_work(&self) -> Result<bool>;

    fn is_dirty(&self) -> Result<bool>;

    /// The worktree that has `branch` checked out. During a rebase or bisect a worktree is listed as detached, yet
    /// the branch is in use: aborting would drop whatever we had put on it.
    fn checkout_of(&self, branch: &BranchName) -> Result<Option<PathBuf>>;

    /// The ignored files of this worktree that match the patterns in `file`, which has the form of a `.gitignore`.
    fn ignored_matching(&self, file: &Path) -> Result<Vec<PathBuf>>;
}

/// Objects on their way to a mirror on another machine.
pub trait Transfers {
    /// A pack of `objects` with their history, less that of `known`. It lasts as long as its folder.
    fn pack(&self, objects: &[CommitId], known: &[CommitId]) -> Result<(tempfile::TempDir, PathBuf)>;

    fn unpack(&self, pack: File) -> Result<()>;

    /// The tags in the history of `commit`, each by its full name and with its own object.
    fn tags_in(&self, commit: &CommitId) -> Result<Vec<(String, CommitId)>>;
}
