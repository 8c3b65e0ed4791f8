//! A run as it happens: one line for each event that a person would care about.

use std::collections::BTreeMap;

use devrag_link::Link;
use devrag_proto::methods::TaskShow;
use devrag_proto::{AttemptEnd, Change, Edge, Event, RunEnd, TaskId, Title, Verdict};

use super::{event, time_of_day};
use crate::page::{Page, dim, strong};

pub struct Progress {
    /// For titles, which events do not carry.
    link: Link,
    titles: BTreeMap<TaskId, Option<Title>>,
}

impl Progress {
    pub fn new(mut link: Link) -> Self {
        link.caller_mut().key = None;
        Self { link, titles: BTreeMap::new() }
    }

    /// The event's line, after the task's title if it is new here. Empty for most bookkeeping.
    pub fn report(&mut self, event: &Event) -> Page {
        let mut page = Page::default();
        if !is_news(&event.change) {
            return page;
        }
        let task = event.task.map(|id| id.to_string()).unwrap_or_default();
        let row = |text| vec![dim(time_of_day(event.time)), strong(format_args!("{task:5}")), text];
        if let Some(id) = event.task.filter(|id| !self.titles.contains_key(id)) {
            // A line without its title is better than a run that is left unattended.
            let title = self.link.call(&TaskShow { id }).ok().map(|detail| detail.task.title);
            page.table(title.iter().map(|title| row(strong(title))));
            self.titles.insert(id, title);
        }
        page.table([row(event::headline(event))]);
        page
    }

    pub fn title(&self, id: TaskId) -> &str {
        self.titles.get(&id).and_then(Option::as_ref).map_or("", Title::as_str)
    }
}

/// Several events record each step; this picks the one that says the most.
fn is_news(change: &Change) -> bool {
    match change {
        Change::TaskTransitioned(transition) => {
            matches!(
                transition.edge,
                Edge::Validate | Edge::Escalate | Edge::Block | Edge::Answer | Edge::Cancel | Edge::Complete
            )
        }
        Change::AttemptStarted { phase, .. } => phase.is_work() || phase.is_the_planners(),
        Change::AttemptFinished { phase, outcome: AttemptEnd::Done, .. } if phase.is_the_planners() => false,
        Change::AttemptFinished { outcome, .. } => {
            matches!(outcome, AttemptEnd::Done | AttemptEnd::Approve | AttemptEnd::Rework | AttemptEnd::Interrupted)
        }
        Change::GatesJudged { evidence } => evidence.verdict != Verdict::Fail,
        Change::PushFinished { error } => error.is_some(),
        Change::RunFinished { end, .. } => *end == RunEnd::Crashed,
        Change::AttemptFailed { .. }
        | Change::MergeFinished { .. }
        | Change::LessonLearned { .. }
        | Change::TaskSteered { .. }
        | Change::RevertFinished { .. }
        | Change::MergeFailed { .. }
        | Change::RemoteLost { .. }
        | Change::RemoteBack
        | Change::RequestPublished { .. }
        | Change::IssueRead { .. }
        | Change::RunStarted { .. }
        | Change::RunLimited { .. } => true,
        _ => false,
    }
}
