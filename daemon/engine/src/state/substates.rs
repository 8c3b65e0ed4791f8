//! The parts of a task's state that have states of their own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use devrag_proto::{Attempt, AttemptEnd, BranchName, ClaimedProof, CommitId, Document, Evidence, ForgeLink, Usage};
use serde::{Deserialize, Serialize};

/// Who claimed the task last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub name: String,
    /// The `seq` of the claim.
    pub since: u64,
    /// It is a worker of a run. Such a lease never runs out, so it must not outlive its run.
    pub is_run: bool,
}

/// What there is of the task in Git.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub branch: Option<BranchName>,
    pub worktree: Option<PathBuf>,
    pub commits: Vec<CommitId>,
    /// Those of its commits that hold what an agent of a run left, oldest first.
    pub attempts: Vec<CommitId>,
    /// Each commit of the base that the work has been begun on or compared with.
    pub bases: Vec<CommitId>,
    /// The commit with its frozen tests.
    pub red: Option<CommitId>,
    /// The `seq` of their approval.
    pub(super) frozen_at: u64,
    /// Its merge failed, so the next attempt starts by merging the base, conflicts and all.
    pub needs_base: bool,
    /// The commit that it last landed as, also after it was reopened or reverted.
    pub landed: Option<CommitId>,
    pub evidence: Option<Arc<Evidence>>,
    /// The names of the findings in `evidence` that have been accepted.
    pub(super) accepted: Vec<String>,
    /// Most tasks have none.
    pub scrutiny: Option<Box<Scrutiny>>,
}

/// What the gates are told beside the commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scrutiny {
    /// From the latest worker.
    pub proof: ClaimedProof,
    /// The worker's, or those that its reviewer has put in their place.
    pub lessons: Vec<String>,
    /// The submitted commit, and the challenger's tests for it.
    pub challenge: Option<(CommitId, CommitId)>,
    /// The digest of each accepted flag, with the commit that it was raised on.
    pub accepted: Vec<(CommitId, String)>,
}

impl Work {
    pub fn lessons(&self) -> &[String] {
        self.scrutiny.as_ref().map_or(&[], |scrutiny| &scrutiny.lessons)
    }

    pub fn challenge_for(&self, commit: &CommitId) -> Option<&CommitId> {
        self.scrutiny
            .as_ref()?
            .challenge
            .as_ref()
            .filter(|(challenged, _)| challenged == commit)
            .map(|(_, tests)| tests)
    }

    pub(super) fn add_base(&mut self, base: &CommitId) {
        if !self.bases.contains(base) {
            self.bases.push(base.clone());
        }
    }
}

/// How far the work has come on its way to the base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Delivery {
    #[default]
    NotSubmitted,
    Submitted(CommitId),
    /// Its merge was interrupted. The approval stands, so that nobody is asked twice.
    Approved(CommitId),
    /// Approved too, but something is in the way that only a human can clear.
    Waiting(CommitId),
    Queued(Box<Queued>),
    Merged(Box<MergeCommit>),
}

/// An entry of the merge queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    /// The `seq` of the approval, which is its place in the queue.
    pub seq: u64,
    pub commit: CommitId,
    pub base: BranchName,
    pub push_to: Option<String>,
    /// What the base may have been moved to.
    pub prepared: Option<MergeCommit>,
    /// Set where `commit` has landed, and its inverse is to.
    pub revert: Option<Revert>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revert {
    pub reason: String,
    /// What the task goes back to if the inverse does not land.
    pub merged: MergeCommit,
}

/// A commit for the base, and what is known of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergeCommit {
    pub commit: CommitId,
    /// There were tests, and they passed.
    pub verified: bool,
    /// They ran only on this later commit of its batch.
    pub batch_head: Option<CommitId>,
}

