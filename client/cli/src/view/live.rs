//! The bottom of the terminal during a run: a progress bar, and a line for each worker.

use std::collections::BTreeMap;
use std::time::SystemTime;

use devrag_proto::methods::Summary;
use devrag_proto::{Change, Event, Status, TaskId, Time, Usage};

use super::{bar, duration, spending};
use crate::page::{Page, accent, dim, plain, strong, warn};

/// A worker's step. It outlasts the agent, through the gates and the merge.
struct Step {
    task: TaskId,
    phase: String,
    attempt: u32,
    since: Time,
    doing: String,
}

#[derive(Default)]
pub struct Crew {
    /// By slot.
    steps: BTreeMap<u32, Step>,
    /// What each task's agents have reported while we watched.
    spent: BTreeMap<TaskId, Usage>,
}

impl Crew {
    pub fn observe(&mut self, event: &Event) {
        let Some(task) = event.task else { return };
        let next = match &event.change {
            &Change::AttemptStarted { attempt, phase, slot, .. } => {
                self.steps.retain(|_, step| step.task != task);
                let (phase, doing) = (phase.to_string(), String::new());
                return drop(self.steps.insert(slot, Step { task, phase, attempt, since: event.time, doing }));
            }
            Change::TaskTransitioned(step) if step.to != Status::Review => {
                return self.steps.retain(|_, it| it.task != task);
            }
            Change::MergeFailed { .. } => return self.steps.retain(|_, it| it.task != task),
            Change::AttemptFinished { usage, .. } => {
                *self.spent.entry(task).or_default() += *usage;
                "gates"
            }
            Change::MergeStarted { .. } => "merge",
            _ => return,
        };
        for step in self.steps.values_mut().filter(|step| step.task == task) {
            (step.phase, step.since, step.doing) = (next.to_owned(), event.time, String::new());
        }
    }

    pub fn page(&mut self, summary: &Summary, title: impl Fn(TaskId) -> String) -> Page {
        let mut page = Page::default();
        let Some(run) = summary.run.as_ref().filter(|run| run.end.is_none()) else { return page };
        for activity in &summary.active {
            for step in self.steps.values_mut().filter(|step| step.task == activity.task) {
                step.doing = activity.doing.clone();
            }
        }
        let count = |statuses: &[Status]| statuses.iter().map(|status| summary.counts[status] as u64).sum::<u64>();
        let (merged, aside) = (u64::from(run.merged), count(&[Status::Devreview, Status::Blocked]));
        let total = merged + aside + count(&[Status::Todo, Status::InProgress, Status::Review]);
        let dollars = |usage: Usage| spending(Usage { cost_usd: usage.cost_usd, ..Usage::default() });
        let facts = [
            Some(plain(format_args!("{merged} of {total} merged"))),
            (aside > 0).then(|| warn(format_args!(" · {aside} for you"))),
            dollars(run.usage).map(|cost| dim(format_args!(" · {cost}"))),
            run.limited_until.map(|until| warn(format_args!(" · limited until {}", super::time_of_day(until)))),
        ];
        page.gap();
        page.line(bar(merged, total).into_iter().chain(facts.into_iter().flatten()));
        let now = Time::from(SystemTime::now());
        page.clipped_table((1..=run.workers).map(|slot| match self.steps.get(&slot) {
            None => vec![dim(slot), dim("idle")],
            Some(step) => vec![
                dim(slot),
                strong(step.task),
                accent(format_args!("{:6}", step.phase)),
                dim(format_args!("#{}", step.attempt)),
                dim(format_args!("{:>7}", duration(now.since(step.since)))),
                dim(self.spent.get(&step.task).copied().and_then(dollars).unwrap_or_default()),
                if step.doing.is_empty() { dim(title(step.task)) } else { plain(&step.doing) },
            ],
        }));
        page
    }
}
