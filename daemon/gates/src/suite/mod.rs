//! Running a test command on one commit, in a checkout that no agent works in.

mod execution;
mod instrument;
mod junit_files;

use std::fs;
use std::path::Path;
use std::time::Duration;

use devrag_git::{GitError, Head};
use devrag_jobs::{JobError, Workspace};
use devrag_proto::methods::TestRun;
use devrag_proto::{CommitId, Time};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::pool::Pool;
use crate::report::{Case, Cases, Outcome};
use crate::{Result, Settings, Suite};

/// Added to a checkout's number for `DEVRAG_SLOT`, so that a test run and a worker never pick the same port.
const FIRST_SLOT: usize = 100;
/// A result also depends on what no digest covers, such as the system's libraries and the date.
const RESULT_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// How often a test must fail for that to count; and once its suite has been seen to be flaky.
const TRIES: u32 = 3;
const TRIES_WHEN_FLAKY: u32 = 7;
/// From this exit code on, a shell means that the command could not start, or that a signal ended it.
const FIRST_ABNORMAL_EXIT: i32 = 126;

/// One repository's test checkouts.
#[derive(Debug, Default)]
pub struct TestRunner {
    pool: Pool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Run {
    /// `None` where it timed out, or set-up failed.
    pub exit: Option<i32>,
    /// The command, how it ended, and what it printed.
    pub account: String,
    /// `None` where there is no report.
    pub cases: Option<Cases>,
    /// With only an exit code: it failed, and then passed.
    #[serde(default)]
    pub is_flaky: bool,
    /// Of the command, without set-up.
    #[serde(default)]
    pub time: Duration,
    /// Failed tests have no part in the exit code.
    #[serde(default)]
    pub exit_is_of_others: bool,
    /// What confinement has refused it, which may be why it failed.
    #[serde(skip)]
    pub denial: Option<String>,
}

/// What is run, beside the commit and the command.
#[derive(Clone, Default, Serialize)]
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
}

/// Files by their path, each with its content or with `None` to remove it.
pub type Overlay = Vec<(String, Option<Vec<u8>>)>;

impl Run {
    pub fn cases(&self) -> impl Iterator<Item = (&String, &Case)> {
        self.cases.iter().flatten()
    }

    pub fn case(&self, name: &str) -> Option<&Case> {
        self.cases.as_ref()?.get(name)
    }

    pub fn failures(&self) -> impl Iterator<Item = (&String, &Case)> {
        self.cases().filter(|(_, case)| case.failed())
    }

    pub fn has_a_pass(&self) -> bool {
        self.cases().any(|(_, case)| case.passed())
    }

    /// Whether the command ran to its own end. Mocha's exit code is its number of failures.
    pub fn has_ended(&self) -> bool {
        self.exit.is_some_and(|code| code < FIRST_ABNORMAL_EXIT || code as usize <= self.failures().count())
    }

    /// Whether it ended well, or as its failed tests explain.
    pub fn is_complete(&self, suite: &Suite) -> bool {
        let failures_explain_it = self.has_ended() && self.failures().count() > 0 && !self.exit_is_of_others;
        let is_explained = self.exit == Some(0) || failures_explain_it;
        is_explained && (self.cases.is_some() || !suite.reports_tests())
    }

    fn is_sound(&self, settings: &Settings, suite: &Suite) -> bool {
        self.is_complete(suite) && self.failures().all(|(name, case)| settings.is_known_failure(name, &case.leaf))
    }

    /// A test that passed in only one of the two is flaky.
    fn with_retry(self, mut second: Self) -> Self {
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

impl TestRunner {
    /// A tree that has passed in this environment is not tested again. A failure is not remembered: its cause may lie
    /// outside the tree.
    pub(crate) fn run(&self, settings: &Settings, suite: &Suite, commit: &CommitId, variant: &Variant) -> Result<Run> {
        let tree = settings.jobs.git.tree_of(commit)?;
        let mut inputs = Sha256::new_with_prefix(
            serde_json::json!([tree.as_str(), suite, settings.jobs.environment_digest()?, variant]).to_string(),
        );
        for (path, content) in &variant.overlay {
            inputs.update(
                [&Sha256::digest(path)[..], &Sha256::digest(content.as_deref().unwrap_or(b"\0removed"))].concat(),
            );
        }
        let key = format!("{:x}", inputs.finalize());
        let file = settings.home.join("results").join(&key);
        let is_lasting = |run: &Run| match variant.time_limit {
            Some(_) => !run.time.is_zero(),
            None if variant.should_fail => run.cases.is_some() && run.has_ended(),
            None => run.is_sound(settings, suite),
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
                kept.account = format!("`{}` ran earlier on this tree", suite.command);
            }
            remember(&file, &serde_json::json!(kept).to_string());
        }
        Ok(run)
    }

    pub fn under_way(&self) -> Vec<TestRun> {
        self.pool.under_way()
    }

    /// Deletes the results that are too old to be used.
    pub fn prune_results(&self, settings: &Settings) {
        for file in devrag_git::disk::entries(&settings.home.join("results")).unwrap_or_default() {
            if has_expired(&file) {
                _ = fs::remove_file(file);
            }
        }
    }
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
        if run.is_sound(settings, suite) {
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
    let age = result.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
    age.is_none_or(|age| age > RESULT_LIFETIME)
}

fn run_once(settings: &Settings, suite: &Suite, commit: &CommitId, variant: &Variant, number: usize) -> Result<Run> {
    let mut workspace = Workspace::at(&settings.jobs, &settings.home.join(number.to_string()), FIRST_SLOT + number);
    match workspace.prepare(commit) {
        // Either may be the commit's doing.
        Err(failure @ (JobError::Setup(_) | JobError::Git(GitError::SubmoduleCommitMissing { .. }))) => {
            return Ok(Run { account: failure.to_string(), ..Run::default() });
        }
        other => other?,
    }
    workspace.lay_over(&variant.overlay)?;
    let run = execution::execute(settings, suite, &workspace, variant);
    if !variant.overlay.is_empty() {
        // Held-out tests must not lie about.
        workspace.reset(&settings.jobs.git.tree_of(commit)?, &Head::detached(commit))?;
    }
    run
}
