//! A test command, and how it reports.

use devrag_proto::Gate;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suite {
    pub command: String,
    pub format: Format,
    /// Globs of the JUnit files that it writes into the checkout, in place of `$DEVRAG_JUNIT`.
    pub reports: Vec<String>,
    /// The gate that its failures are put down to.
    #[serde(skip, default = "tests_gate")]
    pub gate: Gate,
}

fn tests_gate() -> Gate {
    Gate::Tests
}

impl Suite {
    pub fn new(command: impl Into<String>, format: Format) -> Self {
        Self { command: command.into(), format, reports: Vec::new(), gate: Gate::Tests }
    }

    pub(crate) fn reports_tests(&self) -> bool {
        self.format != Format::ExitCode
    }
}

/// How a command reports its tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    ExitCode,
    Junit,
    Libtest,
    GoJson,
}
