//! One task in full: `task show`.

use devrag_proto::methods::{Diff, TaskDetail};
use devrag_proto::{CommitId, DocumentStanding, Evidence, Kind, Severity, Stage, Task, TaskId, Verdict};

use super::task::{lease, remark};
use super::{date_and_time, document, event, fact, listed, status};
use crate::page::{Page, Span, accent, bad, dim, good, plain, strong, warn};

pub fn show(page: &mut Page, TaskDetail { task, changelog, needed_by, .. }: &TaskDetail) {
    page.line([strong(format_args!("{}  {}", task.id, task.title))]);
    let remark = Some(remark(task)).filter(|remark| !remark.is_empty() && *remark != task.kind.to_string());
    let traits = [
        remark,
        Some(task.kind.to_string()),
        Some(format!("P{}", task.priority.get())),
        task.spec.then(|| "specified first".into()),
        task.tdd.then(|| "tests first".into()),
    ];
    let traits = traits.into_iter().flatten().map(|word| dim(format_args!(" · {word}")));
    page.line([status(task.status)].into_iter().chain(traits));
    page.gap();
    page.table(facts(task, needed_by));

    let paragraph =
        |text: &Option<String>| text.as_ref().filter(|text| !text.trim().is_empty()).map(|t| vec![plain(t)]);
    page.section("Description", paragraph(&task.body));
    let criteria =
        task.criteria.iter().zip(1..).map(|(text, number)| vec![dim(format_args!("{number}.")), plain(text)]);
    page.section("Criteria", criteria);
    // An approved plan has become its subtasks.
    for it in task.document.iter().filter(|it| it.standing != DocumentStanding::Approved || task.kind != Kind::Epic) {
        document::document(page, it);
    }
    page.section(
        "Lessons to keep if it lands",
        task.lessons.iter().filter(|_| task.status.is_open()).map(|text| vec![plain(text)]),
    );
    // A failed attempt's reason quotes the findings that follow, and one of those can hold a whole test run.
    let findings = task.evidence.iter().flat_map(|evidence| &evidence.findings).map(ToString::to_string);
    let shorten = |text: String, finding: String| text.replace(&finding, finding.lines().next().unwrap_or_default());
    let reason = task.reason.clone().map(|text| findings.fold(text, shorten));
    page.section("Reason", paragraph(&reason).filter(|_| task.merged.is_none()));
    page.section("Evidence", task.evidence.iter().flat_map(evidence));
    page.section(
        "Changelog",
        changelog.iter().map(|entry| vec![dim(date_and_time(entry.time)), dim(&entry.actor), event::sentence(entry)]),
    );
}

/// Those that have a value.
fn facts(task: &Task, needed_by: &[TaskId]) -> impl Iterator<Item = Vec<Span>> {
    let need = |id| if task.waits_for.contains(id) { format!("{id} (not done)") } else { format!("{id}") };
    let attempt = task.attempt.as_ref().map(|it| format!("{}, {}, on worker {}", it.number, it.phase, it.slot));
    let proof = match task.evidence.as_ref().and_then(|evidence| evidence.batch_head.as_ref()) {
        _ if !task.verified => "unverified".to_owned(),
        Some(head) => format!("tested only in a batch, at {}", head.short()),
        None => "with its tests passing".to_owned(),
    };
    [
        ("Created", Some(date_and_time(task.created_at))),
        ("Imported as", task.external_id.clone()),
        ("Issue", task.issue.as_ref().map(|link| link.url.clone())),
        ("Pull request", task.pull_request.as_ref().map(|link| link.url.clone())),
        ("Labels", listed(&task.labels)),
        ("Scope", listed(&task.scope)),
        ("Parent", listed(task.parent)),
        ("Subtasks", listed(&task.subtasks)),
        ("Needs", listed(task.needs.iter().map(need))),
        ("Needed by", listed(needed_by)),
        ("Assignee", task.assignee.clone()),
        ("Lease", task.lease.as_ref().map(lease)),
        ("Attempt", attempt),
        ("Failed attempts", listed((task.failed_attempts > 0).then_some(task.failed_attempts))),
        ("Cost", task.usage.in_words()),
        ("Branch", listed(&task.branch)),
        ("Frozen tests", listed(task.red.as_ref().map(CommitId::short))),
        ("Worktree", task.worktree.as_ref().map(|path| path.display().to_string())),
        ("Commits", listed(task.commits.iter().map(CommitId::short))),
        ("Merged as", task.merged.as_ref().map(|commit| format!("{}, {proof}", commit.short()))),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some(fact(name, value?)))
}

pub fn diff(page: &mut Page, diff: &Diff) {
    for line in diff.text.lines() {
        page.line([match line.as_bytes() {
            [b'd', ..] | [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => strong(line),
            [b'+', ..] => good(line),
            [b'-', ..] => bad(line),
            [b'@', ..] => accent(line),
            _ => plain(line),
        }]);
    }
    if diff.truncated {
        page.line([warn(format_args!(
            "This is only its start; `git diff {} {}` has all.",
            diff.base.short(),
            diff.commit.short()
        ))]);
    }
}

pub fn verified(page: &mut Page, judged: &Evidence) {
    page.table(evidence(judged));
}

fn evidence(evidence: &Evidence) -> Vec<Vec<Span>> {
    let verdict = match evidence.verdict {
        Verdict::Pass => good(evidence.verdict),
        Verdict::Flagged => warn(evidence.verdict),
        Verdict::Fail => bad(evidence.verdict),
    };
    let stage = if evidence.stage == Stage::Red { "the tests of " } else { "" };
    let subject = format!("{stage}{} against {}; {}", evidence.commit.short(), evidence.base.short(), evidence.tests);
    let findings = evidence.findings.iter().map(|finding| match finding.severity {
        Severity::Flag => vec![warn("flag"), plain(finding)],
        Severity::Fail => vec![bad("fail"), plain(finding)],
    });
    let proof = evidence.proof.iter().map(|proof| vec![dim("proof"), plain(proof)]);
    let red = evidence.red_tests.iter().map(|test| {
        vec![
            dim("test"),
            plain(format_args!("{} {}", test.name, if test.failure.is_some() { "fails" } else { "passes already" })),
        ]
    });
    let challenge = evidence.challenge.iter().map(|challenge| vec![dim("note"), plain(challenge)]);
    let notes = evidence.notes.iter().map(|note| vec![dim("note"), plain(note)]);
    [vec![verdict, plain(subject)]]
        .into_iter()
        .chain(findings)
        .chain(red)
        .chain(proof)
        .chain(challenge)
        .chain(notes)
        .collect()
}
