//! What ties a task to its forge: the issue that it came from, and its pull request.

use std::collections::BTreeSet;
use std::sync::Arc;

use devrag_proto::{BranchName, Change, CommitId, ForgeLink, Status};
use serde::{Deserialize, Serialize};

use super::{Delivery, Record};

/// Most tasks have none.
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

impl Record {
    pub fn issue(&self) -> Option<&ForgeLink> {
        self.links.as_ref()?.issue.as_ref().map(|(link, _)| link)
    }

    /// What has a forge close its issue when the work is merged.
    pub fn closing_line(&self) -> Option<String> {
        self.issue().map(|issue| format!("Closes #{}", issue.number))
    }

    pub fn open_request(&self) -> Option<&Published> {
        self.links.as_ref()?.request.as_ref().filter(|request| request.standing == RequestStanding::Open)
    }

    /// One that is open; or closed, while that blocks the task, since people may think again.
    pub fn watched_request(&self) -> Option<&Published> {
        let blocks =
            |request: &&Published| request.standing == RequestStanding::Closed && self.status == Status::Blocked;
        self.open_request().or(self.links.as_ref()?.request.as_ref().filter(blocks))
    }

    /// Whether its pull request has all its work, so that it is the forge's turn.
    pub fn waits_at_the_forge(&self) -> bool {
        let is_published = |request: &Published| self.delivery == Delivery::Submitted(request.work.clone());
        self.status == Status::Devreview && self.open_request().is_some_and(is_published)
    }

    /// What a human is asked, where that takes an answer and not an approval.
    pub fn question(&self) -> Option<&str> {
        let asks =
            self.status == Status::Devreview && self.delivery == Delivery::NotSubmitted && self.proposed().is_none();
        self.reason.as_deref().filter(|_| asks)
    }

    pub(super) fn apply_forge_event(&mut self, change: &Change) {
        let links = self.links.get_or_insert_default();
        match (change.clone(), &mut links.request) {
            (Change::IssueRead { issue, digest }, _) => links.issue = Some((issue, digest)),
            (Change::RequestPublished { pull_request: link, branch, head, work, verified }, last) => {
                if self.delivery.queued().is_some_and(|entry| entry.commit == work) {
                    self.delivery = Delivery::Submitted(work.clone());
                    self.reason = Some(format!("its pull request is open: {}", link.url));
                }
                let handled = last.take().filter(|last| last.link == link).map(|last| last.handled).unwrap_or_default();
                *last = Some(Published { handled, ..Published::new(link, branch, [head, work], verified) });
            }
            (Change::RequestReviewed { keys, .. }, Some(request)) => request.handled.extend(keys),
            (Change::RequestTakenUp { head, their_files }, Some(request)) => {
                request.taken_up = Some(head);
                // Or the worker would be told to undo their changes.
                let scope = &mut Arc::make_mut(&mut self.spec).scope;
                let more: Vec<_> =
                    their_files.into_iter().filter(|glob| !scope.is_empty() && !scope.contains(glob)).collect();
                scope.extend(more);
            }
            (Change::RequestEnded { is_merged }, Some(request)) => {
                request.standing = if is_merged { RequestStanding::Merged } else { RequestStanding::Closed };
                links.ended_requests += 1;
                self.reason.take_if(|_| is_merged);
            }
            (Change::RequestReopened, Some(request)) => request.standing = RequestStanding::Open,
            _ => {}
        }
    }
}
