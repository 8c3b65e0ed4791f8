//! Noticing that an agent went round the queue. Whatever can commit can also move the base.

use devrag_engine::Record;
use devrag_proto::{CommitId, Result, TaskId};

use crate::workflow::Site;

/// The committer's name in the environment of a task's agents.
pub fn committer(id: TaskId) -> String {
    format!("devrag agent for {id}")
}

/// Says so if the task's unapproved commits have come into the base since it was at `before`.
pub fn find(site: &Site, record: &Record, before: &CommitId) -> Result<Option<String>> {
    if !record.status.is_open() || record.merging.is_some() {
        return Ok(None);
    }
    let (base, id) = (&site.base, record.id);
    let arrived = site.git.commits_since(before, &site.git.tip(base)?)?;
    let is_its_own = |(commit, name): &&(CommitId, String)| *name == committer(id) || record.commits.contains(commit);
    Ok(arrived.iter().find(is_its_own).map(|(commit, _)| {
        let (commit, before) = (commit.short(), before.short());
        format!("{commit}, an unapproved commit of {id}, is in {base}, which was at {before} before the attempt")
    }))
}
