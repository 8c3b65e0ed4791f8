//! Git's `user.name`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devrag_proto::Env;

use super::Git;
use crate::{GitError, Result};

/// The name, with all that it was worked out from, so that it need not be asked for at every call.
#[derive(Clone, Debug)]
pub struct Identity {
    pub name: Option<String>,
    git_dir: PathBuf,
    variables: Vec<(String, String)>,
    files: Vec<(PathBuf, Option<(SystemTime, u64)>)>,
}

impl Identity {
    pub fn holds_for(&self, git_dir: &Path, env: &Env) -> bool {
        self.git_dir == *git_dir
            && variables(env).eq(self.variables.iter().map(|(name, value)| (name, value)))
            && self.files.iter().all(|(path, seen)| stamp(path) == *seen)
    }
}

fn variables(env: &Env) -> impl Iterator<Item = (&String, &String)> {
    env.0.iter().filter(|(name, _)| name.starts_with("GIT_CONFIG") || *name == "HOME" || *name == "XDG_CONFIG_HOME")
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Git {
    /// Fails as a commit would if Git does not know who is committing.
    pub fn check_committer(&self) -> Result<()> {
        self.attempt(["var", "GIT_COMMITTER_IDENT"])?.or_fail(GitError::CannotCommit).map(drop)
    }

    pub fn identity(&self) -> Result<Identity> {
        let config = self.config()?;
        let (name, read) = (config.get("user.name").map(str::to_owned), config.files().cloned());
        // Those that do not exist yet count too.
        let usual = [
            self.env.dir("HOME").map(|home| home.join(".gitconfig")),
            self.env.xdg_dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("git/config")),
            self.env.dir("GIT_CONFIG_GLOBAL"),
        ];
        let mut files: Vec<PathBuf> = read.chain(usual.into_iter().flatten()).collect();
        files.sort();
        files.dedup();
        Ok(Identity {
            name: name.filter(|name| !name.trim().is_empty()),
            git_dir: self.location.git_dir.clone(),
            variables: variables(&self.env).map(|(name, value)| (name.clone(), value.clone())).collect(),
            files: files.into_iter().map(|path| (path.clone(), stamp(&path))).collect(),
        })
    }
}
