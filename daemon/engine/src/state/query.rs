//! Finding and listing tasks.

use devrag_proto::TaskId;
use devrag_proto::methods::{TaskList, TaskPage};
use imbl::OrdSet;

use super::index::Entry;
use super::{Facet, Rank, Record, State, Tag};
use crate::Refusal;

const DEFAULT_PAGE: usize = 50;

impl State {
    /// By priority, then id. It may leave out settled tasks; `first_having` does not.
    pub fn having(&self, facet: &Facet) -> impl Iterator<Item = &Record> + use<'_> {
        self.index.get(facet).into_iter().flatten().map(|(_, id)| &self[*id])
    }

    pub fn first_having(&self, facet: Facet, limit: usize) -> impl Iterator<Item = &Record> {
        self.first_having_all(&[facet], limit).into_iter().map(|(_, id)| &self[id])
    }

    pub fn count(&self, facet: &Facet) -> usize {
        let in_memory = || self.index.get(facet).map_or(0, OrdSet::len);
        match facet {
            Facet::All => self.head.task_count as usize,
            Facet::Status(status) => self.head.counts[*status as usize],
            _ if facet.excludes_settled_tasks() => in_memory(),
            _ => in_memory() + self.only_in_snapshot(&[Tag::Facet(facet.clone())], usize::MAX).len(),
        }
    }

    pub fn list(&self, query: &TaskList) -> Result<TaskPage, Refusal> {
        let filter = Filter::of(query);
        let limit = Some(query.limit.unwrap_or(DEFAULT_PAGE)).filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let parent = query.parent.map(|parent| self.get(parent)).transpose()?;
        let (ranks, total) = match (&query.among, parent, &filter.search, &filter.facets[..]) {
            (Some(ids), ..) => {
                let records = ids.iter().map(|id| self.get(*id)).collect::<Result<Vec<_>, _>>()?;
                (records.into_iter().filter(|record| filter.accepts(record)).map(Record::rank).collect(), None)
            }
            (None, Some(parent), ..) => {
                let subtasks = self.subtasks(parent.id).map(|id| &self[id]);
                (filter.ordered(subtasks.filter(|record| filter.accepts(record)).map(Record::rank).collect()), None)
            }
            (None, None, Some(search), _) => (filter.ordered(self.search(search, &filter)), None),
            (None, None, None, []) => (self.first_having_all(&[Facet::All], limit), Some(self.count(&Facet::All))),
            (None, None, None, [facet]) => (self.first_having_all(&filter.facets, limit), Some(self.count(facet))),
            (None, None, None, facets) => (self.first_having_all(facets, usize::MAX), None),
        };
        let mut ids = ranks.iter().take(limit).map(|(_, id)| *id);
        let tasks = ids.by_ref().take(query.rows.unwrap_or(limit)).map(|id| self.row(&self[id])).collect();
        Ok(TaskPage { tasks, total: total.unwrap_or(ranks.len()), rest: ids.map(|id| id.0).collect() })
    }

    fn first_having_all(&self, facets: &[Facet], limit: usize) -> Vec<Rank> {
        let sets: Vec<_> = facets.iter().map(|facet| self.index.get(facet).cloned().unwrap_or_default()).collect();
        let smallest = sets.iter().min_by_key(|set| set.len()).into_iter().flatten();
        let mut ranks: Vec<Rank> =
            smallest.filter(|rank| sets.iter().all(|set| set.contains(*rank))).take(limit).copied().collect();
        if !facets.iter().any(Facet::excludes_settled_tasks) {
            ranks.extend(self.only_in_snapshot(&tags(facets), limit));
            ranks.sort();
            ranks.truncate(limit);
        }
        ranks
    }

    fn search(&self, search: &Search, filter: &Filter) -> Vec<Rank> {
        let mut ranks =
            self.snapshot.as_ref().map_or_else(Vec::new, |it| it.search(&search.words, &tags(&filter.facets)));
        let has_facets = |id: &TaskId| self.in_memory.get(id).is_none_or(|record| filter.has_facets(record));
        ranks.retain(|(_, id)| Some(*id) != search.id && !self.changed.contains(id) && has_facets(id));
        let changed = self.changed_since_snapshot().filter(|record| Some(record.id) != search.id);
        let named = search.id.and_then(|id| self.get(id).ok());
        ranks.extend(changed.chain(named).filter(|record| filter.accepts(record)).map(Record::rank));
        ranks
    }
}

fn tags(facets: &[Facet]) -> Vec<Tag> {
    facets.iter().cloned().map(Tag::Facet).collect()
}

struct Filter {
    /// Those that fewer tasks are likely to have come first.
    facets: Vec<Facet>,
    parent: Option<TaskId>,
    search: Option<Search>,
}

impl Filter {
    fn of(query: &TaskList) -> Self {
        let facets = [
            query.ready.then_some(Facet::Ready),
            query.label.clone().map(Facet::Label),
            query.assignee.clone().map(Facet::Assignee),
            query.role.map(Facet::Role),
            query.status.map(Facet::Status),
        ];
        let search = query.search.as_deref().filter(|text| !text.trim().is_empty()).map(Search::of);
        Self { facets: facets.into_iter().flatten().collect(), parent: query.parent, search }
    }

    fn accepts(&self, record: &Record) -> bool {
        self.parent.is_none_or(|parent| record.parent == Some(parent))
            && self.has_facets(record)
            && self.search.as_ref().is_none_or(|search| search.finds(record))
    }

    fn has_facets(&self, record: &Record) -> bool {
        self.facets.iter().all(|facet| Entry::of(record).facets().contains(facet))
    }

    /// The task that the search names comes first.
    fn ordered(&self, mut ranks: Vec<Rank>) -> Vec<Rank> {
        let named = self.search.as_ref().and_then(|search| search.id);
        ranks.sort_by_key(|&(priority, id)| (Some(id) != named, priority, id));
        ranks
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

    fn finds(&self, record: &Record) -> bool {
        let text = record.searched_text();
        Some(record.id) == self.id || self.words.iter().all(|word| text.contains(word))
    }
}
