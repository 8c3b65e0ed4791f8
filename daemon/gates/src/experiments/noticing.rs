//! Mutants of the change: does a test notice when the new code is not there?

use std::ops::RangeInclusive;

use devrag_jobs::Content;
use devrag_proto::{Finding, Gate, Kind};

use super::mutants::{self, Mutant};
use super::need::touched_names;
use super::questions::Answers;
use super::runner::ExperimentRunner;
use super::survey::Survey;
use crate::Result;
use crate::diff::file::File;
use crate::diff::tree::Node;
use crate::diff::{Sides, code, paths};
use crate::suite::Overlay;

const MAX_FUNCTIONS: usize = 12;
const MAX_MUTANTS: usize = 8;
/// From so many mutants on, it is a flag if three in four survive.
const SAMPLE: usize = 4;

/// What the mutants have shown so far.
#[derive(Default)]
struct Tally {
    found: Answers,
    noticed: usize,
    /// Where no test looks at all.
    blind: Vec<(String, RangeInclusive<u32>)>,
}

impl ExperimentRunner<'_> {
    pub(super) fn check_noticing(
        &mut self,
        sides: &Sides,
        survey: &Survey,
        kind: Kind,
        answers: &mut Answers,
    ) -> Result<()> {
        let (only, mut tally) = (touched_names(survey), Tally::default());
        self.stub_new_functions(sides, survey, &only, &mut tally)?;
        self.mutate_lines(sides, &only, &mut tally)?;
        let Tally { found: Answers { findings, notes, .. }, noticed, .. } = tally;
        if noticed == 0 && findings.len() + notes.len() > 0 && !self.sees_the_sources(sides)? {
            self.not_reached
                .push("mutants, because the tests use what set-up has built and not the sources".to_owned());
            return Ok(());
        }
        findings.into_iter().for_each(|finding| answers.add(finding, kind != Kind::Chore));
        answers.notes.extend(notes);
        Ok(())
    }

    fn stub_new_functions(&mut self, sides: &Sides, survey: &Survey, only: &[String], tally: &mut Tally) -> Result<()> {
        let mut functions = sides.new_functions();
        let is_optional = |file: &File, function: Node| {
            file.language.is_none_or(|language| language.is_protocol(function)) || function.function_name() == "main"
        };
        functions.retain(|(file, function)| paths::is_product(&file.path) && !is_optional(file, *function));
        for (number, (file, function)) in functions.iter().enumerate() {
            let (stubs, name) = (mutants::stubs(file, *function), function.function_name());
            let Some(first) = stubs.first() else { continue };
            let noticed = if number < MAX_FUNCTIONS { self.is_noticed_at_all(&first.overlay(), only)? } else { None };
            match noticed {
                Some(true) => tally.noticed += 1,
                Some(false) => {
                    // A helper may well give the same answer in every test, and is then at least reached.
                    let is_called =
                        survey.touched.iter().any(|test| code::calls(test.body().code()).any(|called| called == name));
                    let is_reached = match stubs.get(1).filter(|_| !is_called) {
                        Some(second) => self.is_noticed_at_all(&second.overlay(), only)? != Some(false),
                        None => false,
                    };
                    let message = format!(
                        "no test notices if the new function {}; test its result, and that it is used",
                        first.what
                    );
                    tally.found.add(Finding::flag(Gate::Untested, message).at(&file.path, first.line), !is_reached);
                    tally.blind.push((file.path.clone(), function.lines()));
                }
                None => {
                    self.not_reached.push(format!("{} new functions, from `{name}` on", functions.len() - number));
                    break;
                }
            }
        }
        Ok(())
    }

    fn mutate_lines(&mut self, sides: &Sides, only: &[String], tally: &mut Tally) -> Result<()> {
        let mut all = mutants::on_changed_lines(sides);
        all.retain(|mutant| {
            !tally.blind.iter().any(|(path, lines)| *path == mutant.file.path && lines.contains(&mutant.line))
        });
        let (start, mut survivors, mut tried) = (self.spent, Vec::new(), 0);
        let mut left = all.len();
        for mutant in spread(&all).take(MAX_MUTANTS * 4) {
            let may_be_a_flag = survivors.len() * 2 >= tried;
            if tried == MAX_MUTANTS || !may_be_a_flag && !self.has_time_for_notes(start) {
                break;
            }
            if mutant.is_viable() {
                let Some(noticed) = self.is_noticed(&mutant.overlay(), only)? else { break };
                if !noticed {
                    survivors.push(mutant);
                }
                tried += 1;
            }
            left -= 1;
        }
        tally.noticed += tried - survivors.len();
        if left > 0 {
            self.not_reached.push(format!("trying the tests on {left} of {} mutants of the new code", all.len()));
        }

        let are_most = |count: usize| tried >= SAMPLE && count * 4 >= tried * 3;
        if are_most(survivors.len()) && !only.is_empty() {
            for mutant in std::mem::take(&mut survivors) {
                if self.is_noticed(&mutant.overlay(), &[])? == Some(false) {
                    survivors.push(mutant);
                }
            }
        }
        survivors.sort_by_key(|mutant| (&mutant.file.path, mutant.line));
        if are_most(survivors.len()) {
            let message = format!(
                "no test notices {} of {tried} small changes to the changed lines, as the notes list; test what they do",
                survivors.len()
            );
            tally
                .found
                .findings
                .push(Finding::flag(Gate::Untested, message).at(&survivors[0].file.path, survivors[0].line));
        }
        for Mutant { file, line, what, .. } in survivors {
            tally.found.notes.push(
                Finding::flag(Gate::Untested, format!("no test of this change notices if {what}"))
                    .at(&file.path, *line),
            );
        }
        Ok(())
    }

    fn is_noticed(&mut self, overlay: &Overlay, only: &[String]) -> Result<Option<bool>> {
        let Some(run) = self.run(self.head, overlay, only, Some(self.patience()))? else { return Ok(None) };
        match self.fails(&run, self.head_run) {
            // The filter has matched nothing.
            false if !only.is_empty() && self.suite.reports_tests() && !run.has_a_pass() => {
                self.is_noticed(overlay, &[])
            }
            fails => Ok(Some(fails)),
        }
    }

    /// By the change's tests, or else by any.
    fn is_noticed_at_all(&mut self, overlay: &Overlay, only: &[String]) -> Result<Option<bool>> {
        match self.is_noticed(overlay, only)? {
            Some(false) if !only.is_empty() && self.suite.reports_tests() => self.is_noticed(overlay, &[]),
            noticed => Ok(noticed),
        }
    }

    /// Whether the tests mind if every changed source file is broken.
    fn sees_the_sources(&mut self, sides: &Sides) -> Result<bool> {
        let sources = sides.head.iter().filter(|file| file.is_source);
        let broken = sources.map(|file| (file.path.clone(), Some(Content::new("(\n")))).collect();
        Ok(self.settings.jobs.setup.is_none() || self.is_noticed(&broken, &[])? != Some(false))
    }
}

/// Reorders the items so that the first few, however many are taken, are an even sample of all.
fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_key(|index| index.reverse_bits());
    order.into_iter().map(|index| &items[index])
}
