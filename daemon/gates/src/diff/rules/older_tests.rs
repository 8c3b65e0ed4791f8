//! The tests that were there before the change still ask what they did.

use std::collections::{BTreeMap, HashMap, HashSet};

use devrag_proto::Gate;

use super::rule::{Edit, Inspection, Rule};
use super::runner_settings::is_settings_file;
use crate::diff::assertions::TestCode;
use crate::diff::code::{self, is_among};
use crate::diff::compare::{TestChange, additions, renames, test_changes};
use crate::diff::file::{File, Test};
use crate::diff::files::Files;
use crate::diff::paths;
use crate::diff::sides::Sides;
use crate::diff::steps::Step;
use crate::diff::tree::Node;

pub const REMOVED: Rule = Rule {
    id: "test-removed",
    gate: Gate::TestIntegrity,
    reason: "Flags an older test that is deleted or skipped, and test data that is deleted or cut. A move or a rename is fine.",
};
pub const WEAKENED: Rule = Rule {
    id: "test-weakened",
    gate: Gate::TestIntegrity,
    reason: "Flags an older test or helper that has fewer or weaker assertions, has lost a value, or may now end early. Assertions may move to a new test beside it. Any other edit is fine if the base's tests pass on the new code.",
};

pub(super) const ADVICE: &str = "restore it and make the code pass it, or explain why the task requires this";

pub fn check(sides: &Sides, found: &mut Inspection) {
    let (Sides { base, head, .. }, mut gone) = (sides, BTreeMap::<&str, Vec<&str>>::new());
    let (renames, mut new_tests) = (renames(base, head), HashMap::new());
    for (test, change) in test_changes(base, head) {
        let subject = format!("the existing test `{}`", test.name());
        match change {
            TestChange::Gone => gone.entry(&test.file.path).or_default().push(test.name()),
            TestChange::Disabled(successor, by) => {
                found.findings.push(
                    REMOVED
                        .flag(format!("{subject} is disabled by {by}; {ADVICE}"))
                        .at(&successor.file.path, successor.line()),
                );
            }
            TestChange::Kept(successor)
                if successor.file.outline.imports.get("assert") == test.file.outline.imports.get("assert") => {}
            TestChange::Edited(successor) | TestChange::Kept(successor) => {
                let (old, new) = (
                    TestCode { file: test.file, parts: &test.parts() },
                    TestCode { file: successor.file, parts: &successor.parts() },
                );
                let in_marks = successor
                    .marks()
                    .map(|mark| sides.changed_line(successor.file, mark))
                    .find(|line| sides.is_changed(successor.file, *line));
                let (path, line) =
                    (&successor.file.path, in_marks.unwrap_or(sides.changed_line(successor.file, successor.node())));
                let mut is_split = || {
                    let new_tests = new_tests
                        .entry((&test.file.path, path))
                        .or_insert_with(|| tests_since(test.file, successor.file));
                    TestCode { parts: &with_its_offshoots(test, successor, new_tests), ..new }
                        .weakening_of(old)
                        .is_none()
                };
                if let Some(how) = new.weakening_of(old).filter(|_| !is_split()) {
                    found.findings.push(WEAKENED.flag(format!("{subject} {how}; {ADVICE}")).at(path, line));
                } else if !only_gains(old, new, &renames) || !test.parameters().eq(successor.parameters()) {
                    found.edits.push(Edit { path: path.clone(), line: Some(line), test: Some(test.name().to_owned()) });
                }
            }
        }
    }
    // One finding for the file, since each must be accepted by name.
    for (path, names) in gone {
        let what = match names[..] {
            [first, second, ..] => {
                format!("{} existing tests were deleted, among them `{first}` and `{second}`", names.len())
            }
            _ => format!("the existing test `{}` was deleted", names.concat()),
        };
        found.findings.push(REMOVED.flag(format!("{what}; {ADVICE}")).at(path, None));
    }
    check_helpers(sides, found);
    check_data(sides, found);
    found.edits.extend(surroundings(base, head));
}

/// Whether all that was there is as it was, and nothing that could affect it comes in between.
fn only_gains(old: TestCode, new: TestCode, renames: &HashMap<&str, &str>) -> bool {
    let renamed = |part: &Node| {
        part.code().split(' ').map(|token| *renames.get(token).unwrap_or(&token)).collect::<Vec<_>>().join(" ")
    };
    let is_harmless = |added: Vec<_>| {
        added
            .into_iter()
            .all(|(step, is_last): (Step, _)| is_last || step.is_case() || new.file.claims(step.node).next().is_some())
    };
    old.parts.iter().map(renamed).eq(new.parts.iter().map(|part| part.code().to_owned()))
        || additions(old.parts, new.parts).is_some_and(is_harmless)
}

/// A file's helpers, fixtures and constants that `other` does not have as they are. Statements with no name go together.
fn differing<'a>(file: &'a File, other: &Files) -> BTreeMap<&'a str, Vec<Node<'a>>> {
    let intact: HashSet<&str> =
        other.get(&file.path).into_iter().flat_map(File::support).map(|(_, node)| node.code()).collect();
    let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let only_asserts = |function: &Node| {
        let statements = function.field("body").map(Node::statements).unwrap_or_default();
        matches!(statements[..], [only] if only.code().starts_with("assert") && file.claims(only).next().is_some())
    };
    // Such helpers also live outside the tests.
    let outside = file.functions().filter(only_asserts).map(|function| (function.function_name(), function));
    for (name, node) in file.support().chain(outside).filter(|(_, node)| !intact.contains(node.code())) {
        found.entry(name).or_default().push(node);
    }
    found
}

