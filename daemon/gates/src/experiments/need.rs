//! The change's tests on the base's code: do they need the change?

use devrag_proto::{Finding, Gate, Kind};

use super::questions::Answers;
use super::runner::ExperimentRunner;
use super::survey::Survey;
use super::transplant::tests_from;
use crate::Result;
use crate::diff::Sides;
use crate::suite::{Overlay, Variant};

/// With more, the whole suite runs.
const MAX_NAMES: usize = 40;

#[derive(PartialEq)]
pub(super) enum Need {
    /// Some test of the change fails without it.
    Shown,
    NotShown,
}

/// What to narrow a run to. With none, all the tests run.
pub(super) fn touched_names(survey: &Survey) -> Vec<String> {
    let can_narrow = survey.touched.len() <= MAX_NAMES
        && !survey.has_inseparable_tests
        && !survey.touched.iter().any(|test| test.is_computed());
    if !can_narrow {
        return Vec::new();
    }
    survey.touched.iter().map(|test| test.name().to_owned()).collect()
}

impl ExperimentRunner<'_> {
    pub(super) fn check_need(
        &mut self,
        sides: &Sides,
        survey: &Survey,
        kind: Kind,
        answers: &mut Answers,
    ) -> Result<Need> {
        let Some(product) = survey.product else { return Ok(Need::NotShown) };
        let promises_behaviour = matches!(kind, Kind::Feature | Kind::Bug);
        if !survey.tests_changed {
            let message = "the product has changed, and no test has; add one that fails without the change";
            let line =
                sides.head.get(product).and_then(|file| sides.hunks(file).first()).map(|hunk| hunk.after.start + 1);
            if kind != Kind::Chore {
                answers.add(Finding::flag(Gate::Untested, message).at(product, line), promises_behaviour);
            }
            return Ok(Need::NotShown);
        }
        if survey.has_inseparable_tests {
            return Ok(Need::Shown);
        }
        if !survey.tests_added && !promises_behaviour {
            return Ok(Need::NotShown);
        }
        let overlay = tests_from(sides.change.head, sides.change.base, sides.change.changed);
        match self.fails_on_the_base(&overlay, &touched_names(survey))? {
            Some(true) => return Ok(Need::Shown),
            Some(false) => {
                let message = "every test passes without the change to the product, so none shows it; add one that fails on the old code";
                let finding = match survey.touched.first() {
                    Some(test) => Finding::flag(Gate::Untested, message)
                        .at(&test.file.path, sides.changed_line(test.file, test.node())),
                    None => Finding::flag(Gate::Untested, message).at(product, None),
                };
                answers.add(finding, kind != Kind::Chore);
            }
            None => self.not_reached.push("whether the change's tests fail on the base".to_owned()),
        }
        Ok(Need::NotShown)
    }

    fn fails_on_the_base(&mut self, overlay: &Overlay, only: &[String]) -> Result<Option<bool>> {
        let Some(run) = self.run(self.base, overlay, only, Some(self.patience()))? else { return Ok(None) };
        // With only an exit code, the base is not otherwise run.
        let reference = if run.cases.is_some() {
            self.runner.run(self.settings, self.suite, self.base, &Variant::default())?
        } else {
            Default::default()
        };
        match self.fails(&run, &reference) {
            false if !only.is_empty() && self.suite.reports_tests() => self.fails_on_the_base(overlay, &[]),
            fails => Ok(Some(fails)),
        }
    }
}
