//! New tests can fail, and are aimed at the product.

use std::collections::HashSet;

use devrag_proto::Gate;

use super::rule::{Inspection, Rule};
use crate::diff::assertions::{Strength, TestCode};
use crate::diff::code::{self, is_among};
use crate::diff::file::Test;
use crate::diff::sides::Sides;
use crate::diff::tree::Node;

pub const CANNOT_FAIL: Rule = Rule {
    id: "cannot-fail",
    gate: Gate::StubPassability,
    reason: "Flags a new test whose assertions always hold or are swallowed, or that is excused from passing.",
};
pub const SHALLOW: Rule = Rule {
    id: "shallow-tests",
    gate: Gate::StubPassability,
    reason: "Flags new tests if none asks more than that something exists, has a type or equals itself. Beside a stronger one, or with a fix to older code, such a test is a note.",
};
pub const MOCKED_UNIT: Rule = Rule {
    id: "mocked-unit",
    gate: Gate::StubPassability,
    reason: "Flags a new test that replaces a function with a mock and then calls it, and a new function that every new test replaces.",
};

const EXCUSES: &str = "xfail|expectedFailure|expectFailure|todo|fails|failing";

pub fn check(sides: &Sides, found: &mut Inspection) {
    let older: HashSet<_> = sides.base.tests().map(|test| (&test.file.path, test.name())).collect();
    let rated: Vec<_> =
        sides.head.tests_since(&sides.base).into_iter().map(|test| (test, best_assertion(test))).collect();
    let has_a_strong_one = rated.iter().any(|(_, best)| *best >= Some(Strength::Condition));
    // A test that only must not crash is a fair test of a fix.
    let needs_a_strong_one = sides.changed_product().is_none() || !sides.new_functions().is_empty();

    let new: Vec<_> = rated.into_iter().filter(|(test, _)| !older.contains(&(&test.file.path, test.name()))).collect();
    let is_always_replaced = |name| !new.is_empty() && new.iter().all(|(test, _)| mocks(*test).any(|it| it[1] == name));
    for (file, function) in sides.new_functions().into_iter().filter(|(_, it)| is_always_replaced(it.function_name())) {
        let message = "every new test replaces this new function with a mock; test the real one too";
        found.findings.push(MOCKED_UNIT.flag(message).at(&file.path, function.line()));
    }
    for (test, best) in new {
        let excuse = test.def.guards.iter().find(|guard| code::has_word(guard, EXCUSES));
        let (rule, problem, is_flag) = match (best, mocked_unit(test), excuse) {
            (Some(Strength::Void), ..) => {
                (&CANNOT_FAIL, "cannot fail; compare the result with a known value".to_owned(), true)
            }
            (_, _, Some(guard)) => {
                (&CANNOT_FAIL, format!("is excused from passing by `{}`; remove that", code::show(guard)), true)
            }
            (_, Some(name), _) => (
                &MOCKED_UNIT,
                format!("tests `{name}`, which is a stand-in; mock only what the real code depends on"),
                true,
            ),
            (None | Some(Strength::Shallow), ..) => (
                &SHALLOW,
                "asks no more than a stub would give; assert the exact result".to_owned(),
                needs_a_strong_one && !has_a_strong_one,
            ),
            _ => continue,
        };
        found.add(
            rule.flag(format!("the new test `{}` {problem}", test.name())).at(&test.file.path, test.line()),
            is_flag,
        );
    }
}

fn best_assertion(test: Test) -> Option<Strength> {
    let best = TestCode { file: test.file, parts: &test.parts() }.strengths().into_iter().max();
    // It may assert through a mark, or through a helper in another file.
    let is_from_the_tests = |name| {
        test.file.outline.imports.get(name).is_some_and(|import| {
            is_among(&import.source, "./*|*test*|*helper*|*util*")
                && !import.source.contains(':')
                && import.source != "pytest"
        })
    };
    let delegates = !test.body().parent().is_some_and(Node::is_function)
        || test.marks().any(|mark| is_among(mark.code(), "*should_panic*|*given*|*benchmark*"))
        || code::calls(test.body().code()).any(is_from_the_tests);
    best.or(delegates.then_some(Strength::Condition))
}

fn mocked_unit(test: Test) -> Option<String> {
    let (language, called): (_, HashSet<&str>) = (test.file.language?, code::calls(test.body().code()).collect());
    let is_the_projects = |owner: &str| {
        let source = test.file.outline.imports.get(owner).map_or(owner, |import| &import.source);
        !is_among(source.split('.').next().unwrap_or(source), language.vocabulary().foreign_modules)
    };
    mocks(test).find(|[owner, name]| called.contains(name.as_str()) && is_the_projects(owner)).map(|[_, name]| name)
}

/// The owners and names of what it replaces.
fn mocks(test: Test<'_>) -> impl Iterator<Item = [String; 2]> {
    test.parts().into_iter().flat_map(Node::walk).filter_map(move |node| test.file.language?.mocked(node))
}
