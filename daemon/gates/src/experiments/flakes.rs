//! An older test has failed and then passed: was it flaky before, or has the change made it so?

use devrag_proto::{CommitId, Finding, Gate};

use super::runner::ExperimentRunner;
use crate::Result;
use crate::diff::{Sides, paths};
use crate::report::Outcome;
use crate::suite::{Run, Variant};

/// One failure may be the machine's doing, so it must come again within so many runs.
const RUNS_ON_THE_CHANGE: u32 = 5;
/// A flake that the base has too is then put down to the change at most one time in four.
const RUNS_ON_THE_BASE: u32 = 12;
const MAX_TESTS: usize = 3;

impl ExperimentRunner<'_> {
    pub(super) fn check_flakes(&mut self, sides: &Sides) -> Result<Vec<Finding>> {
        if !may_change_behaviour(sides) {
            return Ok(Vec::new());
        }
        let (head_run, mut findings) = (self.head_run, Vec::new());
        if head_run.is_flaky && self.is_flaky_only_with_the_change(&[], |run| Some(run.exit == Some(0)))? {
            findings.push(flag("the test command"));
        }
        for (name, case) in head_run.cases().filter(|(_, case)| case.outcome == Outcome::Flaky).take(MAX_TESTS) {
            let passes = |run: &Run| {
                run.case(name).filter(|case| case.passed() || case.failed()).map(|case| case.outcome == Outcome::Passed)
            };
            if self.is_flaky_only_with_the_change(std::slice::from_ref(&case.leaf), passes)? {
                findings.push(flag(&format!("the existing test {name}")));
            }
        }
        Ok(findings)
    }

    /// `passes` gives `None` for a run that does not tell, such as the base's of a new test.
    fn is_flaky_only_with_the_change(
        &mut self,
        only: &[String],
        passes: impl Fn(&Run) -> Option<bool>,
    ) -> Result<bool> {
        // The cause may be another test, which a narrowed run leaves out.
        for only in [only, &[]] {
            match self.always_passes(self.head, RUNS_ON_THE_CHANGE, only, &passes)? {
                Some(true) => {}
                Some(false) => return Ok(self.always_passes(self.base, RUNS_ON_THE_BASE, only, &passes)? == Some(true)),
                None => break,
            }
        }
        Ok(false)
    }

    fn always_passes(
        &mut self,
        commit: &CommitId,
        runs: u32,
        only: &[String],
        passes: impl Fn(&Run) -> Option<bool>,
    ) -> Result<Option<bool>> {
        for repeat in 1..=runs {
            let variant = Variant { only: only.to_vec(), repeat, ..Variant::default() };
            let Some(run) = self.run_variant(commit, variant, Some(self.patience()))? else {
                self.not_reached.push("whether the change has made a test flaky".to_owned());
                return Ok(None);
            };
            match passes(&run) {
                Some(true) => {}
                other => return Ok(other),
            }
        }
        Ok(Some(true))
    }
}

/// Whether more than prose, comments and layout differs. A setting or a dependency can bring a flake too.
fn may_change_behaviour(sides: &Sides) -> bool {
    let differs = |path: &String| match (sides.base.get(path), sides.head.get(path)) {
        (Some(old), Some(new)) => !old.same_product(new) || old.test_code_digest() != new.test_code_digest(),
        _ => true,
    };
    sides.change.changed.iter().any(|path| !paths::is_prose(path) && differs(path))
}

fn flag(subject: &str) -> Finding {
    let message = format!(
        "{subject} sometimes fails with this change, and passed {RUNS_ON_THE_BASE} times in a row on the base; \
         make the change deterministic"
    );
    Finding::flag(Gate::Tests, message)
}
