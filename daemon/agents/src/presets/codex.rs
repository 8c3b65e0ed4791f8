//! Codex CLI.

use std::io;

use devrag_engine::AgentEnd;
use devrag_proto::{AttemptEnd, Env, Usage};
use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::{Hookup, Preset, Trouble, action, count, mentions, reset, text};
use crate::stream::StreamState;

// A login shell would reset the PATH, and with it the project's tools and virtualenv.
pub const PRESET: Preset = Preset {
    name: "codex",
    worker: r#"codex exec --json -s workspace-write -c allow_login_shell=false -c 'approval_policy="never"' -c "$DEVRAG_MCP_CONFIG""#,
    manager: r#"codex exec --json -s read-only -c 'approval_policy="never"' -c "$DEVRAG_MCP_CONFIG""#,
    hook_up,
    adapter: read_line,
    reports_dollars: false,
    needs: &["bwrap"],
    reads: Some("AGENTS.md"),
    litter: &[],
};

fn hook_up(hookup: &Hookup, env: Env) -> io::Result<Env> {
    // TOML, in which a JSON string or list of strings means the same.
    let (command, args) = (json!(hookup.mcp_program), json!(hookup.mcp_args));
    let server = format!(r#"{{command={command},args={args},default_tools_approval_mode="approve",required=true}}"#);
    Ok(env.with("DEVRAG_MCP_CONFIG", format!("mcp_servers.devrag={server}")))
}

fn read_line(line: &[u8], stream: &mut StreamState) {
    let event: Value = serde_json::from_slice(line).unwrap_or_default();
    let item = &event["item"];
    match (text(&event["type"]), text(&item["type"])) {
        ("item.completed", "agent_message") => {
            stream.text = text(&item["text"]).to_owned();
            stream.activity = stream.text.clone();
        }
        (_, "command_execution") => stream.activity = text(&item["command"]).to_owned(),
        (_, "file_change") => stream.activity = format!("edit {}", text(&item["changes"][0]["path"])),
        (_, "mcp_tool_call") => stream.activity = action(&item["tool"], &item["arguments"]),
        // It goes on retrying.
        ("error", _) => stream.activity = text(&event["message"]).to_owned(),
        ("turn.completed", _) => {
            let [input_tokens, output_tokens] = ["input_tokens", "output_tokens"].map(|it| count(&event["usage"][it]));
            stream.usage += Usage { cost_usd: None, input_tokens, output_tokens };
            stream.result = Some(AgentEnd::bare(AttemptEnd::Done, stream.text.clone()));
        }
        ("turn.failed", _) => {
            let message = text(&event["error"]["message"]);
            stream.result = trouble(message).saying(message);
        }
        _ => {}
    }
}

fn trouble(message: &str) -> Trouble {
    let says = |signs: &[&str]| mentions(message, signs);
    if says(&["usage limit"]) {
        Trouble::Limit(reset::in_text(message, "try again at ", &ZonedDateTime::now()))
    } else if says(&["plan and billing", "insufficient_quota", "exceeded your current quota", "out of credits"]) {
        Trouble::NoCredit
    } else if says(&["401 unauthorized", "sign in again", "missing environment variable"]) {
        Trouble::BadKey
    } else if says(&["429 too many", "rate limit", "at capacity"]) {
        Trouble::Throttle
    } else {
        Trouble::Other
    }
}
