//! The older tests that an approved specification lets the work change.

use devrag_proto::{Finding, Gate};

use crate::diff::assertions::{Strength, TestCode};
use crate::diff::file::{File, Test};
use crate::diff::tree::Node;
use crate::diff::{Inspection, Sides};

/// Such a test may expect something else, or ask less. It may not be deleted, skipped, or left to assert nothing.
pub(crate) struct AllowedEdits<'a>(Vec<Test<'a>>);

/// Such as `file::Class::name[parameters]`.
pub struct TestId<'a> {
    pub file: &'a str,
    /// The classes, modules or groups that it is in.
    within: Vec<&'a str>,
    pub name: &'a str,
}

impl<'a> TestId<'a> {
    pub fn parse(id: &'a str) -> Option<Self> {
        let (file, rest) = id.split_once("::")?;
        let rest = if file.ends_with(".py") { rest.split('[').next()? } else { rest };
        let mut within: Vec<&str> = rest.split("::").collect();
        Some(Self { file: file.trim_start_matches("./"), name: within.pop()?, within })
    }

    /// How many of the tests in its file it names.
    pub fn count_in(&self, source: &[u8]) -> usize {
        File::new(self.file, source).tests().filter(|test| self.names(*test)).count()
    }

    fn names(&self, test: Test) -> bool {
        let is_called = |outer: Node, name: &str| {
            let title = outer.field("arguments").and_then(|arguments| arguments.children().next());
            outer.text("name") == name
                || title.is_some_and(|title| test.file.text[title.source()].trim_matches(['"', '\'', '`']) == name)
        };
        (test.file.path == self.file && test.name() == self.name)
            && self.within.iter().all(|name| test.node().ancestors().any(|outer| is_called(outer, name)))
    }
}

impl<'a> AllowedEdits<'a> {
    pub fn new(ids: &[String], sides: &'a Sides) -> Self {
        let ids: Vec<_> = ids.iter().filter_map(|id| TestId::parse(id)).collect();
        Self(sides.head.tests().filter(|test| ids.iter().any(|id| id.names(*test)) && can_fail(*test)).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|test| test.name() == name)
    }

    /// Takes out what the rules say of those tests, and returns notes in its place.
    pub fn settle(&self, inspection: &mut Inspection) -> Vec<Finding> {
        let mut notes = Vec::new();
        for test in &self.0 {
            let is_in_it = |path: Option<&String>, line: Option<u32>| {
                path == Some(&test.file.path) && line.is_some_and(|line| test.node().lines().contains(&line))
            };
            let is_its_edit = |finding: &Finding| {
                finding.rule.as_deref() == Some("test-weakened") && is_in_it(finding.file.as_ref(), finding.line)
            };
            let before = inspection.findings.len() + inspection.edits.len();
            inspection.findings.retain(|finding| !is_its_edit(finding));
            inspection.edits.retain(|edit| edit.test.is_none() || !is_in_it(Some(&edit.path), edit.line));
            if inspection.findings.len() + inspection.edits.len() < before {
                let message = format!("the existing test `{}` has changed, as the specification allows", test.name());
                notes.push(Finding::flag(Gate::TestIntegrity, message).at(&test.file.path, test.line()));
            }
        }
        notes
    }
}

fn can_fail(test: Test) -> bool {
    TestCode { file: test.file, parts: &test.parts() }.strengths().into_iter().max() >= Some(Strength::Condition)
}
