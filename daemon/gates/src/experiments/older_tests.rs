//! The older tests on the new code: did behaviour change, or only the tests' spelling?

use std::collections::HashSet;

use devrag_proto::{Finding, Gate};

use super::runner::ExperimentRunner;
use super::transplant::tests_from;
use crate::Result;
use crate::allowed_edits::AllowedEdits;
use crate::diff::{Edit, Sides, Snapshot};
use crate::report::Outcome;

const ADVICE: &str = "restore that behaviour, or explain why the task changes it";

impl ExperimentRunner<'_> {
    pub(super) fn check_edits(
        &mut self,
        sides: &Sides,
        older: &dyn Snapshot,
        edits: &[Edit],
        allowed: &AllowedEdits,
    ) -> Result<Vec<Finding>> {
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let overlay = tests_from(older, sides.change.head, sides.change.changed);
        let Some(run) = self.run(self.head, &overlay, &[], None)? else { return Ok(unproven_edits(edits)) };
        if !self.fails(&run, self.head_run) {
            return Ok(Vec::new());
        }
        let mut failed: Vec<_> = run.new_failures(self.head_run).collect();
        let has_failures = !failed.is_empty();
        // A report does not tell an allowed test from its namesake.
        let is_edited = |name: &String| edits.iter().any(|edit| edit.test.as_ref() == Some(name));
        failed.retain(|(_, case)| !allowed.has(&case.leaf) || is_edited(&case.leaf));
        let failing: HashSet<&String> = failed.iter().map(|(_, case)| &case.leaf).collect();
        let mut findings = Vec::new();
        let mut explained = HashSet::new();
        for Edit { path, line, test } in edits {
            if let Some(test) = test.as_ref().filter(|test| failing.contains(test)) {
                let message =
                    format!("the existing test `{test}` was edited, and fails on the new code as it was; {ADVICE}");
                findings.push(Finding::flag(Gate::TestIntegrity, message).at(path, *line));
                explained.insert(test.as_str());
            }
        }
        // Those that are gone or weakened have a finding already.
        let [before, after] =
            [&sides.base, &sides.head].map(|files| files.tests().map(|test| test.name()).collect::<HashSet<_>>());
        let is_as_it_was = |leaf: &str| !explained.contains(leaf) && (!before.contains(leaf) || after.contains(leaf));
        let other = failed.iter().find(|(_, case)| case.outcome == Outcome::Broken || is_as_it_was(&case.leaf));
        if other.is_some() || !has_failures {
            let subject = other.map_or("the tests do".to_owned(), |(name, _)| format!("{name} does"));
            let message = format!(
                "without the edits to the tests, such as this one, {subject} not pass on the new code; {ADVICE}"
            );
            let Edit { path, line, .. } = edits.iter().find(|edit| edit.test.is_none()).unwrap_or(&edits[0]);
            let finding = Finding::flag(Gate::TestIntegrity, message).at(path, *line);
            if findings.iter().all(|known| (&known.file, known.line) != (&finding.file, finding.line)) {
                findings.push(finding);
            }
        }
        Ok(findings)
    }
}

/// For when the older tests could not be run on the new code.
pub(crate) fn unproven_edits(edits: &[Edit]) -> Vec<Finding> {
    let message = "existing tests, or what they rest on, were edited here, and could not be tried on the new code as they were; \
        undo that, or explain why the task requires it";
    let mut files = HashSet::new();
    let firsts = edits.iter().filter(|edit| files.insert(&edit.path));
    firsts.map(|edit| Finding::flag(Gate::TestIntegrity, message).at(&edit.path, edit.line)).collect()
}
