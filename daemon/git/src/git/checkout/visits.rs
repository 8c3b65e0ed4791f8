//! Which commit an agent's files really come from. After `git checkout v1` they would look like a revert.
//!
//! The agent's repository is only a hint here, and may be in any state. It is read through git2, which runs no program
//! that its config names.

use std::collections::HashSet;
use std::fs;

use devrag_proto::CommitId;
use git2::{Oid, Repository};

use super::Checkout;
use crate::git::reading::commit_id;

/// In the state folder: the refs that the checkout was given, as in `packed-refs`.
pub(super) const LENT_REFS: &str = "refs";
const NOTED_VISIT: &str = ".git/devrag-visit";
/// The reflog's words for the commands that put other commits' files in place.
const MOVES: [&str; 5] = ["checkout:", "reset:", "rebase", "pull", "merge"];

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Visit {
    /// The newest commits below HEAD that the agent did not make. There are several after a merge.
    pub commits: Vec<CommitId>,
    /// It came there by `git reset`, which is also how work is undone.
    pub is_reset: bool,
}

impl Checkout {
    /// For files that have come from a checkout on another machine. It holds until the repository is renewed.
    pub fn note_visit(&self, visit: Option<&Visit>) -> std::io::Result<()> {
        let file = self.path().join(NOTED_VISIT);
        visit.map_or_else(|| crate::disk::remove(&file), |visit| fs::write(&file, serde_json::json!(visit).to_string()))
    }

    /// `None` if HEAD was only ever moved by commits, or its history has nothing to do with the user's.
    pub fn last_visit(&self, start: &CommitId) -> Option<Visit> {
        if let Ok(noted) = fs::read(self.path().join(NOTED_VISIT)) {
            return serde_json::from_slice(&noted).ok().filter(|visit: &Visit| !visit.commits.is_empty());
        }
        let own = Repository::open(self.path().join(".git")).ok()?;
        // The user's repository may have been moved since its path was written there.
        own.odb().ok()?.add_disk_alternate(self.origin.location.common_dir.join("objects").to_str()?).ok()?;
        let reflog = own.reflog("HEAD").ok()?;
        let says = |entry: &git2::ReflogEntry, word: &str| {
            entry.message_bytes().is_some_and(|words| words.starts_with(word.as_bytes()))
        };
        let entry = reflog.iter().find(|entry| MOVES.iter().any(|word| says(entry, word)))?;

        let mut walk = own.revwalk().ok()?;
        walk.push(entry.id_new()).ok()?;
        let lent = fs::read_to_string(self.state.join(LENT_REFS)).unwrap_or_default();
        let lent = lent.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned);
        for rev in lent.chain([start.to_string()]).chain(remote_tips(&own).iter().map(Oid::to_string)) {
            if let Ok(commit) = own.revparse_single(&rev).and_then(|object| object.peel_to_commit()) {
                walk.hide(commit.id()).ok()?;
            }
        }
        let made_here: HashSet<Oid> = walk.collect::<Result<_, _>>().ok()?;
        let mut others = HashSet::from([entry.id_new()]);
        for id in &made_here {
            others.extend(own.find_commit(*id).ok()?.parent_ids());
        }
        others.retain(|id| !made_here.contains(id));
        let is_newest = |id: &&Oid| others.iter().all(|other| !own.graph_descendant_of(*other, **id).unwrap_or(false));
        let commits: Vec<CommitId> = others.iter().filter(is_newest).filter_map(|id| commit_id(id).ok()).collect();
        (!commits.is_empty()).then(|| Visit { commits, is_reset: says(&entry, "reset:") })
    }
}

pub(super) fn remote_tips(repository: &Repository) -> Vec<Oid> {
    tips(repository, "refs/remotes/*")
}

pub(super) fn tips(repository: &Repository, glob: &str) -> Vec<Oid> {
    repository.references_glob(glob).into_iter().flatten().filter_map(|reference| reference.ok()?.target()).collect()
}
