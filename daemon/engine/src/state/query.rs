//! Finding and listing tasks.

use devrag_proto::Spec;
use devrag_proto::methods::{TaskList, TaskPage};
use imbl::OrdSet;

use super::index::Rank;
use super::{Facet, Record, State};
use crate::Refusal;

const DEFAULT_PAGE: usize = 50;

impl State {
    /// By priority, then id.
    pub fn having(&self, facet: &Facet) -> impl Iterator<Item = &Record> + use<'_> {
        self.index.get(facet).into_iter().flatten().map(|(_, id)| &self[*id])
    }

    pub fn count(&self, facet: &Facet) -> usize {
        self.index.get(facet).map_or(0, OrdSet::len)
    }

    pub fn list(&self, query: &TaskList) -> Result<TaskPage, Refusal> {
        let facets = [
            query.ready.then_some(Facet::Ready),
            query.status.map(Facet::Status),
            query.role.map(Facet::Role),
            query.label.clone().map(Facet::Label),
            query.assignee.clone().map(Facet::Assignee),
        ];
        let set = |facet: &Facet| self.index.get(facet).cloned().unwrap_or_default();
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
