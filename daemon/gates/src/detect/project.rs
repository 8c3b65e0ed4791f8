//! The files and programs that detection goes by.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use devrag_process::find_program;
use devrag_proto::Env;
use toml_edit::{DocumentMut, Item};

const CI_FILES: [&str; 7] = [
    ".github/workflows/",
    ".gitlab-ci.yml",
    ".circleci/",
    ".pre-commit-config.yaml",
    "Makefile",
    "justfile",
    "tox.ini",
];

pub struct Project<'a> {
    /// The user's checkout, with what they have installed and built there.
    pub(super) root: &'a Path,
    pub(super) env: &'a Env,
    /// What a clean checkout has too.
    committed: BTreeSet<String>,
}

impl<'a> Project<'a> {
    /// With no committed files, those at the top and one folder down stand for them.
    pub fn new(root: &'a Path, env: &'a Env, committed: Vec<String>) -> Self {
        let mut committed = BTreeSet::from_iter(committed);
        if committed.is_empty() {
            let entries = |dir: &Path| devrag_git::disk::entries(dir).unwrap_or_default();
            let paths =
                entries(root).into_iter().flat_map(|path| if path.is_dir() { entries(&path) } else { vec![path] });
            committed.extend(paths.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned())));
        }
        Self { root, env, committed }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &str> {
        self.committed.iter().map(String::as_str)
    }

    pub(super) fn is_committed(&self, path: &str) -> bool {
        let folder = format!("{path}/");
        self.committed.contains(path)
            || self.committed.range(folder.clone()..).next().is_some_and(|next| next.starts_with(&folder))
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    pub(super) fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    pub(super) fn has_program(&self, name: &str) -> bool {
        find_program(self.env, name).is_some()
    }

    /// Empty if there is no such file.
    pub(super) fn read(&self, path: &str) -> String {
        let file = Some(self.root.join(path)).filter(|file| file.is_file());
        let bytes = file.and_then(|file| fs::read(file).ok()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
    }

    pub(super) fn read_toml(&self, path: &str) -> DocumentMut {
        self.read(path).parse().unwrap_or_default()
    }

    /// The text of the files that say what the project's CI and hooks run.
    pub(super) fn automation(&self) -> String {
        let files = self.files().filter(|path| CI_FILES.iter().any(|start| path.starts_with(start)));
        files.map(|path| self.read(path)).collect()
    }
}

/// A name from the project's files, as one word of a command.
pub(super) fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub(super) fn lookup<'a>(document: &'a DocumentMut, keys: &[&str]) -> Option<&'a Item> {
    keys.iter().try_fold(document.as_item(), |item, key| item.get(key))
}
