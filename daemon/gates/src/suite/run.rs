//! What a test command is run on, and what came of it.

use std::time::Duration;

use devrag_jobs::{Content, Secrets};
use devrag_process::Excerpt;
use serde::{Deserialize, Serialize};

use crate::Suite;
use crate::report::{Case, Cases, Outcome};

const TEXT_BYTES: usize = 64 << 10;
/// From this exit code on, a shell means that the command could not start, or that a signal ended it.
const FIRST_ABNORMAL_EXIT: i32 = 126;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// `None` where it timed out, or set-up failed.
    pub exit: Option<i32>,
    /// The command, how it ended, and what it printed.
    pub summary: String,
    /// `None` where there is no report.
    pub(crate) cases: Option<Cases>,
    /// With only an exit code: it failed, and then passed.
    pub is_flaky: bool,
    /// Of the command, without set-up.
    pub time: Duration,
    /// Failed tests have no part in the exit code.
    pub exit_ignores_failures: bool,
    /// What confinement has refused it, which may be why it failed.
    #[serde(skip)]
    pub denial: Option<String>,
}

/// What is run, beside the commit and the command.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Variant {
    /// Files laid over the checkout.
    #[serde(skip)]
    pub overlay: Overlay,
    /// If any are given, only tests with one of these in their name matter.
    pub only: Vec<String>,
    /// A failure is what we hope for, so it is not retried, and is remembered.
    pub should_fail: bool,
    /// It is an experiment, and is remembered however it ends.
    pub time_limit: Option<Duration>,
    /// From 1, for runs that are otherwise the same, and must each be made afresh.
    pub repeat: u32,
}

/// Files by their path, each with its content or with `None` to remove it.
pub type Overlay = Vec<(String, Option<Content>)>;

impl Run {
    /// It is also cut to size, since it may have come from another machine.
    pub(super) fn masked(self, secrets: &Secrets) -> Self {
        let mask = |text: &str| {
            let mut excerpt = Excerpt::new(TEXT_BYTES / 2, TEXT_BYTES / 2);
            excerpt.push(secrets.mask(text).as_bytes());
            String::from_utf8_lossy(&excerpt.bytes()).into_owned()
        };
        let masked = |(name, case): (String, Case)| {
            (mask(&name), Case { leaf: mask(&case.leaf), detail: mask(&case.detail), ..case })
        };
        let cases = self.cases.map(|cases| cases.into_iter().map(masked).collect());
        Self { summary: mask(&self.summary), denial: self.denial.as_deref().map(mask), cases, ..self }
    }

    pub(crate) fn cases(&self) -> impl Iterator<Item = (&String, &Case)> {
        self.cases.iter().flatten()
    }

    pub(crate) fn case(&self, name: &str) -> Option<&Case> {
        self.cases.as_ref()?.get(name)
    }

    pub(crate) fn failures(&self) -> impl Iterator<Item = (&String, &Case)> {
        self.cases().filter(|(_, case)| case.failed())
    }

    /// Those that do not fail in `reference`.
    pub(crate) fn new_failures(&self, reference: &Self) -> impl Iterator<Item = (&String, &Case)> {
        self.failures().filter(|(name, _)| !reference.case(name).is_some_and(Case::failed))
    }

    pub(crate) fn has_a_pass(&self) -> bool {
        self.cases().any(|(_, case)| case.passed())
    }

    /// Whether the command ran to its own end. Mocha's exit code is its number of failures.
    pub(crate) fn has_ended(&self) -> bool {
        self.exit.is_some_and(|code| code < FIRST_ABNORMAL_EXIT || code as usize <= self.failures().count())
    }

    /// Whether it ended well, or as its failed tests explain.
    pub(crate) fn is_complete(&self, suite: &Suite) -> bool {
        let failures_explain_it = self.has_ended() && self.failures().count() > 0 && !self.exit_ignores_failures;
        let is_explained = self.exit == Some(0) || failures_explain_it;
        is_explained && (self.cases.is_some() || !suite.reports_tests())
    }

    /// A test that passed in only one of the two is flaky.
    pub(super) fn with_retry(self, mut second: Self) -> Self {
        let Some(cases) = &mut second.cases else { return self };
        for (name, first) in self.cases() {
            match cases.get_mut(name) {
                Some(case)
                    if first.outcome == Outcome::Flaky
                        || first.failed() && case.passed()
                        || first.passed() && case.failed() =>
                {
                    case.outcome = Outcome::Flaky
                }
                Some(_) => {}
                None if first.outcome == Outcome::Broken => {}
                None => drop(cases.insert(name.clone(), first.clone())),
            }
        }
        let failed_only_once =
            second.failures().count() == 0 && second.cases().any(|(_, case)| !case.detail.is_empty());
        Self { exit: second.exit.map(|code| if failed_only_once { 0 } else { code }), ..second }
    }
}
