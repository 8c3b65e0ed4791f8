//! Asking for Git's config. Only the program follows every `includeIf` and the caller's variables.

use super::Git;
use super::config::Config;
use crate::Result;

impl Git {
    pub(super) fn config(&self) -> Result<Config> {
        let root = &self.location.root;
        let at_root = Self { dir: root.clone(), hooks: None, ..self.clone() };
        let listing = at_root.attempt(["config", "--list", "--show-scope", "--show-origin", "-z"])?.checked()?.names();
        Ok(Config::parse(&listing, root))
    }

    /// One value, in the canonical form of its `kind`.
    pub fn setting(&self, key: &str, kind: &str) -> Result<Option<String>> {
        let ran = self.attempt(["config", "--type", kind, "--get", key])?;
        if ran.output.code == Some(1) { Ok(None) } else { Ok(Some(ran.checked()?.text())) }
    }
}
