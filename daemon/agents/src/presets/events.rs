//! What the readers of the programs' JSON events share.

use devrag_engine::AgentEnd;
use devrag_proto::trouble::Trouble;
use serde_json::Value;

use crate::stream::ended;

/// How an attempt ends that meets this trouble.
pub fn end_for(trouble: Trouble, message: &str) -> AgentEnd {
    ended(trouble.ending(message))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A tool call, such as `Bash cargo test`.
pub fn action(tool: &Value, input: &Value) -> String {
    let subject =
        ["command", "file_path", "pattern", "dir_path", "outcome"].iter().find_map(|name| input[name].as_str());
    format!("{} {}", text(tool), subject.unwrap_or_default())
}
