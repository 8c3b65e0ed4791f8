//! Running tests against other code than their own, to learn what they show.

mod alone;
mod challenge;
mod flakes;
mod mutants;
mod need;
mod noticing;
mod older_tests;
mod proof;
mod questions;
mod runner;
mod survey;
mod transplant;

pub(crate) use self::older_tests::unproven_edits;
use self::questions::Answers;
pub(crate) use self::questions::Questions;
pub(crate) use self::runner::ExperimentRunner;
use self::survey::Survey;
pub use self::transplant::tests_of_the_change;
use crate::Result;

impl ExperimentRunner<'_> {
    /// Those that can change the verdict come first.
    pub fn answer(mut self, questions: &Questions) -> Result<Answers> {
        let Questions { sides, inspection, allowed, kind, .. } = *questions;
        let (survey, mut answers) = (Survey::of(sides), Answers::default());
        answers.findings = self.check_edits(sides, sides.change.base, &inspection.edits, allowed)?;
        let frozen = questions.since_red.unwrap_or(sides);
        if let Some(red) = frozen.change.red.filter(|_| answers.findings.is_empty()) {
            answers.findings = self.check_edits(frozen, red, &inspection.edits_since_red, allowed)?;
        }
        let need = self.check_need(sides, &survey, kind, &mut answers)?;
        self.check_proof(questions, &mut answers)?;
        if need == need::Need::Shown {
            self.check_noticing(sides, &survey, kind, &mut answers)?;
        }
        answers.findings.extend(self.check_flakes(sides)?);
        self.check_alone(sides, &survey, &mut answers)?;
        answers.notes.extend(self.unreached());
        Ok(answers)
    }
}
