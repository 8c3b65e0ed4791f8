//! Taking in a plan, whatever it was read from. It is one decision, so it is all or nothing.

use std::collections::{HashMap, HashSet, VecDeque};

use devrag_proto::{Change, Error, ErrorKind, Patch, Status, TaskId, Time};

use super::bounds;
use super::draft::{Decision, Draft, Ruling};
use crate::plan::{Item, Plan, Tally};
use crate::{Actor, Record, Refusal, State, Tag};

pub fn import(state: &State, actor: &Actor, plan: &Plan, now: Time) -> Result<(Decision, Tally), Error> {
    let related = related_tasks(state, plan);
    let (draft, first_new, known) =
        (Draft::new(state, actor, now), state.next_id(), known_tasks(state, &related, plan));
    let listed = known.iter().flatten().copied().collect();
    let mut import = Import { draft, plan, ids: Vec::new(), listed, first_new, tally: Tally::default() };
    let located = |at: usize| {
        move |refusal| {
            let error = Error::from(refusal);
            let kind = if error.kind == ErrorKind::UsageError { ErrorKind::ImportError } else { error.kind };
            Error { kind, message: plan.items[at].says(&error), ..error }
        }
    };
    for (at, known) in known.iter().enumerate() {
        let id = known.map_or_else(|| import.create(&plan.items[at]), Ok).map_err(located(at))?;
        import.ids.push(id);
    }
    // Links go before any come, so that turning one round makes no cycle on the way.
    let mut to_link = Vec::new();
    for &at in &plan.schedule.order {
        if known[at].is_none() || import.revise(at).map_err(located(at))? {
            to_link.push(at);
        }
    }
    // Parents first: where a tracker's links make a cycle, it is a need that goes.
    for link in [Import::link_parent, Import::link_needs] {
        for &at in &to_link {
            // A new task's links are as old as its last change at the source.
            import.draft.now = if known[at].is_some() { now } else { import.draft.state[import.ids[at]].updated_at };
            link(&mut import, at).map_err(located(at))?;
        }
    }
    import.report_leftovers(&related);
    let Import { draft, tally, .. } = import;
    Ok((Decision { events: draft.events, state: draft.state }, tally))
}

/// At least those that share a key with the plan, or a source where that matters.
fn related_tasks<'a>(state: &'a State, plan: &Plan) -> Vec<&'a Record> {
    let keys = plan.items.iter().map(|item| Tag::Key(item.origin.key.to_lowercase()));
    let numbered = plan.items.iter().filter(|item| item.may_be_renumbered).map(|item| &item.origin.source);
    let sources: HashSet<_> = numbered.chain(&plan.whole_of).collect();
    state.in_memory_or_tagged(keys.chain(sources.into_iter().cloned().map(Tag::Source)))
}

/// For each item, the task that an earlier import made of it.
fn known_tasks(state: &State, related: &[&Record], plan: &Plan) -> Vec<Option<TaskId>> {
    let imported = || related.iter().filter_map(|record| Some((record.origin.as_deref()?, record)));
    let by_origin: HashMap<_, _> =
        imported().map(|(it, record)| ((it.source.as_str(), it.key.to_lowercase()), record.id)).collect();
    // A tracker's file may have moved. Its records are then known by their ids, and by saying the same.
    let by_words: HashMap<_, _> = imported()
        .map(|(it, record)| ((it.format(), &it.key, record.spec.title.as_str(), &record.spec.body), record.id))
        .collect();
    let find = |Item { origin, spec, own_id, created_at, .. }: &Item| {
        let own = own_id.filter(|id| state.get(*id).is_ok_and(|record| Some(record.created_at) == *created_at));
        let moved =
            || by_words.get(&(origin.format(), &origin.key, spec.title.as_str(), &spec.body)).filter(|_| !plan.is_ours);
        own.or_else(|| by_origin.get(&(origin.source.as_str(), origin.key.to_lowercase())).or_else(moved).copied())
    };
    let mut known: Vec<_> = plan.items.iter().map(find).collect();
    follow_renumbering(related, plan, &mut known);
    known
}

