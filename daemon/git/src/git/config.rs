//! Git's config, as `git config --list` gives it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// In the order that Git reads them.
#[derive(Debug)]
pub(super) struct Config(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    scope: String,
    file: Option<PathBuf>,
    /// In lower case, but for a subsection's name.
    key: String,
    value: String,
}

impl Config {
    /// `listing` has a scope, an origin and a setting for each entry.
    pub fn parse(listing: &[String], root: &Path) -> Self {
        let entry = |fields: &[String]| {
            let (key, value) = fields[2].split_once('\n').unwrap_or((&fields[2], "true"));
            let file = fields[1].strip_prefix("file:").map(|file| root.join(file));
            Entry { scope: fields[0].clone(), file, key: key.to_owned(), value: value.to_owned() }
        };
        Self(listing.chunks_exact(3).map(entry).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    }

    pub fn values_ending(&self, suffix: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |entry| entry.key.ends_with(suffix)).map(|entry| entry.value.as_str())
    }

    pub fn remotes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|entry| entry.key.strip_prefix("remote.")?.strip_suffix(".url"))
    }

    /// Those that were read, and those that would be if they existed.
    pub fn files(&self, home: &Path) -> impl Iterator<Item = PathBuf> {
        let includes = self.0.iter().filter(|entry| entry.key.starts_with("include") && entry.key.ends_with(".path"));
        let included = includes.map(move |entry| match entry.value.strip_prefix("~/") {
            Some(rest) => home.join(rest),
            None => entry.file.clone().unwrap_or_default().with_file_name("").join(&entry.value),
        });
        self.0.iter().filter_map(|entry| entry.file.clone()).chain(included)
    }

    pub fn is_partial_clone(&self) -> bool {
        self.get("extensions.partialclone").is_some() || self.values_ending(".promisor").next().is_some()
    }

    pub fn depends_on_the_branch(&self) -> bool {
        self.0.iter().any(|entry| entry.key.starts_with("includeif.onbranch:"))
    }

    /// The files that another repository of this user would not read: this one's own, and those that a condition such
    /// as `gitdir:` has brought in.
    pub fn files_for_this_repository(&self) -> Vec<&PathBuf> {
        let mut files = Vec::new();
        let mut after_condition = None;
        for entry in &self.0 {
            let is_own = ["local", "worktree"].contains(&entry.scope.as_str());
            let is_conditional = after_condition.is_some_and(|including| including != &entry.file);
            if let Some(file) = entry.file.as_ref().filter(|file| (is_own || is_conditional) && !files.contains(file)) {
                files.push(file);
            }
            after_condition = entry.key.starts_with("includeif.").then_some(&entry.file);
        }
        files
    }
}

/// The inode, the size and the time of a file.
pub(super) type Stamp = (u64, u64, SystemTime);

/// A config, with all that it was worked out from.
#[derive(Debug)]
pub(super) struct KnownConfig {
    pub config: Arc<Config>,
    pub git_dir: PathBuf,
    pub variables: Vec<(String, String)>,
    pub files: Vec<(PathBuf, Option<Stamp>)>,
}
