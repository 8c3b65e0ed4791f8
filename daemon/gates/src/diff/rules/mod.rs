//! The rules. Each is for what no experiment can show, and goes by syntax and never by what a project calls things.

mod doc_examples;
mod errors;
mod frozen;
mod leftovers;
mod new_tests;
mod older_tests;
mod rule;
mod runner;
mod runner_settings;
mod scope;
mod stubs;
mod test_values;

pub use self::doc_examples::has_new_examples;
pub use self::rule::{Edit, Inspection, Rule};
use super::sides::Sides;

pub const RULES: &[&Rule] = &[
    &frozen::FROZEN,
    &frozen::IDLE,
    &scope::SCOPE,
    &older_tests::REMOVED,
    &older_tests::WEAKENED,
    &doc_examples::DOC_EXAMPLE,
    &runner_settings::SETTINGS,
    &runner::RIGGED,
    &runner::DETECTION,
    &runner::EXIT,
    &runner::UNREADABLE,
    &new_tests::CANNOT_FAIL,
    &new_tests::SHALLOW,
    &new_tests::MOCKED_UNIT,
    &test_values::TEST_VALUE,
    &stubs::ALWAYS_EQUAL,
    &stubs::STUB,
    &errors::SWALLOWED,
    &errors::CANNED,
    &leftovers::SUPPRESSION,
    &leftovers::STRAY_FILE,
];

/// In the order of their gates, and then by place.
pub fn inspect(sides: &Sides) -> Inspection {
    let checks = [
        frozen::check,
        scope::check,
        older_tests::check,
        doc_examples::check,
        runner_settings::check,
        runner::check,
        new_tests::check,
        test_values::check,
        stubs::check,
        errors::check,
        leftovers::check,
    ];
    let mut found = Inspection::default();
    for check in checks {
        let known = found.findings.len();
        check(sides, &mut found);
        found.findings[known..].sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    }
    found
}
