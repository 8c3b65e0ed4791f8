//! What the red commit added to the tests is still there at the head, as it was.

use std::collections::HashSet;

use devrag_proto::Gate;

use super::older_tests::{only_gains_entries, surroundings};
use super::rule::{Inspection, Rule};
use crate::diff::compare::{TestChange, additions, test_changes};
use crate::diff::file::{File, Test};
use crate::diff::files::Files;
use crate::diff::paths;
use crate::diff::sides::Sides;
use crate::diff::tree::Node;

pub const FROZEN: Rule = Rule {
    id: "frozen-test",
    gate: Gate::Frozen,
    reason: "Fails a change to the approved tests of a TDD task, their helpers or their data. A table may gain rows, and a mere rename is flagged. Here the diff starts from the red commit.",
};
pub const IDLE: Rule = Rule {
    id: "idle-green",
    gate: Gate::StubPassability,
    reason: "Flags red tests that have turned green with no change to the product, since they failed for another reason.",
};

const ADVICE: &str =
    "restore it as it was approved, and change the implementation instead; if the test is wrong, say so";

pub fn check(sides: &Sides, found: &mut Inspection) {
    let Sides { base, red: Some(red), head, .. } = sides else { return };
    let fail = |what: String| FROZEN.fail(format!("{what}; {ADVICE}"));
    let identity = |test: Test| (test.name().to_owned(), test.fingerprint(), test.def.guards.clone());
    let older: HashSet<_> = base.tests().map(identity).collect();
    let is_intact = |test: Test, successor: Test| {
        test.parameters().eq(successor.parameters())
            && test.def.guards == successor.def.guards
            && only_gains_cases(&test.parts(), &successor.parts())
    };
    for (test, change) in test_changes(red, head).into_iter().filter(|(test, _)| !older.contains(&identity(*test))) {
        let subject = format!("the frozen test `{}`", test.name());
        found.findings.push(match change {
            TestChange::Gone => {
                fail(format!("{subject} was deleted, or moved to where it does not run")).at(&test.file.path, None)
            }
            TestChange::Disabled(successor, by) => {
                fail(format!("{subject} is disabled by {by}")).at(&successor.file.path, successor.line())
            }
            TestChange::Edited(successor) if !is_intact(test, successor) => {
                fail(format!("{subject} was changed")).at(&successor.file.path, successor.line())
            }
            TestChange::Edited(successor) | TestChange::Kept(successor) if successor.name() == test.name() => continue,
            TestChange::Edited(successor) | TestChange::Kept(successor) => {
                let message =
                    format!("{subject} was renamed to `{}`; give it back its approved name", successor.name());
                FROZEN.flag(message).at(&successor.file.path, successor.line())
            }
        });
    }

    let older: HashSet<&str> = base.iter().flat_map(File::support).map(|(_, node)| node.code()).collect();
    for (file, now) in red.iter().filter_map(|file| Some((file, head.get(&file.path)?))) {
        for (name, node) in file.support().filter(|(name, node)| !name.is_empty() && !older.contains(node.code())) {
            let successors: Vec<Node> =
                now.support().filter(|(other, _)| *other == name).map(|(_, successor)| successor).collect();
            if let Some(successor) = successors
                .first()
                .filter(|_| !successors.iter().any(|successor| only_gains_cases(&[node], &[*successor])))
            {
                found.findings.push(
                    fail(format!("`{name}` is frozen with the tests, and was rewritten"))
                        .at(&now.path, successor.line()),
                );
            }
        }
    }
    for file in
        red.iter().filter(|file| file.is_test_data() && base.get(&file.path).is_none_or(|old| !old.same_data(file)))
    {
        if head.get(&file.path).is_none_or(|now| !now.same_data(file) && !only_gains_entries(file, now)) {
            found.findings.push(
                fail("this file is frozen with the tests, and was changed or deleted".to_owned()).at(&file.path, None),
            );
        }
    }
    found.edits_since_red = surroundings(red, head);

    if let Some(test) = red.tests_since(base).first().filter(|_| has_the_same_product(red, head)) {
        let message = format!(
            "only tests, prose or comments have changed since `{}` failed, so it failed for some other reason than \
             the missing feature; make it call the feature, and implement that",
            test.name()
        );
        found.findings.push(IDLE.flag(message).at(&test.file.path, test.line()));
    }
}

fn only_gains_cases(old: &[Node], new: &[Node]) -> bool {
    additions(old, new).is_some_and(|added| added.iter().all(|(step, _)| step.is_case()))
}

fn has_the_same_product(red: &Files, head: &Files) -> bool {
    let mut files = red.iter().chain(head.iter()).filter(|file| !file.is_test && !paths::is_prose(&file.path));
    files.all(|file| red.get(&file.path).zip(head.get(&file.path)).is_some_and(|(old, new)| old.same_product(new)))
}
