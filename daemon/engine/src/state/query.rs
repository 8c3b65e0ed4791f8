//! Finding and listing tasks.

use devrag_proto::TaskId;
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

        let search = query.search.as_deref().map(Search::of);
        let is_in_all = |rank: &Rank| sets.iter().all(|set| set.contains(rank));
        let named = search.as_ref().and_then(|search| self.get(search.id?).ok());
        let named = named.map(|record| (record.spec.priority, record.id)).filter(|rank| smallest.contains(rank));
        let is_found = |rank: &Rank| Some(*rank) != named && search.as_ref().is_none_or(|it| it.finds(&self[rank.1]));
        let found = smallest.iter().copied().filter(is_in_all).filter(is_found);
        let mut matches = named.filter(is_in_all).into_iter().chain(found).map(|(_, id)| &self[id]);
        let limit = Some(query.limit.unwrap_or(DEFAULT_PAGE)).filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let tasks: Vec<_> = matches.by_ref().take(limit).map(|record| self.row(record)).collect();
        let total = if sets.is_empty() && search.is_none() { smallest.len() } else { tasks.len() + matches.count() };
        Ok(TaskPage { tasks, total })
    }
}

struct Search {
    /// In lower case.
    words: Vec<String>,
    /// The task that the whole text names, as `T-12`, `#12` or `12`.
    id: Option<TaskId>,
}

impl Search {
    fn of(text: &str) -> Self {
        let text = text.trim().to_lowercase();
        let id = text.trim_start_matches("t-").trim_start_matches('#').parse().ok().map(TaskId);
        Self { words: text.split_whitespace().map(str::to_owned).collect(), id }
    }

    fn finds(&self, Record { spec, origin, .. }: &Record) -> bool {
        let lists = spec.criteria.iter().chain(&spec.labels).chain(origin.iter().map(|origin| &origin.key));
        let texts = [spec.title.as_str(), &spec.body].into_iter().chain(lists.map(String::as_str));
        let all = texts.collect::<Vec<_>>().join("\n").to_lowercase();
        self.words.iter().all(|word| all.contains(word))
    }
}
