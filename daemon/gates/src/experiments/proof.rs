//! The tests that a worker names for each criterion: are they there, do they pass, and did they fail before?

use devrag_proto::{Finding, Gate, Proof};

use super::questions::{Answers, Questions};
use super::runner::ExperimentRunner;
use super::transplant::tests_from;
use crate::Result;
use crate::diff::{self, Snapshot};
use crate::report::{Case, spellings};
use crate::suite::Run;

impl ExperimentRunner<'_> {
    pub(super) fn check_proof(&mut self, questions: &Questions, answers: &mut Answers) -> Result<()> {
        let (Questions { claims, criteria, .. }, change) = (*questions, questions.sides.change);
        if claims.is_empty() {
            return Ok(());
        }
        let before =
            self.run(self.base, &tests_from(change.head, change.base, change.changed), &[], Some(self.patience()))?;
        for (number, tests) in claims {
            let Some(criterion) = number.parse().ok().filter(|number| (1..=criteria).contains(number)) else {
                answers.findings.push(Finding::fail(
                    Gate::Proof,
                    format!("the proof is for criterion {number:?}, and the task has {criteria}, numbered from 1"),
                ));
                continue;
            };
            for test in tests {
                let now = named(self.head_run, test);
                let passes = self
                    .suite
                    .reports_tests()
                    .then(|| now.iter().any(|case| case.passed()) && !now.iter().any(|case| case.failed()));
                if !passes.unwrap_or_else(|| is_written(change.head, test)) {
                    let what = if now.is_empty() { "is not among the tests that ran" } else { "did not pass" };
                    answers.findings.push(Finding::fail(
                        Gate::Proof,
                        format!("{test}, given as proof of criterion {criterion}, {what}; name a test that does"),
                    ));
                }
                // One that is not reported there has not compiled or loaded.
                let has_failed = |run: &Run| !matches!(&named(run, test)[..], cases @ [_, ..] if cases.iter().all(|case| !case.failed()));
                let failed_before = before.as_ref().filter(|_| passes == Some(true)).map(has_failed);
                answers.proof.push(Proof { criterion, test: test.clone(), failed_before, passes });
            }
        }
        answers.proof.sort_by_key(|proof| proof.criterion);
        Ok(())
    }
}

fn named<'a>(run: &'a Run, test: &str) -> Vec<&'a Case> {
    let is_it = |spelling: &String| {
        spelling.split('[').next() == Some(test) || spelling == test || spelling.ends_with(&format!("::{test}"))
    };
    run.cases().filter(|(name, case)| spellings(name, &case.leaf).iter().any(is_it)).map(|(_, case)| case).collect()
}

/// With only an exit code, this is all that can be known.
fn is_written(head: &dyn Snapshot, test: &str) -> bool {
    let name = test.rsplit("::").next().unwrap_or(test);
    let has_it = |path: &String| {
        path == test || head.read(path).is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains(name))
    };
    !name.trim().is_empty() && head.paths().iter().filter(|path| diff::paths::may_hold_tests(path)).any(has_it)
}
