//! Testing a commit with no look at its diff: the base, and the merge queue's candidates.

use std::collections::BTreeMap;

use devrag_proto::{CommitId, Finding};

use crate::naming::name;
use crate::range::changed;
use crate::results::{self, Sources};
use crate::suite::Variant;
use crate::{Result, Settings, Suite, TestRunner};

const COMMAND_NOT_FOUND: i32 = 127;

impl TestRunner {
    /// Why `commit` may not follow `base`, if there is a reason.
    pub fn test_candidate(&self, settings: &Settings, commit: &CommitId, base: &CommitId) -> Result<Option<String>> {
        let changed = changed(&*settings.jobs.git, base, commit)?;
        for suite in settings.suite.iter().chain(settings.checks_for(&changed)) {
            if let Some(why) = self.objection(settings, suite, commit, Some(base))? {
                return Ok(Some(why));
            }
        }
        Ok(None)
    }

    /// How `base` fails a command that any change would have to pass, if it does.
    pub fn test_base(&self, settings: &Settings, base: &CommitId) -> Result<Option<String>> {
        let checks = settings.checks.iter().filter(|check| check.paths.is_empty()).map(|check| &check.suite);
        for suite in settings.quick_suite.iter().chain(checks).chain(&settings.suite) {
            if let Some(why) = self.objection(settings, suite, base, None)? {
                return Ok(Some(why));
            }
        }
        Ok(None)
    }

    /// In one line, how `base` fails a command that is not configured yet, if it does.
    pub fn try_command(&self, settings: &Settings, suite: &Suite, base: &CommitId) -> Result<Option<String>> {
        let run = self.run(settings, suite, base, &Variant::default())?;
        let command = &suite.command;
        Ok(match run.exit {
            Some(COMMAND_NOT_FOUND) => Some(format!("`{command}` is not installed")),
            Some(0) if !suite.reports_tests() || run.has_a_pass() => None,
            Some(0) => Some(format!("`{command}` has no test that passes")),
            _ => Some(run.summary.lines().next().unwrap_or_default().trim_end_matches(':').to_owned()),
        })
    }

    /// How `base` fails a command that `commit` fails too, among those that the change `since` calls for.
    pub fn shared_failure(
        &self,
        settings: &Settings,
        base: &CommitId,
        since: &CommitId,
        commit: &CommitId,
    ) -> Result<Option<String>> {
        let changed = changed(&*settings.jobs.git, since, commit)?;
        for suite in settings.suite.iter().chain(settings.checks_for(&changed)) {
            if let Some(why) = self.objection(settings, suite, base, None)?
                && self.objection(settings, suite, commit, None)?.is_some()
            {
                return Ok(Some(why));
            }
        }
        Ok(None)
    }

    fn objection(
        &self,
        settings: &Settings,
        suite: &Suite,
        commit: &CommitId,
        base: Option<&CommitId>,
    ) -> Result<Option<String>> {
        let run = self.run(settings, suite, commit, &Variant::default())?;
        // A new project has no tests yet, which pytest counts as a failure.
        if base.is_none() && run.cases.as_ref().is_some_and(BTreeMap::is_empty) {
            return Ok(None);
        }
        let is_doubtful = run.cases.is_some() && (run.failures().count() > 0 || !run.has_a_pass());
        let base = base.filter(|_| is_doubtful).map(|base| self.run(settings, suite, base, &Variant::default()));
        let base = base.transpose()?;
        let mut failures = name(results::failures(settings, suite, &run, base.as_ref(), &Sources::default()));
        if failures.is_empty() && !run.has_a_pass() && base.is_some_and(|base| base.has_a_pass()) {
            failures.push(Finding::fail(suite.gate, "no test passed, so nothing is verified"));
        }
        Ok(failures.into_iter().map(|finding| finding.message).reduce(|all, next| all + "\n" + &next))
    }
}
