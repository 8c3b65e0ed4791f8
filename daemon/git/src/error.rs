//! Each failure has its own type, because callers branch on it.

use std::io;
use std::path::PathBuf;

use devrag_proto::{BranchName, CommitId, Error, ErrorKind};

pub type Result<T> = std::result::Result<T, GitError>;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("{} is not in a Git repository: {why}", .dir.display())]
    NotARepository { dir: PathBuf, why: String },
    #[error("Git finds {} only through your environment, which devrag does not follow", .0.display())]
    OnlyByEnvironment(PathBuf),
    /// With Git's own words, which say how to trust it.
    #[error("{0}")]
    Untrusted(String),
    #[error("{} does not say where its first worktree is", .0.display())]
    WorktreeUnknown(PathBuf),
    #[error("the branch {0} exists")]
    BranchExists(BranchName),
    #[error("the branch {0} cannot stand beside the branches that exist: {1}")]
    BranchClash(BranchName, String),
    #[error("there is no branch or revision {0:?}, or it has no commit yet")]
    BranchNotFound(String),
    #[error("HEAD is on no branch")]
    Detached,
    #[error("{0} has commits that are not merged")]
    NotMerged(BranchName),
    #[error("{0:?} names no commit")]
    CommitNotFound(String),
    /// Local changes, a rebase or another worktree.
    #[error("{0}")]
    InTheWay(String),
    #[error("there is nothing to commit")]
    NothingToCommit,
    /// By a hook or a filter.
    #[error("the commit was refused:\n{0}")]
    CommitRejected(String),
    /// The signer failed, or Git does not know who is committing.
    #[error("Git cannot make a commit:\n{0}")]
    CannotCommit(String),
    #[error("the push was rejected:\n{0}")]
    PushRejected(String),
    #[error("the push failed:\n{0}")]
    Push(String),
    #[error("the fetch failed:\n{0}")]
    Fetch(String),
    #[error("a hook refused the merge:\n{0}")]
    MergeRejected(String),
    #[error("the merge failed:\n{0}")]
    Merge(String),
    #[error("the submodule {} is at {commit}, which neither your copy of it nor its remote has", .path.display())]
    SubmoduleCommitMissing { path: PathBuf, commit: CommitId },
    #[error("`git {command}` failed: {output}")]
    Command { command: String, output: String },
    #[error("cannot read the repository: {}", .0.message())]
    Read(#[from] git2::Error),
    #[error("{0}")]
    File(#[from] io::Error),
}

impl From<GitError> for Error {
    fn from(failure: GitError) -> Self {
        let error = |kind: ErrorKind| kind.because(failure.to_string());
        match &failure {
            GitError::NotARepository { .. } => {
                error(ErrorKind::NotARepositoryError).hint("go to one, or run `git init`")
            }
            GitError::OnlyByEnvironment(git_dir) => error(ErrorKind::GitError).hint(format!(
                "at the top of your files, make a file .git with the line `gitdir: {}`",
                git_dir.display()
            )),
            GitError::Untrusted(_) => error(ErrorKind::GitError),
            GitError::WorktreeUnknown(_) => error(ErrorKind::GitError).hint("run `devrag init` there"),
            GitError::BranchExists(_) | GitError::BranchClash(..) => error(ErrorKind::BranchExistsError),
            GitError::BranchNotFound(_) => {
                error(ErrorKind::BranchNotFoundError).hint("`git branch` shows the branches")
            }
            GitError::Detached => error(ErrorKind::BranchNotFoundError).hint("name the branch"),
            GitError::NotMerged(_) => error(ErrorKind::BranchNotMergedError).hint("merge it first, or add --force"),
            GitError::CommitNotFound(_) | GitError::SubmoduleCommitMissing { .. } => {
                error(ErrorKind::CommitNotFoundError)
            }
            GitError::InTheWay(_) => error(ErrorKind::CheckoutError).hint("commit, stash or finish what is in the way"),
            GitError::NothingToCommit => error(ErrorKind::NothingToCommitError).hint("stage changes, or add --all"),
            GitError::CommitRejected(_) | GitError::CannotCommit(_) => error(ErrorKind::CommitError),
            GitError::PushRejected(_) => error(ErrorKind::PushRejectedError),
            GitError::Push(_) => error(ErrorKind::PushError),
            GitError::Fetch(_) => error(ErrorKind::FetchError),
            GitError::MergeRejected(_) | GitError::Merge(_) => error(ErrorKind::MergeError),
            GitError::Command { .. } | GitError::Read(_) => error(ErrorKind::GitError),
            GitError::File(_) => error(ErrorKind::FileError),
        }
    }
}
