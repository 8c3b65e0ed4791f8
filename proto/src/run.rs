//! Runs and their attempts.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// 1, 2, 3, …; a run that is continued keeps its number.
    pub number: u32,
    /// The `seq` of its first event.
    pub seq: u64,
    pub workers: u32,
    pub started_at: Time,
    /// The time that it has been active, up to its latest event.
    pub active_millis: u64,
    /// The launches of a worker, less those that met a usage limit or were steered.
    pub attempts: u32,
    /// The merges since it began, whoever approved them.
    pub merged: u32,
    pub usage: Usage,
    /// When the agent's usage limit resets.
    pub limited_until: Option<Time>,
    /// Why it waits for the remote or the forge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outage: Option<String>,
    /// Null while it is active.
    pub end: Option<RunEnd>,
}

/// Why a run is no longer active.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum RunEnd {
    /// Nothing is ready.
    Finished,
    /// By `devrag stop`, Ctrl-C or the daemon's shutdown.
    Stopped,
    /// The daemon died.
    Crashed,
    /// At a usage limit or a budget.
    Paused {
        reason: String,
    },
    /// A task needs a human, and the run was told to pause for that.
    Asked,
    /// Something that a human must fix first, such as a red base.
    Halted {
        reason: String,
    },
    Failed {
        error: Error,
    },
}

impl RunEnd {
    /// Whether the next `devrag run` continues this run, with what it has spent.
    pub fn is_unfinished(&self) -> bool {
        !matches!(self, Self::Finished | Self::Stopped)
    }
}

impl Usage {
    /// `None` if the agents reported nothing.
    pub fn in_words(self) -> Option<String> {
        let Self { cost_usd, input_tokens, output_tokens } = self;
        let tokens =
            (input_tokens > 0 || output_tokens > 0).then(|| format!("{input_tokens} tokens in, {output_tokens} out"));
        cost_usd
            .map(|dollars| format!("${dollars:.2}"))
            .into_iter()
            .chain(tokens)
            .reduce(|all, part| all + ", " + &part)
    }
}

/// What agents reported that they spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Null where no agent reported dollars.
    pub cost_usd: Option<f64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        // Rounded to a billionth, so that ten times 0.1 is 1.
        let sum = |a: f64, b: f64| ((a + b) * 1e9).round() / 1e9;
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(sum);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

/// What an agent is launched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// Drafting the tasks for a goal.
    Plan,
    /// Studying the code for a task that is to be specified.
    Research,
    Spec,
    Work,
    /// Writing a TDD task's tests.
    Red,
    /// Making them pass.
    Green,
    /// Writing more tests for submitted work, without seeing it.
    Challenge,
    Review,
    /// Drawing lessons from a specified task that has landed.
    Synthesize,
}

impl Phase {
    /// The most that a planner's document may have in it.
    pub fn document_bytes(self) -> usize {
        if self == Self::Plan { crate::limits::DOCUMENT_BYTES } else { crate::limits::SPECIFICATION_BYTES }
    }

    /// Its product is a document, and its edits are discarded.
    pub fn is_the_planners(self) -> bool {
        matches!(self, Self::Plan | Self::Research | Self::Spec | Self::Synthesize)
    }

    pub fn agent(self) -> &'static str {
        match self {
            Self::Plan | Self::Research | Self::Spec | Self::Synthesize => "planner",
            Self::Work | Self::Red | Self::Green => "worker",
            Self::Challenge => "challenger",
            Self::Review => "manager",
        }
    }

    /// Whether its agent holds the task.
    pub fn claims(self) -> bool {
        !matches!(self, Self::Challenge | Self::Review | Self::Synthesize)
    }

    /// Its product is the files that it leaves.
    pub fn is_work(self) -> bool {
        matches!(self, Self::Work | Self::Red | Self::Green)
    }
}

/// For a criterion's number, the tests that show it.
pub type ClaimedProof = BTreeMap<String, Vec<String>>;

/// How an agent's process ended: first what it may report, then what may happen to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AttemptEnd {
    Done,
    Blocked,
    NeedsHuman,
    Limit,
    Approve,
    Rework,
    /// Its key, login or account is refused. Waiting will not help, and it costs no attempt.
    Denied,
    /// A non-zero exit, or a report that makes no sense.
    Failed,
    TimedOut,
    Stalled,
    /// The run was stopped, the task was steered or taken away, or the daemon died.
    Interrupted,
}

impl AttemptEnd {
    /// The agent did not get to its end, through no fault of the task's.
    pub fn is_cut_short(self) -> bool {
        matches!(self, Self::Limit | Self::Denied | Self::Interrupted)
    }
}
