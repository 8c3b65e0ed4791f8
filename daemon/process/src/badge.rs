//! Knowing a caller by its ancestry. A guard adopts every orphan below it, so no descendant can slip out.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};

use devrag_proto::{Role, TaskId};
use parking_lot::RwLock;

use crate::tree;

#[derive(Clone, Debug, PartialEq)]
pub struct Badge {
    pub actor: String,
    pub role: Role,
    /// The task that it may change, and the folder of that task's store.
    pub task: Option<(PathBuf, TaskId)>,
}

impl Badge {
    /// For code that has no task of its own, such as a test command.
    pub fn least(actor: &str) -> Self {
        Self { actor: actor.to_owned(), role: Role::Worker, task: None }
    }
}

/// Process-wide, as the processes are.
static BADGES: RwLock<BTreeMap<u32, Badge>> = RwLock::new(BTreeMap::new());

/// `None` for a process that devrag did not start.
pub fn badge_of(pid: u32) -> Option<Badge> {
    let badges = BADGES.read().clone();
    if badges.is_empty() {
        return None;
    }
    // An ancestor may exit under our feet, and its children then have a new parent.
    for _ in 0..3 {
        let mut next = Some(pid);
        while let Some(pid) = next {
            if let Some(badge) = badges.get(&pid) {
                return Some(badge.clone());
            }
            if pid <= 1 {
                return None;
            }
            next = tree::parent_of(pid);
        }
    }
    // It connected and vanished. It may have been ours, so it gets the least.
    Some(Badge::least("unknown"))
}

/// Holds a process's badge until it is dropped.
pub(crate) struct Worn(u32);

/// The process is known before it can call.
pub(crate) fn spawn(command: &mut Command, badge: Option<&Badge>) -> io::Result<(Child, Option<Worn>)> {
    let Some(badge) = badge else { return Ok((command.spawn()?, None)) };
    let mut badges = BADGES.write();
    let child = command.spawn()?;
    badges.insert(child.id(), badge.clone());
    let worn = Worn(child.id());
    Ok((child, Some(worn)))
}

impl Drop for Worn {
    fn drop(&mut self) {
        BADGES.write().remove(&self.0);
    }
}
