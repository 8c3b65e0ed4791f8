//! What is put before the gates.

use devrag_jobs::Content;
use devrag_proto::{CommitId, Kind, Stage};

/// A change to be judged.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// An ancestor of `head`.
    pub base: CommitId,
    pub head: CommitId,
    pub stage: Stage,
    /// Where the frozen tests of a TDD task were begun, if not where they part from `base`.
    pub red_base: Option<CommitId>,
    /// Its commits will land as they are, so each is searched for secrets, and not only their sum.
    pub keeps_commits: bool,
    /// Globs; with none, any file may change.
    pub scope: Vec<String>,
    /// Files that are laid over the head for a further test run.
    pub held_out: Vec<(String, Content)>,
    /// Whether a change that changes nothing fails.
    pub must_change: bool,
    pub task: Brief,
}

/// What is known of the task beside its change.
#[derive(Clone, Debug, Default)]
pub struct Brief {
    pub kind: Kind,
    /// What it asks for.
    pub text: String,
    /// How many it has.
    pub criteria: usize,
    /// For a criterion's number, the tests that are said to show it.
    pub proof: Vec<(String, Vec<String>)>,
    /// A challenger's tests, as a commit on what it was given.
    pub challenge: Option<CommitId>,
    /// The digests of the flags that were accepted in earlier attempts.
    pub accepted: Vec<String>,
    /// The older tests that its approved specification lets it change, each as `file::name`.
    pub test_edits: Vec<String>,
}
