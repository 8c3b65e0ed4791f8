//! Taking in a plan, whatever it was read from. It is one decision, so it is all or nothing.

use std::collections::{HashMap, HashSet};

use devrag_proto::{Change, Error, ErrorKind, Origin, Patch, Status, TaskId, Time};

use super::{Decision, Draft, Ruling, bounds};
use crate::plan::{Item, Plan, Tally};
use crate::{Actor, Refusal, State};

pub fn import(state: &State, actor: &Actor, plan: &Plan, now: Time) -> Result<(Decision, Tally), Error> {
    let (known, first_new) = (known_tasks(state, plan), state.next_id());
    let mut import = Import {
        draft: Draft::new(state, actor, now),
        plan,
        ids: Vec::new(),
        listed: HashSet::new(),
        first_new,
        tally: Tally::default(),
    };
    let located = |item: &Item, refusal: Refusal| {
        let error = Error::from(refusal);
        let kind = if error.kind == ErrorKind::UsageError { ErrorKind::ImportError } else { error.kind };
        Error { kind, message: format!("{}: {}: {error}", item.place, item.origin.key), ..error }
    };
    for (item, known) in plan.items.iter().zip(known) {
        let id = known.map_or_else(|| import.create(item), Ok).map_err(|refusal| located(item, refusal))?;
        import.ids.push(id);
        import.listed.insert(id);
    }

    // Links go before any come, so that turning one round makes no cycle on the way.
    let mut edited = HashSet::new();
    for (at, item) in plan.items.iter().enumerate().filter(|(at, _)| import.ids[*at] < first_new).collect::<Vec<_>>() {
        edited.extend(import.revise(at, item).map_err(|refusal| located(item, refusal))?.then_some(at));
    }
    // Parents first: where a tracker's links make a cycle, it is a need that goes.
    for link in [Import::link_parent, Import::link_needs] {
        for &at in
            plan.order.iter().filter(|at| import.ids[**at] >= first_new || edited.contains(*at)).collect::<Vec<_>>()
        {
            // A new task's links are as old as its last change at the source.
            import.draft.now =
                if import.ids[at] < first_new { now } else { import.draft.state[import.ids[at]].updated_at };
            link(&mut import, at).map_err(|refusal| located(&plan.items[at], refusal))?;
        }
    }
    import.report_leftovers(state);
    let Import { draft, tally, .. } = import;
    Ok((Decision { events: draft.events, state: draft.state }, tally))
}

/// For each item, the task that an earlier import made of it.
fn known_tasks(state: &State, plan: &Plan) -> Vec<Option<TaskId>> {
    let imported = || state.records().filter_map(|record| Some((record.origin.as_deref()?, record)));
    let by_origin: HashMap<&Origin, TaskId> = imported().map(|(origin, record)| (origin, record.id)).collect();
    // A tracker's file may have moved, and its ids are then all that there is to go by, with the titles.
    let by_look: HashMap<_, _> = imported()
        .map(|(it, record)| ((it.format(), it.key.as_str(), record.spec.title.as_str()), record.id))
        .collect();
    let find = |item: &Item| {
        let own =
            item.own_id.filter(|id| state.get(*id).is_ok_and(|record| Some(record.created_at) == item.created_at));
        let moved = || {
            by_look.get(&(item.origin.format(), &item.origin.key, item.spec.title.as_str())).filter(|_| !plan.is_ours)
        };
        own.or_else(|| by_origin.get(&item.origin).or_else(moved).copied())
    };
    plan.items.iter().map(find).collect()
}

struct Import<'a> {
    draft: Draft,
    plan: &'a Plan,
    /// By the items' positions.
    ids: Vec<TaskId>,
    listed: HashSet<TaskId>,
    first_new: TaskId,
    tally: Tally,
}

