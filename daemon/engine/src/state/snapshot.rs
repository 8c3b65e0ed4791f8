//! What the engine asks of a snapshot, and what a snapshot finds a task by.

use std::fmt::{self, Debug};

use devrag_proto::{TaskId, Time};
use elsa::sync::FrozenMap;

use super::index::Entry;
use super::{Facet, Rank, Record};

/// Every task as it was at one `seq`. It never changes, so the engine stays a pure function of its inputs.
pub trait Snapshot: Debug + Send + Sync {
    fn seq(&self) -> u64;

    fn record(&self, id: TaskId) -> Record;

    /// The first settled tasks that have all the tags, of which there is one at least.
    fn tagged(&self, tags: &[Tag], limit: usize) -> Vec<Rank>;

    /// The tasks whose `searched_text` has all the words. Settled ones must have all the tags too.
    fn search(&self, words: &[String], tags: &[Tag]) -> Vec<Rank>;

    /// The tasks whose `worked_at` is no earlier.
    fn worked_on_since(&self, time: Time) -> Vec<TaskId>;
}

/// What a settled task is found by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tag {
    Facet(Facet),
    Issue(u64),
    Source(String),
    /// Its key at its source, in lower case.
    Key(String),
}

impl Record {
    pub fn tags(&self) -> Vec<Tag> {
        if !self.is_settled() {
            return Vec::new();
        }
        let mut tags: Vec<_> = Entry::of(self).facets().into_iter().map(Tag::Facet).collect();
        tags.extend(self.issue().map(|issue| Tag::Issue(issue.number)));
        if let Some(origin) = &self.origin {
            tags.extend([Tag::Source(origin.source.clone()), Tag::Key(origin.key.to_lowercase())]);
        }
        tags
    }

    /// In lower case.
    pub fn searched_text(&self) -> String {
        let lists = self.spec.criteria.iter().chain(&self.spec.labels).chain(self.origin.iter().map(|it| &it.key));
        let texts = [self.spec.title.as_str(), &self.spec.body].into_iter().chain(lists.map(String::as_str));
        texts.collect::<Vec<_>>().join("\n").to_lowercase()
    }

    /// Its last change, if work on it was ever begun. Only such a task has had an agent, or has merged.
    pub fn worked_at(&self) -> Option<Time> {
        (!self.work.bases.is_empty()).then_some(self.updated_at)
    }
}

/// What one copy of the state has read from the snapshot. A new copy starts with none, so no reader keeps another's.
#[derive(Default)]
pub(super) struct Borrowed(pub FrozenMap<TaskId, Box<Record>>);

impl Clone for Borrowed {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Debug for Borrowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Borrowed").finish_non_exhaustive()
    }
}
