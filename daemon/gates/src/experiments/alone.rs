//! New tests on their own: do they lean on what another has left?

use std::collections::HashSet;

use devrag_proto::{Finding, Gate};

use super::questions::Answers;
use super::runner::ExperimentRunner;
use super::survey::Survey;
use crate::Result;
use crate::diff::{self, Sides};
use crate::results::CaseIndex;
use crate::suite::{Overlay, Run};

impl ExperimentRunner<'_> {
    /// The last ones first, since they have the most to lean on.
    pub(super) fn check_alone(&mut self, sides: &Sides, survey: &Survey, answers: &mut Answers) -> Result<()> {
        let older: HashSet<&str> = sides.base.tests().map(|test| test.name()).collect();
        let reported = CaseIndex::of(self.head_run);
        let has_passed = |test| {
            reported
                .cases_of(&diff::describe(test))
                .is_some_and(|cases| !cases.is_empty() && cases.iter().all(|case| case.passed()))
        };
        let tests: Vec<_> =
            survey.touched.iter().rev().filter(|test| !older.contains(test.name()) && has_passed(**test)).collect();
        let passes = |run: &Run| run.cases().filter(|(_, case)| case.passed()).count();
        let start = self.spent;
        for (number, test) in tests.iter().enumerate() {
            let run = if self.has_time_for_notes(start) {
                self.run(self.head, &Overlay::new(), &[test.name().to_owned()], None)?
            } else {
                None
            };
            // Some runners take no filter.
            let Some(run) = run.filter(|run| passes(run) < passes(self.head_run) || passes(run) == 1) else {
                self.not_reached.push(format!(
                    "running {} of {} new tests each by itself",
                    tests.len() - number,
                    tests.len()
                ));
                break;
            };
            if CaseIndex::of(&run)
                .cases_of(&diff::describe(**test))
                .is_some_and(|cases| cases.iter().any(|case| case.failed()))
            {
                let message =
                    format!("the new test `{}` fails when it runs alone, so it leans on another", test.name());
                answers.notes.push(Finding::flag(Gate::Tests, message).at(&test.file.path, test.line()));
            }
        }
        Ok(())
    }
}
