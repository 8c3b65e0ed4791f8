//! Knowing a caller by its ancestry. A guard adopts every orphan below it, so no descendant can slip out.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use devrag_proto::{Role, TaskId};
use parking_lot::{Condvar, Mutex};

use crate::tree;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ProcessIdentity {
    pub actor: String,
    pub role: Role,
    /// The task that it may change, and the folder of that task's store.
    pub task: Option<(PathBuf, TaskId)>,
}

impl ProcessIdentity {
    /// For code that has no task of its own, such as a test command.
    pub fn least(actor: &str) -> Self {
        Self { actor: actor.to_owned(), role: Role::Worker, task: None }
    }
}

/// The daemon's children. The lock is never held during a spawn, which may be slow.
struct Children {
    identities: BTreeMap<u32, Option<ProcessIdentity>>,
    /// How many are being started, and so may be running before they are listed.
    starting: usize,
}

static CHILDREN: Mutex<Children> = Mutex::new(Children { identities: BTreeMap::new(), starting: 0 });
static LISTED: Condvar = Condvar::new();
/// A child that has got as far as calling is about to be listed.
const LISTING_PATIENCE: Duration = Duration::from_secs(1);

/// `None` for a process that devrag did not start.
pub fn identity_of(pid: u32) -> Option<ProcessIdentity> {
    let children = CHILDREN.lock();
    if children.starting == 0 && children.identities.values().all(Option::is_none) {
        return None;
    }
    drop(children);
    // An ancestor may exit under our feet, and its children then have a new parent.
    for _ in 0..3 {
        let mut ancestor = pid;
        while let Some(parent) = tree::parent_of(ancestor) {
            if parent == std::process::id() {
                return identity_of_child(ancestor);
            }
            if parent <= 1 {
                return None;
            }
            ancestor = parent;
        }
    }
    // It connected and vanished. It may have been ours, so it gets the least.
    (pid > 1).then(|| ProcessIdentity::least("unknown"))
}

fn identity_of_child(pid: u32) -> Option<ProcessIdentity> {
    let mut children = CHILDREN.lock();
    let is_unsure = |children: &mut Children| children.starting > 0 && !children.identities.contains_key(&pid);
    if LISTED.wait_while_for(&mut children, is_unsure, LISTING_PATIENCE).timed_out() {
        return Some(ProcessIdentity::least("unknown"));
    }
    children.identities.get(&pid).cloned().flatten()
}

/// Keeps a child listed until it is dropped.
pub(crate) struct Registration(u32);

pub(crate) fn spawn(command: &mut Command, identity: Option<&ProcessIdentity>) -> io::Result<(Child, Registration)> {
    CHILDREN.lock().starting += 1;
    let spawned = command.spawn();
    let mut children = CHILDREN.lock();
    children.starting -= 1;
    LISTED.notify_all();
    let child = spawned?;
    children.identities.insert(child.id(), identity.cloned());
    let registration = Registration(child.id());
    Ok((child, registration))
}

impl Drop for Registration {
    fn drop(&mut self) {
        CHILDREN.lock().identities.remove(&self.0);
    }
}
