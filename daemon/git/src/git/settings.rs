//! Asking for Git's config. Only the program follows every `includeIf` and the caller's variables, so its answer is kept
//! for as long as those and the files stay as they are.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use devrag_proto::Env;

use super::Git;
use super::config::{Config, KnownConfig, Stamp};
use crate::Result;

const CONFIGS_KEPT: usize = 64;
/// A file's time may lag the clock by a tick of the kernel's.
const CLOCK_LAG: Duration = Duration::from_millis(20);

impl KnownConfig {
    fn is_for(&self, git: &Git) -> bool {
        self.git_dir == git.location.git_dir
            && variables(&git.env).eq(self.variables.iter().map(|(name, value)| (name, value)))
    }
}

impl Git {
    pub(super) fn config(&self) -> Result<Arc<Config>> {
        let known = self.shared.configs.lock().iter().find(|known| known.is_for(self)).cloned();
        if let Some(known) = known.filter(|known| known.files.iter().all(|(path, seen)| stamp(path) == *seen)) {
            return Ok(Arc::clone(&known.config));
        }
        let (root, asked_at) = (&self.location.root, SystemTime::now() - CLOCK_LAG);
        let at_root = Self { dir: root.clone(), hooks: None, settings: Vec::new(), ..self.clone() };
        let listing = at_root.try_run(["config", "--list", "--show-scope", "--show-origin", "-z"])?.checked()?.names();
        let config = Arc::new(Config::parse(&listing, root));

        let files: Vec<_> = self.config_files(&config).into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        // One that was written just now may have changed since Git read it.
        if files.iter().filter_map(|(_, stamp)| *stamp).all(|(_, _, time)| time < asked_at) {
            let variables = variables(&self.env).map(|(name, value)| (name.clone(), value.clone())).collect();
            let known =
                KnownConfig { config: Arc::clone(&config), git_dir: self.location.git_dir.clone(), variables, files };
            let mut configs = self.shared.configs.lock();
            configs.retain(|other| !other.is_for(self));
            configs.insert(0, Arc::new(known));
            configs.truncate(CONFIGS_KEPT);
        }
        Ok(config)
    }

    /// All that it may depend on, whether or not they exist yet.
    fn config_files(&self, config: &Config) -> Vec<PathBuf> {
        let (git_dir, home) = (&self.location.git_dir, self.env.dir("HOME").unwrap_or_default());
        let usual = [
            Some(home.join(".gitconfig")),
            self.env.xdg_dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("git/config")),
            self.env.dir("GIT_CONFIG_GLOBAL"),
            config.get("extensions.worktreeconfig").map(|_| git_dir.join("config.worktree")),
            config.depends_on_the_branch().then(|| git_dir.join("HEAD")),
        ];
        let mut files: Vec<PathBuf> = config.files(&home).chain(usual.into_iter().flatten()).collect();
        files.sort();
        files.dedup();
        files
    }

    /// One value, in the canonical form of its `kind`. `key` is in lower case.
    pub(super) fn typed_setting(&self, key: &str, kind: &str) -> Result<Option<String>> {
        if self.config()?.get(key).is_none() {
            return Ok(None);
        }
        Self { hooks: None, ..self.clone() }.text(["config", "--type", kind, "--get", key]).map(Some)
    }
}

fn variables(env: &Env) -> impl Iterator<Item = (&String, &String)> {
    env.0.iter().filter(|(name, _)| name.starts_with("GIT_CONFIG") || *name == "HOME" || *name == "XDG_CONFIG_HOME")
}

fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some((file.ino(), file.len(), file.modified().ok()?))
}