impl Import<'_> {
    fn create(&mut self, item: &Item) -> Ruling<TaskId> {
        let draft = &mut self.draft;
        let (id, imported_at) = (draft.state.next_id(), draft.now);
        let created_at = item.created_at.unwrap_or(imported_at);
        let change = Change::TaskImported {
            spec: bounds::spec(item.spec.clone())?,
            origin: item.origin.clone(),
            status: item.status,
            reason: item.reason.clone(),
            assignee: item.assignee.clone(),
            updated_at: item.updated_at.unwrap_or(created_at),
            imported_at,
        };
        draft.now = created_at;
        draft.emit(id, change)?;
        let importer = draft.actor.name.clone();
        for remark in item.comments.iter().filter(|remark| !remark.text.trim().is_empty()) {
            (draft.now, draft.actor.name) =
                (remark.time.unwrap_or(created_at), remark.author.clone().unwrap_or(importer.clone()));
            draft.comment(id, remark.text.clone())?;
        }
        (draft.now, draft.actor.name) = (imported_at, importer);
        self.tally.created += 1;
        Ok(id)
    }

    /// Brings a known task in line, but for the links that it lacks. Returns whether it differed and was changed.
    fn revise(&mut self, at: usize, item: &Item) -> Ruling<bool> {
        let (id, state) = (self.ids[at], self.draft.state.clone());
        let (record, patch) = (&state[id], Patch::between(&state[id].spec, bounds::spec(item.spec.clone())?));
        let (parent, needs) =
            (item.parent.map(|at| self.ids[at]), item.needs.iter().map(|at| self.ids[*at]).collect::<HashSet<_>>());
        // A link that someone made to a task from elsewhere is not the plan's to remove.
        let is_fellow = |other: &TaskId| {
            self.listed.contains(other)
                || state[*other].origin.as_ref().is_some_and(|it| it.source == item.origin.source)
        };
        let surplus: Vec<_> =
            record.needs.iter().filter(|need| !needs.contains(need) && is_fellow(need)).copied().collect();
        let leaves_parent =
            record.parent != parent && record.parent.is_some_and(|old| parent.is_some() || is_fellow(&old));
        let lacks_links =
            parent.is_some() && record.parent != parent || needs.iter().any(|need| !state.needs(id, *need));

        let differs =
            patch != Patch::default() || self.plan.is_ours && (leaves_parent || lacks_links || !surplus.is_empty());
        if !differs || !self.plan.is_ours || record.worker.is_some() || !record.status.is_open() {
            self.tally.unchanged += 1;
            let why = if self.plan.is_ours { "has been started" } else { "was imported before" };
            self.tally.warnings.extend(
                differs.then(|| item.says(format_args!("it differs from {id}, which {why} and stays as it is"))),
            );
            return Ok(false);
        }
        if patch != Patch::default() {
            self.draft.emit(id, Change::TaskUpdated { patch })?;
        }
        surplus.into_iter().try_for_each(|need| self.draft.emit(id, Change::NeedRemoved { need }))?;
        if leaves_parent {
            self.draft.set_parent(id, None)?;
        }
        self.tally.updated += 1;
        Ok(true)
    }

    fn link_parent(&mut self, at: usize) -> Ruling {
        let Some(parent) = self.plan.items[at].parent else { return Ok(()) };
        // No later than either's last change at the source, which would otherwise be lost.
        if self.ids[at].min(self.ids[parent]) >= self.first_new {
            self.draft.now = self.draft.now.min(self.draft.state[self.ids[parent]].updated_at);
        }
        let linked = self.draft.set_parent(self.ids[at], Some(self.ids[parent]));
        self.forgive(linked, at, "its parent", parent)
    }

    fn link_needs(&mut self, at: usize) -> Ruling {
        for &need in &self.plan.items[at].needs {
            let linked = self.draft.add_needs(self.ids[at], &[self.ids[need]]);
            self.forgive(linked, at, "its need", need)?;
        }
        Ok(())
    }

    /// Other trackers allow links that ours cannot have.
    fn forgive(&mut self, linked: Ruling, at: usize, link: &str, other: usize) -> Ruling {
        let why = match linked {
            Err(Refusal::OpenSubtask { .. }) => "that is done, and this is open",
            Err(Refusal::Cycle(..)) if !self.plan.is_ours => "it would wait for itself",
            linked => return linked,
        };
        let items = &self.plan.items;
        self.tally.warnings.push(items[at].says(format_args!("{link} {} is dropped: {why}", items[other].origin.key)));
        Ok(())
    }

    fn report_leftovers(&mut self, before: &State) {
        for record in
            before.records().filter(|record| record.status != Status::Cancelled && !self.listed.contains(&record.id))
        {
            if let Some(origin) =
                record.origin.as_deref().filter(|origin| Some(&origin.source) == self.plan.whole_of.as_ref())
            {
                self.tally
                    .warnings
                    .push(format!("{} ({}) is no longer in the plan, and stays as it is", origin.key, record.id));
            }
        }
    }
}
