//! The gates alone, on any range of commits.

use devrag_gates::{Brief, Proposal};
use devrag_proto::methods::{TaskCheck, TestPurpose, Verify};
use devrag_proto::{ErrorKind, Evidence, Result, Role, Stage};
use devrag_runtime::steps::{gating, gc, review};

use crate::rpc::call::Call;

const MESSAGES_READ: usize = 200;

pub fn verify(call: &Call, Verify { base, red, head, scope, kind }: Verify) -> Result<Evidence> {
    check_scope(&scope)?;
    let (context, git) = (call.context()?, &call.git);
    gc::collect_if_due(&context);
    let head = call.resolve(head.as_deref().unwrap_or("HEAD"))?;
    let base = git.fork_point(&base.map_or_else(|| Ok(context.base_tip()?), |rev| call.resolve(&rev))?, &head)?;
    let stage = match red.map(|rev| call.resolve(&rev)).transpose()? {
        None => Stage::Work,
        Some(red) if git.contains(&head, &red)? && !git.contains(&base, &red)? => Stage::Green { red },
        Some(_) => return Err(ErrorKind::UsageError.because("--red must come after the base, and not after the head")),
    };
    // Whoever does the work could otherwise guess at them until they pass.
    let held_out = if call.role == Role::Worker || call.identity.is_some() {
        Vec::new()
    } else {
        gating::held_out(&context, None)?
    };
    let messages =
        git.commits_since(&base, &head)?.into_iter().take(MESSAGES_READ).map(|commit| git.message_of(&commit));
    let task = Brief {
        kind: kind.unwrap_or_default(),
        text: messages.collect::<Result<Vec<_>, _>>()?.join("\n"),
        ..Brief::default()
    };
    let proposal =
        Proposal { base, head, stage, red_base: None, keeps_commits: true, scope, held_out, must_change: false, task };
    Ok(call.project.repo.tests.judge(&gating::gates(&context, TestPurpose::Verify, None)?, &proposal)?)
}

pub fn check(call: &Call, TaskCheck { id }: TaskCheck) -> Result<Evidence> {
    let context = call.context()?;
    call.ensure_may_see_work()?;
    Ok(review::dry_run(&context, &context.record(id)?)?)
}

pub fn check_scope(globs: &[String]) -> Result<()> {
    devrag_gates::check_scope(globs).map_err(|why| ErrorKind::UsageError.because(why))
}
