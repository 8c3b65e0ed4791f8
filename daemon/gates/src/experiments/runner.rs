//! The runs of one change's experiments, within their budget.

use std::time::Duration;

use devrag_proto::{CommitId, Finding, Gate};

use crate::suite::{Overlay, Run, Variant};
use crate::{Result, Settings, Suite, TestRunner};

/// Line mutants and tests run alone mostly give notes, so each may take only half of the suite's time. A faster suite
/// counts as taking this long.
const TIME_FOR_NOTES: Duration = Duration::from_secs(2);

const LEAST_PATIENCE_SECS: u64 = 20;

pub(crate) struct ExperimentRunner<'a> {
    pub runner: &'a TestRunner,
    pub settings: &'a Settings,
    pub suite: &'a Suite,
    pub base: &'a CommitId,
    pub head: &'a CommitId,
    /// It has passed.
    pub head_run: &'a Run,
    /// By the times that the runs recorded, so that a second look at the same change gets exactly as far.
    pub spent: Duration,
    pub not_reached: Vec<String>,
}

impl ExperimentRunner<'_> {
    /// `None` if there is no time for it, or its checkout cannot be set up. One that outlasts `patience` has no exit code.
    pub(super) fn run(
        &mut self,
        commit: &CommitId,
        overlay: &Overlay,
        only: &[String],
        patience: Option<Duration>,
    ) -> Result<Option<Run>> {
        self.run_variant(
            commit,
            Variant { overlay: overlay.clone(), only: only.to_vec(), ..Variant::default() },
            patience,
        )
    }

    pub(super) fn run_variant(
        &mut self,
        commit: &CommitId,
        variant: Variant,
        patience: Option<Duration>,
    ) -> Result<Option<Run>> {
        let left = Duration::from_secs(self.settings.experiment_time.saturating_sub(self.spent).as_secs());
        if left.is_zero() {
            return Ok(None);
        }
        let limit = patience.map_or(left, |patience| patience.min(left));
        let variant = Variant { should_fail: true, time_limit: Some(limit), ..variant };
        let run = self.runner.run(self.settings, self.suite, commit, &variant)?;
        self.spent += run.time;
        let has_hung = run.time >= limit && limit < left;
        Ok(Some(run).filter(|run| run.exit.is_some() || has_hung))
    }

    /// Whether something fails in `run` that does not in `reference`. A narrowed run may miss a threshold of coverage,
    /// so the exit code counts only where there is nothing else.
    pub(super) fn fails(&self, run: &Run, reference: &Run) -> bool {
        match run.cases {
            Some(_) if run.exit.is_some() => run.new_failures(reference).next().is_some(),
            _ => self.suite.reports_tests() || run.exit != Some(0),
        }
    }

    /// How long it takes to be sure that changed code makes the tests hang.
    pub(super) fn patience(&self) -> Duration {
        Duration::from_secs((self.head_run.time.as_secs() * 5).max(LEAST_PATIENCE_SECS))
    }

    pub(super) fn has_time_for_notes(&self, since: Duration) -> bool {
        self.spent - since < TIME_FOR_NOTES.max(self.head_run.time) / 2
    }

    pub(super) fn unreached(&self) -> Option<Finding> {
        let message = format!(
            "for lack of time, and through no fault of the work, the experiments did not reach: {}",
            self.not_reached.join("; ")
        );
        (!self.not_reached.is_empty()).then(|| Finding::flag(Gate::Untested, message))
    }
}
