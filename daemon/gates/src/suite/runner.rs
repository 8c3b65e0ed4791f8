//! Reusing, retrying and limiting test runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devrag_git::{GitError, Head};
use devrag_jobs::JobError;
use devrag_proto::methods::TestRun;
use devrag_proto::{CommitId, Time};
use sha2::{Digest, Sha256};

use super::job::TestJob;
use super::run::{Run, Variant};
use crate::pool::Pool;
use crate::report::{Case, Outcome};
use crate::{Result, Settings, Suite};

/// Added to a checkout's number for `DEVRAG_SLOT`, so that a test run and a worker never pick the same port.
const FIRST_SLOT: usize = 100;
/// A result also depends on what no digest covers, such as the system's libraries and the date.
const RESULT_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// How often a test must fail for that to count; and once its suite has been seen to be flaky.
const TRIES: u32 = 3;
const TRIES_WHEN_FLAKY: u32 = 7;

/// One repository's test checkouts.
#[derive(Debug, Default)]
pub struct TestRunner {
    pool: Pool,
}

impl TestRunner {
    /// A tree that has passed in this environment is not tested again. A failure is not remembered: its cause may lie
    /// outside the tree.
    pub(crate) fn run(&self, settings: &Settings, suite: &Suite, commit: &CommitId, variant: &Variant) -> Result<Run> {
        let tree = settings.jobs.git.tree_of(commit)?;
        let mut inputs = Sha256::new_with_prefix(
            serde_json::json!([tree.as_str(), suite, settings.environment_digest()?, variant]).to_string(),
        );
        for (path, content) in &variant.overlay {
            inputs.update(serde_json::json!([path, content.as_ref().map(|content| content.is_executable)]).to_string());
            inputs.update(Sha256::digest(content.as_ref().map_or(&[][..], |content| &content.bytes)));
        }
        let key = format!("{:x}", inputs.finalize());
        let file = settings.home.join("results").join(&key);
        let is_lasting = |run: &Run| match variant.time_limit {
            Some(_) => !run.time.is_zero(),
            None if variant.should_fail => run.cases.is_some() && run.has_ended(),
            None => has_passed(settings, suite, run),
        };
        let remembered = || {
            let text = fs::read(&file).ok().filter(|_| !has_expired(&file))?;
            serde_json::from_slice(&text).ok().filter(is_lasting)
        };
        if let Some(run) = remembered() {
            return Ok(run);
        }
        let command = settings.jobs.secrets.mask(&suite.command).into_owned();
        let shown = TestRun {
            purpose: settings.purpose,
            task: settings.task,
            commit: commit.clone(),
            command,
            started_at: Time::default(),
        };
        let seat = self.pool.take(settings.concurrency, &key, shown, &settings.jobs.cancel)?;
        if let Some(run) = remembered() {
            return Ok(run);
        }

        let once = || run_once(settings, suite, commit, variant, seat.number);
        let mut run = once()?;
        if settings.with_retries && !variant.should_fail {
            run = retry(settings, suite, run, once)?;
        }
        if is_lasting(&run) {
            // What it printed is of no more use, unless a finding quotes it.
            let mut kept = run.clone();
            if variant.time_limit.is_none() {
                kept.summary = format!("`{}` ran earlier on this tree", suite.command);
            }
            remember(&file, &serde_json::json!(kept).to_string());
        }
        Ok(run)
    }

    pub fn under_way(&self) -> Vec<TestRun> {
        self.pool.under_way()
    }
}

/// The results in `home` that are too old to be used, or older than `age`.
pub fn old_results(home: &Path, age: Duration) -> Vec<PathBuf> {
    let mut files = devrag_git::disk::entries(&home.join("results")).unwrap_or_default();
    files.retain(|file| is_older(file, age.min(RESULT_LIFETIME)));
    files
}

fn has_passed(settings: &Settings, suite: &Suite, run: &Run) -> bool {
    run.is_complete(suite) && run.failures().all(|(name, case)| settings.is_known_failure(name, &case.leaf))
}

/// Runs the suite again for as long as a failure may be a flake.
fn retry(settings: &Settings, suite: &Suite, mut run: Run, again: impl Fn() -> Result<Run>) -> Result<Run> {
    let is_unexpected = |(name, case): (&String, &Case)| {
        case.outcome == Outcome::Failed && !settings.is_known_failure(name, &case.leaf)
    };
    let may_be_flaky = |run: &Run| match run.exit {
        None => false,
        Some(_) if suite.reports_tests() => run.cases().any(is_unexpected),
        Some(code) => code != 0,
    };
    let seen_flaky = settings.home.join(format!("results/flaky-{:x}", Sha256::digest(&suite.command)));
    let mut tries_left = if has_expired(&seen_flaky) { TRIES } else { TRIES_WHEN_FLAKY } - 1;
    while tries_left > 0 && may_be_flaky(&run) {
        tries_left -= 1;
        let next = again()?;
        run = if suite.reports_tests() { run.with_retry(next) } else { Run { is_flaky: next.exit == Some(0), ..next } };
        if has_passed(settings, suite, &run) {
            remember(&seen_flaky, "seen");
        }
    }
    Ok(run)
}

/// On a full disk the result still stands, and is only not remembered.
fn remember(file: &Path, text: &str) {
    _ = fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| fs::write(file, text));
}

fn has_expired(result: &Path) -> bool {
    is_older(result, RESULT_LIFETIME)
}

fn is_older(file: &Path, limit: Duration) -> bool {
    let age = file.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
    age.is_none_or(|age| age > limit)
}

fn run_once(settings: &Settings, suite: &Suite, commit: &CommitId, variant: &Variant, number: usize) -> Result<Run> {
    let job = TestJob {
        suite: suite.clone(),
        commit: commit.clone(),
        variant: variant.clone(),
        overlay: variant.overlay.clone(),
        excuses_failures: !settings.known_failures.is_empty(),
        slot: FIRST_SLOT + number,
    };
    let ran = match &settings.elsewhere {
        Some(elsewhere) => elsewhere.run(&settings.jobs, &job).map(|run| run.masked(&settings.jobs.secrets)),
        None => job.run(&settings.jobs, &settings.home.join(number.to_string()), &Head::detached(commit)),
    };
    match ran {
        // Either may be the commit's doing.
        Err(failure @ (JobError::Setup(_) | JobError::Git(GitError::SubmoduleCommitMissing { .. }))) => {
            Ok(Run { summary: settings.jobs.secrets.mask(&failure.to_string()).into_owned(), ..Run::default() })
        }
        ran => ran,
    }
}
