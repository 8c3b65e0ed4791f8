//! What follows from the news of a pull request or an issue.

use devrag_proto::{Change, CommitId, Edge, ForgeLink, MergeFailure, Patch, Spec, Status, TaskId, Transition};

use super::bounds;
use super::draft::{Draft, Ruling, ensure_not_merging, worker_may_resolve};
use crate::{Objection, Policy, Published, Refusal, RequestNews};

impl Draft {
    /// Also for a task that has left the queue meanwhile, so that its request is not lost from sight.
    pub(crate) fn record_request(&mut self, id: TaskId, request: Published) -> Ruling {
        let Published { link: pull_request, branch, head, work, verified, .. } = request;
        let was_queued = self.state[id].delivery.queued().is_some_and(|entry| entry.commit == work);
        self.emit(id, Change::RequestPublished { pull_request, branch, head, work, verified })?;
        match &self.state[id] {
            record if was_queued && record.status == Status::Review => {
                self.take(id, Edge::Escalate, record.reason.clone(), None)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn follow_request(&mut self, id: TaskId, news: RequestNews, policy: &Policy) -> Ruling {
        let record = &self.state[id];
        ensure_not_merging(record)?;
        let request = record.watched_request().ok_or(Refusal::Moved(id))?.clone();
        match news {
            RequestNews::Merged { commit, is_as_published } => {
                self.finish_request(id, commit, request.verified && is_as_published, policy)
            }
            RequestNews::Reopened => self.emit(id, Change::RequestReopened),
            RequestNews::Closed(_) if record.open_request().is_none() => Ok(()),
            RequestNews::Closed(how) => {
                self.emit(id, Change::RequestEnded { is_merged: false })?;
                match self.state[id].status {
                    Status::Blocked | Status::Done | Status::Cancelled => Ok(()),
                    _ => self.take_because(id, Edge::Block, format!("its pull request {how}: {}", request.link.url)),
                }
            }
            // While it is being worked on, the rest can wait.
            _ if !record.waits_at_the_forge() => Ok(()),
            RequestNews::Unfit(reason) => self.emit(id, Change::MergeFailed { cause: MergeFailure::Unsettled, reason }),
            RequestNews::Objections { remarks, failures } => self.send_back(id, remarks, failures, policy),
            RequestNews::Conflicts(files) => {
                let reason =
                    bounds::clipped(format!("its pull request conflicts with {} in {}", policy.base, files.join(", ")));
                self.emit(id, Change::MergeFailed { cause: MergeFailure::Conflict, reason: reason.clone() })?;
                let resolves = worker_may_resolve(&self.state[id], policy);
                if resolves { self.take(id, Edge::Rework, Some(reason), None) } else { Ok(()) }
            }
            RequestNews::Behind => {
                let reason = format!("{} has moved, so it is tested on that before its merge", policy.base);
                self.emit(id, Change::MergeFailed { cause: MergeFailure::Interrupted, reason })
            }
        }
    }

    /// A merge is a fact, whatever the task's status.
    fn finish_request(&mut self, id: TaskId, commit: CommitId, verified: bool, policy: &Policy) -> Ruling {
        let (record, from) = (&self.state[id], self.state[id].status);
        let is_being_reworked = from != Status::Blocked
            && !record.waits_at_the_forge()
            && record.open_request().is_some_and(|it| it.taken_up.is_some());
        self.emit(id, Change::RequestEnded { is_merged: true })?;
        if !from.is_open() {
            return Ok(());
        }
        if is_being_reworked {
            self.comment(
                id,
                "Its pull request was merged during a rework, which has not landed and stays on its branch.".into(),
            )?;
        }
        self.emit(id, Change::MergeFinished { commit, verified, batch_head: None })?;
        self.learn_lessons(id, policy.lesson_secs)?;
        let (edge, to, verified) = (Edge::Approve, Status::Done, Some(verified));
        self.transit(id, Transition { edge, from, to, reason: None, lease: None, commit: None, verified })
    }

    fn send_back(&mut self, id: TaskId, remarks: Vec<Objection>, failures: Vec<Objection>, policy: &Policy) -> Ruling {
        let keys = remarks.iter().chain(&failures).map(|it| it.key.clone()).collect();
        let texts = |objections: &[Objection]| objections.iter().map(|it| it.text.clone()).collect::<Vec<_>>();
        let text = if remarks.is_empty() { String::new() } else { bounds::clipped(texts(&remarks).join("\n\n")) };
        self.emit(id, Change::RequestReviewed { keys, text })?;
        let asked = (!remarks.is_empty()).then(|| "changes are asked for on its pull request".to_owned());
        self.fail_attempt(
            id,
            asked.into_iter().chain(texts(&failures)).collect::<Vec<_>>().join("\n\n"),
            policy.max_attempts,
        )
    }

    /// Makes its task, or brings that in line with it as long as no work has begun.
    pub(super) fn follow_issue(&mut self, issue: ForgeLink, spec: Spec, digest: String) -> Ruling {
        let known = self.state.with_issue(issue.number).find(|record| record.issue() == Some(&issue));
        let id = known.map_or(self.state.next_id(), |record| record.id);
        match known {
            None => self.create(spec, None, &[], None)?,
            Some(record) if record.holder.is_some() || !record.status.is_open() => return Ok(()),
            Some(record) => {
                let Spec { title, body, criteria, .. } = spec;
                let patch = Patch::between(
                    &record.spec,
                    bounds::spec(Spec { title, body, criteria, ..Spec::clone(&record.spec) })?,
                );
                if patch != Patch::default() {
                    self.emit(id, Change::TaskUpdated { patch })?;
                }
            }
        }
        self.emit(id, Change::IssueRead { issue, digest })
    }

    pub(super) fn cancel_with_its_issue(&mut self, id: TaskId) -> Ruling {
        let url = self.state.get(id)?.issue().ok_or(Refusal::Moved(id))?.url.clone();
        self.take_because(id, Edge::Cancel, format!("its issue was closed: {url}"))
    }
}
