//! Tests that the worker never sees. A finding names none of them, because it goes into a prompt.

use devrag_proto::{Finding, Gate};

use crate::results::{self, CaseIndex, Sources};
use crate::suite::{Run, Variant};
use crate::{Proposal, Result, Settings, Suite, TestRunner, diff};

impl TestRunner {
    /// `visible` is the run without them.
    pub(crate) fn check_held_out(
        &self,
        settings: &Settings,
        suite: &Suite,
        proposal: &Proposal,
        visible: &Run,
    ) -> Result<Option<Finding>> {
        let overlay = proposal.held_out.iter().map(|(path, content)| (path.clone(), Some(content.clone()))).collect();
        let variant = Variant { overlay, ..Variant::default() };
        let run = self.run(settings, suite, &proposal.head, &variant)?;
        if !results::failures(settings, suite, &run, Some(visible), &Sources::default()).is_empty() {
            let message =
                "held-out tests fail; meet the criteria in general, and not only for the tests that you can see";
            return Ok(Some(Finding::fail(Gate::HeldOut, message)));
        }
        let mut tests = proposal.held_out.iter().flat_map(|(path, source)| diff::tests_in(path, &source.bytes));
        let reported = CaseIndex::of(&run);
        let has_run = |test: &diff::TestCase| {
            reported.cases_of(test).is_none_or(|cases| cases.iter().any(|case| case.passed() || case.failed()))
        };
        let message =
            "some held-out tests were skipped or not reported, so they show nothing; let the runner find them";
        Ok((suite.reports_tests() && !tests.all(|test| has_run(&test))).then(|| Finding::flag(Gate::HeldOut, message)))
    }
}
