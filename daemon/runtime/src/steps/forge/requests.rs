//! Looking at the pull requests that are open, and merging or closing them.

use devrag_engine::{Facet, Fact, Objection, Published, Record, RequestNews, RequestStanding};
use devrag_forge::{Check, CheckState, ForgeError, Remark, Request, Squash, failing_part, visible};
use devrag_git::MergedTree;
use devrag_proto::CommitId;

use super::forge_sync::ForgeSync;
use super::publishing;
use crate::context::seen_ref;
use crate::error::Result;
use crate::steps::{branch, merging, remote};

/// A worker is told of all failed checks, and gets the logs of so many.
const LOGS_READ: usize = 3;
const DETAIL_CHARS: usize = 2000;

impl ForgeSync<'_> {
    pub(super) fn follow_requests(&mut self) -> Result<()> {
        let state = self.context.state();
        for record in state.having(&Facet::OnTheForge).filter(|record| record.delivery.queued().is_none()) {
            let Some(published) = record.watched_request() else { continue };
            let Some(news) = self.follow_request(record, published)? else { continue };
            let is_merged = matches!(news, RequestNews::Merged { .. });
            let policy = Box::new(self.context.policy());
            self.record(Fact::Request { id: record.id, version: record.version, news, policy })?;
            if is_merged && self.context.record(record.id)?.watched_request().is_none() {
                // A branch that holds more than what was published stays.
                _ = branch::tidy(self.context, record, &published.work);
                self.context.git.set_ref(&seen_ref(&published.branch), None)?;
            }
        }
        Ok(())
    }

    fn follow_request(&self, record: &Record, published: &Published) -> Result<Option<RequestNews>> {
        let (number, was_open) = (published.link.number, record.open_request().is_some());
        let Some(request) = self.forge.request(number)? else {
            return Ok(Some(RequestNews::Closed("is gone".to_owned())));
        };
        if !request.is_open() {
            return self.ending(published, &request).map(Some);
        }
        if !was_open {
            return Ok(Some(RequestNews::Reopened));
        }
        // A forge need not notice a merge that was made with Git.
        let is_merged = request.head().as_ref() == Some(&published.head) && self.is_in_the_base(&published.head)?;
        if is_merged || !record.status.is_open() {
            self.forge.close_request(number)?;
            return self.ending(published, &request).map(Some);
        }
        if record.waits_at_the_forge() { self.follow_review(record, published, &request) } else { Ok(None) }
    }

    fn follow_review(&self, record: &Record, published: &Published, request: &Request) -> Result<Option<RequestNews>> {
        let (git, base) = (&self.context.git, self.context.base_tip()?);
        let head = match git.find_ref(&seen_ref(&published.branch))? {
            seen if seen == request.head() => seen,
            _ => remote::fetch(self.context, &published.branch)?,
        };
        // A forge takes a moment to notice a push.
        let Some(head) = head.filter(|head| request.head().as_ref() == Some(head)) else { return Ok(None) };
        if let Some(why) = publishing::unfitness(self.context, &head)? {
            return Ok(Some(RequestNews::Unfit(why)));
        }
        let (remarks, checks) = (self.forge.remarks(request.number)?, self.forge.checks(&head)?);
        if let Some(objections) = self.objections(published, &head, &remarks, &checks)? {
            return Ok(Some(objections));
        }
        if let MergedTree::Conflicts(conflicts) = self.merged_into_the_base(&head)? {
            return Ok(Some(RequestNews::Conflicts(conflicts.files)));
        }
        let is_ours_to_merge = self.context.settings.forge.as_ref().is_some_and(|forge| forge.merges)
            && head == published.head
            && request.target() == self.context.base.as_str()
            && checks.iter().all(|check| check.state == CheckState::Passed);
        if !is_ours_to_merge || !self.forge.allows_merge(request)? {
            return Ok(None);
        }
        if !git.contains(&head, &base)? {
            return Ok(Some(RequestNews::Behind));
        }
        // The base has moved since it was fetched.
        if request.is_behind() { Ok(None) } else { self.merge(record, published) }
    }

    fn merged_into_the_base(&self, head: &CommitId) -> Result<MergedTree> {
        let (git, base) = (&self.context.git, self.context.base_tip()?);
        Ok(git.merge_since(&git.fork_point(&base, head)?, [&base, head], &base)?)
    }

    /// By its change, since a squash or a rebase leaves no trace of the commit.
    fn is_in_the_base(&self, head: &CommitId) -> Result<bool> {
        Ok(self.merged_into_the_base(head)? == MergedTree::Clean(self.context.git.tree_of(&self.context.base_tip()?)?))
    }

    /// Of a request that is no longer open. The base is fetched, so that dependants start from the merged code.
    fn ending(&self, published: &Published, request: &Request) -> Result<RequestNews> {
        if request.is_merged() || published.standing == RequestStanding::Open {
            remote::fetch_base(self.context)?;
        }
        let (git, base) = (&self.context.git, self.context.base_tip()?);
        let merged = |commit: CommitId| -> Result<RequestNews> {
            let is_as_published = git.has_commit(&commit)? && git.tree_of(&commit)? == git.tree_of(&published.head)?;
            Ok(RequestNews::Merged { commit, is_as_published })
        };
        Ok(if request.is_merged() && request.target() == self.context.base.as_str() {
            merged(request.merge_commit().unwrap_or(base))?
        } else if self.is_in_the_base(&published.head)? {
            merged(base)?
        } else if request.is_merged() {
            RequestNews::Closed(format!("was merged into {}, and not into {}", request.target(), self.context.base))
        } else {
            RequestNews::Closed("was closed".to_owned())
        })
    }

    fn merge(&self, record: &Record, Published { link, head, .. }: &Published) -> Result<Option<RequestNews>> {
        let message = merging::messages(self.context, record)?.remove(0);
        let (subject, body) = message.split_once("\n\n").unwrap_or((&message, ""));
        match self.forge.merge(link.number, &Squash { head, subject, body }) {
            Err(refusal @ ForgeError::Refused { .. }) => return Ok(Some(RequestNews::Unfit(refusal.to_string()))),
            Ok(false) => return Ok(None),
            merged => merged?,
        };
        let merged = self.forge.request(link.number)?.filter(Request::is_merged);
        merged.zip(record.open_request()).map(|(request, published)| self.ending(published, &request)).transpose()
    }

    /// Those that no worker has been given yet.
    fn objections(
        &self,
        published: &Published,
        head: &CommitId,
        all: &[Remark],
        checks: &[Check],
    ) -> Result<Option<RequestNews>> {
        let (mut remarks, mut failures) = (Vec::new(), Vec::new());
        for Remark { key, author, place, text } in all.iter().filter(|remark| !published.handled.contains(&remark.key))
        {
            if self.forge.is_writer(author)? {
                let what = place.as_ref().map_or("asks for changes".to_owned(), |place| format!("says of {place}"));
                remarks.push(Objection { key: key.clone(), text: format!("{author} {what}:\n{}", visible(text)) });
            }
        }
        for check @ Check { name, detail, .. } in checks.iter().filter(|check| check.state == CheckState::Failed) {
            let key = format!("check-{}-{name}", head.short());
            if published.handled.contains(&key) {
                continue;
            }
            let log = match (failures.len() < LOGS_READ)
                .then(|| self.forge.log_of(head, check))
                .and_then(std::result::Result::transpose)
            {
                Some(Ok(log)) => format!("\nIts log:\n{}", failing_part(&log)),
                Some(Err(error)) => format!("\nIts log could not be read: {error}"),
                None => String::new(),
            };
            let detail: String = detail.chars().take(DETAIL_CHARS).collect();
            failures
                .push(Objection { key, text: format!("the check {name:?} fails on its pull request:\n{detail}{log}") });
        }
        if remarks.is_empty() && failures.is_empty() {
            return Ok(None);
        }
        Ok(Some(RequestNews::Objections { remarks, failures }))
    }
}
