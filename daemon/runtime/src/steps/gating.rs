//! What the gates are told, and what they say of the base.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use devrag_gates::{Check, PathGlobs, Settings, Suite, test_names};
use devrag_jobs::Content;
use devrag_process::files;
use devrag_proto::methods::TestPurpose;
use devrag_proto::{CommitId, Gate, TaskId};

use super::executing;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

const HELD_OUT_BYTES: usize = 64 << 20;
/// `init` waits for it.
const PROPOSED_CHECK_TIMEOUT: Duration = Duration::from_secs(180);
const WAYS_PAST_A_RED_BASE: &str = "If it passes for you: tests run in a clean checkout, without your ignored files. \
    Have worktree.setup make what is missing, or list it in .worktreeinclude; or correct test.command.\n\
    If not: fix it, list the tests in test.known_failures, or let the work fix it with `run --allow-red-base`.";

pub fn gates(context: &RepoContext, purpose: TestPurpose, task: Option<TaskId>) -> Result<Settings> {
    let tests = &context.settings.tests;
    let bad = |key: String, why: &dyn ToString| RuntimeError::Setting { key, why: why.to_string() };
    let mut checks = Vec::new();
    for check in &tests.checks {
        let name = &check.name;
        let command = check.command.as_ref().ok_or_else(|| bad(format!("check.{name}.command"), &"it is not set"))?;
        let paths = PathGlobs::new(&check.paths).map_err(|error| bad(format!("check.{name}.paths"), &error))?;
        checks.push(Check { suite: Suite { gate: Gate::Check, ..Suite::new(command, check.format) }, paths });
    }
    let is_quick_enough = tests.suite.is_some() && matches!(purpose, TestPurpose::Base | TestPurpose::Gates);
    Ok(Settings {
        jobs: context.jobs(),
        elsewhere: executing::executor(context, |executor| executor.runs_tests)?
            .map(|executor| Arc::new(executor) as _),
        home: context.places.gates(),
        suite: tests.suite.clone(),
        quick_suite: tests.quick_suite.clone().filter(|_| is_quick_enough),
        checks,
        known_failures: test_names(&tests.known_failures).map_err(|error| bad("test.known_failures".into(), &error))?,
        concurrency: tests.concurrency,
        experiment_time: tests.experiment_time,
        with_retries: true,
        purpose,
        task,
    })
}

/// How this commit of the base fails, if it does.
pub(crate) fn test_base(context: &RepoContext, commit: &CommitId) -> Result<Option<String>> {
    let objection = context.repo.tests.test_base(&gates(context, TestPurpose::Base, None)?, commit)?;
    Ok(objection.map(|why| red_base(context, &why)))
}

/// In one line, why `base` does not pass a command that `init` would propose as a check.
pub fn try_check(context: &RepoContext, suite: &Suite, base: &CommitId) -> Result<Option<String>> {
    let mut settings = Settings { with_retries: false, ..gates(context, TestPurpose::Base, None)? };
    settings.jobs.timeout = settings.jobs.timeout.min(PROPOSED_CHECK_TIMEOUT);
    Ok(context.repo.tests.try_command(&settings, suite, base)?)
}

/// A commit that has failed a test command or a check.
pub(crate) struct Failure<'a> {
    pub commit: &'a CommitId,
    /// Where its change begins.
    pub since: &'a CommitId,
    /// The quick command ran in place of the suite.
    pub was_quick: bool,
}

/// How `base` fails the same command, if it does. No task can be blamed for that.
pub(crate) fn shared_failure(context: &RepoContext, base: &CommitId, failure: &Failure) -> Result<Option<String>> {
    let Failure { commit, since, was_quick } = *failure;
    let mut settings = gates(context, TestPurpose::Base, None)?;
    if was_quick {
        settings.suite = settings.quick_suite.take();
    }
    Ok(context.repo.tests.shared_failure(&settings, base, since, commit)?.map(|why| red_base(context, &why)))
}

fn red_base(context: &RepoContext, why: &str) -> String {
    format!("{} does not pass as it is:\n{why}\n{WAYS_PAST_A_RED_BASE}", context.base)
}

/// Says so where code that an agent wrote could write anywhere.
pub fn confinement_warning(context: &RepoContext) -> Option<String> {
    let warning = "this kernel has no Landlock (Linux 5.19 or later), so tests and set-up run unconfined";
    let are_here = !context.settings.executor.as_ref().is_some_and(|it| it.runs_tests && it.runs_agents);
    (are_here && context.settings.tests.writable.is_some() && !devrag_process::can_confine())
        .then(|| warning.to_owned())
}

/// The files of `test.held_out`. A folder in it that is named for a task holds that task's alone.
pub fn held_out(context: &RepoContext, task: Option<TaskId>) -> Result<Vec<(String, Content)>> {
    let Some(root) = context.settings.tests.held_out.as_deref().map(|dir| context.expand(dir)) else {
        return Ok(Vec::new());
    };
    let (mut found, mut bytes) = (Vec::new(), 0);
    let mut pending = vec![(root.clone(), PathBuf::new())];
    while let Some((dir, place)) = pending.pop() {
        for entry in fs::read_dir(&dir).map_err(files::failure(&dir))? {
            let entry = entry.map_err(files::failure(&dir))?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            match name.parse::<TaskId>().ok().filter(|_| dir == root && name.starts_with("T-")) {
                Some(owner) => pending.extend((Some(owner) == task).then(|| (path, PathBuf::new()))),
                None if name == ".git" => {}
                None if entry.file_type().is_ok_and(|kind| kind.is_dir()) => pending.push((path, place.join(name))),
                None => {
                    bytes += path.metadata().map_err(files::failure(&path))?.len() as usize;
                    if bytes > HELD_OUT_BYTES {
                        return Err(RuntimeError::HeldOutTooLarge(HELD_OUT_BYTES));
                    }
                    found.push((
                        place.join(name).display().to_string(),
                        Content::read(&path).map_err(files::failure(&path))?,
                    ));
                }
            }
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}