/// An item that may be renumbered is the task with its title. Failing that, it is the one with its key, if that is free.
fn follow_renumbering(related: &[&Record], plan: &Plan, known: &mut [Option<TaskId>]) {
    let numbered: Vec<_> = plan.items.iter().enumerate().filter(|(_, item)| item.may_be_renumbered).collect();
    if numbered.is_empty() {
        return;
    }
    let mut by_title: HashMap<_, VecDeque<TaskId>> = HashMap::new();
    for (origin, record) in related.iter().filter_map(|record| Some((record.origin.as_deref()?, record))) {
        by_title.entry((origin.source.as_str(), record.spec.title.as_str())).or_default().push_back(record.id);
    }
    let mut titled = Vec::new();
    for (_, Item { origin, spec, .. }) in &numbered {
        titled.push(by_title.get_mut(&(origin.source.as_str(), spec.title.as_str())).and_then(VecDeque::pop_front));
    }
    let taken: HashSet<TaskId> = titled.iter().flatten().copied().collect();
    for ((at, _), titled) in numbered.iter().zip(titled) {
        known[*at] = titled.or(known[*at].filter(|id| !taken.contains(id)));
    }
}

struct Import<'a> {
    draft: Draft,
    plan: &'a Plan,
    /// By the items' positions.
    ids: Vec<TaskId>,
    /// Those of them that were there before.
    listed: HashSet<TaskId>,
    first_new: TaskId,
    tally: Tally,
}

