//! What the built-in agent and its model say to each other.

use devrag_proto::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Code takes more tokens than prose, and a guess that is too high only compacts early.
pub const BYTES_PER_TOKEN: usize = 3;

#[derive(Clone, Debug)]
pub enum Message {
    User(String),
    /// With the results so far of its calls, in their order.
    Model(Reply, Vec<ToolResult>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub usage: Usage,
    /// The provider's own record of the model's thinking, which goes back to it unread.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    /// By the limit on output, or for another reason of the provider's.
    Early(String),
    Filtered(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// A string if the model wrote no valid JSON.
    pub input: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signatures: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub standing: Standing,
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Done,
    Failed,
    /// It may or may not have taken effect.
    Uncertain,
}

#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
    /// A provider can hold the model to this schema.
    pub is_strict: bool,
}

impl Message {
    pub fn bytes(&self) -> usize {
        match self {
            Self::User(text) => text.len(),
            Self::Model(reply, results) => {
                let calls = reply.calls.iter().map(|call| call.name.len() + call.input.to_string().len());
                reply.text.len() + calls.chain(results.iter().map(|result| result.output.len())).sum::<usize>()
            }
        }
    }
}

impl ToolResult {
    pub fn new(standing: Standing, output: impl Into<String>) -> Self {
        Self { standing, output: output.into() }
    }

    /// As the model gets it. Not every API has a flag for errors, or takes an empty text.
    pub fn text(&self) -> String {
        match self.standing {
            Standing::Done if self.output.trim().is_empty() => "(no output)".to_owned(),
            Standing::Done => self.output.clone(),
            Standing::Failed => format!("Error: {}", self.output),
            Standing::Uncertain => format!("Unknown outcome: {}", self.output),
        }
    }
}
