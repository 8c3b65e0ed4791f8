//! All that the gates are told. They read no config of their own.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use devrag_jobs::JobSettings;
use devrag_proto::TaskId;
use devrag_proto::methods::TestPurpose;
use globset::{Glob, GlobSet};

use crate::path_globs::PathGlobs;
use crate::report::spellings;
use crate::suite::{Elsewhere, Suite};

#[derive(Clone, Debug)]
pub struct Settings {
    pub jobs: JobSettings,
    /// Where the commands run, if not here.
    pub elsewhere: Option<Arc<dyn Elsewhere>>,
    /// The folder for the gates' checkouts and results.
    pub home: PathBuf,
    pub suite: Option<Suite>,
    /// What a submit runs in its place, if that shows all that the gates need.
    pub quick_suite: Option<Suite>,
    /// Further commands that must pass.
    pub checks: Vec<Check>,
    /// The tests that may fail if they also fail on the base.
    pub known_failures: GlobSet,
    /// How many test runs may go at once.
    pub concurrency: usize,
    /// How long the experiments on one change may take in all.
    pub experiment_time: Duration,
    /// Whether a failure counts only if it comes again.
    pub with_retries: bool,
    /// What `status` says the test runs are for.
    pub purpose: TestPurpose,
    pub task: Option<TaskId>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub suite: Suite,
    /// The files whose change calls for it; with none, any.
    pub paths: PathGlobs,
}

/// Patterns of test names, which are no paths: `*` matches anything.
pub fn test_names(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        // The name of a test with parameters has brackets, and is meant as it stands.
        for pattern in [pattern.clone(), globset::escape(pattern), format!("{}/**", pattern.trim_end_matches('/'))] {
            set.add(Glob::new(pattern.trim_start_matches("./"))?);
        }
    }
    set.build()
}

impl Settings {
    pub(crate) fn environment_digest(&self) -> crate::Result<String> {
        Ok(self.jobs.environment_digest()? + &self.elsewhere.as_ref().map(|it| it.identity()).unwrap_or_default())
    }

    pub(crate) fn checks_for(&self, changed: &[String]) -> impl Iterator<Item = &Suite> {
        let is_called_for = |check: &&Check| changed.iter().any(|path| check.paths.matches(path));
        self.checks.iter().filter(is_called_for).map(|check| &check.suite)
    }

    pub(crate) fn is_known_failure(&self, name: &str, leaf: &str) -> bool {
        spellings(name, leaf).iter().any(|spelling| self.known_failures.is_match(spelling))
    }
}
