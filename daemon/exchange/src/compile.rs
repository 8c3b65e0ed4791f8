//! From what a reader found to a plan: references resolved, the graph ordered, and every fault said at once. Pure.

use std::collections::HashMap;

use devrag_engine::{Item, Plan, schedule};
use devrag_proto::{Status, limits};
use sha2::{Digest, Sha256};

use crate::error::{ExchangeError, Result};

pub const NO_TITLE: &str = "(no title)";
const CYCLE_KEYS_SHOWN: usize = 20;

/// An item whose links are still names.
pub struct Entry {
    pub item: Item,
    /// What others call it.
    pub name: String,
    pub parent: Option<Link>,
    pub needs: Vec<Link>,
    /// It was deferred or given up, which goes for its subtasks too.
    pub is_shelved: bool,
}

impl Entry {
    /// With no links.
    pub fn new(item: Item, name: String) -> Self {
        Self { item, name, parent: None, needs: Vec::new(), is_shelved: false }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub name: String,
    /// The name to try where nothing has the first.
    pub or_else: Option<String>,
    /// Where it is written, if that is more exact than the item's own place.
    pub place: Option<String>,
}

impl From<String> for Link {
    fn from(name: String) -> Self {
        Self { name, or_else: None, place: None }
    }
}

#[derive(Default)]
pub struct Intake {
    entries: Vec<Entry>,
    /// Some entry was not written for devrag, so what does not fit is a warning.
    is_foreign: bool,
    /// It lists all of this source.
    pub whole_of: Option<String>,
    pub warnings: Vec<String>,
    faults: Vec<ExchangeError>,
}

pub struct Compiled {
    pub plan: Plan,
    pub warnings: Vec<String>,
    /// SHA-256 over what it asks for, however that was written.
    pub digest: String,
}

impl Intake {
    pub fn add(&mut self, entry: Entry, is_ours: bool) {
        self.is_foreign |= !is_ours;
        self.entries.push(entry);
    }

    pub fn fault(&mut self, fault: ExchangeError) {
        self.faults.push(fault);
    }

    /// It has records, but they are not of tasks.
    pub fn has_only_untitled(&self) -> bool {
        let is_untitled = |entry: &Entry| entry.item.spec.title.as_str() == NO_TITLE;
        self.faults.is_empty() && !self.entries.is_empty() && self.entries.iter().all(is_untitled)
    }

    pub fn compile(mut self) -> Result<Compiled> {
        if self.entries.len() > limits::IMPORT_TASKS {
            return Err(ExchangeError::TooManyTasks);
        } else if self.faults.is_empty() && self.entries.iter().all(|entry| entry.item.spec.title.as_str() == NO_TITLE)
        {
            return Err(ExchangeError::NoTasks(self.warnings.into_iter().take(3).collect()));
        }
        let positions = self.index();
        let statuses: Vec<_> = self.entries.iter().map(|entry| entry.item.status).collect();
        let mut shelved: Vec<_> = self.entries.iter().map(|entry| entry.is_shelved).collect();
        let mut items = Vec::with_capacity(self.entries.len());
        for Entry { mut item, parent, needs, .. } in std::mem::take(&mut self.entries) {
            item.parent = parent.and_then(|link| self.resolve(&mut item, "its parent", &link, &positions));
            for link in needs {
                match self.resolve(&mut item, "its need", &link, &positions) {
                    // Elsewhere a deleted task holds nothing up; here it would for ever.
                    Some(at) if self.is_foreign && statuses[at] == Status::Cancelled => {
                        item.warnings.push(format!("its need {} is dropped: that is cancelled", link.name));
                    }
                    need => item.needs.extend(need),
                }
            }
            items.push(item);
        }

        let schedule = schedule(&items);
        for cycle in schedule.cycles.iter().filter(|_| !self.is_foreign) {
            let keys: Vec<_> = cycle.iter().take(CYCLE_KEYS_SHOWN).map(|at| items[*at].origin.key.as_str()).collect();
            let message = items[cycle[0]].says(format_args!("it would wait for itself: {}", keys.join(" → ")));
            self.faults.push(ExchangeError::Cycle(message));
        }
        if !self.faults.is_empty() {
            return Err(ExchangeError::Several(self.faults));
        }
        for &at in &schedule.order {
            if let Some(parent) = items[at].parent.filter(|parent| shelved[*parent] && items[at].status == Status::Todo)
            {
                let reason = format!("its parent {} was deferred or given up", items[parent].origin.key);
                (items[at].status, items[at].reason, shelved[at]) = (Status::Blocked, Some(reason), true);
            }
        }
        let digest = seal(&mut items);
        let plan = Plan { items, schedule, is_ours: !self.is_foreign, whole_of: self.whole_of };
        Ok(Compiled { plan, warnings: self.warnings, digest })
    }

    /// Of a tracker's two records with one id, the later stands for both if the titles agree; else both stay.
    fn index(&mut self) -> HashMap<String, usize> {
        let (mut positions, mut kept) = (HashMap::new(), Vec::<Entry>::new());
        for mut entry in std::mem::take(&mut self.entries) {
            let Some(first) = positions.get(&entry.name.to_lowercase()).map(|at: &usize| &mut kept[*at]) else {
                positions.insert(entry.name.to_lowercase(), kept.len());
                kept.push(entry);
                continue;
            };
            let clash = format!("this key is also at {}", first.item.place);
            if !self.is_foreign {
                self.faults.push(ExchangeError::Malformed(entry.item.says(clash)));
            } else if first.item.spec.title != entry.item.spec.title {
                entry.item.origin.key += &format!("~{:.6x}", Sha256::digest(entry.item.spec.title.as_str()));
                entry.item.warnings.push(format!("{clash}, so it gets one of its own"));
                kept.push(entry);
            } else {
                let places = format!("{} and {}", first.item.place, entry.item.place);
                if entry.item.updated_at >= first.item.updated_at {
                    *first = entry;
                }
                first.item.warnings.push(format!("this key is at both {places}; the one changed last is taken"));
            }
        }
        self.entries = kept;
        positions
    }

    fn resolve(
        &mut self,
        item: &mut Item,
        role: &str,
        link: &Link,
        positions: &HashMap<String, usize>,
    ) -> Option<usize> {
        let found =
            [&link.name].into_iter().chain(&link.or_else).find_map(|name| positions.get(&name.to_lowercase())).copied();
        let place = link.place.as_ref().unwrap_or(&item.place);
        let lost = format!("{role} {:?} is not among these tasks", link.name);
        match found {
            None if self.whole_of.is_some() => {
                self.faults.push(ExchangeError::Malformed(format!("{place}: {}: {lost}", item.origin.key)))
            }
            None => item.warnings.push(lost + ", so the link is dropped"),
            Some(_) => {}
        }
        found
    }
}

/// Gives each item its digest, and returns that of them all.
fn seal(items: &mut [Item]) -> String {
    let mut whole = Sha256::new();
    for at in 0..items.len() {
        let (item, key, mut own) = (&items[at], |at: &usize| &items[*at].origin.key, Sha256::new());
        let (needs, parent) = (item.needs.iter().map(key).collect::<Vec<_>>(), item.parent.as_ref().map(key));
        let comments: Vec<_> = item.comments.iter().map(|remark| &remark.text).collect();
        _ = serde_json::to_writer(
            &mut own,
            &(&item.origin.key, &item.spec, item.status, &item.assignee, parent, needs, comments),
        );
        items[at].digest = format!("{:.16x}", own.finalize());
        whole.update(&items[at].digest);
    }
    format!("{:x}", whole.finalize())
}
