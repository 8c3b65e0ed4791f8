//! Tasks by what people ask for, each set in the order of a list, so that no everyday read scans them all.

use std::sync::Arc;

use devrag_proto::methods::{TaskList, TaskPage};
use devrag_proto::{Priority, Role, Spec, Status, TaskId};
use imbl::{OrdMap, OrdSet};

use super::{Record, State};
use crate::Refusal;

const DEFAULT_PAGE: usize = 50;

type Rank = (Priority, TaskId);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Facet {
    All,
    Ready,
    /// An agent is at work on it.
    Attempted,
    Status(Status),
    Turn(Role),
    Label(String),
    Assignee(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Index(OrdMap<Facet, OrdSet<Rank>>);

/// What decides a task's place in the index.
#[derive(PartialEq)]
pub(super) struct Entry {
    id: TaskId,
    spec: Arc<Spec>,
    status: Status,
    ready: bool,
    attempted: bool,
    assignee: Option<String>,
}

impl Entry {
    pub(super) fn of(record: &Record) -> Self {
        Self {
            id: record.id,
            spec: Arc::clone(&record.spec),
            status: record.status,
            ready: record.is_ready(),
            attempted: record.attempt.is_some(),
            assignee: record.assignee().map(str::to_owned),
        }
    }

    fn places(&self) -> Vec<(Facet, Rank)> {
        let mut facets = vec![Facet::All, Facet::Status(self.status)];
        facets.extend(self.ready.then_some(Facet::Ready));
        facets.extend(self.attempted.then_some(Facet::Attempted));
        facets.extend(self.status.role().map(Facet::Turn));
        facets.extend(self.assignee.clone().map(Facet::Assignee));
        facets.extend(self.spec.labels.iter().cloned().map(Facet::Label));
        facets.sort_unstable();
        facets.into_iter().map(|facet| (facet, (self.spec.priority, self.id))).collect()
    }
}

impl Index {
    pub(super) fn insert(&mut self, record: &Record) {
        self.shift(Vec::new(), Entry::of(record).places());
    }

    pub(super) fn update(&mut self, old: &Entry, record: &Record) {
        let new = Entry::of(record);
        if *old != new {
            self.shift(old.places(), new.places());
        }
    }

    fn shift(&mut self, old: Vec<(Facet, Rank)>, new: Vec<(Facet, Rank)>) {
        for (facet, rank) in old.iter().filter(|place| new.binary_search(place).is_err()) {
            if self.0.get_mut(facet).is_some_and(|set| set.remove(rank).is_some() && set.is_empty()) {
                self.0.remove(facet);
            }
        }
        for (facet, rank) in new.into_iter().filter(|place| old.binary_search(place).is_err()) {
            self.0.entry(facet).or_default().insert(rank);
        }
    }
}

impl State {
    /// By priority, then id.
    pub fn having(&self, facet: &Facet) -> impl Iterator<Item = &Record> + use<'_> {
        self.index.0.get(facet).into_iter().flatten().map(|(_, id)| &self[*id])
    }

    pub fn count(&self, facet: &Facet) -> usize {
        self.index.0.get(facet).map_or(0, OrdSet::len)
    }

    pub fn list(&self, query: &TaskList) -> Result<TaskPage, Refusal> {
        let facets = [
            query.ready.then_some(Facet::Ready),
            query.status.map(Facet::Status),
            query.role.map(Facet::Turn),
            query.label.clone().map(Facet::Label),
            query.assignee.clone().map(Facet::Assignee),
        ];
        let set = |facet: &Facet| self.index.0.get(facet).cloned().unwrap_or_default();
        let mut sets: Vec<OrdSet<Rank>> = facets.iter().flatten().map(set).collect();
        if let Some(parent) = query.parent {
            sets.push(self.subtasks(self.get(parent)?.id).map(|id| (self[id].spec.priority, id)).collect());
        }
        sets.sort_by_key(|set| std::cmp::Reverse(set.len()));
        let smallest = sets.pop().unwrap_or_else(|| set(&Facet::All));

        let needle = query.search.as_deref().map(str::to_lowercase);
        let named = needle.as_ref().filter(|text| text.starts_with("t-")).and_then(|text| text.parse().ok());
        let mut matches =
            smallest.iter().filter(|rank| sets.iter().all(|set| set.contains(*rank))).map(|(_, id)| &self[*id]).filter(
                |record| {
                    Some(record.id) == named || needle.as_ref().is_none_or(|needle| mentions(&record.spec, needle))
                },
            );
        let limit = Some(query.limit.unwrap_or(DEFAULT_PAGE)).filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let tasks: Vec<_> = matches.by_ref().take(limit).map(|record| self.row(record)).collect();
        let total = if sets.is_empty() && needle.is_none() { smallest.len() } else { tasks.len() + matches.count() };
        Ok(TaskPage { tasks, total })
    }
}

fn mentions(spec: &Spec, needle: &str) -> bool {
    let mut texts = [spec.title.as_str(), &spec.body].into_iter().chain(spec.criteria.iter().map(String::as_str));
    texts.any(|text| text.to_lowercase().contains(needle))
}
