//! What the engine can be asked: commands, which come from callers, and facts, which only the daemon can give.

use std::path::PathBuf;

use devrag_proto::methods::TaskUpdate;
use devrag_proto::{Age, BranchName, CommitId, Edge, Evidence, ForgeLink, LeaseId, LessonId, Proposal, Spec, TaskId};

use crate::Policy;

#[derive(Clone, Debug)]
pub enum Command {
    Create {
        spec: Spec,
        parent: Option<TaskId>,
        needs: Vec<TaskId>,
    },
    /// Makes an epic for the planner to plan.
    Goal {
        spec: Spec,
        is_approved: bool,
    },
    Fork(TaskId),
    /// All of them, or none.
    Unblock {
        ids: Vec<TaskId>,
        reason: Option<String>,
    },
    Remember {
        text: String,
        lifetime: Option<Age>,
    },
    Forget(LessonId),
    /// Claims the first ready task that is not assigned to another, if there is one.
    ClaimNext {
        ttl_secs: Option<u32>,
    },
    On(TaskId, Action),
    /// All of them, or none.
    Several(TaskId, Vec<Action>),
    /// As `On`, but refused if the task has moved since `version`. Slow work comes back this way.
    AtVersion {
        id: TaskId,
        version: u64,
        action: Action,
    },
}

#[derive(Clone, Debug)]
pub enum Action {
    Update(Box<TaskUpdate>),
    Assign(Option<String>),
    Comment(String),
    Steer(String),
    /// A person's edit of the plan or specification that waits, which has passed its lints.
    Redraft {
        text: String,
        proposal: Box<Proposal>,
    },
    ApproveDocument,
    RecordCommit(CommitId),
    RecordBranch(BranchName),
    AddSubtasks(Vec<TaskId>),

    Claim {
        ttl_secs: Option<u32>,
    },
    Renew {
        lease: Option<LeaseId>,
        ttl_secs: Option<u32>,
    },
    /// A task with a branch needs the gates' evidence.
    Submit {
        lease: Option<LeaseId>,
        evidence: Option<Box<Evidence>>,
    },
    /// Any edge that needs nothing but a reason.
    Take {
        edge: Edge,
        reason: Option<String>,
        lease: Option<LeaseId>,
    },
}

#[cfg(test)]
impl Action {
    pub fn take(edge: Edge, reason: impl Into<String>) -> Self {
        Self::Take { edge, reason: Some(reason.into()), lease: None }
    }
}

/// What the daemon has done or found by itself. One with a `version` is refused if the task has moved since.
#[derive(Clone, Debug)]
pub enum Fact {
    /// The clock has moved on, so leases may have run out.
    TimePassed,
    BranchChosen {
        id: TaskId,
        version: u64,
        branch: BranchName,
    },
    WorktreeChosen {
        id: TaskId,
        version: u64,
        path: PathBuf,
        base: CommitId,
    },
    WorktreeFailed {
        id: TaskId,
        version: u64,
        why: String,
    },
    /// The gates' evidence for a submit or an approval that may yet be refused.
    Judged {
        id: TaskId,
        version: u64,
        evidence: Box<Evidence>,
    },
    /// An agent's work is about to go onto the task's branch as this commit.
    AttemptCommitted {
        id: TaskId,
        commit: CommitId,
    },
    /// Part of an attempt's work was moved out of its checkout.
    SetAside {
        id: TaskId,
        message: String,
    },
    /// The work that a crash left in a checkout has been saved.
    Salvaged {
        id: TaskId,
        saved: Saved,
        max_attempts: u32,
    },
    /// The task's running agent is being given the corrections up to this revision.
    SteeringHeard {
        id: TaskId,
        revision: u64,
    },
    /// These lessons are in the prompt of the task's agent.
    Recalled {
        id: TaskId,
        lessons: Vec<LessonId>,
    },
    /// The remote has this branch, which a caller or a person has pushed.
    Pushed {
        branch: BranchName,
        remote: String,
    },
    /// What a task's pull request has come to.
    Request {
        id: TaskId,
        version: u64,
        news: RequestNews,
        policy: Box<Policy>,
    },
    /// The task's branch is about to be put at this head of its pull request.
    RequestTakenUp {
        id: TaskId,
        head: CommitId,
        their_files: Vec<String>,
    },
    /// A labelled issue that this clone has claimed asks for this now.
    IssueRead {
        issue: ForgeLink,
        spec: Spec,
        digest: String,
    },
    IssueClosed {
        id: TaskId,
    },
    /// A writer has replied to the task's question on its issue.
    Answered {
        id: TaskId,
        version: u64,
        author: String,
        text: String,
    },
}

#[derive(Clone, Debug)]
pub enum RequestNews {
    /// `is_as_published` where its files are those that were tested: nobody has pushed to it, and the base had not moved.
    Merged {
        commit: CommitId,
        is_as_published: bool,
    },
    /// With how, such as "was closed".
    Closed(String),
    Reopened,
    /// It cannot or must not be merged as it is, and only a person can put that right; with why.
    Unfit(String),
    /// From writers and from checks.
    Objections {
        remarks: Vec<Objection>,
        failures: Vec<Objection>,
    },
    /// With the base, in these files.
    Conflicts(Vec<String>),
    /// It could be merged, but has not been tested on the base as that is now.
    Behind,
}

#[derive(Clone, Debug)]
pub struct Objection {
    pub key: String,
    pub text: String,
}

/// What became of the files that an agent left.
#[derive(Clone, Debug, PartialEq)]
pub enum Saved {
    /// The branch has all the work.
    Committed,
    /// The work is kept, but the agent must put something right.
    Refused(String),
    /// It is kept too, and only a human can take it further.
    NeedsHuman(String),
    /// It is kept too, but no commit can be made until a human fixes the signer, the identity or a hook.
    Impossible(String),
    /// The checkout was deleted under the agent.
    Lost,
}

/// An approval of a task that has a branch. It puts the task into the merge queue, or freezes a TDD task's tests.
#[derive(Clone, Debug)]
pub struct Approval {
    pub id: TaskId,
    /// The task's, when the approver was asked.
    pub version: u64,
    pub revision: u64,
    /// For the branch's tip.
    pub evidence: Evidence,
    /// The commit that the approver says they reviewed; by default the one submitted.
    pub reviewed: Option<CommitId>,
    /// The names of flagged findings, each with why it is accepted.
    pub accepted: Vec<(String, String)>,
    pub base: BranchName,
    pub push_to: Option<String>,
}

/// A request to land the inverse of a task's commit.
#[derive(Clone, Debug)]
pub struct Reversal {
    pub id: TaskId,
    pub reason: String,
    pub base: BranchName,
    pub push_to: Option<String>,
}
