//! GitHub and Gitea behind one trait, [`Forge`]. It reads and writes, and decides nothing.

mod address;
mod error;
mod forge;
mod gitea;
mod github;
mod http;
mod shapes;
mod text;
mod token;

use devrag_process::Cancel;
use devrag_proto::Env;

pub use crate::address::{Address, ForgeKind};
pub use crate::error::{ForgeError, Result};
pub use crate::forge::Forge;
use crate::http::Http;
pub use crate::http::Memory;
pub use crate::shapes::{Check, CheckState, Issue, Remark, Request, Squash, TimelineEntry};
pub use crate::text::{checklist, closing_nothing, defused, failing_part, visible};
pub use crate::token::TOKEN_VARIABLES;

/// For one exchange: it remembers who has write access. `memory` outlasts it.
pub fn connect<'a>(address: &Address, env: &Env, memory: &'a Memory, cancel: &Cancel) -> Result<Box<dyn Forge + 'a>> {
    let http = Http::new(address, token::find(address, env, cancel)?, env, memory, cancel.clone())?;
    Ok(match address.kind {
        ForgeKind::Github => Box::new(github::Github::new(http)),
        ForgeKind::Gitea => Box::new(gitea::Gitea::new(http)),
    })
}