impl Import<'_> {
    fn create(&mut self, item: &Item) -> Ruling<TaskId> {
        let draft = &mut self.draft;
        let (id, imported_at, importer) = (draft.state.next_id(), draft.now, draft.actor.name.clone());
        let created_at = item.created_at.unwrap_or(imported_at);
        let change = Change::TaskImported {
            spec: bounds::spec(item.spec.clone())?,
            origin: item.origin.clone(),
            digest: item.digest.clone(),
            status: item.status,
            reason: item.reason.clone(),
            assignee: item.assignee.clone(),
            updated_at: item.updated_at.unwrap_or(created_at),
            imported_at,
        };
        draft.now = created_at;
        draft.emit(id, change)?;
        for remark in item.comments.iter().filter(|remark| !remark.text.trim().is_empty()) {
            (draft.now, draft.actor.name) =
                (remark.time.unwrap_or(created_at), remark.author.clone().unwrap_or(importer.clone()));
            draft.comment(id, remark.text.clone())?;
        }
        (draft.now, draft.actor.name) = (imported_at, importer);
        self.tally.created += 1;
        item.warnings.iter().for_each(|what| self.warn(item, id, what));
        Ok(id)
    }

    fn warn(&mut self, item: &Item, id: TaskId, what: &str) {
        self.tally.warnings.push(item.says(format_args!("{what} (it is {id}, {})", self.draft.state[id].status)));
    }

    /// Brings a known task in line, but for the links that it lacks. Returns whether it was changed.
    fn revise(&mut self, at: usize) -> Ruling<bool> {
        let (item, id) = (&self.plan.items[at], self.ids[at]);
        let record = self.draft.state[id].clone();
        let patch = Patch::between(&record.spec, bounds::spec(item.spec.clone())?);
        let (parent, needs) =
            (item.parent.map(|at| self.ids[at]), item.needs.iter().map(|at| self.ids[*at]).collect::<HashSet<_>>());
        // A link that someone made to a task from elsewhere is not the plan's to remove.
        let is_fellow =
            |other: &TaskId| self.listed.contains(other) || self.is_from_the_source(&self.draft.state[*other]);
        let surplus: Vec<_> =
            record.needs.iter().filter(|need| !needs.contains(need) && is_fellow(need)).copied().collect();
        let leaves_parent =
            record.parent != parent && record.parent.is_some_and(|old| parent.is_some() || is_fellow(&old));
        let lacks_links =
            parent.is_some() && record.parent != parent || needs.iter().any(|it| !self.draft.state.needs(id, *it));
        let differs = patch != Patch::default() || leaves_parent || lacks_links || !surplus.is_empty();

        let is_stale = item.own_id.is_some() && record.edited_at > item.updated_at;
        let kept = if record.digest.as_ref() == Some(&item.digest) {
            // What was changed here since then stands.
            None
        } else if !self.plan.is_ours {
            Some(format!("it has changed, and is {} there; {id} stays as it is", item.status))
        } else if !differs {
            let has_moved =
                item.own_id.is_some() && (item.status, &item.assignee) != (record.status, &record.assigned_to);
            (has_moved && record.status != Status::InProgress)
                .then(|| format!("{id} keeps its status and assignee; `task edit` changes those"))
        } else if record.holder.is_some() || !record.status.is_open() {
            Some(format!("{id} has been started, and stays as it is"))
        } else if is_stale {
            Some(format!("{id} was edited after this file was written, and stays as it is"))
        } else {
            if record.edited_at.is_some() && item.own_id.is_none() {
                self.tally.warnings.push(item.says(format_args!("it replaces the edits made to {id}")));
            }
            if patch != Patch::default() {
                self.draft.emit(id, Change::TaskUpdated { patch })?;
            }
            surplus.into_iter().try_for_each(|need| self.draft.emit(id, Change::NeedRemoved { need }))?;
            if leaves_parent {
                self.draft.set_parent(id, None)?;
            }
            self.tally.updated += 1;
            return self.draft.emit(id, Change::TaskReimported { digest: item.digest.clone() }).map(|()| true);
        };
        self.tally.unchanged += 1;
        self.tally.warnings.extend(kept.map(|why| item.says(why)));
        Ok(false)
    }

    /// The schedule has shown that a link to this item closes no cycle. Searching again would take quadratic time.
    fn is_safe_to_await(&self, at: usize) -> bool {
        self.listed.is_empty() && !self.plan.schedule.awaits_cycle[at]
    }

    fn link_parent(&mut self, at: usize) -> Ruling {
        let Some(above) = self.plan.items[at].parent else { return Ok(()) };
        let (id, parent) = (self.ids[at], self.ids[above]);
        // No later than either's last change at the source, which would otherwise be lost.
        if id.min(parent) >= self.first_new {
            self.draft.now = self.draft.now.min(self.draft.state[parent].updated_at);
        }
        let linked = if self.is_safe_to_await(at) {
            self.draft.adopt(id, parent)
        } else {
            self.draft.set_parent(id, Some(parent))
        };
        self.warn_of_bad_link(linked, at, "its parent", above)
    }

    fn link_needs(&mut self, at: usize) -> Ruling {
        let (id, needs) = (self.ids[at], &self.plan.items[at].needs);
        bounds::items("the list of needs", needs.len())?;
        for (&before, need) in needs.iter().map(|before| (before, self.ids[*before])).collect::<Vec<_>>() {
            let linked = match self.is_safe_to_await(before) && !self.draft.state.needs(id, need) {
                true => self.draft.emit(id, Change::NeedAdded { need }),
                false => self.draft.add_needs(id, &[need]),
            };
            self.warn_of_bad_link(linked, at, "its need", before)?;
        }
        Ok(())
    }

    /// Other trackers allow links that ours cannot have.
    fn warn_of_bad_link(&mut self, linked: Ruling, at: usize, link: &str, other: usize) -> Ruling {
        let why = match linked {
            Err(Refusal::OpenSubtask { .. }) => "that is done, and this is open",
            Err(Refusal::Cycle(..)) if !self.plan.is_ours => "it would wait for itself",
            linked => return linked,
        };
        let items = &self.plan.items;
        self.warn(&items[at], self.ids[at], &format!("{link} {} is dropped: {why}", items[other].origin.key));
        Ok(())
    }

    fn is_from_the_source(&self, record: &Record) -> bool {
        record.origin.as_ref().is_some_and(|origin| Some(&origin.source) == self.plan.whole_of.as_ref())
    }

    fn report_leftovers(&mut self, related: &[&Record]) {
        let is_left = |it: &&Record| {
            it.status != Status::Cancelled && !self.listed.contains(&it.id) && self.is_from_the_source(it)
        };
        let describe = |it: &Record| {
            Some(format!("{} ({}) is no longer in the plan, and stays as it is", it.origin.as_ref()?.key, it.id))
        };
        let leftovers: Vec<_> = related.iter().copied().filter(is_left).filter_map(describe).collect();
        self.tally.warnings.extend(leftovers);
    }
}
