//! What the daemon and `devrag-agent` tell each other: orders on its stdin, and news on its stdout, as JSON lines.
//! The two are installed together, so none of this is a public format.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{AttemptEnd, Env, Usage};

/// The bearer token for an A2A agent.
pub const A2A_TOKEN: &str = "A2A_TOKEN";
/// A shorter value is a dummy, which other variables may have by chance.
const SHORTEST_KEY: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Orders {
    pub peer: Peer,
    pub settings: BuiltinSettings,
    /// `None` only checks that the peer works.
    pub assignment: Option<Assignment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub prompt: String,
    pub may_write: bool,
    /// What its commands may write to; `None` leaves them unconfined.
    pub writable: Option<Vec<PathBuf>>,
    /// The command line of devrag's MCP server.
    pub devrag_mcp: Vec<String>,
    pub earlier: Earlier,
}

/// The attempts that this one continues.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Earlier {
    pub transcript: String,
    /// What the log has of their usage. A crash may have kept some from it.
    pub logged: Usage,
}

/// Who does the thinking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Peer {
    Model(Provider, String),
    /// The path of a transcript.
    Replay(String),
    /// A shell command.
    Acp(String),
    /// A URL.
    A2a(String),
}

impl Peer {
    /// From a setting such as `anthropic:MODEL`.
    pub fn named(name: &str) -> Option<Self> {
        let (kind, rest) = name.trim().split_once(':')?;
        let rest = rest.trim().to_owned();
        Some(match kind {
            "replay" => Self::Replay(rest),
            "acp" => Self::Acp(rest),
            "a2a" => Self::A2a(rest),
            _ => Self::Model(Provider::ALL.into_iter().find(|provider| provider.to_string() == kind)?, rest),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Provider {
    Anthropic,
    Openai,
    OpenaiChat,
    Azure,
    Google,
}

impl Provider {
    pub const ALL: [Self; 5] = [Self::Anthropic, Self::Openai, Self::OpenaiChat, Self::Azure, Self::Google];

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Openai | Self::OpenaiChat => "OPENAI_API_KEY",
            Self::Azure => "AZURE_OPENAI_API_KEY",
            Self::Google => "GEMINI_API_KEY",
        }
    }

    pub fn url_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::Openai | Self::OpenaiChat => "OPENAI_BASE_URL",
            Self::Azure => "AZURE_OPENAI_ENDPOINT",
            Self::Google => "GOOGLE_GEMINI_BASE_URL",
        }
    }

    /// One that it needs and `env` lacks. A Chat Completions server of one's own needs no key.
    pub fn missing_variable(self, env: &Env) -> Option<&'static str> {
        let (has_key, has_url) = (env.get(self.key_variable()).is_some(), env.get(self.url_variable()).is_some());
        match self {
            Self::OpenaiChat if has_url => None,
            _ if !has_key => Some(self.key_variable()),
            Self::Azure if !has_url => Some(self.url_variable()),
            _ => None,
        }
    }
}

/// Removes these variables, and any other that holds one of their values.
pub fn withhold_keys(env: &mut Env, names: &[String]) {
    let keys: Vec<String> = names.iter().filter_map(|name| env.0.remove(name)).collect();
    env.0.retain(|_, value| !keys.iter().any(|key| key.len() >= SHORTEST_KEY && value.contains(key)));
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuiltinSettings {
    pub max_turns: u32,
    pub max_tool_calls: u32,
    pub max_tokens: u64,
    /// How long a peer may be silent.
    pub reply_time: Duration,
    /// The longest that a command may take.
    pub command_time: Duration,
    pub model: ModelSettings,
    pub servers: Vec<McpServer>,
    /// The variables that commands and MCP servers do not get.
    pub keys: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelSettings {
    pub prices: Option<Prices>,
    pub context_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
    pub reasoning: Option<Effort>,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    pub output: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct McpServer {
    pub name: String,
    /// Exactly one of these two must be given.
    pub command: Option<String>,
    pub url: Option<String>,
    pub token_variable: Option<String>,
    pub timeout: Duration,
    /// Globs of the tools that this agent may call.
    pub allowed: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum News {
    Activity(String),
    /// The total so far.
    Usage(Usage),
    Called(FinishedCall),
    Ended(Ending),
}

/// A call to a model or a tool, for the trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishedCall {
    /// `None` for the model.
    pub tool: Option<String>,
    pub took: Duration,
    pub failed: bool,
    pub usage: Option<Usage>,
}

/// How an agent's work ends. What it has reported on the socket takes the place of `Done`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub end: AttemptEnd,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl Ending {
    pub fn new(end: AttemptEnd, message: impl Into<String>) -> Self {
        Self { end, message: message.into(), retry_after: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(AttemptEnd::Failed, message)
    }

    /// Something that only the user can put right.
    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(AttemptEnd::Denied, message)
    }
}
