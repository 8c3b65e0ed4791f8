//! What the gates found. Evidence belongs to the commit that it names.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommitId, Exit};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub commit: CommitId,
    /// The commit that it was compared with.
    pub base: CommitId,
    #[serde(flatten)]
    pub stage: Stage,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// For the reviewer. They leave the verdict alone, and need no acceptance.
    #[serde(default)]
    pub notes: Vec<Note>,
    pub tests: Tests,
    /// The tests that the worker has named for each criterion.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proof: Vec<Proof>,
    /// At red: the new tests, and how each fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub red_tests: Vec<RedTest>,
    /// Set once a challenger's tests have been run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub challenge: Option<Challenge>,
    /// Once it has landed in a batch: the later commit that the full suite ran on, in place of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch_head: Option<CommitId>,
}

impl Evidence {
    /// Before anything has been found or run.
    pub fn empty(commit: CommitId, base: CommitId, stage: Stage) -> Self {
        let (findings, notes, tests, proof) = Default::default();
        Self {
            commit,
            base,
            stage,
            verdict: Verdict::Pass,
            findings,
            notes,
            tests,
            proof,
            red_tests: Vec::new(),
            challenge: None,
            batch_head: None,
        }
    }

    pub fn flags(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Flag)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RedTest {
    pub name: String,
    /// Null for one that passes already.
    pub failure: Option<String>,
}

/// What a change is judged as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "stage", rename_all = "snake_case")]
pub enum Stage {
    Work,
    /// New tests, which must fail.
    Red,
    /// The work that makes the tests of `red` pass, and leaves them as they are.
    Green {
        red: CommitId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Pass,
    /// It may be honest, but a manager or human must accept each finding.
    Flagged,
    Fail,
}

impl Verdict {
    pub fn exit(self) -> Exit {
        match self {
            Self::Pass => Exit::Success,
            Self::Flagged => Exit::NeedsHuman,
            Self::Fail => Exit::Blocked,
        }
    }

    pub fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.severity).max() {
            None => Self::Pass,
            Some(Severity::Flag) => Self::Flagged,
            Some(Severity::Fail) => Self::Fail,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Such as `harness-1`; what a flagged finding is accepted by.
    pub name: String,
    pub gate: Gate,
    pub severity: Severity,
    /// What is wrong, and what to do.
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The id of the rule that found it, unless a test run did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// It is the same for the same flag on the same lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    /// From 1.
    pub criterion: usize,
    pub test: String,
    /// On the base's code. Null where that is not known.
    pub failed_before: Option<bool>,
    /// Null where the suite gives only an exit code.
    pub passes: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Challenge {
    /// How many tests the challenger wrote.
    pub written: usize,
    pub failed: usize,
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let result = match (self.failed_before, self.passes) {
            (_, None) => "exists; the suite gives no result for each test",
            (_, Some(false)) => "does not pass",
            (Some(true), _) => "failed before, passes now",
            (Some(false), _) => "passes now, and passed before too",
            (None, _) => "passes now; it was not tried on the base",
        };
        write!(f, "criterion {}: {} {result}", self.criterion, self.test)
    }
}

impl fmt::Display for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = if self.written == 1 { "test" } else { "tests" };
        write!(f, "a challenger that was not shown the work wrote {} {tests}, and {} failed", self.written, self.failed)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_place(f, &self.file, self.line)?;
        f.write_str(&self.message)
    }
}

fn write_place(f: &mut fmt::Formatter<'_>, file: &Option<String>, line: Option<u32>) -> fmt::Result {
    match (file, line) {
        (Some(file), Some(line)) => write!(f, "{file}:{line}: "),
        (Some(file), None) => write!(f, "{file}: "),
        (None, _) => Ok(()),
    }
}

impl Finding {
    pub fn fail(gate: Gate, message: impl Into<String>) -> Self {
        Self {
            name: gate.to_string(),
            gate,
            severity: Severity::Fail,
            message: message.into(),
            file: None,
            line: None,
            rule: None,
            digest: None,
        }
    }

    pub fn flag(gate: Gate, message: impl Into<String>) -> Self {
        Self { severity: Severity::Flag, ..Self::fail(gate, message) }
    }

    pub fn at(self, file: &str, line: impl Into<Option<u32>>) -> Self {
        Self { file: Some(file.to_owned()), line: line.into(), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] ", self.name)?;
        write_place(f, &self.file, self.line)?;
        f.write_str(&self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Flag,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Gate {
    /// There is a change, and it holds no conflict markers.
    Change,
    Tests,
    /// The tests ran on this checkout, and could start at all.
    Environment,
    /// New tests fail before the work.
    Red,
    /// The approved tests of a TDD task are unchanged.
    Frozen,
    TestIntegrity,
    Harness,
    StubPassability,
    SpecialCasing,
    Scope,
    /// One of the configured checks.
    Check,
    HeldOut,
    /// The tests show the change.
    Untested,
    /// There are no stubs, silenced errors or leftovers.
    Shortcut,
    /// The tests that are named for a criterion pass.
    Proof,
    Challenge,
}

/// How much is known about the tests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tests {
    pub basis: Basis,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// They failed, and passed when tried again.
    pub flaky: Vec<String>,
    /// Only `test.quick_command` was run. The full suite runs in the merge queue.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quick: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// No tests were run, so nothing is verified.
    #[default]
    None,
    /// Only the test command's exit code is known.
    ExitCode,
    /// There is a result for each test.
    PerTest,
}

impl fmt::Display for Tests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { basis, passed, failed, skipped, flaky, quick } = self;
        if *quick {
            f.write_str("of the quick command, ")?;
        }
        match basis {
            Basis::None => f.write_str("no tests were run"),
            Basis::ExitCode if !flaky.is_empty() => {
                f.write_str("the tests failed, and passed when they were run again")
            }
            Basis::ExitCode => f.write_str("only the exit code of the tests is known, which is weaker evidence"),
            Basis::PerTest if flaky.is_empty() => write!(f, "{passed} passed, {failed} failed, {skipped} skipped"),
            Basis::PerTest => {
                write!(f, "{passed} passed, {failed} failed, {skipped} skipped; flaky: {}", flaky.join(", "))
            }
        }
    }
}
