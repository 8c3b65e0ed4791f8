//! Which forge the settings and the remote name, and a client for it.

use devrag_forge::{Address, Forge, ForgeKind};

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
