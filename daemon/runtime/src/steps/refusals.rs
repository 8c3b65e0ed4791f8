//! Whether a hook's refusal is the work's doing, found out by showing it a commit with no work in it.

use devrag_engine::Facet;
use devrag_git::{Hook, HookRefusal, HookResult, NewCommit, Repo};
use devrag_proto::{CommitId, Status};

use super::committing::try_hooks;
use super::message::Headline;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// How many other tasks' titles are tried.
const OTHER_TITLES: usize = 3;

/// Fails where `refusal` would come on `base` whatever the work is.
pub(super) fn ensure_caused_by_the_work(
    context: &RepoContext,
    git: &Repo,
    headline: Headline,
    base: &CommitId,
    refusal: &HookRefusal,
) -> Result<()> {
    if Hook::OF_A_MESSAGE.contains(&refusal.hook) {
        return ensure_message_passes(context, git, headline, base);
    }
    // A script may fail for want of staged files, and then says something else.
    match refusal_without_a_change(context, git, &[refusal.hook], headline, base)? {
        Some(again) if gist(context, &again) == gist(context, refusal) => Err(RuntimeError::HookRefusesAll(again)),
        _ => Ok(()),
    }
}

/// No agent can fix a message, because devrag writes it.
pub(super) fn ensure_message_passes(
    context: &RepoContext,
    git: &Repo,
    headline: Headline,
    base: &CommitId,
) -> Result<()> {
    let try_message = |headline| refusal_without_a_change(context, git, Hook::OF_A_MESSAGE, headline, base);
    let Some(refusal) = try_message(headline)? else { return Ok(()) };
    let (state, message) = (context.state(), headline.fill(&context.settings.merge.message));
    let others = state.having(&Facet::Status(Status::Done)).take(1).chain(state.having(&Facet::Ready));
    let others = others.filter(|record| record.id != headline.id).take(OTHER_TITLES).map(Headline::of);
    for other in [Headline::SAMPLE].into_iter().chain(others) {
        if try_message(Headline { title: other.title, ..headline })?.is_none() {
            return Err(RuntimeError::TitleRefused { id: headline.id, message, refusal });
        }
    }
    Err(RuntimeError::MessageRefused { message, refusal })
}

fn refusal_without_a_change(
    context: &RepoContext,
    git: &Repo,
    hooks: &[Hook],
    headline: Headline,
    base: &CommitId,
) -> Result<Option<HookRefusal>> {
    let (tree, message) = (git.tree_of(base)?, headline.with_trailer(&context.settings.merge.message));
    let commit = NewCommit { tree: &tree, parents: std::slice::from_ref(base), message: &message };
    Ok(match try_hooks(context, git, &context.places.stage(), hooks, &commit)? {
        HookResult::Refused(refusal) => Some(refusal),
        HookResult::Passed { .. } => None,
    })
}

/// What it says, less the checkout's path, times and other numbers.
fn gist(context: &RepoContext, refusal: &HookRefusal) -> String {
    let [stage, slots] = [context.places.stage(), context.places.slots()].map(|path| path.display().to_string());
    refusal.output.replace(&stage, "").replace(&slots, "").chars().filter(|c| c.is_alphabetic()).collect()
}
