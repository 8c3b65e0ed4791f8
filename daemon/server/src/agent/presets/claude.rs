//! Claude Code.

use std::io;

use devrag_proto::{AttemptEnd, Env, Usage};
use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::{Hookup, Preset, Trouble, action, count, mentions, reset, text};
use crate::agent::{Heard, Outcome};

// Without `--setting-sources user` it would run the worktree's own hooks, which a worker can edit.
pub const PRESET: Preset = Preset {
    name: "claude",
    worker: r#"claude -p --output-format stream-json --verbose --setting-sources user --strict-mcp-config --mcp-config "$DEVRAG_MCP_CONFIG" --permission-mode acceptEdits --tools Read,Glob,Grep,Edit,Write,Bash --allowedTools Bash,mcp__devrag --settings '{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}'"#,
    manager: r#"claude -p --output-format stream-json --verbose --setting-sources user --strict-mcp-config --mcp-config "$DEVRAG_MCP_CONFIG" --permission-mode dontAsk --tools Read,Glob,Grep --allowedTools mcp__devrag"#,
    hook_up,
    adapter: hear,
    reports_dollars: true,
    needs: &["bwrap", "socat"],
    reads: None,
    litter: &[],
};

/// It may refresh a login at the first refusal.
const REFUSALS_BELIEVED: u64 = 3;

fn hook_up(hookup: &Hookup, env: Env) -> io::Result<Env> {
    let server = json!({"command": hookup.mcp_program, "args": hookup.mcp_args});
    Ok(env.with("DEVRAG_MCP_CONFIG", json!({"mcpServers": {"devrag": server}})))
}

fn hear(line: &[u8], heard: &mut Heard) {
    let event: Value = serde_json::from_slice(line).unwrap_or_default();
    match (text(&event["type"]), text(&event["subtype"])) {
        ("assistant", _) => {
            // It has got past whatever it was retrying.
            heard.result.take_if(|_| event["error"].is_null());
            for block in event["message"]["content"].as_array().into_iter().flatten() {
                match text(&block["type"]) {
                    "text" => heard.activity = text(&block["text"]).to_owned(),
                    "tool_use" => heard.activity = action(&block["name"], &block["input"]),
                    _ => {}
                }
            }
        }
        ("system", "api_retry") => {
            heard.activity = format!("retrying after {}", text(&event["error"]));
            if event["error_status"] == 401 && count(&event["attempt"]) >= REFUSALS_BELIEVED {
                heard.result = Trouble::BadKey.saying("HTTP 401");
            }
        }
        // `overageStatus` is "rejected" also while all is well.
        ("rate_limit_event", _)
            if event["rate_limit_info"]["status"] == "rejected"
                && event["rate_limit_info"]["isUsingOverage"] != true =>
        {
            heard.resets_in = reset::at_epoch(count(&event["rate_limit_info"]["resetsAt"]), &ZonedDateTime::now());
            heard.result = Trouble::Limit(heard.resets_in).saying("the plan's window is used up");
        }
        ("result", _) => {
            let (usage, message) = (&event["usage"], text(&event["result"]));
            let read = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
            heard.usage = Usage {
                cost_usd: event["total_cost_usd"].as_f64().filter(|dollars| *dollars >= 0.0),
                input_tokens: read.iter().map(|name| count(&usage[name])).fold(0, u64::saturating_add),
                output_tokens: count(&usage["output_tokens"]),
            };
            // A failure, too, has the subtype "success".
            heard.result = match event["is_error"] == true || event["subtype"] != "success" {
                true => {
                    trouble(&event, heard).saying(if message.is_empty() { text(&event["subtype"]) } else { message })
                }
                false => Some(Outcome::bare(AttemptEnd::Done, message.to_owned())),
            };
        }
        _ => {}
    }
}

fn trouble(result: &Value, heard: &Heard) -> Trouble {
    let message = text(&result["result"]);
    let reset = heard.resets_in.or_else(|| reset::in_text(message, "resets ", &ZonedDateTime::now()));
    match count(&result["api_error_status"]) {
        _ if mentions(message, &["credit balance"]) => Trouble::NoCredit,
        401 | 403 => Trouble::BadKey,
        0 | 429 if reset.is_some() => Trouble::Limit(reset),
        429 if mentions(message, &["usage limit", "hit your"]) => Trouble::Limit(None),
        429 | 529 => Trouble::Throttle,
        _ if mentions(message, &["/login", "invalid api key"]) => Trouble::BadKey,
        _ => Trouble::Other,
    }
}