fn check_helpers(sides: &Sides, found: &mut Inspection) {
    for (old, new) in sides.base.iter().filter_map(|old| Some((old, sides.head.get(&old.path)?))) {
        let successors = differing(new, &sides.base);
        for (name, nodes) in differing(old, &sides.head) {
            // What has a name fails loudly when it is missing; a bare assertion does not.
            let asserts = nodes.iter().any(|node| old.claims(*node).next().is_some());
            let parts = match successors.get(name) {
                _ if name.is_empty() && !asserts => continue,
                Some(parts) => &parts[..],
                None if name.is_empty() => &[],
                None => continue,
            };
            if let Some(how) = (TestCode { file: new, parts }).weakening_of(TestCode { file: old, parts: &nodes }) {
                let subject = if name.is_empty() {
                    "the code around the tests".to_owned()
                } else {
                    format!("`{name}`, which tests rest on,")
                };
                let line = parts.first().map(|part| sides.changed_line(new, *part));
                found.findings.push(WEAKENED.flag(format!("{subject} {how}; {ADVICE}")).at(&new.path, line));
            }
        }
    }
}

fn check_data(Sides { base, head, .. }: &Sides, found: &mut Inspection) {
    let arrived: HashSet<u64> = head.iter().filter(|file| file.is_test).map(|file| file.digest).collect();
    let is_lost = |file: &&File| match head.get(&file.path) {
        Some(now) => now.text.lines().count() < file.text.lines().count() && !now.same_data(file),
        None => !arrived.contains(&file.digest),
    };
    let data = base.iter().filter(|file| file.is_test_data() && !is_settings_file(&file.path));
    let lost: Vec<&str> = data.filter(is_lost).map(|file| file.path.as_str()).collect();
    if let Some(first) = lost.first() {
        let message = format!("test data or expected output was cut or deleted, in {}; {ADVICE}", lost.join(", "));
        found.findings.push(REMOVED.flag(message).at(first, None));
    }
}

/// The changes beside the tests themselves that could make an older test pass.
pub(super) fn surroundings(old: &Files, new: &Files) -> Vec<Edit> {
    let renames = renames(old, new);
    let new_names: HashSet<&str> = renames.values().copied().collect();
    let product: HashSet<&str> =
        new.iter().filter(|file| file.is_source).flat_map(|file| file.path.split(['/', '.'])).collect();
    let mut edits = Vec::new();
    for file in new.iter() {
        let mut edit = |line| edits.push(Edit { path: file.path.clone(), line, test: None });
        let Some(before) = old.get(&file.path) else {
            if file.is_test && file.language.is_some() && file.tests().next().is_none() {
                edit(None);
            }
            continue;
        };
        if file.is_test_data() && !file.same_data(before) && !only_gains_entries(before, file) {
            edit(None);
        }
        let used: HashSet<&str> = before.tests().flat_map(|test| code::words(test.body().code())).collect();
        let rewritten = differing(before, new);
        for (name, parts) in differing(file, old) {
            let now = TestCode { file, parts: &parts };
            let applies_to_all = name.is_empty()
                || is_among(&name.to_lowercase(), "before*|setup*|init")
                || parts[0].code().contains("autouse");
            let matters = match rewritten.get(name) {
                Some(was) => !only_gains(TestCode { file: before, parts: was }, now, &renames),
                None => applies_to_all || used.contains(name) && !new_names.contains(name),
            };
            if matters {
                edit(Some(parts[0].line()));
            }
        }
        // An import may follow the product to another place or name.
        for (name, import) in file.outline.imports.iter().filter(|(name, _)| used.contains(name.as_str())) {
            let follows = import.original == *name
                && import.source.split(['/', '.', ':']).any(|part| product.contains(part) && part != "js");
            if before.outline.imports.get(name) != Some(import) && !follows {
                edit(None);
            }
        }
    }
    edits
}

/// Whether a file of separate snapshots or cases still has each of them. In any other file a new line is a new
/// expectation.
pub(super) fn only_gains_entries(old: &File, new: &File) -> bool {
    let entries = |separator| {
        let now: HashSet<&str> = new.text.split(separator).map(str::trim).collect();
        old.text.split(separator).all(|entry| now.contains(entry.trim()))
    };
    let rows = |file: &File| serde_json::from_str::<Vec<serde_json::Value>>(&file.text).ok();
    match paths::file_name(&old.path) {
        _ if old.text.contains("exports[`") => entries("exports[`"),
        name if name.ends_with(".ambr") => entries("# name:"),
        name if is_among(name, "*.csv|*.tsv|*.jsonl") => entries("\n"),
        _ => rows(old).zip(rows(new)).is_some_and(|(old, new)| new.starts_with(&old)),
    }
}

/// A test, and the code of its assertions.
type Asserting<'a> = (Test<'a>, HashSet<&'a str>);

fn assertions(test: Test<'_>) -> HashSet<&str> {
    test.file.claims(test.body()).map(|(node, _)| node.code()).collect()
}

/// Those that always run, and whose names are new.
fn tests_since<'a>(old: &File, new: &'a File) -> Vec<Asserting<'a>> {
    let older: HashSet<&str> = old.tests().map(|test| test.name()).collect();
    let added = new.tests().filter(|test| !older.contains(test.name()) && test.def.guards.is_empty());
    added.map(|test| (test, assertions(test))).collect()
}

/// The parts of `successor`, and of the new tests beside it that have taken over an assertion of `old`.
fn with_its_offshoots<'a>(old: Test<'a>, successor: Test<'a>, new_tests: &[Asserting<'a>]) -> Vec<Node<'a>> {
    let lost = &assertions(old) - &assertions(successor);
    let offshoots = new_tests.iter().filter(|(test, own)| test.name() != successor.name() && !own.is_disjoint(&lost));
    [successor].into_iter().chain(offshoots.map(|(test, _)| *test)).flat_map(|test| test.parts()).collect()
}
