//! From an address to the client for its kind of forge.

use devrag_process::Cancel;
use devrag_proto::Env;

use crate::http::{Http, Memory};
use crate::{Address, Forge, ForgeKind, Result, gitea, github, token};

/// For one exchange: it remembers who has write access. `memory` outlasts it.
pub fn connect<'a>(address: &Address, env: &Env, memory: &'a Memory, cancel: &Cancel) -> Result<Box<dyn Forge + 'a>> {
    let http = Http::new(address, token::find(address, env, cancel)?, env, memory, cancel.clone())?;
    Ok(match address.kind {
        ForgeKind::Github => Box::new(github::Github::new(http)),
        ForgeKind::Gitea => Box::new(gitea::Gitea::new(http)),
    })
}
