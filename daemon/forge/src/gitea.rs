//! The API of Gitea, and of Forgejo.

use devrag_proto::{BranchName, CommitId, Time};
use serde::Deserialize;
use serde_json::json;

use crate::error::found;
use crate::forge::{job_log, merge_method, merged};
use crate::http::{Http, encoded};
use crate::shapes::{Label, Permission, User, login};
use crate::{Check, Forge, Remark, Request, Result, Squash, TimelineEntry};

pub struct Gitea<'a> {
    http: Http<'a>,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<User>,
    state: String,
    body: String,
    comments_count: u64,
    dismissed: bool,
    official: bool,
}

#[derive(Deserialize)]
struct InlineComment {
    id: u64,
    user: Option<User>,
    resolver: Option<User>,
    path: String,
    /// A line of the new file, or 0 where `original_position` has one of the old.
    position: u64,
    original_position: u64,
    body: String,
}

#[derive(Deserialize)]
struct Runs {
    workflow_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
}

#[derive(Deserialize)]
struct Branch {
    required_approvals: usize,
}

#[derive(Deserialize)]
struct TimelineEvent {
    #[serde(rename = "type")]
    kind: String,
    user: Option<User>,
    created_at: Time,
    label: Option<Label>,
    body: String,
}

impl<'a> Gitea<'a> {
    pub fn new(http: Http<'a>) -> Self {
        Self { http }
    }

    fn reviews(&self, request: u64) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> = self.http.list(&format!("/pulls/{request}/reviews"))?;
        // A person's new review dismisses their earlier ones, whose points stand as long as they ask for changes.
        let objects = |review: &&Review| review.state == "REQUEST_CHANGES" && !review.dismissed;
        let objectors: Vec<String> = reviews.iter().filter(objects).map(|it| login(&it.user).to_owned()).collect();
        let stands = |it: &Review| {
            !it.dismissed || it.state != "APPROVED" && objectors.iter().any(|name| name == login(&it.user))
        };
        reviews.retain(|review| review.state != "PENDING" && stands(review));
        Ok(reviews)
    }
}

impl Forge for Gitea<'_> {
    fn http(&self) -> &Http<'_> {
        &self.http
    }

    fn look_up_writer(&self, login: &str) -> Result<bool> {
        match found(self.http.get::<Permission>(&format!("/collaborators/{}/permission", encoded(login)))) {
            // Only an admin may ask that.
            Err(error) if error.has_status(&[403]) => {
                Ok(self.http.get::<Vec<User>>("/assignees")?.iter().any(|user| user.login == login))
            }
            permission => Ok(permission?.is_some_and(|permission| permission.may_write())),
        }
    }

    fn find_request(&self, branch: &BranchName, base: &BranchName) -> Result<Option<Request>> {
        found(self.http.get(&format!("/pulls/{}/{}", encoded(base.as_str()), encoded(branch.as_str()))))
    }

    fn remarks(&self, request: u64) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        for Review { id, user, state, body, comments_count, .. } in self.reviews(request)? {
            remarks.extend((state == "REQUEST_CHANGES").then(|| Remark::review(id, &user, &body)));
            if comments_count > 0 {
                let comments: Vec<InlineComment> = self.http.get(&format!("/pulls/{request}/reviews/{id}/comments"))?;
                remarks.extend(comments.into_iter().filter(|it| it.resolver.is_none()).map(|it| {
                    let line = [it.position, it.original_position].into_iter().find(|line| *line > 0);
                    Remark::inline(it.id, &it.user, (&it.path, line), it.body)
                }));
            }
        }
        Ok(remarks)
    }

    /// A job's status is named `WORKFLOW / JOB (EVENT)`, and does not have its id. Only an owner may list the runs.
    fn log_of(&self, commit: &CommitId, check: &Check) -> Result<Option<String>> {
        if !check.name.contains(" / ") {
            return Ok(None);
        }
        let is_its_job = |job: &Job| {
            job.conclusion.as_deref() == Some("failure") && check.name.contains(&format!(" / {} (", job.name))
        };
        for Run { id } in
            self.http.pages(&format!("/actions/runs?head_sha={commit}"), |page: Runs| page.workflow_runs)?
        {
            if let Some(job) = self
                .http
                .pages(&format!("/actions/runs/{id}/jobs"), |page: Jobs| page.jobs)?
                .into_iter()
                .find(is_its_job)
            {
                return job_log(&self.http, Some(job.id));
            }
        }
        Ok(None)
    }

    /// It checks its other rules at the merge, also for an admin.
    fn allows_merge(&self, request: &Request) -> Result<bool> {
        let base: Branch = self.http.get(&format!("/branches/{}", encoded(request.target())))?;
        let reviews = self.reviews(request.number)?;
        let approvals = reviews.iter().filter(|review| review.state == "APPROVED" && review.official).count();
        Ok(request.mergeable == Some(true) && approvals >= base.required_approvals)
    }

    fn merge(&self, request: u64, Squash { head, subject, body }: &Squash) -> Result<bool> {
        let methods = [("squash", "allow_squash_merge"), ("merge", "allow_merge_commits"), ("rebase", "allow_rebase")];
        let method = merge_method(&self.http, methods)?;
        let merge =
            json!({"Do": method, "head_commit_id": head, "MergeTitleField": subject, "MergeMessageField": body});
        merged(self.http.send("POST", &format!("/pulls/{request}/merge"), merge))
    }

    fn timeline(&self, issue: u64) -> Result<Vec<TimelineEntry>> {
        let entry = |TimelineEvent { kind, user, created_at, label, body }| {
            let actor = login(&user).to_owned();
            match kind.as_str() {
                // With an empty body, the label was taken off.
                "label" if body == "1" => Some(TimelineEntry::Labelled { actor, label: label?.name, at: created_at }),
                "comment" => Some(TimelineEntry::Commented { actor, text: body }),
                _ => None,
            }
        };
        // Unasked, it gives all in one piece. Its pages may be empty in the middle.
        let events: Option<Vec<_>> = self.http.get(&format!("/issues/{issue}/timeline"))?;
        Ok(events.into_iter().flatten().filter_map(entry).collect())
    }
}
