//! The work on a forge. Each step can be cut short and repeated: it looks at what is there before it writes.

mod description;
mod issues;
mod marks;
pub(crate) mod publishing;
mod requests;

use devrag_engine::{Fact, Refusal};
use devrag_forge::{Address, Forge, ForgeKind};
use devrag_proto::TaskId;

use super::remote;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

pub fn address(context: &RepoContext) -> Result<Option<Address>> {
    let (Some(forge), name) = (&context.settings.forge, &context.settings.remote) else { return Ok(None) };
    let remote = context.git.setting(&format!("remote.{name}.url"))?.unwrap_or(name.clone());
    let address =
        Address::new(forge.kind.unwrap_or(ForgeKind::Github), forge.url.as_deref(), forge.repo.as_deref(), &remote)?;
    // A guess would send a token for GitHub to whoever runs that host.
    if forge.kind.is_none() && address.url != "https://github.com" {
        let why = format!("say whether {} is `github` or `gitea`", address.url);
        return Err(RuntimeError::Setting { key: "forge.kind".to_owned(), why });
    }
    Ok(Some(address))
}

/// `None` if no forge is in use.
pub fn connect(context: &RepoContext) -> Result<Option<Box<dyn Forge + '_>>> {
    let connect = |address| devrag_forge::connect(&address, &context.env, &context.repo.forge_memory, &context.cancel);
    Ok(address(context)?.map(connect).transpose()?)
}

/// Fetches the base, and has one exchange with the forge. Returns the tasks that it has made or changed.
pub fn sync(context: &RepoContext) -> Result<Vec<TaskId>> {
    let _locked = context.repo.remote_locks.hold("sync".to_owned());
    remote::fetch_base(context)?;
    let Some(forge) = connect(context)? else { return Ok(Vec::new()) };
    // A bad token is found before any agent is paid.
    forge.probe()?;
    let mut exchange = Exchange { context, forge: &*forge, changed: Vec::new() };
    // A merge closes its issue. So issues are read first and acted on last, and a merged task is never cancelled.
    let issues = exchange.read_issues()?;
    exchange.follow_requests()?;
    exchange.follow_issues(issues)?;
    exchange.changed.sort_unstable();
    exchange.changed.dedup();
    Ok(exchange.changed)
}

struct Exchange<'a> {
    context: &'a RepoContext,
    forge: &'a dyn Forge,
    changed: Vec<TaskId>,
}

impl Exchange<'_> {
    /// News of a task that has moved meanwhile is dropped. The next exchange finds it again.
    fn record(&mut self, fact: Fact) -> Result<()> {
        let rule = Box::new(move |state: &_, now| devrag_engine::record(state, fact, now));
        match self.context.repo.journal.write(rule).map_err(RuntimeError::Journal)? {
            Ok(decision) => self.changed.extend(decision.subject()),
            Err(Refusal::Moved(_) | Refusal::Busy(_) | Refusal::WrongStart { .. }) => {}
            Err(refusal) => return Err(refusal.into()),
        }
        Ok(())
    }
}
