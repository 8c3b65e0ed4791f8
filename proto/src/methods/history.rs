//! Reading the log.

use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Counts, Event};

/// Read one page of the log
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Events {
    /// Only events after this `seq`.
    pub since: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventPage {
    pub events: Vec<Event>,
    /// The `seq` of the newest event in the log. Ask again until a page reaches it.
    pub latest: u64,
}

/// Stream the log, first what is there and then what is added; the result is the subscription's id
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsSubscribe {
    /// Only events after this `seq`.
    pub since: u64,
}

/// Derive the state from the log, with no effects
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Replay {
    /// A file of `devrag events` output [default: this repository's log]
    pub file: Option<PathBuf>,
    /// Stop after this event
    #[arg(long, value_name = "SEQ")]
    pub until: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Replayed {
    /// The last event that was applied.
    pub seq: u64,
    pub counts: Counts,
    /// SHA-256 over every task.
    pub digest: String,
}
