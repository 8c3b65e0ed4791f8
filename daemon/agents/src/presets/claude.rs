//! Claude Code.

use std::io;

use devrag_engine::AgentEnd;
use devrag_proto::trouble::{Signs, Trouble};
use devrag_proto::{AttemptEnd, Env, Usage};
use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::events::{action, count, end_for, text};
use super::preset::{McpSetup, Preset};
use super::reset;
use crate::stream::StreamState;

// Without `--setting-sources user` it would run the worktree's own hooks, which a worker can edit.
pub const PRESET: Preset = Preset {
    name: "claude",
    worker: r#"claude -p --output-format stream-json --verbose --setting-sources user --strict-mcp-config --mcp-config "$DEVRAG_MCP_CONFIG" --permission-mode acceptEdits --tools Read,Glob,Grep,Edit,Write,Bash --allowedTools Bash,mcp__devrag --settings '{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}'"#,
    manager: r#"claude -p --output-format stream-json --verbose --setting-sources user --strict-mcp-config --mcp-config "$DEVRAG_MCP_CONFIG" --permission-mode dontAsk --tools Read,Glob,Grep --allowedTools mcp__devrag"#,
    configure,
    variables_from_files: |_| Env::default(),
    adapter: read_line,
    exit_codes: &[],
    reports_dollars: true,
    needs: &["bwrap", "socat"],
    reads: None,
    litter: &[],
};

const SIGNS: Signs = &[
    (Trouble::Other, &["prompt is too long", "conversation too long", "context window", "usage policy"]),
    (Trouble::Throttle, &["not your usage limit"]),
    (Trouble::NoCredit, &["credit balance", "out of usage", "out of extra usage"]),
    (Trouble::SpendCap, &["spend limit", "spend cap", "api usage limits", "usage limit is set to"]),
    (Trouble::NotCovered, &["disabled organization", "organization has been disabled", "organization has disabled"]),
    (Trouble::NotCovered, &["disabled by your admin", "account is on hold", "not allowed for this organization"]),
    (Trouble::NotCovered, &["seat type", "usage credits required", "requires usage credits"]),
    (Trouble::NoModel, &["issue with the selected model", "not available with the claude", "access to the model"]),
    (Trouble::Limit(None), &["usage limit", "hit your"]),
    (Trouble::Outage, &["overloaded", "high load", "unable to connect", "request timed out"]),
    (Trouble::BadKey, &["/login", "invalid api key", "failed to authenticate", "oauth token"]),
];

/// It may refresh a login at the first refusal.
const REFUSALS_BELIEVED: u64 = 3;

fn configure(setup: &McpSetup, env: Env) -> io::Result<Env> {
    let server = json!({"command": setup.mcp_program, "args": setup.attempt.mcp_args});
    Ok(env.with("DEVRAG_MCP_CONFIG", json!({"mcpServers": {"devrag": server}})))
}

fn read_line(line: &[u8], stream: &mut StreamState) {
    let event: Value = serde_json::from_slice(line).unwrap_or_default();
    match (text(&event["type"]), text(&event["subtype"])) {
        ("assistant", _) => {
            // It has got past whatever it was retrying.
            if event["error"].is_null() {
                stream.result = None;
            }
            // This is the only steady mark of a failed connection, which has no status and many wordings.
            stream.open_trouble = match text(&event["error"]) {
                "server_error" => Some(end_for(Trouble::Outage, text(&event["message"]["content"][0]["text"]))),
                _ => None,
            };
            // Each block of a message repeats its usage. The result has the true total, if it ever comes.
            if stream.counted_message != text(&event["message"]["id"]) {
                stream.counted_message = text(&event["message"]["id"]).to_owned();
                stream.usage += tokens(&event["message"]["usage"]);
            }
            for block in event["message"]["content"].as_array().into_iter().flatten() {
                match text(&block["type"]) {
                    "text" => stream.activity = text(&block["text"]).to_owned(),
                    "tool_use" => stream.activity = action(&block["name"], &block["input"]),
                    _ => {}
                }
            }
        }
        ("system", "api_retry") => {
            stream.activity = format!("retrying after {}", text(&event["error"]));
            let trouble = Trouble::from_http_status(count(&event["error_status"])).unwrap_or(Trouble::Outage);
            stream.open_trouble = Some(end_for(trouble, &stream.activity));
            if event["error_status"] == 401 && count(&event["attempt"]) >= REFUSALS_BELIEVED {
                stream.result = Some(end_for(Trouble::BadKey, "HTTP 401"));
            }
        }
        // `overageStatus` is "rejected" also while all is well.
        ("rate_limit_event", _)
            if event["rate_limit_info"]["status"] == "rejected"
                && event["rate_limit_info"]["isUsingOverage"] != true =>
        {
            stream.resets_in = reset::at_epoch(count(&event["rate_limit_info"]["resetsAt"]), &ZonedDateTime::now());
            stream.result = Some(end_for(Trouble::Limit(stream.resets_in), "the plan's window is used up"));
        }
        ("result", _) => {
            let message = text(&event["result"]);
            let cost_usd = event["total_cost_usd"].as_f64().filter(|dollars| *dollars >= 0.0);
            stream.usage = Usage { cost_usd, ..tokens(&event["usage"]) };
            // A failure, too, has the subtype "success".
            stream.result = match event["is_error"] == true || event["subtype"] != "success" {
                true => Some(end_for(
                    trouble(&event, stream),
                    if message.is_empty() { text(&event["subtype"]) } else { message },
                )),
                false => Some(AgentEnd::bare(AttemptEnd::Done, message.to_owned())),
            };
        }
        _ => {}
    }
}

fn tokens(usage: &Value) -> Usage {
    let read = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    Usage {
        cost_usd: None,
        input_tokens: read.iter().map(|name| count(&usage[name])).fold(0, u64::saturating_add),
        output_tokens: count(&usage["output_tokens"]),
    }
}

fn trouble(result: &Value, stream: &StreamState) -> Trouble {
    let (message, status) = (text(&result["result"]), count(&result["api_error_status"]));
    let reset = stream.resets_in.or_else(|| reset::in_text(message, "resets ", &ZonedDateTime::now()));
    match Trouble::from_signs(SIGNS, message).or(Trouble::from_http_status(status)) {
        Some(Trouble::Other) => Trouble::Other,
        // A subscriber who has run out of paid extra usage can still wait for the plan's window.
        _ if reset.is_some() && matches!(status, 0 | 429) => Trouble::Limit(reset),
        Some(trouble) => trouble,
        None if status == 0 && stream.open_trouble.is_some() => Trouble::Outage,
        None => Trouble::Other,
    }
}
