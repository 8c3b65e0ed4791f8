//! What the red commit added to the tests is still there at the head, as it was.

use std::collections::HashSet;

use devrag_proto::{Finding, Gate};

use crate::diff::compare::{Comparison, Fate, Latitude};
use crate::diff::file::{File, Files, Test};

const ADVICE: &str =
    "restore it as it was approved, and change the implementation instead; if the test is wrong, say so";

pub fn check(base: &Files, red: &Files, head: &Files) -> Vec<Finding> {
    let fail = |what: String| Finding::fail(Gate::Frozen, format!("{what}; {ADVICE}"));
    let identity = |test: Test| (test.name().to_owned(), test.fingerprint(), test.def.guards.clone());
    let older: HashSet<_> = base.tests().map(identity).collect();
    let comparison = Comparison::new(red, head, Latitude::Frozen);
    let (mut findings, mut kept) = (Vec::new(), Vec::new());
    for test in red.tests().filter(|test| !older.contains(&identity(*test))) {
        let subject = format!("the frozen test `{}`", test.name());
        findings.push(match comparison.fate(test) {
            Fate::Gone => {
                fail(format!("{subject} was deleted, or moved to where it does not run")).at(&test.file.path, None)
            }
            Fate::Changed(heir) => fail(format!("{subject} was changed")).at(&heir.file.path, heir.line()),
            Fate::Disabled(heir, by) => fail(format!("{subject} is disabled by {by}")).at(&heir.file.path, heir.line()),
            Fate::Renamed(heir) => {
                kept.push((test, heir));
                let message = format!("{subject} was renamed to `{}`; give it back its approved name", heir.name());
                Finding::flag(Gate::Frozen, message).at(&heir.file.path, heir.line())
            }
            Fate::Kept(heir) => {
                kept.push((test, heir));
                continue;
            }
        });
    }

    let older: HashSet<&str> = base.iter().flat_map(File::support).map(|(_, node)| node.code()).collect();
    for it in comparison.rewritten_support(|_, node| !older.contains(node.code())) {
        findings.push(
            fail(format!("`{}`, which is frozen with the tests, {}", it.name, it.what)).at(&it.file.path, it.line),
        );
    }
    // These are inferred from names, which is not certain enough to fail an attempt.
    for it in comparison.rebindings(&kept) {
        let message = format!("`{}` {}, which changes what frozen tests check; undo that", it.name, it.what);
        findings.push(Finding::flag(Gate::Frozen, message).at(&it.file.path, it.line));
    }

    for file in red.iter().filter(|file| file.is_test_data()) {
        let added = base.get(&file.path).is_none_or(|old| !old.same_data(file));
        let what = match head.get(&file.path) {
            Some(now) if added && super::integrity::only_gains_entries(file, now) => continue,
            Some(now) if added && !now.same_data(file) => "changed",
            None if added => "deleted",
            _ => continue,
        };
        findings.push(fail(format!("this file is frozen with the tests, and was {what}")).at(&file.path, None));
    }
    findings
}
