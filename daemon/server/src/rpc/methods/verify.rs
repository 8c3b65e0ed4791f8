//! The gates alone, on any range of commits.

use devrag_gates::{Proposal, diff};
use devrag_proto::methods::{TaskCheck, Verify};
use devrag_proto::{ErrorKind, Evidence, Result, Stage};

use crate::rpc::call::Call;

pub fn verify(call: &Call, Verify { base, red, head, scope }: Verify) -> Result<Evidence> {
    check_scope(&scope)?;
    let (site, git) = (call.site()?, &call.git);
    let head = git.resolve(head.as_deref().unwrap_or("HEAD"))?;
    let base = site.fork_point(&base.map_or_else(|| git.tip(&site.base), |rev| git.resolve(&rev))?, &head)?;
    let stage = match red.map(|rev| git.resolve(&rev)).transpose()? {
        None => Stage::Work,
        Some(red) if git.contains(&head, &red)? && !git.contains(&base, &red)? => Stage::Green { red },
        Some(_) => return Err(ErrorKind::UsageError.because("--red must come after the base, and not after the head")),
    };
    let proposal = Proposal { base, head, stage, scope, held_out: site.held_out(None)?, must_change: false };
    Ok(call.project.bench.judge(&site.gates()?, &proposal)?)
}

pub fn check(call: &Call, TaskCheck { id }: TaskCheck) -> Result<Evidence> {
    let site = call.site()?;
    site.dry_run(&site.record(id)?)
}

pub fn check_scope(globs: &[String]) -> Result<()> {
    diff::check_scope(globs).map_err(|why| ErrorKind::UsageError.because(why))
}
