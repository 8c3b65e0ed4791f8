//! The tests that were there before the change still check what they did.

use std::collections::HashSet;

use devrag_proto::{Finding, Gate};

use crate::diff::code::{self, text};
use crate::diff::compare::{Comparison, Fate, Latitude};
use crate::diff::file::{File, Files};
use crate::diff::language::Claim;
use crate::diff::tree::Node;

const ADVICE: &str = "restore it and make the code pass it, or explain why the task requires this";

pub fn check(base: &Files, head: &Files) -> Vec<Finding> {
    let flag = |what: String| Finding::flag(Gate::TestIntegrity, format!("{what}; {ADVICE}"));
    let comparison = Comparison::new(base, head, Latitude::Older);
    let (mut findings, mut kept) = (Vec::new(), Vec::new());
    for file in base.iter() {
        let mut gone = Vec::new();
        for test in file.tests() {
            let subject = format!("the existing test `{}`", test.name());
            match comparison.fate(test) {
                Fate::Gone => gone.push(format!("`{}`", test.name())),
                Fate::Changed(heir) => {
                    findings
                        .push(flag(format!("{subject} no longer checks what it did")).at(&heir.file.path, heir.line()));
                }
                Fate::Disabled(heir, by) => {
                    findings.push(flag(format!("{subject} is disabled by {by}")).at(&heir.file.path, heir.line()))
                }
                Fate::Kept(heir) | Fate::Renamed(heir) => kept.push((test, heir)),
            }
        }
        // One finding for the file, since each must be accepted by name.
        let what = match &gone[..] {
            [] => continue,
            [one] => format!("the existing test {one} was deleted"),
            [first, second, ..] => {
                format!("{} existing tests were deleted, among them {first} and {second}", gone.len())
            }
        };
        findings.push(flag(what).at(&file.path, None));
    }

    for it in comparison.rewritten_support(|_, _| true).into_iter().chain(comparison.rebindings(&kept)) {
        findings
            .push(flag(format!("`{}`, which existing tests rest on, {}", it.name, it.what)).at(&it.file.path, it.line));
    }

    for (old, new) in base.iter().filter_map(|old| Some((old, head.get(&old.path)?))) {
        for helper in old.functions().filter(|it| is_assertion_helper(old, *it)) {
            let name = helper.function_name();
            let heirs = || new.functions().filter(|it| it.function_name() == name);
            if let Some(heir) = heirs().next().filter(|_| !heirs().any(|it| is_assertion_helper(new, it))) {
                let what = format!("the assertion helper `{name}` no longer compares its arguments");
                findings.push(flag(what).at(&new.path, heir.line()));
            }
        }
    }

    let arrived: HashSet<u64> =
        head.iter().filter(|it| it.is_test && base.get(&it.path).is_none()).map(|it| it.digest).collect();
    for file in base.iter().filter(|file| file.is_test_data() && !super::config::is_config(&file.path)) {
        let what = match head.get(&file.path) {
            Some(now) if !now.same_data(file) && !only_gains_entries(file, now) => "rewritten",
            None if !arrived.contains(&file.digest) => "deleted",
            _ => continue,
        };
        findings.push(flag(format!("this file of test data or expected output was {what}")).at(&file.path, None));
    }
    findings
}

/// Whether all that it does is assert that two of its parameters are equal. Such helpers also live outside the tests.
fn is_assertion_helper(file: &File, function: Node) -> bool {
    let is_parameter = |name: &str| code::words(function.text("parameters")).any(|it| it == name);
    function.field("body").is_some_and(|body| {
        (!body.is_block() || body.children().count() == 1)
            && file
                .claims(body)
                .any(|it| matches!(it.1, Claim::Equal(a, b) if a != b && is_parameter(a) && is_parameter(b)))
    })
}

/// Whether a file of separate snapshots or cases still has each of them. In any other file a new line is a new
/// expectation.
pub fn only_gains_entries(old: &File, new: &File) -> bool {
    let entries = |separator| {
        let now: HashSet<&str> = new.text.split(separator).map(str::trim).collect();
        old.text.split(separator).all(|entry| now.contains(entry.trim()))
    };
    let rows = |file: &File| serde_json::from_str::<Vec<serde_json::Value>>(&file.text).ok();
    match &old.path {
        _ if old.text.contains("exports[`") => entries("exports[`"),
        path if path.ends_with(".ambr") => entries("# name:"),
        path if !text!(r"(?i)(cases|examples|vectors)[^/]*$").is_in(path) => false,
        _ => rows(old).zip(rows(new)).map_or_else(|| entries("\n"), |(old, new)| new.starts_with(&old)),
    }
}
