//! What the agent's own tools work on, and how a path is kept inside it.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use devrag_proto::Env;

use crate::conversation::ToolResult;
use crate::session::Session;

/// Its fields are its input, and its doc comment is what the model is told.
pub trait Tool {
    const NAME: &'static str;

    /// The error is for the model.
    fn run(self, checkout: &Checkout) -> Result<ToolResult, String>;
}

pub struct Checkout<'a> {
    pub session: &'a Session,
    /// For commands, and so with no keys.
    pub env: Env,
    pub writable: Option<Vec<PathBuf>>,
    pub command_time: Duration,
    pub output_bytes: usize,
}

impl Checkout<'_> {
    pub fn resolve(&self, path: &str) -> Result<PathBuf, String> {
        resolve_in(&self.session.checkout, path.as_ref()).map_err(|error| format!("{path}: {error}"))
    }
}

/// With every link followed; the end of it need not exist. No command outlives its call, so nothing can put a link in
/// the way between this check and the use.
pub fn resolve_in(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let whole = root.join(path);
    let existing = whole.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(root);
    let mut resolved = existing.canonicalize()?;
    for part in whole.strip_prefix(existing).map_err(io::Error::other)?.components() {
        let Component::Normal(name) = part else { return Err(io::ErrorKind::NotFound.into()) };
        resolved.push(name);
    }
    match resolved.strip_prefix(root) {
        Ok(inside) if inside.iter().any(|name| name == ".git") => Err(io::Error::other("it is Git's own")),
        Ok(_) => Ok(resolved),
        Err(_) => Err(io::Error::other("it is outside the checkout")),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_spelling_and_no_link_leads_out() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("root");
        std::fs::create_dir_all(root.join("src")).unwrap();
        for (target, link) in [("..", "up"), ("../new", "dangling"), ("src", "within"), ("circle", "circle")] {
            symlink(target, root.join(link)).unwrap();
        }
        for path in ["src/a/b", "./within/a/b", "up/root/src/a/b", root.join("src/a/b").to_str().unwrap()] {
            assert_eq!(resolve_in(&root, path.as_ref()).unwrap(), root.join("src/a/b"), "{path}");
        }
        for path in
            ["..", "/etc/passwd", "up/x", "dangling", "dangling/x", "circle", "new/../../x", "../root2", ".git/config"]
        {
            assert!(resolve_in(&root, path.as_ref()).is_err(), "{path}");
        }
    }
}
