//! Where the repository is on its forge.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{ForgeError, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForgeKind {
    Github,
    /// Forgejo too.
    Gitea,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub kind: ForgeKind,
    /// Of its web pages, with no slash at the end.
    pub url: String,
    /// `owner/name`.
    pub repo: String,
}

/// A URL, or `user@host:owner/name`. The forge may sit in a folder of its host.
static REMOTE: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?:(?<scheme>[a-z+]+)://(?:[^/]*@)?(?<host>[^/:]+)(?<port>:\d+)?/|(?:[^/@]*@)?(?<ssh>[^/:]+):/?)";
    Regex::new(&format!(r"^{start}(?<folder>(?:[^/]+/)*?)(?<repo>[^/]+/[^/]+?)(?:\.git)?/*$")).expect("it is valid")
});

impl Address {
    /// What is not given follows from the remote's URL.
    pub fn new(kind: ForgeKind, url: Option<&str>, repo: Option<&str>, remote: &str) -> Result<Self> {
        let parts = REMOTE.captures(remote);
        let part = |name| parts.as_ref().and_then(|parts| parts.name(name)).map_or("", |part| part.as_str());
        let site = match part("scheme") {
            scheme @ ("http" | "https") => format!("{scheme}://{}{}/{}", part("host"), part("port"), part("folder")),
            _ => format!("https://{}{}", part("host"), part("ssh")).replace("//ssh.github.com", "//github.com"),
        };
        let url = url.or(parts.is_some().then_some(&site)).ok_or_else(|| unknown("forge.url"))?.trim_end_matches('/');
        let repo = repo.or(parts.is_some().then(|| part("repo"))).ok_or_else(|| unknown("forge.repo"))?;
        let is_a_name = |name: &str| {
            !["", ".", ".."].contains(&name) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !repo.split_once('/').is_some_and(|(owner, name)| is_a_name(owner) && is_a_name(name)) {
            return Err(ForgeError::Setting(format!("forge.repo must be owner/name, and is {repo:?}")));
        }
        if !["http://", "https://"].iter().any(|scheme| url.starts_with(scheme)) || url.contains('@') {
            return Err(ForgeError::Setting("forge.url must start with https://, and hold no password".to_owned()));
        }
        Ok(Self { kind, url: url.to_owned(), repo: repo.to_owned() })
    }

    pub(crate) fn host(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    /// Whether GitHub runs it, as opposed to an Enterprise Server.
    pub(crate) fn is_githubs_own(&self) -> bool {
        self.host() == "github.com" || self.host().ends_with(".ghe.com")
    }

    /// The repository's folder in the API.
    pub(crate) fn api(&self) -> String {
        let root = match self.kind {
            _ if self.url.contains("/api/v") || self.host() == "api.github.com" => self.url.clone(),
            ForgeKind::Github if self.is_githubs_own() => format!("https://api.{}", self.host()),
            ForgeKind::Github => format!("{}/api/v3", self.url),
            ForgeKind::Gitea => format!("{}/api/v1", self.url),
        };
        format!("{root}/repos/{}", self.repo)
    }
}

fn unknown(key: &str) -> ForgeError {
    ForgeError::Setting(format!("set {key}, which does not follow from the remote's URL"))
}

#[cfg(test)]
mod tests {
    use super::ForgeKind::{Gitea, Github};
    use super::*;

    #[test]
    fn the_api_follows_from_the_remote() {
        for (kind, remote, api) in [
            (Github, "git@github.com:ada/app.git", "https://api.github.com/repos/ada/app"),
            (Github, "ssh://git@ssh.github.com:443/ada/app.js", "https://api.github.com/repos/ada/app.js"),
            (Github, "https://ada:p@ss@git.example/ada/app/", "https://git.example/api/v3/repos/ada/app"),
            (Github, "https://acme.ghe.com/ada/app.git", "https://api.acme.ghe.com/repos/ada/app"),
            (Gitea, "http://git.example:3000/code/ada/app.git", "http://git.example:3000/code/api/v1/repos/ada/app"),
            (Gitea, "ssh://git@git.example:2222/ada/app.git", "https://git.example/api/v1/repos/ada/app"),
        ] {
            assert_eq!(Address::new(kind, None, None, remote).unwrap().api(), api);
        }
        for (repo, remote) in [(None, "/srv/ada/app.git"), (Some("../x"), "git@github.com:ada/app")] {
            assert!(matches!(Address::new(Github, None, repo, remote), Err(ForgeError::Setting(_))));
        }
    }
}