impl Delivery {
    /// The commit that a review is about.
    pub fn submitted(&self) -> Option<&CommitId> {
        match self {
            Self::Submitted(commit) | Self::Approved(commit) | Self::Waiting(commit) => Some(commit),
            Self::Queued(entry) => Some(&entry.commit),
            Self::NotSubmitted | Self::Merged(_) => None,
        }
    }

    /// The commit whose approval stands while it is not in the queue.
    pub fn approved(&self) -> Option<&CommitId> {
        match self {
            Self::Approved(commit) | Self::Waiting(commit) => Some(commit),
            _ => None,
        }
    }

    pub fn queued(&self) -> Option<&Queued> {
        if let Self::Queued(entry) = self { Some(entry) } else { None }
    }

    pub fn merged(&self) -> Option<&MergeCommit> {
        if let Self::Merged(merged) = self { Some(merged) } else { None }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Waiting(_))
    }
}

/// The task's agent in a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum AgentState {
    #[default]
    Idle,
    Running(Box<Running>),
    /// It has ended, and that has not been acted on. So what it finished is not paid for twice after a crash.
    Reported {
        end: AttemptEnd,
        actor: Box<str>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub attempt: Attempt,
    /// Where the base was.
    pub base: CommitId,
    pub actor: String,
    /// Who has moved the task since the attempt began.
    pub moved_by: MovedBy,
    pub is_fallback: bool,
    /// There is a correction that it has not been given.
    pub is_steered: bool,
    /// The task has been edited, which only a new prompt can tell it.
    pub has_missed_an_edit: bool,
    /// It knows the task as that was at this `seq`: its start's, or that of the last corrections that it heard.
    pub briefed_at: u64,
    /// As far as the log knows.
    pub spent: Usage,
}

impl Running {
    /// Whether hearing its corrections would bring it up to date. One that comes during a review is for the worker.
    pub fn can_be_corrected(&self) -> bool {
        self.attempt.phase.claims() && !self.has_missed_an_edit
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MovedBy {
    Nobody,
    ItsAgent,
    SomeoneElse,
}

impl AgentState {
    pub fn running(&self) -> Option<&Running> {
        if let Self::Running(running) = self { Some(running) } else { None }
    }

    pub fn has_reported(&self, expected: AttemptEnd) -> bool {
        matches!(self, Self::Reported { end, .. } if *end == expected)
    }

    pub(super) fn forget_report(&mut self) {
        if let Self::Reported { .. } = self {
            *self = Self::Idle;
        }
    }
}

/// What ties a task to its forge. Most tasks have none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ForgeLinks {
    /// With the digest of its text, as last read.
    pub issue: Option<(ForgeLink, String)>,
    pub request: Option<Published>,
    /// How many of its pull requests have been merged or closed.
    pub ended_requests: u32,
}

/// A task's latest pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub link: ForgeLink,
    pub branch: BranchName,
    /// What devrag last pushed there.
    pub head: CommitId,
    /// The approved commit that this was made from.
    pub work: CommitId,
    pub verified: bool,
    pub standing: RequestStanding,
    /// The head that a worker has gone on from since, which may hold people's commits.
    pub taken_up: Option<CommitId>,
    /// The keys of the remarks and failed checks that have gone to a worker.
    pub handled: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RequestStanding {
    Open,
    Closed,
    Merged,
}

impl Published {
    pub fn new(link: ForgeLink, branch: BranchName, [head, work]: [CommitId; 2], verified: bool) -> Self {
        Self {
            link,
            branch,
            head,
            work,
            verified,
            standing: RequestStanding::Open,
            taken_up: None,
            handled: BTreeSet::new(),
        }
    }
}

/// What its planner has done. Most tasks have none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Planning {
    /// Set on an epic that is to be planned.
    pub goal: Option<Goal>,
    pub is_researched: bool,
    pub document: Option<Arc<Document>>,
    /// The scope that a person set, where a specification's has taken its place.
    pub given_scope: Option<Vec<String>>,
    pub is_synthesized: bool,
    pub synthesis_tries: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    /// Its plan needs no further approval.
    pub is_approved: bool,
}
