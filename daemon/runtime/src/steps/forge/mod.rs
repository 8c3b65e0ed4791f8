//! The work on a forge. Each step can be cut short and repeated: it looks at what is there before it writes.

mod connection;
mod description;
mod forge_sync;
mod issues;
mod marks;
pub(crate) mod publishing;
mod requests;

use devrag_proto::TaskId;

pub use self::connection::{address, connect};
use self::forge_sync::ForgeSync;
use super::remote;
use crate::context::RepoContext;
use crate::error::Result;

/// Fetches the base, and has one exchange with the forge. Returns the tasks that it has made or changed.
pub fn sync(context: &RepoContext) -> Result<Vec<TaskId>> {
    let _locked = context.repo.remote_locks.hold("sync".to_owned());
    remote::fetch_base(context)?;
    let Some(forge) = connect(context)? else { return Ok(Vec::new()) };
    // A bad token is found before any agent is paid.
    forge.probe()?;
    let mut sync = ForgeSync { context, forge: &*forge, changed: Vec::new() };
    // A merge closes its issue. So issues are read first and acted on last, and a merged task is never cancelled.
    let issues = sync.read_issues()?;
    sync.follow_requests()?;
    sync.follow_issues(issues)?;
    sync.changed.sort_unstable();
    sync.changed.dedup();
    Ok(sync.changed)
}
