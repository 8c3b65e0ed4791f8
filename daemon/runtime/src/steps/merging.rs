//! The merge queue's work on Git: making a task's commit for the base, and moving the base.

use devrag_engine::{Candidate, Record, Refusal, Revert, Settlement, summary_of};
use devrag_forge::closing_nothing;
use devrag_git::{Advance, GitError, Hook, MergedTree, NewCommit};
use devrag_proto::{BranchName, CommitId, Role};

use super::committing::{self, Hooked};
use super::forge::publishing;
use super::message::{self, Headline};
use super::refusals::HookProbe;
use super::remote::Pushed;
use super::{briefing, history, hooks, remote, revert};
use crate::context::RepoContext;
use crate::error::Result;

/// The commit that would land the queued task on `parent`.
pub fn build(context: &RepoContext, record: &Record, parent: &CommitId) -> Result<Candidate> {
    let (git, entry) = (&context.git, record.delivery.queued().ok_or(Refusal::Moved(record.id))?);
    let (tip, template) = (&entry.commit, &context.settings.merge.message);
    if let Some(Revert { reason, .. }) = &entry.revert {
        let messages = message::of_a_revert(Headline::of(record), template, (tip, &git.message_of(tip)?), reason);
        return commit(
            context,
            record,
            revert::inverse(context, tip, parent)?,
            std::slice::from_ref(parent),
            &messages,
        );
    }
    // Someone has merged it by hand.
    if git.contains(parent, tip)? {
        return Ok(Candidate::Commit(parent.clone()));
    }
    if context.settings.opens_requests()
        && let Some((merged, parents)) = publishing::next_commit(context, record, tip, parent)?
    {
        return commit(context, record, merged, &parents, &messages(context, record)?);
    }
    let start = history::start_of(context, record, tip)?;
    // A rewritten base is refused at the approval, but may have come about since.
    let keeps_commits = history::keeps_commits(context, record, &start, tip)? && git.contains(parent, &start)?;
    let parents = if keeps_commits { vec![parent.clone(), tip.clone()] } else { vec![parent.clone()] };
    commit(context, record, git.merge_since(&start, [parent, tip], parent)?, &parents, &messages(context, record)?)
}

/// With a body and then without, since work is not sent back because a hook dislikes its summary.
pub(super) fn messages(context: &RepoContext, record: &Record) -> Result<Vec<String>> {
    // With a forge, a title may be an outsider's.
    let title = context
        .settings
        .forge
        .as_ref()
        .map_or(record.spec.title.to_string(), |_| closing_nothing(record.spec.title.as_str()));
    let (headline, changelog) =
        (Headline { title: &title, ..Headline::of(record) }, briefing::changelog(context, record.id)?);
    let body = message::body(summary_of(&changelog).filter(|_| record.was_claimed_by_run()), &record.spec.criteria);
    let closes = record.closing_line().unwrap_or_default();
    let with = |body: &str| headline.with_body(&context.settings.merge.message, format!("{body}\n\n{closes}").trim());
    let mut messages = vec![with(&body), with("")];
    messages.dedup();
    Ok(messages)
}

/// With the first of the messages that the hooks take.
fn commit(
    context: &RepoContext,
    record: &Record,
    merged: MergedTree,
    parents: &[CommitId],
    messages: &[String],
) -> Result<Candidate> {
    let tree = match merged {
        MergedTree::Clean(tree) => tree,
        MergedTree::Conflicts(conflicts) => return Ok(Candidate::Conflicts(conflicts.files)),
    };
    if parents.len() == 1 && tree == context.git.tree_of(&parents[0])? {
        return Ok(Candidate::Commit(parents[0].clone()));
    }
    // While it is being merged, even a manager can only comment on it.
    let git = hooks::git_for_task(context, record, Role::Manager).with_cancel(context.cancel.clone());
    let mut at = 0;
    let refusal = loop {
        let commit = NewCommit { tree: &tree, parents, message: &messages[at] };
        match committing::commit_merge(context, &git, &context.places.stage(), &commit, record.work.branch.clone())? {
            Hooked::Made(commit) => return Ok(Candidate::Commit(commit)),
            Hooked::Refused(refusal, _) if Hook::OF_A_MESSAGE.contains(&refusal.hook) && at + 1 < messages.len() => {
                at += 1
            }
            Hooked::Refused(refusal, _) => break refusal,
        }
    };
    let probe = HookProbe { context, git: &git, headline: Headline::of(record), base: &parents[0] };
    probe.ensure_caused_by_the_work(&refusal, &tree)?;
    Ok(Candidate::Rejected(GitError::MergeRejected(refusal.to_string()).into()))
}

/// Moves the branch, or the remote's where that is followed, if it is still at `from`.
pub fn move_base(
    context: &RepoContext,
    branch: &BranchName,
    from: &CommitId,
    to: &CommitId,
    records: &[&Record],
) -> Result<Settlement> {
    // These refs keep what has landed, should the base be rewritten.
    let set_keepers = |keep: bool| -> Result<()> {
        for record in records {
            if let Some(prepared) = record.delivery.queued().and_then(|entry| entry.prepared.as_ref()) {
                let name = format!("refs/devrag/tasks/{}/{}", record.id, prepared.commit.short());
                context.git.set_ref(&name, keep.then_some(&prepared.commit))?;
            }
        }
        Ok(())
    };
    set_keepers(true)?;
    if context.settings.follows_remote() && from != to {
        match remote::push_base(context, branch, from, to)? {
            Pushed::Done => {
                remote::catch_up(context, branch, to);
                return Ok(Settlement::Landed);
            }
            Pushed::Overtaken => return set_keepers(false).map(|()| Settlement::NotLanded),
            // It lands here, and its push is owed.
            Pushed::Refused(_) if context.git.tip(branch)? == *from => {}
            Pushed::Refused(error) => return set_keepers(false).and(Err(error.into())),
        }
    }
    let git = hooks::git_for_task(context, records[records.len() - 1], Role::Manager);
    let moved = if from == to {
        Ok(Advance::Done)
    } else {
        hooks::with_base_hooks(context, &git, |git| git.advance(branch, from, to))
    };
    if matches!(moved, Ok(Advance::Done)) {
        return Ok(Settlement::Landed);
    }
    // A failure may have come after the move.
    match context.git.tip(branch).and_then(|tip| context.git.contains(&tip, to)) {
        Ok(true) => return Ok(Settlement::Landed),
        Err(error) if moved.is_err() => return Ok(Settlement::Unclear(error.to_string())),
        _ => set_keepers(false)?,
    }
    moved?;
    Ok(Settlement::NotLanded)
}
