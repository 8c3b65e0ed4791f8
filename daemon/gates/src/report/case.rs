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
    let mut seen = BTreeMap::new();
    let number =
        |(name, case): (String, Case)| match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => (name, case),
            count => (format!("{name} #{count}"), case),
        };
    found.into_iter().map(number).collect()
}

#[cfg(test)]
pub(super) fn outcomes(cases: &Cases) -> Vec<(&str, Outcome)> {
    cases.iter().map(|(name, case)| (name.as_str(), case.outcome)).collect()
}

/// However a report is damaged, its reader does not panic, and keeps details only of failures.
#[cfg(test)]
pub(super) fn fuzz(sample: &str, read: impl Fn(&str) -> Result<Cases, String>) {
    crate::fuzz::fuzz(&[sample], |_, text| {
        assert!(read(text).iter().flatten().all(|(_, case)| case.failed() || case.detail.is_empty()));
    });
}
