//! Gemini CLI.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{fs, io};

use devrag_engine::AgentEnd;
use devrag_proto::trouble::{Signs, Trouble};
use devrag_proto::{AttemptEnd, Env, Role};
use serde_json::{Map, Value, json};

use super::events::{action, count, end_for, text};
use super::preset::{McpSetup, Preset};
use super::reset;
use crate::stream::StreamState;

// Headless, `--approval-mode plan` is not read-only, and `auto_edit` hangs on a write that the sandbox denies.
pub const PRESET: Preset = Preset {
    name: "gemini",
    worker: "gemini --skip-trust -o stream-json --allowed-mcp-server-names devrag --approval-mode yolo",
    manager: r#"gemini --skip-trust -o stream-json --allowed-mcp-server-names devrag --approval-mode default --policy "$DEVRAG_POLICY""#,
    configure,
    variables_from_files: users_variables,
    adapter: read_line,
    exit_codes: EXIT_CODES,
    reports_dollars: false,
    needs: &["bwrap"],
    reads: Some("GEMINI.md"),
    litter: &[".gitignore", ".geminiignore"],
};

const SIGNS: Signs = &[
    (Trouble::Other, &["input token count", "context window"]),
    (Trouble::SpendCap, &["spending cap", "spend cap"]),
    (Trouble::NoCredit, &["credits are depleted", "enable billing", "billing account"]),
    // A quota of 0 is how a free key is refused a paid model.
    (Trouble::NoModel, &["limit: 0", "not found for api version", "no longer available", "entity was not found"]),
    (Trouble::NoModel, &["model not found", "does not have access to it"]),
    (Trouble::NotCovered, &["location is not supported", "not eligible", "valid license", "has not been used in"]),
    (Trouble::NotCovered, &["does not have permission", "has been suspended"]),
    (Trouble::Limit(None), &["daily quota", "exhausted your"]),
    // Its ordinary throttle speaks of billing too.
    (Trouble::Throttle, &["retry in", "exceeded your current quota"]),
    (Trouble::BadKey, &["unauthenticated", "authentication", "api key", "permission_denied", "default credentials"]),
    (Trouble::Outage, &["overloaded", "high demand", "no capacity", "currently unavailable", "internal error"]),
    (Trouble::Outage, &["deadline expired", "fetch failed", "econnreset", "econnrefused", "etimedout", "enotfound"]),
    (Trouble::Outage, &["eai_again", "socket hang up", "premature close", "error: terminated"]),
    (Trouble::Throttle, &["resource_exhausted", "resource has been exhausted", "request a quota increase"]),
];

/// Its messages leave out the HTTP status, but it exits with that modulo 256. A failed login has no event at all.
const EXIT_CODES: &[(i32, Trouble)] = &[
    (41, Trouble::BadKey),
    (401 % 256, Trouble::BadKey),
    (403 % 256, Trouble::NotCovered),
    (429 % 256, Trouble::Throttle),
    (500 % 256, Trouble::Outage),
    (502 % 256, Trouble::Outage),
    (503 % 256, Trouble::Outage),
    (504 % 256, Trouble::Outage),
];

const SETTINGS: &str = "settings.json";
const READ_ONLY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search", "mcp_devrag_*"]
decision = "allow"
priority = 950
"#;

/// It has no flag for an MCP server, and ignores system settings that root does not own. So it gets a home whose
/// entries are links to the user's, but for a copy of the settings with ours added.
fn configure(setup: &McpSetup, env: Env) -> io::Result<Env> {
    let (home, policy) = (setup.attempt.scratch.join(".gemini"), setup.attempt.scratch.join("policy.toml"));
    let users = users_home(&env).join(".gemini");
    fs::create_dir(&home)?;
    for entry in fs::read_dir(&users).into_iter().flatten().flatten().filter(|entry| entry.file_name() != SETTINGS) {
        symlink(entry.path(), home.join(entry.file_name()))?;
    }
    let unusable = |why: String| io::Error::other(format!("{}: {why}", users.join(SETTINGS).display()));
    let text = match fs::read_to_string(users.join(SETTINGS)) {
        Ok(text) => text,
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        Err(error) => return Err(unusable(error.to_string())),
    };
    let parsed = jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default());
    let settings: Option<Map<String, Value>> = parsed.map_err(|error| unusable(error.to_string()))?;
    let mut settings = Value::from(settings.unwrap_or_default());
    settings["mcpServers"] =
        json!({"devrag": {"command": setup.mcp_program, "args": setup.attempt.mcp_args, "trust": true}});
    set(&mut settings, &["security", "toolSandboxing"], setup.role == Role::Worker);
    let env = ignore_the_checkouts_config(&mut settings, env);
    fs::write(home.join(SETTINGS), settings.to_string())?;
    fs::write(&policy, READ_ONLY)?;
    Ok(env.with("GEMINI_CLI_HOME", setup.attempt.scratch.display()).with("DEVRAG_POLICY", policy.display()))
}

