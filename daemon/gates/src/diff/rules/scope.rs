//! The change keeps to the files that the task names.

use devrag_proto::Gate;

use super::rule::{Inspection, Rule};
use crate::diff::paths::is_test_file;
use crate::diff::sides::Sides;
use crate::path_globs::PathGlobs;

pub const SCOPE: Rule = Rule {
    id: "out-of-scope",
    gate: Gate::Scope,
    reason: "Fails a change to a file outside the task's scope, lock files too. Tests are always in scope. Here the scope is `src`.",
};

pub fn check(Sides { change, base, head, .. }: &Sides, found: &mut Inspection) {
    let globs = match PathGlobs::of_scope(change.scope) {
        Ok(globs) => globs,
        Err(error) => return found.findings.push(SCOPE.fail(format!("{error}; correct the task's scope"))),
    };
    let is_as_at_red = |path| change.red.is_none_or(|red| red.read(path) == change.base.read(path));
    let differs = |path| match (base.get(path), head.get(path)) {
        // A submodule has moved or a mode has changed, unless only the red commit differs.
        (None, None) => is_as_at_red(path),
        (Some(old), Some(new)) if old.digest == new.digest => is_as_at_red(path),
        (Some(old), Some(new)) => new.outline.test_regions.is_empty() || !old.same_product(new),
        _ => true,
    };
    let message = format!(
        "this file is outside the task's scope ({}); undo the change to it, or ask for the scope to be widened",
        change.scope.join(", ")
    );
    let outside = change.changed.iter().filter(|path| !globs.matches(path) && !is_test_file(path) && differs(path));
    found.findings.extend(outside.map(|path| SCOPE.fail(&message).at(path, None)));
}
