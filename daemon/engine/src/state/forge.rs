//! What ties a task to its forge: the issue that it came from, and its pull request.

use std::sync::Arc;

use devrag_proto::{Change, ForgeLink, Status};

use super::{Delivery, Published, Record, RequestStanding};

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
