//! Noticing that an agent went round the queue. Whatever can commit can also move the base.

use devrag_engine::{Action, Actor, Record};
use devrag_proto::{CommitId, Edge, Result};

use crate::workflow::{Site, agent_committer};

/// If the task's unapproved commits have come into the base since its latest attempt began, sets the task aside and
/// says so.
pub fn find(site: &Site, record: &Record) -> Result<Option<String>> {
    let is_unapproved = record.status.is_open() && record.merging.is_none() && record.approved.is_none();
    let Some(before) = record.attempt_base.as_ref().filter(|_| is_unapproved) else { return Ok(None) };
    let (base, id) = (&site.base, record.id);
    let arrived = site.git.commits_since(before, &site.git.tip(base)?)?;
    let is_its_own =
        |(commit, name): &&(CommitId, String)| *name == agent_committer(id) || record.commits.contains(commit);
    Ok(arrived.iter().find(is_its_own).map(|(commit, _)| {
        let (commit, before) = (commit.short(), before.short());
        let reason =
            format!("{commit}, an unapproved commit of {id}, is in {base}, which was at {before} before the attempt");
        let edge = if record.is_ready() { Edge::Block } else { Edge::Escalate };
        _ = site.act(&Actor::daemon(), record, Action::take(edge, &reason));
        reason
    }))
}
