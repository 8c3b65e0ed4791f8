//! As much of the graph around some tasks as fits on a page.

use std::collections::{HashSet, VecDeque};

use devrag_proto::methods::{Neighbour, Neighbourhood, TaskGraph, TaskList};
use devrag_proto::{Status, TaskId};

use super::{Facet, State};
use crate::Refusal;

const SHOWN: usize = 150;
/// Where several tasks are the centre, each gets at least this many, so that none stands alone.
const LEAST_AROUND_EACH: usize = 15;
const IN_HAND: [Facet; 7] = [
    Facet::Status(Status::InProgress),
    Facet::Status(Status::Review),
    Facet::Status(Status::Devreview),
    Facet::Ready,
    Facet::Status(Status::Blocked),
    Facet::Status(Status::Todo),
    Facet::Status(Status::Done),
];

impl State {
    pub fn neighbourhood(&self, TaskGraph { id, search }: TaskGraph) -> Result<Neighbourhood, Refusal> {
        let is_asked = id.is_some() || search.is_some();
        let (centres, total): (Vec<_>, _) = match (id, search) {
            (Some(id), _) => (vec![self.get(id)?.id], self.count(&Facet::All)),
            (None, search @ Some(_)) => {
                let found = self.list(&TaskList { search, limit: Some(SHOWN), ..TaskList::default() })?;
                (found.tasks.iter().map(|task| task.id).collect(), found.total)
            }
            (None, None) => {
                let in_hand = IN_HAND.into_iter().flat_map(|facet| self.first_having(facet, SHOWN));
                (in_hand.map(|record| record.id).collect(), self.count(&Facet::All))
            }
        };
        let (mut order, mut shown) = (Vec::new(), HashSet::new());
        let share = LEAST_AROUND_EACH.max(SHOWN / centres.len().max(1));
        for centre in &centres {
            let near = self.nearest(*centre, share.min(SHOWN - order.len()));
            order.extend(near.into_iter().filter(|id| shown.insert(*id)));
        }
        let describe = |id: TaskId| {
            let (record, is_shown) = (&self[id], |id: &TaskId| shown.contains(id));
            let before = record.needs.iter().copied().chain(self.subtasks(id));
            Neighbour {
                id,
                title: record.spec.title.clone(),
                status: record.status,
                is_match: is_asked && centres.contains(&id),
                needs: record.needs.iter().copied().filter(is_shown).collect(),
                subtasks: self.subtasks(id).filter(is_shown).collect(),
                hidden_before: before.filter(|id| !is_shown(id)).count(),
                hidden_after: self.dependents(id).chain(record.parent).filter(|id| !is_shown(id)).count(),
            }
        };
        Ok(Neighbourhood { tasks: order.into_iter().map(describe).collect(), total })
    }

    /// Breadth first. It does not go up to a parent and down again, or a wide epic would fill every page.
    fn nearest(&self, centre: TaskId, count: usize) -> Vec<TaskId> {
        let (mut found, mut pending) = (vec![centre], VecDeque::from([(centre, false)]));
        while let Some((id, is_from_below)) = pending.pop_front() {
            let beside = self[id].needs.iter().copied().chain(self.dependents(id));
            let below = self.subtasks(id).filter(|_| !is_from_below);
            let above = self[id].parent.map(|parent| (parent, true));
            for (next, is_parent) in above.into_iter().chain(beside.chain(below).map(|id| (id, false))) {
                if found.len() >= count {
                    break;
                }
                if !found.contains(&next) {
                    found.push(next);
                    pending.push_back((next, is_parent));
                }
            }
        }
        found.truncate(count);
        found
    }
}
