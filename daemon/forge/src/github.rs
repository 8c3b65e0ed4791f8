//! GitHub's REST API, on github.com and on an Enterprise Server.

use devrag_proto::{BranchName, CommitId, Time};
use serde::Deserialize;
use serde_json::json;

use crate::error::found;
use crate::forge::{job_log, merge_method, merged, statuses};
use crate::http::{Http, encoded};
use crate::shapes::{Label, Permission, User, login};
use crate::{Check, CheckState, Forge, Remark, Request, Result, Squash, TimelineEntry};

pub struct Github<'a> {
    http: Http<'a>,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<User>,
    state: String,
    body: String,
}

#[derive(Deserialize)]
struct InlineComment {
    id: u64,
    pull_request_review_id: Option<u64>,
    user: Option<User>,
    path: String,
    line: Option<u64>,
    original_line: Option<u64>,
    body: String,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    output: Output,
    app: Option<App>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct TimelineEvent {
    event: Option<String>,
    actor: Option<User>,
    created_at: Option<Time>,
    label: Option<Label>,
    body: Option<String>,
}

impl<'a> Github<'a> {
    pub fn new(http: Http<'a>) -> Self {
        Self { http }
    }
}

impl Forge for Github<'_> {
    fn http(&self) -> &Http<'_> {
        &self.http
    }

    /// `author_association` would not do: a member or a collaborator may have read access alone.
    fn look_up_writer(&self, login: &str) -> Result<bool> {
        let permission = found(self.http.get::<Permission>(&format!("/collaborators/{}/permission", encoded(login))))?;
        Ok(permission.is_some_and(|permission| permission.may_write()))
    }

    fn find_request(&self, branch: &BranchName, _: &BranchName) -> Result<Option<Request>> {
        let head = encoded(&format!("{}:{branch}", self.http.address.repo.split('/').next().unwrap_or_default()));
        let requests: Vec<Request> = self.http.list(&format!("/pulls?state=all&head={head}"))?;
        Ok(requests.into_iter().find(|request| request.head.branch == branch.as_str()))
    }

    fn remarks(&self, request: u64) -> Result<Vec<Remark>> {
        let reviews: Vec<Review> = self.http.list(&format!("/pulls/{request}/reviews"))?;
        let mut comments: Vec<InlineComment> = self.http.list(&format!("/pulls/{request}/comments"))?;
        let is_withdrawn = |review: &Review| {
            let approves = |later: &Review| later.state == "APPROVED" && login(&later.user) == login(&review.user);
            review.state == "CHANGES_REQUESTED" && reviews.iter().any(|later| later.id > review.id && approves(later))
        };
        let is_void =
            |review: &&Review| ["PENDING", "DISMISSED"].contains(&review.state.as_str()) || is_withdrawn(review);
        comments.retain(|it| reviews.iter().filter(is_void).all(|review| it.pull_request_review_id != Some(review.id)));
        let requests = reviews.iter().filter(|review| review.state == "CHANGES_REQUESTED" && !is_void(review));
        let inline =
            |it: InlineComment| Remark::inline(it.id, &it.user, (&it.path, it.line.or(it.original_line)), it.body);
        Ok(requests
            .map(|it| Remark::review(it.id, &it.user, &it.body))
            .chain(comments.into_iter().map(inline))
            .collect())
    }

    fn checks(&self, commit: &CommitId) -> Result<Vec<Check>> {
        let check = |CheckRun { id, name, conclusion, output, app }| Check {
            name,
            state: match conclusion.as_deref() {
                Some("failure" | "timed_out") => CheckState::Failed,
                Some("success" | "neutral" | "skipped") => CheckState::Passed,
                // One that is cancelled, or waits for a person, says nothing of the work.
                _ => CheckState::Undecided,
            },
            detail: [output.title, output.summary, output.text].into_iter().flatten().collect::<Vec<_>>().join("\n"),
            // A job of Actions has the id of its check run.
            job: (app.and_then(|app| app.slug).as_deref() == Some("github-actions")).then_some(id),
        };
        let mut runs = self.http.pages(&format!("/commits/{commit}/check-runs"), |page: CheckRuns| page.check_runs)?;
        // One that was run again in another suite is listed twice.
        runs.sort_by(|a, b| (&a.name, b.id).cmp(&(&b.name, a.id)));
        runs.dedup_by(|older, newest| older.name == newest.name);
        Ok(statuses(&self.http, commit)?.into_iter().chain(runs.into_iter().map(check)).collect())
    }

    fn log_of(&self, _: &CommitId, check: &Check) -> Result<Option<String>> {
        job_log(&self.http, check.job)
    }

    /// An admin's token would merge past the rules, so they are asked first.
    fn allows_merge(&self, request: &Request) -> Result<bool> {
        Ok(matches!(request.mergeable_state.as_deref(), Some("clean" | "has_hooks" | "behind")))
    }

    fn merge(&self, request: u64, Squash { head, subject, body }: &Squash) -> Result<bool> {
        let methods =
            [("squash", "allow_squash_merge"), ("merge", "allow_merge_commit"), ("rebase", "allow_rebase_merge")];
        let method = merge_method(&self.http, methods)?;
        let merge = json!({"merge_method": method, "sha": head, "commit_title": subject, "commit_message": body});
        merged(self.http.send("PUT", &format!("/pulls/{request}/merge"), merge))
    }

    fn timeline(&self, issue: u64) -> Result<Vec<TimelineEntry>> {
        let entry = |TimelineEvent { event, actor, created_at, label, body }| {
            let actor = login(&actor).to_owned();
            match event?.as_str() {
                "labeled" => Some(TimelineEntry::Labelled { actor, label: label?.name, at: created_at? }),
                "commented" => Some(TimelineEntry::Commented { actor, text: body? }),
                _ => None,
            }
        };
        Ok(self.http.list(&format!("/issues/{issue}/timeline"))?.into_iter().filter_map(entry).collect())
    }
}
