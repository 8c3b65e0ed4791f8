//! How things stand: the run, the backlog, and what needs the user.

use std::time::{Duration, SystemTime};

use devrag_proto::methods::{
    Activity, Attention, QueueEntry, QueueState, Replayed, Standing, Summary, TestPurpose, TestRun,
};
use devrag_proto::{Counts, Role, Run, RunEnd, Status, Time};

use super::{counted, date_and_time, duration, fact, listed};
use crate::page::{Page, Span, accent, dim, plain, strong, warn};

const BLOCKED_SHOWN: usize = 5;
const QUEUE_SHOWN: usize = 8;

pub fn summary(page: &mut Page, summary: &Summary) {
    page.line([strong(match &summary.run {
        Some(Run { number, end: Some(end), .. }) => format!("Run {number} {}.", ending(end)),
        Some(Run { number, workers, .. }) => format!("Run {number} is active with {}.", counted(workers, "worker")),
        None => "There has been no run yet.".into(),
    })]);
    let run = summary.run.as_ref();
    let facts = [
        ("Work", run.map(effort)),
        ("Cost", run.and_then(|run| run.usage.in_words())),
        ("Limited until", run.and_then(|run| run.limited_until).map(date_and_time)),
        ("Waits because", run.and_then(|run| run.outage.clone())),
        ("No runner yet", summary.executor_wait.clone()),
        ("Tasks", tally(&summary.counts)),
    ];
    page.table(facts.into_iter().filter_map(|(name, value)| Some(fact(name, value?))));
    let earlier = run.map_or(0, |run| run.merged as usize).saturating_sub(summary.merged.len());
    let earlier =
        (earlier > 0).then(|| vec![plain(""), plain(""), dim(format_args!("and {earlier} more: `devrag report`"))]);
    let merged = summary.merged.iter().map(|task| vec![strong(task.id), dim(task.commit.short()), plain(&task.title)]);
    page.section("Merged", merged.chain(earlier));
    page.section("At work", summary.active.iter().map(activity));
    page.section("Merge queue", queue(&summary.queue));
    page.section("Testing", summary.tests.iter().map(test_run));
    // An import may have set hundreds aside, which must not push a question off the screen.
    let first_blocked = summary.attention.iter().position(|item| item.status == Some(Status::Blocked));
    let shown =
        &summary.attention[..first_blocked.map_or(usize::MAX, |at| at + BLOCKED_SHOWN).min(summary.attention.len())];
    let waiting = summary
        .counts
        .iter()
        .filter(|(status, _)| status.role() == Some(Role::Human))
        .map(|(_, count)| count)
        .sum::<usize>();
    let more = waiting - shown.iter().filter(|item| item.status.and_then(Status::role) == Some(Role::Human)).count();
    let more =
        (more > 0).then(|| vec![plain(""), dim(format_args!("and {more} more: `devrag task list --role human`"))]);
    page.section("Needs you", shown.iter().flat_map(attention).chain(more));
    if let Some(step) = next_step(summary) {
        page.gap();
        page.say(step);
    }
}

/// After the lines of its progress.
pub fn concluded(page: &mut Page, how_it_stands: &Summary) {
    page.gap();
    summary(page, how_it_stands);
}

pub fn detached(page: &mut Page, summary: &Summary) {
    let run = summary.run.as_ref().map_or("The run".into(), |run| format!("Run {}", run.number));
    page.say(format_args!("{run} is under way. Watch it with `devrag status`, and end it with `devrag stop`."));
}

pub fn replayed(page: &mut Page, replayed: &Replayed) {
    let tasks = tally(&replayed.counts).unwrap_or_else(|| "none".into());
    page.table([fact("Events", replayed.seq), fact("Tasks", tasks), fact("Digest", &replayed.digest)]);
}

/// Completes "Run 3 …".
pub(super) fn ending(end: &RunEnd) -> String {
    let gist = |text: &str| text.lines().next().unwrap_or_default().trim_end_matches(['.', ':']).to_owned();
    match end {
        RunEnd::Finished => "has finished".into(),
        RunEnd::Stopped => "was stopped".into(),
        RunEnd::Crashed => "was cut short when the daemon died".into(),
        RunEnd::Asked => "has paused for a human".into(),
        RunEnd::Paused { reason } => format!("has paused: {}", gist(reason)),
        RunEnd::Halted { reason } => format!("has halted: {}", gist(reason)),
        RunEnd::Failed { error } => format!("has failed: {}", gist(&error.message)),
    }
}

