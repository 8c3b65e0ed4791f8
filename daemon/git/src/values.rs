//! What goes into and comes out of the backend.

use std::path::PathBuf;

use devrag_proto::{BranchName, CommitId};

/// What goes into a commit.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    Staged,
    /// Everything that is not ignored.
    All,
    Paths(&'a [String]),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: Option<BranchName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct TreeId(pub(crate) String);

impl TreeId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, PartialEq)]
pub enum MergedTree {
    Clean(TreeId),
    Conflicts(Conflicts),
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Conflicts {
    /// Sorted.
    pub files: Vec<String>,
    /// The merged files, with conflict markers.
    pub tree: TreeId,
    /// Each side of each file, as `MODE OBJECT STAGE\tPATH`.
    sides: Vec<Vec<u8>>,
}

impl Conflicts {
    pub(crate) fn new<'a>(tree: TreeId, sides: impl Iterator<Item = &'a [u8]>) -> Self {
        let sides: Vec<Vec<u8>> = sides.map(<[u8]>::to_vec).collect();
        let mut files: Vec<String> =
            sides.iter().map(|side| String::from_utf8_lossy(path_in(side)).into_owned()).collect();
        files.sort();
        files.dedup();
        Self { files, tree, sides }
    }

    /// The blobs of the sides.
    pub fn objects(&self) -> impl Iterator<Item = CommitId> {
        let sides = self.sides.iter().filter(|side| !side.starts_with(b"160000"));
        sides.filter_map(|side| String::from_utf8_lossy(side).split(' ').nth(1)?.parse().ok())
    }

    /// What makes `git update-index -z --index-info` show them as unmerged. Mode 0 removes the merged entry.
    pub(crate) fn index_info(&self) -> Vec<u8> {
        let removal = format!("0 {}\t", "0".repeat(self.tree.0.len()));
        let removals = self.sides.iter().map(|side| [removal.as_bytes(), path_in(side), b"\0"].concat());
        removals.chain(self.sides.iter().map(|side| [side, &b"\0"[..]].concat())).flatten().collect()
    }
}

fn path_in(side: &[u8]) -> &[u8] {
    side.splitn(2, |byte| *byte == b'\t').last().unwrap_or_default()
}

/// A commit that is yet to be made. It has at least one parent.
#[derive(Clone, Copy, Debug)]
pub struct NewCommit<'a> {
    pub tree: &'a TreeId,
    pub parents: &'a [CommitId],
    pub message: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Advance {
    Done,
    /// Someone else moved the branch first; nothing has changed.
    Overtaken,
}

/// A file that differs between two trees. A side is `None` where the file is absent.
#[derive(Clone, Debug, PartialEq)]
pub struct FileChange {
    pub path: String,
    pub old: Option<BlobId>,
    pub new: Option<BlobId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlobId(pub(crate) git2::Oid);

/// Those that come before a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hook {
    PreCommit,
    PreMergeCommit,
    PrepareCommitMsg,
    CommitMsg,
}

impl Hook {
    pub const OF_A_COMMIT: &[Self] = &[Self::PreCommit, Self::PrepareCommitMsg, Self::CommitMsg];
    pub const OF_A_MERGE: &[Self] = &[Self::PreMergeCommit, Self::PrepareCommitMsg, Self::CommitMsg];
    pub const OF_A_MESSAGE: &[Self] = &[Self::PrepareCommitMsg, Self::CommitMsg];

    pub fn name(self) -> &'static str {
        match self {
            Self::PreCommit => "pre-commit",
            Self::PreMergeCommit => "pre-merge-commit",
            Self::PrepareCommitMsg => "prepare-commit-msg",
            Self::CommitMsg => "commit-msg",
        }
    }
}

pub enum HookResult {
    Passed {
        /// As the hooks have edited it.
        message: String,
        /// The files that a hook has staged itself, as formatters do.
        restaged: Vec<PathBuf>,
    },
    Refused(HookRefusal),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {output}", .hook.name())]
pub struct HookRefusal {
    pub hook: Hook,
    pub output: String,
}
