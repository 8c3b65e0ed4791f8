//! What kind of change this is: whether it touches the product, and whether it brings tests.

use crate::diff::compare::{TestChange, additions, test_changes};
use crate::diff::file::{File, Test};
use crate::diff::{Sides, has_new_examples};

pub struct Survey<'a> {
    pub product: Option<&'a str>,
    pub tests_changed: bool,
    pub tests_added: bool,
    /// The tests that are new or edited.
    pub touched: Vec<Test<'a>>,
    /// It has new tests that cannot be taken to the base, because they are in its documentation or in a new module.
    pub has_inseparable_tests: bool,
}

impl<'a> Survey<'a> {
    pub fn of(sides: &'a Sides) -> Self {
        let (base, head, paths) = (&sides.base, &sides.head, sides.change.changed);
        let files = || paths.iter().map(|path| (path, base.get(path), head.get(path)));
        let digest = |file: Option<&File>| file.and_then(File::test_code_digest);
        let touched = head.tests_since(base);
        let has_inseparable_tests = has_new_examples(sides)
            || touched.iter().any(|test| test.file.is_source && base.get(&test.file.path).is_none());

        let is_extended = |(test, change): &(Test, TestChange)| matches!(change, TestChange::Edited(successor) if additions(&test.parts(), &successor.parts()).is_some_and(|added| !added.is_empty()));
        // Tests that no language module knows are taken to come with lines.
        let has_grown = |file: &File| {
            let lines = |file: &File| file.text.lines().count();
            file.is_test_data() && lines(file) > base.get(&file.path).map_or(0, lines)
        };
        Self {
            product: sides.changed_product(),
            tests_changed: has_inseparable_tests || files().any(|(_, old, new)| digest(old) != digest(new)),
            tests_added: head.tests().count() > base.tests().count()
                || test_changes(base, head).iter().any(is_extended)
                || head.iter().any(has_grown),
            touched,
            has_inseparable_tests,
        }
    }
}