/// A worker can write `.gemini/settings.json`, `.gemini/.env` and `.env`, and each can run code outside the sandbox.
/// No flag turns them off, and an untrusted folder gets no MCP server, so this relies on the order of Gemini's startup.
/// `tests/agents` checks it against the real program.
fn ignore_the_checkouts_config(settings: &mut Value, env: Env) -> Env {
    // Its check of the login would load the `.env` files again, after `--skip-trust` has taken effect.
    set(settings, &["security", "auth", "useExternal"], true);
    // Even an untrusted `.env` may set the key and the cloud project.
    set(settings, &["advanced", "ignoreLocalEnv"], true);
    // It loads settings before it reads `--skip-trust`. Until then, this overrides whatever the user trusts.
    env.with("GEMINI_CLI_TRUST_WORKSPACE", false)
}

/// Untrusted, Gemini skips the user's own `.env` too, which is where many keep their key.
fn users_variables(env: &Env) -> Env {
    let home = users_home(env);
    let text = fs::read_to_string(home.join(".gemini/.env")).or_else(|_| fs::read_to_string(home.join(".env")));
    let text = text.unwrap_or_default();
    // The last line for a name counts.
    Env(text.lines().filter_map(assignment).map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

fn users_home(env: &Env) -> PathBuf {
    env.dir("GEMINI_CLI_HOME").or(env.dir("HOME")).unwrap_or_default()
}

/// A line of a `.env` file. A value that spans lines is not supported.
pub fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim_start_matches('\u{feff}').trim().trim_start_matches("export ").split_once('=')?;
    let (name, value) = (name.trim(), value.trim());
    // No program can be started with a NUL in its environment.
    if name.is_empty() || value.contains('\0') || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return None;
    }
    match value.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) => Some((name, value[1..].split_once(quote)?.0)),
        _ => Some((name, value.split('#').next()?.trim_end())),
    }
}

fn set(settings: &mut Value, path: &[&str], value: bool) {
    let mut entry = settings;
    for key in path {
        if !entry.is_object() {
            *entry = json!({});
        }
        entry = &mut entry[key];
    }
    *entry = value.into();
}

fn read_line(line: &[u8], stream: &mut StreamState) {
    let event: Value = serde_json::from_slice(line).unwrap_or_default();
    match text(&event["type"]) {
        "message" if event["role"] == "assistant" => {
            stream.text += text(&event["content"]);
            stream.activity = text(&event["content"]).to_owned();
        }
        "tool_use" => {
            (stream.text, stream.activity) = (String::new(), action(&event["tool_name"], &event["parameters"]))
        }
        "result" => {
            stream.usage.input_tokens = count(&event["stats"]["input_tokens"]);
            stream.usage.output_tokens = count(&event["stats"]["output_tokens"]);
            let message = text(&event["error"]["message"]);
            stream.result = match text(&event["status"]) {
                "success" => Some(AgentEnd::bare(AttemptEnd::Done, stream.text.clone())),
                _ => Some(end_for(trouble(message), message)),
            };
        }
        _ => {}
    }
}

fn trouble(message: &str) -> Trouble {
    match reset::after(message, "reset after ") {
        Some(wait) => Trouble::Limit(Some(wait)),
        None => Trouble::from_signs(SIGNS, message).unwrap_or(Trouble::Other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_an_env_file_are_read() {
        for line in ["KEY=a=b", "export KEY = a=b # mine", "KEY=\"a=b\" # mine", " KEY='a=b'"] {
            assert_eq!(assignment(line), Some(("KEY", "a=b")), "{line}");
        }
        for line in ["", "# KEY=a", "=a", "KEY=\"unclosed", "KEY=a\0"] {
            assert_eq!(assignment(line), None, "{line}");
        }
    }

    #[test]
    fn the_users_trust_is_overridden_and_their_login_kept() {
        let mut settings = json!({"security": {"auth": {"selectedType": "vertex-ai"}}, "advanced": 1});
        let env = ignore_the_checkouts_config(&mut settings, Env::default().with("GEMINI_CLI_TRUST_WORKSPACE", true));
        assert_eq!(env.get("GEMINI_CLI_TRUST_WORKSPACE"), Some("false"));
        assert_eq!(settings["security"]["auth"], json!({"selectedType": "vertex-ai", "useExternal": true}));
        assert_eq!(settings["advanced"], json!({"ignoreLocalEnv": true}));
    }
}
