//! Finding the credential in the caller's environment. It is held only for one exchange.

use std::time::Duration;

use devrag_process::{Cancel, Program};
use devrag_proto::Env;

use crate::{Address, ForgeError, ForgeKind, Result};

/// Agents and tests get none of these.
pub const TOKEN_VARIABLES: [&str; 5] =
    ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "GITEA_TOKEN"];
const GH_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) fn find(address: &Address, env: &Env, cancel: &Cancel) -> Result<String> {
    let first_of = |names: &[&str]| names.iter().find_map(|name| env.get(name)).map(|token| token.trim().to_owned());
    if address.kind == ForgeKind::Gitea {
        return first_of(&["GITEA_TOKEN"]).ok_or(ForgeError::NoToken("set GITEA_TOKEN"));
    }
    let from_gh = || {
        let gh = Program::new(["gh", "auth", "token", "--hostname", address.host()], "/", env.clone());
        let output = gh.output(GH_TIMEOUT, cancel, None).ok().filter(|output| output.code == Some(0))?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let (for_a_server, plain) = TOKEN_VARIABLES[..4].split_at(2);
    let token = if address.is_githubs_own() {
        first_of(plain).or_else(from_gh)
    } else {
        // Whoever has a login of the server's own means `GH_TOKEN` for github.com.
        first_of(for_a_server).or_else(from_gh).or_else(|| first_of(plain))
    };
    token.ok_or(ForgeError::NoToken("set GH_TOKEN, or run `gh auth login`"))
}
