//! What a checkout's repository shows.

use devrag_proto::{BranchName, CommitId};

use crate::Conflicts;

#[derive(Clone, Debug)]
pub struct Head {
    pub commit: CommitId,
    /// The branch that HEAD is on.
    pub branch: Option<BranchName>,
    /// A branch that is shown at another commit than the user's has it.
    pub base: Option<(BranchName, CommitId)>,
    /// The commit that is being merged.
    pub merging: Option<CommitId>,
    /// Shown as unmerged in the index.
    pub conflicts: Option<Conflicts>,
    /// Whether it has the user's branches and tags.
    pub shows_refs: bool,
}

impl Head {
    pub fn detached(commit: &CommitId) -> Self {
        Self { commit: commit.clone(), branch: None, base: None, merging: None, conflicts: None, shows_refs: true }
    }
}
