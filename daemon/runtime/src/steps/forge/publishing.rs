//! A task's branch on the remote. It only ever grows, so people's commits stay, and no attempt of an agent gets there.

use devrag_engine::{Fact, Published, Record};
use devrag_git::{MergedTree, NewCommit};
use devrag_proto::{BranchName, CommitId};

use super::connection::connect;
use super::{description, marks};
use crate::context::{RepoContext, seen_ref};
use crate::error::{Result, RuntimeError};
use crate::steps::{branch, history, remote};

/// Other clones have tasks of the same numbers, and a request that has ended is never taken up again.
fn branch_of(context: &RepoContext, record: &Record) -> Result<BranchName> {
    if let Some(request) = record.open_request() {
        return Ok(request.branch.clone());
    }
    let stem = record.work.branch.clone().map_or_else(|| branch::default_branch(context, record), Ok)?;
    let again = record
        .links
        .as_ref()
        .filter(|links| links.ended_requests > 0)
        .map(|links| format!("-{}", links.ended_requests + 1));
    format!("{stem}-{}{}", marks::clone_name(context), again.unwrap_or_default()).parse().map_err(RuntimeError::Config)
}

/// The files and the parents of the next commit of the task's branch on the remote, if that exists: what it has, with
/// the approved `work` and the `base`.
pub fn next_commit(
    context: &RepoContext,
    record: &Record,
    work: &CommitId,
    base: &CommitId,
) -> Result<Option<(MergedTree, Vec<CommitId>)>> {
    let git = &context.git;
    let Some(head) = remote::fetch(context, &branch_of(context, record)?)? else { return Ok(None) };
    ensure_fit(context, &head)?;
    let joined = match record.open_request() {
        Some(request) if request.work == *work => MergedTree::Clean(git.tree_of(&head)?),
        // Only what has changed since counts on each side, so what people have force-pushed away stays away.
        Some(request) => git.merge_since(request.taken_up.as_ref().unwrap_or(&request.head), [work, &head], base)?,
        None => git.merge_since(&git.fork_point(work, &head)?, [work, &head], base)?,
    };
    let parents = match (git.contains(&head, base)?, git.contains(base, &head)?) {
        (true, _) => vec![head.clone()],
        (_, true) => vec![base.clone()],
        _ => vec![head.clone(), base.clone()],
    };
    let MergedTree::Clean(tree) = &joined else { return Ok(Some((joined, parents))) };
    // Each side may have a part of the base already.
    let joined = git.snapshot(&NewCommit { tree, parents: &[head, work.clone()], message: "Both sides" })?;
    Ok(Some((git.merge_since(&history::start_of(context, record, &joined)?, [base, &joined], base)?, parents)))
}

/// Why a request with this head must be neither built on nor merged.
pub(super) fn unfitness(context: &RepoContext, head: &CommitId) -> Result<Option<String>> {
    Ok(remote::dropped_commit_in(context, head)?.map(|dropped| {
        let (base, dropped) = (&context.base, dropped.short());
        format!("its pull request holds {dropped}, which {base} has dropped; rebase it without that, or close it")
    }))
}

fn ensure_fit(context: &RepoContext, head: &CommitId) -> Result<()> {
    unfitness(context, head)?.map_or(Ok(()), |why| Err(RuntimeError::Request(why)))
}

/// Has the task's own branch go on from its pull request, which may hold people's commits. Returns its tip.
pub fn resume_from_request(
    context: &RepoContext,
    record: &Record,
    branch: &BranchName,
    tip: CommitId,
) -> Result<CommitId> {
    let Some(request) = record.open_request() else { return Ok(tip) };
    if tip != request.work {
        let is_known = record.work.commits.contains(&tip) || request.taken_up.as_ref() == Some(&tip);
        let why = format!(
            "{branch} has commits that were never submitted, and a worker would publish them; submit them, or take them off"
        );
        return if is_known { Ok(tip) } else { Err(RuntimeError::Request(why)) };
    }
    // In an outage, the head as last seen will do: later commits are merged in before the next push.
    let seen = remote::fetch(context, &request.branch).or_else(|_| context.git.find_ref(&seen_ref(&request.branch)))?;
    let head = seen.unwrap_or(request.head.clone());
    ensure_fit(context, &head)?;
    let their_files = their_files(context, request, &head)?;
    context.repo.record(Fact::RequestTakenUp { id: record.id, head: head.clone(), their_files })?;
    context.git.replace_tip(branch, &tip, &head, None)?;
    Ok(head)
}

/// As globs: the files that differ from the base because of what people have pushed.
fn their_files(context: &RepoContext, published: &Published, head: &CommitId) -> Result<Vec<String>> {
    let (git, base) = (&context.git, context.base_tip()?);
    let changed_by = |commit: &CommitId| -> Result<Vec<String>> {
        let changes = git.changes(&git.tree_of(&git.fork_point(&base, commit)?)?, &git.tree_of(commit)?)?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    };
    let (ours, mut all) = (changed_by(&published.work)?, changed_by(head)?);
    all.retain(|path| !ours.contains(path));
    let literal = |c: char| if "*?[]{}\\".contains(c) { "?".to_owned() } else { c.to_string() };
    Ok(all.iter().map(|path| format!("./{}", path.chars().map(literal).collect::<String>())).collect())
}

pub fn publish(
    context: &RepoContext,
    record: &Record,
    [head, work]: [&CommitId; 2],
    verified: bool,
) -> Result<Published> {
    let forge = connect(context)?.ok_or(RuntimeError::Stopped)?;
    let (branch, body) = (branch_of(context, record)?, description::body(context, record)?);
    if let Some(open) = record.open_request()
        && !forge.request(open.link.number)?.is_some_and(|request| request.is_open())
    {
        return Err(RuntimeError::Request(format!("its pull request has ended meanwhile: {}", open.link.url)));
    }
    remote::push(context, head, &branch)?;
    // Before the request, so that it is never seen without.
    forge.post_verdict(head, description::verdict(verified))?;
    let known = match record.open_request() {
        Some(request) => Some(request.link.clone()),
        None => forge.find_request(&branch, &context.base)?.map(|request| request.link()),
    };
    let link = match known {
        Some(link) => forge.describe_request(link.number, &body).map(|()| link)?,
        None => forge.open_request(&branch, &context.base, &description::title(context, record), &body)?.link(),
    };
    Ok(Published::new(link, branch, [head.clone(), work.clone()], verified))
}
