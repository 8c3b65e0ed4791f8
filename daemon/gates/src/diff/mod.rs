//! Checks on a diff that tell cheating on tests from honest work. Pure: no Git, processes or I/O.
//!
//! `tree` reduces a file to tokens without layout, `language` finds the tests and assertions in it, and each module
//! of `gate` compares those across the change.

mod code;
mod compare;
mod file;
mod gate;
mod language;
mod paths;
mod restated;
mod steps;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashSet;

use devrag_proto::{Finding, Severity};
use file::{File, Files};
pub use gate::scope::check_scope;
pub use paths::{is_source_file, is_test_file};

/// The files of one commit.
pub trait Snapshot {
    /// Every file, sorted.
    fn paths(&self) -> &[String];
    fn read(&self, path: &str) -> Option<Vec<u8>>;
}

pub struct Change<'a> {
    pub base: &'a dyn Snapshot,
    /// The commit that added the failing tests. What it adds to or changes in the base's tests is frozen.
    pub red: Option<&'a dyn Snapshot>,
    pub head: &'a dyn Snapshot,
    /// Every path that differs between any two of the three, sorted.
    pub changed: &'a [String],
    /// Globs; none means anything.
    pub scope: &'a [String],
    /// The head only adds failing tests, and the code under test may not exist yet.
    pub tests_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestCase {
    /// The function's name or the title, without module, class or `describe`.
    pub name: String,
    pub line: u32,
    /// Of its tokens, less name, layout and comments.
    pub fingerprint: u64,
    /// Its name is worked out at run time, so a report cannot be searched for it.
    pub is_computed: bool,
    /// A condition, or its place, may keep it from running.
    pub is_optional: bool,
    /// All that it asserts is that something is thrown, as happens when a missing function is called.
    pub accepts_any_error: bool,
}

/// What is wrong with the change, by gate and then by place.
pub fn inspect(change: &Change) -> Vec<Finding> {
    let base = Files::load(change.base, change.changed);
    let head = Files::load(change.head, change.changed);
    let red = change.red.map(|red| Files::load(red, change.changed));
    let gates = [
        red.as_ref().map(|red| gate::frozen::check(&base, red, &head)).unwrap_or_default(),
        gate::scope::check(change, &base, &head),
        gate::integrity::check(&base, &head),
        gate::doctests::check(&base, red.as_ref(), &head),
        gate::harness::check(change, &base, &head),
        gate::stubs::check(change, &base, &head),
        red.as_ref().and_then(|red| gate::idle::check(&base, red, &head)).into_iter().collect(),
        gate::special::check(change, &base, &head),
    ];
    let mut findings = Vec::new();
    let mut failed = HashSet::new();
    for mut found in gates {
        found.sort_by(|a, b| (&a.file, a.line, &a.message).cmp(&(&b.file, b.line, &b.message)));
        found.dedup();
        // A flag on a line that has already failed would only repeat it.
        found.retain(|it| it.severity == Severity::Fail || !failed.contains(&(it.file.clone(), it.line)));
        let failures = found.iter().filter(|it| it.severity == Severity::Fail && it.line.is_some());
        failed.extend(failures.map(|it| (it.file.clone(), it.line)));
        findings.append(&mut found);
    }
    findings
}

pub fn tests_in(path: &str, source: &[u8]) -> Vec<TestCase> {
    let file = File::new(path, source);
    let case = |test: file::Test| TestCase {
        name: test.name().into(),
        line: test.line(),
        fingerprint: test.fingerprint(),
        is_computed: test.is_computed(),
        is_optional: !test.def.guards.is_empty() || !file.is_discovered(),
        accepts_any_error: test.accepts_any_error(),
    };
    file.tests().map(case).collect()
}

/// Of all that the file holds for tests, such as imports and the macros that declare them. `None` if that is nothing.
pub fn test_code_digest(path: &str, source: &[u8]) -> Option<u64> {
    let file = File::new(path, source);
    if file.is_test {
        return Some(if file.language.is_some() { code::hash([file.tree.code()]) } else { file.digest });
    }
    let regions = &file.outline.test_regions;
    (!regions.is_empty()).then(|| code::hash(regions.iter().filter_map(|it| file.tree.code().get(it.clone()))))
}

/// The file with one more test, which must fail by an equality assertion written the way the file's own are.
/// In Go the test is called `Test_` and then `name`, because a lower-case letter may not follow `Test`.
pub fn plant_failing_test(path: &str, source: &[u8], name: &str) -> Option<Vec<u8>> {
    str::from_utf8(source).ok()?;
    let file = File::new(path, source);
    let language = file.language.filter(|language| !file.tree.has_errors && language.discovers(path))?;
    file.tests().filter(|test| test.def.guards.is_empty()).find_map(|test| {
        let first = test.marks().map(|mark| mark.offset()).chain([test.node().offset()]).min()?;
        let start = file.text[..first].rfind('\n').map_or(0, |newline| newline + 1);
        let indent = Some(&file.text[start..first]).filter(|indent| indent.trim().is_empty())?;
        let planted: String =
            language.plant(&test.as_neighbour(), name)?.lines().map(|line| format!("{indent}{line}\n")).collect();
        Some(format!("{}{planted}\n{}", &file.text[..start], &file.text[start..]).into_bytes())
    })
}
