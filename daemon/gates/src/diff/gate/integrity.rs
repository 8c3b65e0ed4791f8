//! The tests that were there before the change still check what they did.

use std::collections::HashSet;

use devrag_proto::{Finding, Gate};

use crate::diff::code::{self, text};
use crate::diff::compare::{Comparison, Fate, Latitude};
use crate::diff::file::{File, Files};
use crate::diff::language::Claim;
use crate::diff::tree::Node;

const ADVICE: &str = "restore it and make the code pass it, or explain why the task requires this";
/// The most that an assertion helper can ask.
const EQUALITY: &str = "$0 == $1";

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
        for (name, demand) in old.functions().filter_map(|it| Some((it.function_name(), demand_of(old, it)?))) {
            let heirs = || new.functions().filter(|it| it.function_name() == name);
            let is_kept = heirs().any(|it| demand_of(new, it).is_some_and(|now| now == demand || now == EQUALITY));
            if let Some(heir) = heirs().next().filter(|_| !is_kept) {
                let what = format!("the assertion helper `{name}` no longer checks what it did");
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

/// What the function asks of its parameters, if all that it does is assert. Such helpers also live outside the tests.
fn demand_of(file: &File, function: Node) -> Option<String> {
    let parameters = function.text("parameters");
    let place = |name: &str| code::words(parameters).position(|it| it == name);
    let body = function.field("body").filter(|it| !it.is_block() || it.children().count() == 1)?;
    file.claims(body).find_map(|(_, claim)| match claim {
        Claim::Equal(a, b) if a != b && place(a).and(place(b)).is_some() => Some(EQUALITY.to_owned()),
        Claim::Holds(condition) if text!("^(assert|expect)").is_in(function.function_name()) => {
            // A tolerance may be the default of a parameter.
            let tokens = parameters.split(' ').filter(|it| it.parse::<f64>().is_ok()).chain(condition.split(' '));
            Some(tokens.map(|it| place(it).map_or(format!("{it} "), |place| format!("${place} "))).collect())
        }
        _ => None,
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
