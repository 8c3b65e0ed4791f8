//! What the daemon tells the process that exports a run's spans, one to a line.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The argument that makes `devrag-agent` that process.
pub const EXPORT_SPANS: &str = "export-spans";

#[derive(Debug, Serialize, Deserialize)]
pub enum SpanNews {
    Started { id: u64, parent: Option<u64>, name: String, time: SystemTime },
    Ended { id: u64, time: SystemTime, attributes: Vec<(String, Value)>, failed: bool },
}
