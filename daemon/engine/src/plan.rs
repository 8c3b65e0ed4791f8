//! Tasks on their way in, with their references resolved. Every reader ends in this.

use std::fmt::Display;

use devrag_proto::{Kind, Origin, Spec, Status, TaskId, Time};

use crate::moments::{Moment, TaskGraph};

#[derive(Clone, Debug)]
pub struct Plan {
    pub items: Vec<Item>,
    pub schedule: Schedule,
    /// Written for devrag: it may update tasks, and a cycle in it is an error.
    pub is_ours: bool,
    /// The source that it lists in full.
    pub whole_of: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub origin: Origin,
    /// Of all that it says, by which a second import knows whether it has changed.
    pub digest: String,
    /// The id that it has in the store that it was exported from.
    pub own_id: Option<TaskId>,
    /// Its key is only its place in a list, so its title says more surely which task it is.
    pub may_be_renumbered: bool,
    /// File and line.
    pub place: String,
    pub spec: Spec,
    pub status: Status,
    pub reason: Option<String>,
    pub assignee: Option<String>,
    pub parent: Option<usize>,
    pub needs: Vec<usize>,
    pub comments: Vec<Remark>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    /// What could not be mapped. It is said once the task is made, with the id and the status that it got.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub author: Option<String>,
    pub time: Option<Time>,
    pub text: String,
}

/// What an import did with each item.
#[derive(Debug, Default)]
pub struct Tally {
    pub created: usize,
    pub updated: usize,
    pub unchanged: usize,
    pub warnings: Vec<String>,
}

impl Item {
    pub fn new(origin: Origin, place: String, spec: Spec) -> Self {
        let (needs, comments, warnings) = Default::default();
        let (digest, own_id, reason, assignee, parent, created_at, updated_at) = Default::default();
        Self {
            origin,
            digest,
            own_id,
            may_be_renumbered: false,
            place,
            spec,
            status: Status::Todo,
            reason,
            assignee,
            parent,
            needs,
            comments,
            created_at,
            updated_at,
            warnings,
        }
    }

    /// A message that names it.
    pub fn says(&self, what: impl Display) -> String {
        format!("{}: {}: {what}", self.place, self.origin.key)
    }
}

/// How items wait for each other.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// Positions, each after all that it waits for.
    pub order: Vec<usize>,
    /// For each item, how many rounds of open work come before it.
    pub waves: Vec<usize>,
    /// For each item, whether it is in a cycle or waits for one.
    pub awaits_cycle: Vec<bool>,
    /// Each as the positions along it; at most `MAX_CYCLES`.
    pub cycles: Vec<Vec<usize>>,
}

const MAX_CYCLES: usize = 100;

/// Items by their positions.
struct Items<'a> {
    items: &'a [Item],
    subtasks: Vec<Vec<usize>>,
}

impl TaskGraph for Items<'_> {
    type Task = usize;

    fn needs_of(&self, at: usize) -> &[usize] {
        &self.items[at].needs
    }

    fn parent_of(&self, at: usize) -> Option<usize> {
        self.items[at].parent
    }

    fn subtasks_of(&self, at: usize) -> impl Iterator<Item = usize> {
        self.subtasks[at].iter().copied()
    }
}

/// For each moment, those that it waits for. An item's start is `2 * position`, and its end one more.
fn awaited_moments(items: &[Item]) -> Vec<Vec<usize>> {
    let mut graph = Items { items, subtasks: vec![Vec::new(); items.len()] };
    for (at, item) in items.iter().enumerate() {
        if let Some(parent) = item.parent {
            graph.subtasks[parent].push(at);
        }
    }
    let number = |moment| match moment {
        Moment::Start(at) => 2 * at,
        Moment::End(at) => 2 * at + 1,
    };
    let moments = (0..items.len()).flat_map(|at| [Moment::Start(at), Moment::End(at)]);
    moments.map(|moment| graph.awaited_by(moment).map(number).collect()).collect()
}

/// One pass over all the links. Asking the state about each in turn would take quadratic time.
pub fn schedule(items: &[Item]) -> Schedule {
    let awaited = awaited_moments(items);
    let mut schedule = Schedule { waves: vec![0; items.len()], ..Schedule::default() };
    let mut tainted = vec![false; awaited.len()];
    // Depth first, on the heap: a chain may be 100,000 long.
    let (mut rounds, mut depths) = (vec![None; awaited.len()], vec![None; awaited.len()]);
    for root in 0..awaited.len() {
        let mut path = Vec::from_iter(rounds[root].is_none().then_some((root, 0)));
        while let Some(&(moment, next)) = path.last() {
            let depth = path.len() - 1;
            (depths[moment], path[depth].1) = (Some(depth), next + 1);
            match awaited[moment].get(next).map(|other| (*other, rounds[*other], depths[*other])) {
                Some((other, None, None)) => path.push((other, 0)),
                Some((_, None, Some(depth))) if schedule.cycles.len() < MAX_CYCLES => {
                    let mut cycle: Vec<_> = path[depth..].iter().map(|(moment, _)| moment / 2).collect();
                    cycle.dedup();
                    schedule.cycles.push(cycle);
                }
                Some(_) => {}
                None => {
                    let (item, before) =
                        (&items[moment / 2], awaited[moment].iter().filter_map(|it| rounds[*it]).max().unwrap_or(0));
                    let is_work = moment % 2 == 1 && item.status.is_open() && item.spec.kind != Kind::Epic;
                    tainted[moment] = awaited[moment].iter().any(|other| tainted[*other] || rounds[*other].is_none());
                    rounds[moment] = Some(before + usize::from(is_work));
                    if moment % 2 == 0 {
                        schedule.order.push(moment / 2)
                    } else {
                        schedule.waves[moment / 2] = before
                    }
                    path.pop();
                }
            }
        }
    }
    Schedule { awaits_cycle: tainted.into_iter().skip(1).step_by(2).collect(), ..schedule }
}
