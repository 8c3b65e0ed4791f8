//! The trait. Its provided methods are the calls that are the same on both forges.

use devrag_proto::{BranchName, CommitId};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::error::found;
use crate::http::{Http, encoded};
use crate::shapes::{Statuses, VERDICT};
use crate::{Check, ForgeError, Issue, Remark, Request, Result, Squash, TimelineEntry};

pub trait Forge {
    #[doc(hidden)]
    fn http(&self) -> &Http<'_>;

    fn look_up_writer(&self, login: &str) -> Result<bool>;

    /// The request from this branch, whether or not it is open.
    fn find_request(&self, branch: &BranchName, base: &BranchName) -> Result<Option<Request>>;

    /// All that have been submitted and not dismissed, whoever made them.
    fn remarks(&self, request: u64) -> Result<Vec<Remark>>;

    /// Whether the forge's rules would let it be merged, once it is up to date with its base.
    fn allows_merge(&self, request: &Request) -> Result<bool>;

    /// Returns whether it has merged. A head that has moved, or a rule that is not met, is no error.
    fn merge(&self, request: u64, squash: &Squash) -> Result<bool>;

    /// Of a check that is a job of the forge's own Actions.
    fn log_of(&self, commit: &CommitId, check: &Check) -> Result<Option<String>>;

    /// Oldest first.
    fn timeline(&self, issue: u64) -> Result<Vec<TimelineEntry>>;

    fn is_writer(&self, login: &str) -> Result<bool> {
        let known = self.http().writers.borrow().get(login).copied().or(login.is_empty().then_some(false));
        let is_writer = known.map_or_else(|| self.look_up_writer(login), Ok)?;
        self.http().writers.borrow_mut().insert(login.to_owned(), is_writer);
        Ok(is_writer)
    }

    /// Fails unless the repository is there for this token.
    fn probe(&self) -> Result<()> {
        let repository: Value = self.http().get("")?;
        // Reads would follow it to its new name, and writes would not.
        match repository["full_name"].as_str().filter(|name| !name.eq_ignore_ascii_case(&self.http().address.repo)) {
            Some(name) => Err(ForgeError::Setting(format!(
                "the repository is {name} now; change the remote's URL, or forge.repo"
            ))),
            None => Ok(()),
        }
    }

    /// `None` if it has been deleted.
    fn request(&self, number: u64) -> Result<Option<Request>> {
        still_there(self, &format!("/pulls/{number}"))
    }

    fn open_request(&self, branch: &BranchName, base: &BranchName, title: &str, body: &str) -> Result<Request> {
        self.http().send("POST", "/pulls", json!({"head": branch, "base": base, "title": title, "body": body}))
    }

    fn describe_request(&self, number: u64, body: &str) -> Result<()> {
        write(self, "PATCH", &format!("/pulls/{number}"), json!({"body": body}))
    }

    fn close_request(&self, number: u64) -> Result<()> {
        write(self, "PATCH", &format!("/pulls/{number}"), json!({"state": "closed"}))
    }

    /// Only work that has passed is published, so it is always a success.
    fn post_verdict(&self, commit: &CommitId, description: &str) -> Result<()> {
        let status = json!({"state": "success", "context": VERDICT, "description": description});
        write(self, "POST", &format!("/statuses/{commit}"), status)
    }

    fn checks(&self, commit: &CommitId) -> Result<Vec<Check>> {
        statuses(self.http(), commit)
    }

    /// The open ones, oldest first.
    fn labelled_issues(&self, label: &str) -> Result<Vec<Issue>> {
        let mut issues: Vec<Issue> = self.http().list(&format!("/issues?state=open&labels={}", encoded(label)))?;
        // For a label that it does not know, Gitea gives every issue.
        issues.retain(|issue| issue.is_an_issue_with(label));
        issues.sort_by_key(|issue| issue.number);
        issues.dedup_by_key(|issue| issue.number);
        Ok(issues)
    }

    /// `None` if it has been deleted, or moved to another repository.
    fn issue(&self, number: u64) -> Result<Option<Issue>> {
        let issue: Option<Issue> = still_there(self, &format!("/issues/{number}"))?;
        Ok(issue.filter(|issue| issue.number == number && issue.is_in(&self.http().address.repo)))
    }

    fn comment(&self, issue: u64, text: &str) -> Result<()> {
        write(self, "POST", &format!("/issues/{issue}/comments"), json!({"body": text}))
    }
}

pub(crate) fn statuses(http: &Http, commit: &CommitId) -> Result<Vec<Check>> {
    http.pages(&format!("/commits/{commit}/status"), Statuses::into_checks)
}

/// A token that has lost its access gets a 404 too, which must not be taken for a deletion.
fn still_there<T: serde::de::DeserializeOwned>(forge: &(impl Forge + ?Sized), path: &str) -> Result<Option<T>> {
    match found(forge.http().get(path))? {
        None => forge.probe().map(|()| None),
        some => Ok(some),
    }
}

fn write(forge: &(impl Forge + ?Sized), method: &str, path: &str, body: Value) -> Result<()> {
    forge.http().send::<IgnoredAny>(method, path, body).map(drop)
}

pub(crate) fn job_log(http: &Http, job: Option<u64>) -> Result<Option<String>> {
    job.map(|job| http.text(&format!("/actions/jobs/{job}/logs"))).transpose()
}

/// The first of the ways to merge, each named with its setting, that the repository allows.
pub(crate) fn merge_method(http: &Http, methods: [(&'static str, &str); 3]) -> Result<&'static str> {
    let repository: Value = http.get("")?;
    Ok(methods.iter().find(|(_, setting)| repository[setting] != false).unwrap_or(&methods[0]).0)
}

/// Both forges answer 405 where a rule is not met, and 409 where the head has moved.
pub(crate) fn merged(reply: Result<IgnoredAny>) -> Result<bool> {
    match reply {
        Err(error) if error.has_status(&[405, 409]) => Ok(false),
        other => other.map(|_| true),
    }
}
