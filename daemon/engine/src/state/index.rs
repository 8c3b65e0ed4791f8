//! Tasks by what people ask for, each set in the order of a list, so that no everyday read scans them all.

use std::sync::Arc;

use devrag_proto::{Role, Spec, Status, TaskId};
use imbl::{OrdMap, OrdSet};

use super::{Rank, Record};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Facet {
    All,
    Ready,
    AwaitsPlanner,
    /// An agent is at work on it.
    Attempted,
    /// It has an issue, or a pull request that is watched.
    OnTheForge,
    /// It waits in vain: a need of it is cancelled, or it has run out of parts.
    Stranded,
    Status(Status),
    /// The role that is to act on it.
    Role(Role),
    Label(String),
    Assignee(String),
}

impl Facet {
    pub(super) fn excludes_settled_tasks(&self) -> bool {
        match self {
            Self::Ready | Self::AwaitsPlanner | Self::Attempted | Self::Stranded | Self::Role(_) => true,
            Self::Status(status) => status.is_open(),
            Self::All | Self::OnTheForge | Self::Label(_) | Self::Assignee(_) => false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Index(OrdMap<Facet, OrdSet<Rank>>);

/// What decides a task's place in the index.
#[derive(PartialEq)]
pub(super) struct Entry {
    id: TaskId,
    spec: Arc<Spec>,
    status: Status,
    ready: bool,
    awaits_planner: bool,
    attempted: bool,
    is_on_the_forge: bool,
    is_stranded: bool,
    assignee: Option<String>,
}

impl Entry {
    pub(super) fn of(record: &Record) -> Self {
        Self {
            id: record.id,
            spec: Arc::clone(&record.spec),
            status: record.status,
            ready: record.is_ready(),
            awaits_planner: record.awaits_planner(),
            attempted: record.attempt().is_some(),
            is_on_the_forge: record.issue().is_some() || record.watched_request().is_some(),
            is_stranded: record.status == Status::Todo && record.cancelled_needs > 0 || record.has_run_out_of_parts(),
            assignee: record.assignee().map(str::to_owned),
        }
    }

    pub(super) fn facets(&self) -> Vec<Facet> {
        let mut facets = vec![Facet::All, Facet::Status(self.status)];
        facets.extend(self.ready.then_some(Facet::Ready));
        facets.extend(self.awaits_planner.then_some(Facet::AwaitsPlanner));
        facets.extend(self.attempted.then_some(Facet::Attempted));
        facets.extend(self.is_on_the_forge.then_some(Facet::OnTheForge));
        facets.extend(self.is_stranded.then_some(Facet::Stranded));
        facets.extend(self.status.role().map(Facet::Role));
        facets.extend(self.assignee.clone().map(Facet::Assignee));
        facets.extend(self.spec.labels.iter().cloned().map(Facet::Label));
        facets.sort_unstable();
        facets.dedup();
        facets
    }

    fn places(&self) -> Vec<(Facet, Rank)> {
        self.facets().into_iter().map(|facet| (facet, (self.spec.priority, self.id))).collect()
    }
}

impl Index {
    pub(super) fn get(&self, facet: &Facet) -> Option<&OrdSet<Rank>> {
        self.0.get(facet)
    }

    pub(super) fn insert(&mut self, record: &Record) {
        self.shift(Vec::new(), Entry::of(record).places());
    }

    pub(super) fn remove(&mut self, record: &Record) {
        self.shift(Entry::of(record).places(), Vec::new());
    }

    pub(super) fn places(&self) -> impl Iterator<Item = (&Facet, &Rank)> {
        self.0.iter().flat_map(|(facet, ranks)| ranks.iter().map(move |rank| (facet, rank)))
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
