//! One test's result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(super) const DETAIL_CHARS: usize = 1500;

/// By the test's full name, which is its identity from one commit to the next.
pub(crate) type Cases = BTreeMap<String, Case>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Case {
    pub outcome: Outcome,
    /// Its own name, without module, class or parameters. It survives a move.
    pub leaf: String,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Passed,
    /// It failed, and passed when it was tried again.
    Flaky,
    Skipped,
    Failed,
    /// Not a test, but a file or package that did not load or did not finish.
    Broken,
}

impl Outcome {
    pub const ALL: [Self; 5] = [Self::Passed, Self::Flaky, Self::Skipped, Self::Failed, Self::Broken];
}

impl Case {
    pub(super) fn new(outcome: Outcome, leaf: &str, detail: &str) -> Self {
        let detail = if matches!(outcome, Outcome::Failed | Outcome::Broken) { detail.trim() } else { "" };
        Self { outcome, leaf: leaf.to_owned(), detail: tail(detail, DETAIL_CHARS).to_owned() }
    }

    pub fn passed(&self) -> bool {
        matches!(self.outcome, Outcome::Passed | Outcome::Flaky)
    }

    pub fn failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Broken)
    }
}

/// About the last `chars` characters. The end of a failure says the most.
pub(crate) fn tail(text: &str, chars: usize) -> &str {
    &text[text.char_indices().rev().nth(chars).map_or(0, |(at, _)| at)..]
}

/// How people name a test: in full, by its own name, or as pytest prints it, `tests/test_a.py::Class::test_b`.
pub(crate) fn spellings(name: &str, leaf: &str) -> [String; 4] {
    let (owner, rest) = name.split_once("::").unwrap_or(("", name));
    let (module, class) =
        owner.rsplit_once('.').filter(|(_, last)| last.starts_with(char::is_uppercase)).unwrap_or((owner, ""));
    let printed = format!("{}.py::{class}::{rest}", module.replace('.', "/")).replace("::::", "::");
    [name.to_owned(), rest.to_owned(), leaf.to_owned(), printed]
}

/// Tests of one name are numbered, so that none hides another.
pub(crate) fn numbered(found: Vec<(String, Case)>) -> Cases {
    let (mut cases, mut counts) = (Cases::new(), BTreeMap::new());
    for (name, case) in found {
        let mut unique = name.clone();
        let count = counts.entry(name.clone()).or_insert(1);
        // A test's own name may end in such a number.
        while cases.contains_key(&unique) {
            *count += 1;
            unique = format!("{name} #{count}");
        }
        cases.insert(unique, case);
    }
    cases
}

#[cfg(test)]
pub(super) fn outcomes(cases: &Cases) -> Vec<(&str, Outcome)> {
    cases.iter().map(|(name, case)| (name.as_str(), case.outcome)).collect()
}
