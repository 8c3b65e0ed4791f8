//! Settled tasks are left in a snapshot of the state, so that start-up and memory follow open work and not history.

use std::collections::BTreeSet;
use std::sync::Arc;

use devrag_proto::{TaskId, Time};
use imbl::ordmap::DiffItem;

use super::{Facet, Head, Rank, Record, Snapshot, State, Tag};

impl State {
    pub fn from_snapshot(head: Head, unsettled: Vec<Record>, snapshot: Arc<dyn Snapshot>) -> Self {
        let mut state = Self { head, snapshot: Some(snapshot), ..Self::default() };
        unsettled.into_iter().for_each(|record| state.keep_in_memory(record));
        state
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Zero if there is none.
    pub fn snapshot_seq(&self) -> u64 {
        self.snapshot.as_ref().map_or(0, |snapshot| snapshot.seq())
    }

    /// What the next snapshot must add to the last.
    pub fn changed_since_snapshot(&self) -> impl Iterator<Item = &Record> {
        self.changed.iter().map(|id| &self[*id])
    }

    /// This state, with its settled tasks left to a snapshot that was `taken` of it earlier.
    pub fn with_snapshot(&self, snapshot: Arc<dyn Snapshot>, taken: &Self) -> Self {
        let changed = taken.in_memory.diff(&self.in_memory).map(|change| match change {
            DiffItem::Add(id, _) | DiffItem::Update { new: (id, _), .. } | DiffItem::Remove(id, _) => *id,
        });
        let mut state = Self { snapshot: Some(snapshot), changed: changed.collect(), ..self.clone() };
        for record in taken.changed_since_snapshot() {
            if record.is_settled() && !state.changed.contains(&record.id) {
                state.index.remove(record);
                state.in_memory.remove(&record.id);
            }
        }
        state
    }

    /// Those on which work was ever begun, and that have changed since `time`. By id.
    pub fn worked_on_since(&self, time: Time) -> BTreeSet<TaskId> {
        let stored = self.snapshot.iter().flat_map(|snapshot| snapshot.worked_on_since(time));
        let changed = self.changed_since_snapshot().filter(|record| record.worked_at() >= Some(time));
        stored.filter(|id| !self.changed.contains(id)).chain(changed.map(|record| record.id)).collect()
    }

    pub fn with_issue(&self, number: u64) -> impl Iterator<Item = &Record> {
        let settled = self.only_in_snapshot(&[Tag::Issue(number)], usize::MAX).into_iter().map(|(_, id)| &self[id]);
        let has_it = move |record: &&Record| record.issue().is_some_and(|issue| issue.number == number);
        self.having(&Facet::OnTheForge).filter(has_it).chain(settled)
    }

    /// The tasks in memory, and the others that have any of the tags. By id.
    pub(crate) fn in_memory_or_tagged(&self, tags: impl Iterator<Item = Tag>) -> Vec<&Record> {
        let mut ids: BTreeSet<TaskId> = self.in_memory.keys().copied().collect();
        for tag in tags {
            ids.extend(self.only_in_snapshot(&[tag], usize::MAX).into_iter().map(|(_, id)| id));
        }
        ids.into_iter().map(|id| &self[id]).collect()
    }

    /// At least the first `limit`.
    pub(super) fn only_in_snapshot(&self, tags: &[Tag], limit: usize) -> Vec<Rank> {
        let Some(snapshot) = &self.snapshot else { return Vec::new() };
        let mut wanted = limit;
        loop {
            let mut ranks = snapshot.tagged(tags, wanted);
            let is_all = ranks.len() < wanted;
            ranks.retain(|(_, id)| !self.changed.contains(id));
            if is_all || ranks.len() >= limit {
                return ranks;
            }
            wanted = wanted.saturating_mul(2);
        }
    }

    pub(super) fn borrow_from_snapshot(&self, id: TaskId) -> &Record {
        let snapshot = self.snapshot.as_ref().expect("a task that is not in memory is in the snapshot");
        self.borrowed.0.get(&id).unwrap_or_else(|| self.borrowed.0.insert(id, Box::new(snapshot.record(id))))
    }

    fn unsettled_places(&self) -> impl Iterator<Item = (&Facet, &Rank)> {
        self.index.places().filter(|(_, (_, id))| !self[*id].is_settled())
    }
}

/// Wherever each keeps its settled tasks.
impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (&self.head, &self.queue, &self.expiries) == (&other.head, &other.queue, &other.expiries)
            && self.unsettled_places().eq(other.unsettled_places())
            // A copy for each task, so that what is read from a snapshot is freed as we go.
            && self.ids().all(|id| self.clone()[id] == other.clone()[id])
    }
}
