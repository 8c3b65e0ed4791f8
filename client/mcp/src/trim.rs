//! Replies without what would only cost the agent context: nulls, empty values and bookkeeping.

use devrag_proto::floor_char_boundary;
use serde_json::Value;

const BOOKKEEPING: [&str; 12] = [
    "seq",
    "schema_version",
    "created_at",
    "updated_at",
    "started_at",
    "active_millis",
    "digest",
    "cursor",
    "slot",
    "commits",
    "proposal",
    "role",
];
/// The others repeat what the task's own fields say.
const TOLD_EVENTS: [&str; 6] =
    ["task_commented", "task_steered", "attempt_failed", "attempt_finished", "finding_accepted", "task_transitioned"];
const NEWEST_EVENTS: usize = 30;
/// Of any one text, such as a diff.
const TEXT_BYTES: usize = 48 << 10;

pub fn trimmed(mut reply: Value) -> Value {
    if let Some(Value::Array(events)) = reply.get_mut("changelog") {
        events.retain(|event| TOLD_EVENTS.iter().any(|kind| event["type"] == *kind) && says_something(event));
        events.drain(..events.len().saturating_sub(NEWEST_EVENTS));
        for event in events.iter_mut().filter_map(Value::as_object_mut) {
            event.retain(|name, _| !["task", "time", "usage", "from", "commit", "lease"].contains(&name.as_str()));
        }
    }
    // An empty list of tasks is itself the answer.
    match &mut reply {
        Value::Object(members) => {
            members.retain(|name, value| is_kept(name, value) || value.is_array() || value.is_boolean())
        }
        other => prune(other),
    }
    reply
}

fn says_something(event: &Value) -> bool {
    ["text", "reason", "message"].iter().any(|name| event[name].is_string())
}

fn is_kept(name: &str, value: &mut Value) -> bool {
    prune(value);
    let is_empty = match value {
        Value::Null => true,
        Value::Bool(flag) => !*flag && !["success", "verified", "passes", "failed_before"].contains(&name),
        Value::Number(number) => number.as_u64() == Some(0) && name != "priority",
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    };
    !is_empty && !BOOKKEEPING.contains(&name)
}

fn prune(value: &mut Value) {
    match value {
        Value::Object(members) => members.retain(|name, value| is_kept(name, value)),
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::String(text) if text.len() > TEXT_BYTES => {
            let end = floor_char_boundary(text, TEXT_BYTES);
            text.replace_range(end.., "\n[cut here; the devrag command shows all]");
        }
        _ => {}
    }
}
