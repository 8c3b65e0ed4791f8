//! What a forge tells us. Those that deserialize have the same shape on both forges.

use devrag_proto::{CommitId, ForgeLink, Time};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// The context of the commit status that holds devrag's own verdict.
pub(crate) const VERDICT: &str = "devrag";

#[derive(Clone, Debug, Deserialize)]
pub struct Request {
    pub number: u64,
    html_url: String,
    state: String,
    pub(crate) head: Side,
    pub(crate) base: Side,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    pub(crate) mergeable: Option<bool>,
    /// GitHub's alone.
    pub(crate) mergeable_state: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    /// Gitea leaves it empty for a branch that is gone.
    pub sha: String,
}

impl Request {
    pub fn link(&self) -> ForgeLink {
        ForgeLink { number: self.number, url: self.html_url.clone() }
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }

    /// As far as the forge says; Gitea does not.
    pub fn is_behind(&self) -> bool {
        self.mergeable_state.as_deref() == Some("behind")
    }

    pub fn head(&self) -> Option<CommitId> {
        self.head.sha.parse().ok()
    }

    /// The branch that it goes into, which a person may have changed.
    pub fn target(&self) -> &str {
        &self.base.branch
    }

    /// Before the merge, GitHub's field names a trial merge.
    pub fn merge_commit(&self) -> Option<CommitId> {
        self.merge_commit_sha.as_ref().filter(|_| self.is_merged())?.parse().ok()
    }
}

/// The commit that a request is to be merged as, where the forge lets us say.
pub struct Squash<'a> {
    /// Any other head is not merged.
    pub head: &'a CommitId,
    pub subject: &'a str,
    pub body: &'a str,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    html_url: String,
    state: String,
    pub title: String,
    pub body: Option<String>,
    user: Option<User>,
    labels: Vec<Label>,
    pub updated_at: Time,
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn link(&self) -> ForgeLink {
        ForgeLink { number: self.number, url: self.html_url.clone() }
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn author(&self) -> &str {
        login(&self.user)
    }

    pub(crate) fn is_in(&self, repo: &str) -> bool {
        self.html_url.to_lowercase().contains(&format!("/{}/", repo.to_lowercase()))
    }

    pub(crate) fn is_an_issue_with(&self, label: &str) -> bool {
        self.pull_request.is_none() && self.labels.iter().any(|it| it.name.eq_ignore_ascii_case(label))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Label {
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct User {
    pub login: String,
}

/// Empty for an account that is gone.
pub(crate) fn login(user: &Option<User>) -> &str {
    user.as_ref().map_or("", |user| &user.login)
}

#[derive(Deserialize)]
pub(crate) struct Permission {
    permission: String,
}

impl Permission {
    pub fn may_write(&self) -> bool {
        ["write", "admin", "owner"].contains(&self.permission.as_str())
    }
}

/// An entry of an issue's timeline.
#[derive(Clone, Debug)]
pub enum TimelineEntry {
    Labelled { actor: String, label: String, at: Time },
    Commented { actor: String, text: String },
}

/// A review that asks for changes, or a comment on a line.
#[derive(Clone, Debug)]
pub struct Remark {
    /// The same in every exchange.
    pub key: String,
    pub author: String,
    /// Such as `src/a.rs:12`; none for a review.
    pub place: Option<String>,
    pub text: String,
}

impl Remark {
    pub(crate) fn review(id: u64, user: &Option<User>, text: &str) -> Self {
        Self { key: format!("review-{id}"), author: login(user).to_owned(), place: None, text: text.to_owned() }
    }

    pub(crate) fn inline(id: u64, user: &Option<User>, (path, line): (&str, Option<u64>), text: String) -> Self {
        let place = Some(line.map_or(path.to_owned(), |line| format!("{path}:{line}")));
        Self { key: format!("comment-{id}"), author: login(user).to_owned(), place, text }
    }
}

/// The newest result of one check on a commit.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    pub detail: String,
    /// Its job of GitHub Actions.
    pub(crate) job: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CheckState {
    Undecided,
    Passed,
    Failed,
}

#[derive(Deserialize)]
pub(crate) struct Statuses {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    /// Gitea calls it `status`.
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl Statuses {
    pub fn into_checks(self) -> Vec<Check> {
        let check = |Status { context, state, description, target_url }| Check {
            name: context,
            state: match &*state {
                "failure" | "error" => CheckState::Failed,
                "success" | "skipped" => CheckState::Passed,
                // `pending`, Gitea's `warning`, or one that we do not know.
                _ => CheckState::Undecided,
            },
            detail: [description, target_url].into_iter().flatten().collect::<Vec<_>>().join("\n"),
            job: None,
        };
        self.statuses.into_iter().flatten().map(check).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::CheckState::{Failed, Passed, Undecided};
    use super::*;

    #[test]
    fn only_a_status_that_is_known_to_be_good_passes() {
        for (word, state) in [("success", Passed), ("error", Failed), ("warning", Undecided), ("new", Undecided)] {
            let reply = serde_json::json!({"statuses": [{"context": "ci", "status": word}]});
            assert_eq!(serde_json::from_value::<Statuses>(reply).unwrap().into_checks()[0].state, state, "{word}");
        }
    }
}
