//! What has happened, for someone who was away.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::run::Attention;
use crate::{Age, CommitId, Counts, Run, TaskId, Time, Title, Usage};

/// Show what has merged, what it cost, and what needs you
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Report {
    /// How far back, such as 12h or 7d [default: to the start of the latest run]
    #[arg(long, value_name = "AGE")]
    pub since: Option<Age>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reported {
    /// Null where it covers all time, as there has been no run.
    pub since: Option<Time>,
    /// In the order that they landed in.
    pub merged: Vec<MergedTask>,
    /// The first 50 things that wait for a human.
    pub attention: Vec<Attention>,
    /// Of all agents in that time, whether or not their work landed.
    pub usage: Usage,
    /// How the dollars in `usage` grew, in at most 200 steps.
    pub spending: Vec<Spent>,
    pub counts: Counts,
    /// The active run, or else the last one.
    pub run: Option<Run>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    pub time: Time,
    /// The sum up to then.
    pub cost_usd: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MergedTask {
    pub id: TaskId,
    pub title: Title,
    pub commit: CommitId,
    pub merged_at: Time,
    pub verified: bool,
    /// It has been reverted since.
    pub reverted: bool,
    /// Its worker's.
    pub summary: Option<String>,
    /// The launches of a worker that it took, less those that were cut short.
    pub attempts: u32,
    pub usage: Usage,
    pub accepted: Vec<AcceptedFinding>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AcceptedFinding {
    /// With its name and place.
    pub finding: String,
    pub actor: String,
    pub reason: String,
}
