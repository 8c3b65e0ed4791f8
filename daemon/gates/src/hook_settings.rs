//! The files that tell a hook manager what to run.

use devrag_git::{GitError, History, TreeId};
use serde_json::Value;

use crate::diff::paths::file_name;

const NAMES: [&str; 7] = [
    ".pre-commit-config.",
    "lefthook",
    ".lefthook",
    ".lintstagedrc",
    "lint-staged.config.",
    ".commitlintrc",
    "commitlint.config.",
];
const PACKAGE_KEYS: [&str; 5] = ["lint-staged", "nano-staged", "commitlint", "simple-git-hooks", "husky"];

/// Those that differ between the trees.
pub fn changed_hook_settings(git: &dyn History, old: &TreeId, new: &TreeId) -> Result<Vec<String>, GitError> {
    let mut paths = Vec::new();
    for change in git.changes(old, new)? {
        let name = file_name(&change.path);
        let settings = |tree| -> Result<_, GitError> {
            let text = git.read_file(tree, &change.path)?.unwrap_or_default();
            let package: Value =
                String::from_utf8_lossy(&text).trim_start_matches('\u{feff}').parse().unwrap_or_default();
            Ok(PACKAGE_KEYS.map(|key| package[key].clone()))
        };
        if NAMES.iter().any(|start| name.starts_with(start))
            || name == "package.json" && settings(old)? != settings(new)?
        {
            paths.push(change.path);
        }
    }
    Ok(paths)
}
