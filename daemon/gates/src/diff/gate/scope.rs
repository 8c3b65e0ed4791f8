//! The change keeps to the files that the task names.

use devrag_proto::{Finding, Gate};

use crate::diff::file::{File, Files};
use crate::diff::{Change, is_test_file};
use crate::path_globs::PathGlobs;

/// Names a glob that is malformed.
pub fn check_scope(globs: &[String]) -> Result<(), String> {
    PathGlobs::new(globs).map(drop).map_err(|error| format!("the scope {error}"))
}

pub fn check(change: &Change, base: &Files, head: &Files) -> Vec<Finding> {
    let globs = match PathGlobs::new(change.scope) {
        Ok(_) if change.scope.is_empty() => return Vec::new(),
        Ok(globs) => globs,
        Err(error) => return vec![Finding::fail(Gate::Scope, format!("the scope {error}; correct the task's scope"))],
    };
    let differs = |path: &str| match (base.get(path), head.get(path)) {
        (None, None) => false,
        // With equal content it is the mode that changed, unless only the red commit differs.
        (Some(old), Some(new)) if old.digest == new.digest => {
            change.red.is_none_or(|red| red.read(path) == change.base.read(path))
        }
        (Some(old), Some(new)) => new.outline.test_regions.is_empty() || !product(old).eq(product(new)),
        _ => true,
    };
    let message = format!(
        "this file is outside the task's scope ({}); undo the change to it, or ask for the scope to be widened",
        change.scope.join(", ")
    );
    let outside = change.changed.iter().filter(|path| !globs.matches(path) && !is_test_file(path) && differs(path));
    outside.map(|path| Finding::fail(Gate::Scope, &message).at(path, None)).collect()
}

/// The tokens outside a file's inline tests, which are in scope as test files are.
fn product(file: &File) -> impl Iterator<Item = &str> {
    let mut position = 0;
    file.tree.code().split_inclusive(' ').filter(move |token| {
        position += token.len();
        file.is_production(position - token.len())
    })
}
