//! The bottom of the terminal during a run: a progress bar, the workers, the queue and the test runs.

use std::collections::BTreeMap;
use std::time::SystemTime;

use devrag_proto::methods::Summary;
use devrag_proto::{Change, Event, Phase, Status, TaskId, Time, Usage};

use super::{bar, duration};
use crate::page::{Page, Span, accent, dim, plain, strong, warn};

/// An agent at work.
struct Step {
    task: TaskId,
    phase: Phase,
    attempt: u32,
    since: Time,
    doing: String,
}

#[derive(Default)]
pub struct LiveView {
    /// By slot.
    steps: BTreeMap<u32, Step>,
    /// What each task's agents have reported while we watched.
    spent: BTreeMap<TaskId, Usage>,
    asleep_until: Option<Time>,
}

impl LiveView {
    pub fn observe(&mut self, event: &Event) {
        let Some(task) = event.task else { return };
        match &event.change {
            &Change::AttemptStarted { attempt, phase, slot, .. } => {
                self.steps.insert(slot, Step { task, phase, attempt, since: event.time, doing: String::new() });
            }
            Change::AttemptFinished { usage, .. } => {
                *self.spent.entry(task).or_default() += *usage;
                self.steps.retain(|_, step| step.task != task);
            }
            _ => {}
        }
    }

    /// While the run sleeps on a usage limit, only an event can change what is shown.
    pub fn is_asleep(&self) -> bool {
        self.asleep_until.is_some_and(|until| Time::from(SystemTime::now()) < until)
    }

    pub fn page(&mut self, summary: &Summary, title: impl Fn(TaskId) -> String) -> Page {
        let mut page = Page::default();
        let Some(run) = summary.run.as_ref().filter(|run| run.end.is_none()) else { return page };
        let is_at_rest = summary.active.is_empty() && summary.queue.is_empty() && summary.tests.is_empty();
        self.asleep_until = run.limited_until.filter(|_| is_at_rest && summary.counts[&Status::InProgress] == 0);
        for activity in &summary.active {
            for step in self.steps.values_mut().filter(|step| step.task == activity.task) {
                step.doing = activity.doing.clone();
            }
        }
        let count = |statuses: &[Status]| statuses.iter().map(|status| summary.counts[status] as u64).sum::<u64>();
        let (merged, aside) = (u64::from(run.merged), count(&[Status::Devreview, Status::Blocked]));
        let total = merged + aside + count(&[Status::Todo, Status::InProgress, Status::Review]);
        let dollars = |usage: Usage| Usage { cost_usd: usage.cost_usd, ..Usage::default() }.in_words();
        let facts = [
            Some(plain(format_args!("{merged} of {total} merged"))),
            (aside > 0).then(|| warn(format_args!(" · {aside} for you"))),
            dollars(run.usage).map(|cost| dim(format_args!(" · {cost}"))),
            run.limited_until.map(|until| warn(format_args!(" · limited until {}", super::time_of_day(until)))),
        ];
        page.gap();
        page.line(bar(merged, total).into_iter().chain(facts.into_iter().flatten()));
        let waits = run.outage.iter().chain(&summary.executor_wait);
        page.clipped_table(waits.map(|why| vec![warn("waits"), plain(why.lines().next().unwrap_or_default())]));
        let now = Time::from(SystemTime::now());
        page.clipped_table((1..=run.workers).map(|slot| match self.steps.get(&slot) {
            None => vec![dim(slot), dim("idle")],
            Some(step) => vec![
                dim(slot),
                strong(step.task),
                accent(format_args!("{:6}", step.phase.to_string())),
                dim(format_args!("#{}", step.attempt)),
                dim(format_args!("{:>7}", duration(now.since(step.since)))),
                dim(self.spent.get(&step.task).copied().and_then(dollars).unwrap_or_default()),
                if step.doing.is_empty() { dim(title(step.task)) } else { plain(&step.doing) },
            ],
        }));
        let labelled = |label: &'static str| move |row: Vec<Span>| [dim(label)].into_iter().chain(row).collect();
        page.clipped_table(super::run::queue(&summary.queue).map(labelled("queue")));
        page.clipped_table(summary.tests.iter().map(super::run::test_run).map(labelled("test ")));
        page
    }
}
