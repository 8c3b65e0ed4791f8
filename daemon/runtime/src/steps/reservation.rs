//! The note that a worker's checkout holds work which is nowhere else. It has all that is needed to save that work.

use std::path::PathBuf;
use std::{fs, io};

use devrag_executor::LeftOut;
use devrag_git::{Checkout, Head, disk};
use devrag_process::files;
use devrag_proto::{BranchName, CommitId, TaskId};
use serde::{Deserialize, Serialize};

use crate::error::Result;

const FILE: &str = "reservation.json";
/// While this file exists, no agent is there, and so any edit is a person's. It names the commit that is checked out.
const IDLE_FILE: &str = "idle";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reservation {
    pub task: TaskId,
    pub branch: BranchName,
    /// Where the branch was.
    pub tip: CommitId,
    /// The commit whose files the agent was given.
    pub start: CommitId,
    /// The commit of the base that those are measured from.
    pub fork: CommitId,
    /// Those of the commit to be made. It takes the place of an earlier attempt's, and does not follow it.
    pub parents: Vec<CommitId>,
    /// The files that conflict with the base, left with their markers.
    pub conflicts: Vec<String>,
    /// What has been moved out of the checkout.
    pub set_aside: Option<LeftOut>,
}

impl Reservation {
    pub fn of(checkout: &Checkout) -> Result<Option<Self>> {
        let path = checkout.state().join(FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            // A damaged one counts as none. Salvage then sets the whole checkout aside.
            text => Ok(serde_json::from_slice(&text.map_err(files::failure(&path))?).ok()),
        }
    }

    pub fn save(&self, checkout: &Checkout) -> Result<()> {
        let path = checkout.state().join(FILE);
        Ok(files::replace(&path, &serde_json::json!(self).to_string()).map_err(files::failure(&path))?)
    }

    /// What the checkout's own repository shows.
    pub fn head(&self, base: &BranchName) -> Head {
        let base = Some((base.clone(), self.fork.clone()));
        Head { branch: Some(self.branch.clone()), base, ..Head::detached(&self.start) }
    }
}

/// Ends any reservation. The checkout holds the files of `commit`, or what was last taken from it.
pub fn mark_idle(checkout: &Checkout, commit: &CommitId) -> Result<()> {
    let done =
        fs::write(idle_file(checkout), commit.as_str()).and_then(|()| disk::remove(&checkout.state().join(FILE)));
    Ok(done.map_err(files::failure(checkout.state()))?)
}

pub fn idle_at(checkout: &Checkout) -> Option<CommitId> {
    fs::read_to_string(idle_file(checkout)).ok()?.parse().ok()
}

pub fn mark_busy(checkout: &Checkout) -> Result<()> {
    Ok(disk::remove(&idle_file(checkout)).map_err(files::failure(checkout.state()))?)
}

/// Also true of a damaged one, for which `Reservation::of` gives `None`.
pub fn exists(checkout: &Checkout) -> bool {
    checkout.state().join(FILE).exists()
}

fn idle_file(checkout: &Checkout) -> PathBuf {
    checkout.state().join(IDLE_FILE)
}

/// Work that is not on the branch. The next attempt starts from that which is named for the branch's tip.
pub fn unsaved_ref(owner: impl std::fmt::Display, commit: &CommitId) -> String {
    format!("refs/devrag/unsaved/{owner}/{}", commit.short())
}

/// Keeps an attempt once the next has taken its place.
pub fn attempt_ref(id: TaskId, commit: &CommitId) -> String {
    format!("refs/devrag/attempts/{id}/{}", commit.short())
}

/// Keeps a start that is on no branch from the user's `git gc`.
pub fn start_ref(id: TaskId) -> String {
    format!("refs/devrag/starts/{id}")
}