fn effort(run: &Run) -> String {
    let time = duration(Duration::from_millis(run.active_millis));
    format!("{} merged, {}, {time}", run.merged, counted(run.attempts, "attempt"))
}

pub(super) fn tally(counts: &Counts) -> Option<String> {
    listed(counts.iter().filter(|(_, count)| **count > 0).map(|(status, count)| format!("{count} {status}")))
}

pub fn activity(Activity { task, title, attempt, fallback, doing, usage }: &Activity) -> Vec<Span> {
    let elapsed = duration(Time::from(SystemTime::now()).since(attempt.started_at));
    let cost = usage.cost_usd.map(|dollars| format!(", ${dollars:.2}")).unwrap_or_default();
    let facts = dim(format_args!(
        "attempt {}{}, {elapsed}{cost}",
        attempt.number,
        if *fallback { " by the fallback" } else { "" }
    ));
    vec![strong(task), accent(attempt.phase), facts, plain(format_args!("{title}\n{doing}"))]
}

pub(super) fn queue(entries: &[QueueEntry]) -> impl Iterator<Item = Vec<Span>> {
    let row = |QueueEntry { task, title, state }: &QueueEntry| {
        vec![strong(task), if *state == QueueState::Failing { warn(state) } else { accent(state) }, plain(title)]
    };
    let more = entries.len().saturating_sub(QUEUE_SHOWN);
    let more = (more > 0).then(|| vec![plain(""), plain(""), dim(format_args!("and {more} more"))]);
    entries.iter().take(QUEUE_SHOWN).map(row).chain(more)
}

pub(super) fn test_run(TestRun { purpose, task, commit, command, started_at }: &TestRun) -> Vec<Span> {
    let subject = match (task, purpose) {
        (Some(task), _) => strong(task),
        (None, TestPurpose::Base) => strong("the base"),
        (None, _) => strong(commit.short()),
    };
    let elapsed = duration(Time::from(SystemTime::now()).since(*started_at));
    let place = if *purpose == TestPurpose::Base { "tests".to_owned() } else { format!("{purpose} tests") };
    vec![subject, accent(place), dim(elapsed), plain(command.lines().next().unwrap_or_default())]
}

pub(super) fn attention(item: &Attention) -> Vec<Vec<Span>> {
    /// A reason can hold a whole test run, whose end says the most; `task show` has the rest.
    const FIRST_LINES: usize = 2;
    const LAST_LINES: usize = 5;

    let Attention { task, title, status, reason, commands } = item;
    let mut texts = Vec::new();
    if let (Some(title), Some(status)) = (title, status) {
        texts.push(strong(format_args!("{title} ({status})")));
    }
    let mut lines: Vec<_> = reason.trim().lines().map(plain).collect();
    if task.is_some() && lines.len() > FIRST_LINES + LAST_LINES + 1 {
        lines.splice(FIRST_LINES..lines.len() - LAST_LINES, [dim("…")]);
    }
    texts.extend(lines);
    texts.extend(commands.iter().map(|command| accent(format_args!("$ {command}"))));

    let mut label = Some(warn(listed(task).unwrap_or_else(|| "Run".into())));
    texts.into_iter().map(|text| vec![label.take().unwrap_or_else(|| plain("")), text]).collect()
}

fn next_step(summary: &Summary) -> Option<String> {
    let any = |wanted: fn(Status) -> bool| summary.counts.iter().any(|(status, count)| wanted(*status) && *count > 0);
    match summary.state {
        Standing::Running => None,
        Standing::Paused => Some("`devrag run` continues it.".into()),
        _ if summary.ready > 0 => Some(format!("Ready for `devrag run`: {}.", counted(summary.ready, "task"))),
        _ if summary.counts[&Status::Review] > 0 && summary.queue.is_empty() => {
            Some("`devrag run` or `devrag task approve` takes up what is in review.".into())
        }
        _ if !any(|_| true) => Some("The backlog is empty. Add to it with `devrag task create TITLE`.".into()),
        Standing::Idle if !any(Status::is_open) => Some("Nothing is left to do.".into()),
        _ => None,
    }
}
