//! The older tests that an approved specification lets the work change.

use devrag_proto::{Finding, Gate};

use crate::diff::assertions::{Strength, TestCode};
use crate::diff::file::Test;
use crate::diff::{Inspection, Sides};

/// Such a test may expect something else, or ask less. It may not be deleted, skipped, or left to assert nothing.
pub(crate) struct AllowedEdits<'a>(Vec<Test<'a>>);

/// The file and the test's own name in `file::Class::name[parameters]`.
pub fn split_test_id(id: &str) -> Option<(&str, &str)> {
    let (file, rest) = id.split_once("::")?;
    let name = rest.rsplit("::").next()?;
    Some((file.trim_start_matches("./"), if file.ends_with(".py") { name.split('[').next()? } else { name }))
}

impl<'a> AllowedEdits<'a> {
    pub fn new(ids: &[String], sides: &'a Sides) -> Self {
        let is_named = |test: &Test| ids.iter().any(|id| split_test_id(id) == Some((&test.file.path, test.name())));
        Self(sides.head.tests().filter(|test| is_named(test) && can_fail(*test)).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|test| test.name() == name)
    }

    /// Turns what the rules say of those tests into notes.
    pub fn settle(&self, inspection: &mut Inspection) {
        for test in &self.0 {
            let (path, subject) = (&test.file.path, format!("the existing test `{}`", test.name()));
            let is_its_edit = |finding: &Finding| {
                finding.rule.as_deref() == Some("test-weakened")
                    && finding.file.as_ref() == Some(path)
                    && finding.message.starts_with(&subject)
            };
            let before = inspection.findings.len() + inspection.edits.len();
            inspection.findings.retain(|finding| !is_its_edit(finding));
            inspection.edits.retain(|edit| edit.path != *path || edit.test.as_deref() != Some(test.name()));
            if inspection.findings.len() + inspection.edits.len() < before {
                let message = format!("{subject} has changed, as the specification allows");
                inspection.notes.push(Finding::flag(Gate::TestIntegrity, message).at(path, test.line()));
            }
        }
    }
}

fn can_fail(test: Test) -> bool {
    TestCode { file: test.file, parts: &test.parts() }.strengths().into_iter().max() >= Some(Strength::Condition)
}
