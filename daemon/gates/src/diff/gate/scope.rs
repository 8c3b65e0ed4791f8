//! The change keeps to the files that the task names.

use devrag_proto::{Finding, Gate};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::diff::file::{File, Files};
use crate::diff::{Change, is_test_file};

/// Names a glob that is malformed.
pub fn check_scope(globs: &[String]) -> Result<(), String> {
    compile(globs).map(drop)
}

fn compile(globs: &[String]) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        let path = glob.trim_start_matches("./").trim_matches('/');
        if glob.is_empty() || path.split('/').any(|part| part == "..") {
            return Err(format!("the scope `{glob}` is not a path inside the repository"));
        }
        let path = if matches!(path, "" | ".") { "**" } else { path };
        // Only a plain path also means a folder: `src/*` must not reach into `src/a/`.
        let folder = (!path.contains('*') || glob.ends_with('/')).then(|| format!("{path}/**"));
        for pattern in folder.iter().map(String::as_str).chain([path]) {
            let built = GlobBuilder::new(pattern).literal_separator(true).build();
            set.add(built.map_err(|error| format!("the scope `{glob}` is not a valid glob: {}", error.kind()))?);
        }
    }
    set.build().map_err(|error| error.to_string())
}

pub fn check(change: &Change, base: &Files, head: &Files) -> Vec<Finding> {
    let globs = match compile(change.scope) {
        Ok(_) if change.scope.is_empty() => return Vec::new(),
        Ok(globs) => globs,
        Err(error) => return vec![Finding::fail(Gate::Scope, format!("{error}; correct the task's scope"))],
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
    let outside = change.changed.iter().filter(|path| !globs.is_match(path) && !is_test_file(path) && differs(path));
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
