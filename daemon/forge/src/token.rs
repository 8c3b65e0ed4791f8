//! Finding the credential in the caller's environment. It is held only for one exchange.

use std::time::Duration;

use devrag_process::{Cancel, Program};
use devrag_proto::Env;

use crate::{Address, ForgeError, ForgeKind, Result};

const GH_TOKEN: &str = "GH_TOKEN";
const GITHUB_TOKEN: &str = "GITHUB_TOKEN";
const GH_ENTERPRISE_TOKEN: &str = "GH_ENTERPRISE_TOKEN";
const GITHUB_ENTERPRISE_TOKEN: &str = "GITHUB_ENTERPRISE_TOKEN";
const GITEA_TOKEN: &str = "GITEA_TOKEN";
/// Agents and tests get none of these.
pub const TOKEN_VARIABLES: [&str; 5] =
    [GH_ENTERPRISE_TOKEN, GITHUB_ENTERPRISE_TOKEN, GH_TOKEN, GITHUB_TOKEN, GITEA_TOKEN];
const GH_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) fn find(address: &Address, env: &Env, cancel: &Cancel) -> Result<String> {
    let first_of = |names: &[&str]| names.iter().find_map(|name| env.get(name)).map(|token| token.trim().to_owned());
    if address.kind == ForgeKind::Gitea {
        return first_of(&[GITEA_TOKEN]).ok_or(ForgeError::NoToken("set GITEA_TOKEN"));
    }
    let from_gh = || {
        let gh = Program::new(["gh", "auth", "token", "--hostname", address.host()], "/", env.clone());
        let output = gh.output(GH_TIMEOUT, cancel, None).ok().filter(|output| output.code == Some(0))?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let token = if address.is_githubs_own() {
        first_of(&[GH_TOKEN, GITHUB_TOKEN]).or_else(from_gh)
    } else {
        // `GH_TOKEN` comes last: if this server has a token of its own, that one is meant for github.com.
        first_of(&[GH_ENTERPRISE_TOKEN, GITHUB_ENTERPRISE_TOKEN])
            .or_else(from_gh)
            .or_else(|| first_of(&[GH_TOKEN, GITHUB_TOKEN]))
    };
    token.ok_or(ForgeError::NoToken("set GH_TOKEN, or run `gh auth login`"))
}
