//! Codex CLI.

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

// A login shell would reset the PATH, and with it the project's tools and virtualenv.
pub const PRESET: Preset = Preset {
    name: "codex",
    worker: r#"codex exec --json -s workspace-write -c allow_login_shell=false -c 'approval_policy="never"' -c "$DEVRAG_MCP_CONFIG""#,
    manager: r#"codex exec --json -s read-only -c 'approval_policy="never"' -c "$DEVRAG_MCP_CONFIG""#,
    configure,
    variables_from_files: |_| Env::default(),
    adapter: read_line,
    exit_codes: &[],
    reports_dollars: false,
    needs: &["bwrap"],
    reads: Some("AGENTS.md"),
    litter: &[],
};

const SIGNS: Signs = &[
    // These also come as the reason for a "stream disconnected".
    (Trouble::Other, &["context window", "request too large", "incomplete response", "flagged", "usage polic"]),
    (Trouble::SpendCap, &["spend cap", "spend limit", "hard limit"]),
    (Trouble::Limit(None), &["usage limit"]),
    (Trouble::NoCredit, &["plan and billing", "insufficient_quota", "exceeded your current quota"]),
    (Trouble::NoCredit, &["out of credits", "credit limit"]),
    (Trouble::NoModel, &["model_not_found", "do not have access to it", "does not have access to model"]),
    (Trouble::NoModel, &["model is not supported", "must be verified"]),
    (Trouble::NotCovered, &["with your chatgpt plan", "deactivated"]),
    (Trouble::BadKey, &["sign in again", "could not be refreshed", "missing environment variable"]),
    (Trouble::Throttle, &["rate limit"]),
    (Trouble::Outage, &["high demand", "at capacity", "overloaded", "stream disconnected", "request timed out"]),
    (Trouble::Outage, &["connection failed", "error sending request", "error while reading the server response"]),
];

fn configure(setup: &McpSetup, env: Env) -> io::Result<Env> {
    // TOML, in which a JSON string or list of strings means the same.
    let (command, args) = (json!(setup.mcp_program), json!(setup.attempt.mcp_args));
    let server = format!(r#"{{command={command},args={args},default_tools_approval_mode="approve",required=true}}"#);
    Ok(env.with("DEVRAG_MCP_CONFIG", format!("mcp_servers.devrag={server}")))
}

fn read_line(line: &[u8], stream: &mut StreamState) {
    let event: Value = serde_json::from_slice(line).unwrap_or_default();
    let item = &event["item"];
    if text(&event["type"]).starts_with("item.") {
        stream.open_trouble = None;
    }
    match (text(&event["type"]), text(&item["type"])) {
        ("item.completed", "agent_message") => {
            stream.text = text(&item["text"]).to_owned();
            stream.activity = stream.text.clone();
        }
        (_, "command_execution") => stream.activity = text(&item["command"]).to_owned(),
        (_, "file_change") => stream.activity = format!("edit {}", text(&item["changes"][0]["path"])),
        (_, "mcp_tool_call") => stream.activity = action(&item["tool"], &item["arguments"]),
        // It goes on retrying, and without a network it never gives up.
        ("error", _) => {
            stream.activity = text(&event["message"]).to_owned();
            stream.open_trouble = match trouble(&stream.activity) {
                Trouble::Other => None,
                trouble => Some(end_for(trouble, &stream.activity)),
            };
        }
        ("turn.completed", _) => {
            let [input_tokens, output_tokens] = ["input_tokens", "output_tokens"].map(|it| count(&event["usage"][it]));
            stream.usage += Usage { cost_usd: None, input_tokens, output_tokens };
            stream.result = Some(AgentEnd::bare(AttemptEnd::Done, stream.text.clone()));
        }
        ("turn.failed", _) => {
            let message = text(&event["error"]["message"]);
            stream.result = Some(end_for(trouble(message), message));
        }
        _ => {}
    }
}

fn trouble(message: &str) -> Trouble {
    match Trouble::from_signs(SIGNS, message).or_else(|| Trouble::from_http_status(http_status(message)?)) {
        Some(Trouble::Limit(_)) => Trouble::Limit(reset::in_text(message, "try again at ", &ZonedDateTime::now())),
        trouble => trouble.unwrap_or(Trouble::Other),
    }
}

fn http_status(message: &str) -> Option<u64> {
    let (_, rest) = message.split_once("unexpected status ").or_else(|| message.split_once("last status: "))?;
    rest.get(..3)?.parse().ok()
}
