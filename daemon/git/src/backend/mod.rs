//! All that devrag asks of a repository. Callers know only these traits.

mod operations;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use devrag_process::{Cancel, ProcessIdentity};
use devrag_proto::{BranchName, CommitId, Env};

pub use self::operations::{Branches, History, Merges, Transfers, Worktrees};
use crate::{Checkout, Hook, HookResult, Location, NewCommit, Result};

pub type Repo = Arc<dyn RepoBackend>;

/// One worktree of a repository, with one caller's environment. Hooks, signing and filters apply, and uncommitted work
/// is never lost: an operation that it is in the way of fails, and changes nothing.
pub trait RepoBackend: History + Branches + Merges + Worktrees + Hooks + Transfers + Debug + Send + Sync {
    fn location(&self) -> &Location;

    fn version(&self) -> Result<String>;

    /// One value of Git's config, as it is written.
    fn setting(&self, key: &str) -> Result<Option<String>>;

    /// Fails as a commit would if Git does not know who is committing.
    fn check_committer(&self) -> Result<()>;

    /// How long one command may take, hooks and signer included.
    fn with_timeout(&self, timeout: Duration) -> Repo;

    /// Takes hooks from this folder, whatever `core.hooksPath` says.
    fn with_hooks(&self, folder: PathBuf) -> Repo;

    /// With another environment, which its hooks get too.
    fn with_env(&self, env: &Env) -> Repo;

    /// What its hooks count as when they call the daemon.
    fn with_process_identity(&self, identity: ProcessIdentity) -> Repo;

    /// For commands that may safely be cut short, a few seconds after this is cancelled.
    fn with_cancel(&self, cancel: Cancel) -> Repo;

    /// The same caller in another worktree of this repository.
    fn at(&self, dir: &Path) -> Result<Repo>;

    /// The same caller in the repository's first worktree, which outlasts any linked one. In a bare repository
    /// that is the one with the default branch, if there is one.
    fn at_home(&self) -> Result<Repo>;

    /// The same caller at `dir`, in the repository of the private checkout at `path`.
    fn in_checkout(&self, path: &Path, dir: &Path) -> Result<Repo>;

    /// The submodules of `commit` that the user has: each one's path, its commit there, and its repository.
    fn submodules_at(&self, commit: &CommitId) -> Result<Vec<(PathBuf, CommitId, Repo)>>;

    /// The private checkout at `path`, which need not exist yet.
    fn private_checkout(&self, path: &Path) -> Checkout;

    /// One of the user's linked worktrees, with its own index. It cannot be reset.
    fn linked_checkout(&self, path: &Path) -> Result<Checkout>;
}

pub trait Hooks {
    /// `core.hooksPath`, with `~` expanded.
    fn hooks_path(&self) -> Result<Option<PathBuf>>;

    fn has_hooks(&self, hooks: &[Hook]) -> Result<bool>;

    /// Runs these in order, with the commit's tree staged. The checkout must hold that tree.
    fn run_hooks(
        &self,
        checkout: &Checkout,
        hooks: &[Hook],
        commit: &NewCommit,
        branch: Option<&BranchName>,
    ) -> Result<HookResult>;

    /// As with `git commit`, its failure undoes nothing.
    fn run_post_commit(&self, checkout: &Checkout, commit: &CommitId, branch: &BranchName) -> Result<()>;
}
