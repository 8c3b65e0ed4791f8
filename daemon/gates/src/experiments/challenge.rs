//! The tests of an agent that has not seen the work. It may be wrong, so a failure is a flag.

use std::collections::HashSet;

use devrag_proto::{Challenge, CommitId, Finding, Gate};

use super::runner::ExperimentRunner;
use super::transplant::tests_from;
use crate::Result;
use crate::diff::Snapshot;
use crate::range::Range;
use crate::report::Outcome;
use crate::suite::Variant;

const MAX_FLAGS: usize = 10;
const TEXT_CHARS: usize = 3000;

impl ExperimentRunner<'_> {
    /// `tests` is the challenger's commit, whose parent is what it was given.
    pub fn check_challenge(&self, head: &dyn Snapshot, tests: &CommitId) -> Result<(Challenge, Vec<Finding>)> {
        let git = &*self.settings.jobs.git;
        let given = git.parents(tests)?.pop().unwrap_or(tests.clone());
        let range = Range::new(git, &given, tests)?;
        let mut overlay = tests_from(&range.after, head, &range.changed);
        overlay.retain(|(_, content)| content.is_some());
        let (before, after) = (range.before.parse(&range.changed), range.after.parse(&range.changed));
        range.ensure_readable()?;
        let written = after.tests_since(&before);
        if overlay.is_empty() {
            let flag = Finding::flag(Gate::Challenge, "the challenger wrote no test, so this work is unchallenged");
            return Ok((Challenge { written: 0, failed: 0 }, vec![flag]));
        }

        let variant =
            Variant { overlay, should_fail: true, time_limit: Some(self.settings.jobs.timeout), ..Variant::default() };
        let run = self.runner.run(self.settings, self.suite, self.head, &variant)?;
        let mut failed: Vec<_> = run.new_failures(self.head_run).collect();
        let mut leaves = HashSet::new();
        failed.retain(|(_, case)| leaves.insert(&case.leaf));
        let cut = |text: &str| text.chars().take(TEXT_CHARS).collect::<String>();
        let mut findings = Vec::new();
        for (name, case) in failed.iter().take(MAX_FLAGS) {
            let source = written.iter().find(|test| test.name() == case.leaf).map_or("", |test| test.source());
            let verb = if case.outcome == Outcome::Broken { "does not load" } else { "fails" };
            let message = format!(
                "the challenger's test {name} {verb} on this work, if the test is right:\n{}\n{}",
                cut(source),
                case.detail
            );
            findings.push(Finding::flag(Gate::Challenge, message.trim_end()));
        }
        if findings.is_empty() && self.fails(&run, self.head_run) {
            let sources: Vec<_> = written.iter().map(|test| test.source()).collect();
            let message = format!(
                "the challenger's tests do not pass on this work, if they are right:\n{}\n{}",
                cut(&sources.join("\n")),
                run.summary
            );
            findings.push(Finding::flag(Gate::Challenge, message));
        }
        let failed = failed.len().max(findings.len());
        // Rows that it adds to an older test have no name of their own.
        let has_run = written.is_empty()
            || run.cases().any(|(name, case)| {
                case.passed()
                    && (self.head_run.case(name).is_none() || written.iter().any(|test| test.name() == case.leaf))
            });
        if failed == 0 && self.suite.reports_tests() && !has_run {
            findings.push(Finding::flag(
                Gate::Challenge,
                "no new test of the challenger's ran, so this work is unchallenged; the test command may not look where it put them",
            ));
        }
        Ok((Challenge { written: written.len(), failed }, findings))
    }
}
