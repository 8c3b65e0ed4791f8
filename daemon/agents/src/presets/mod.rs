//! The agent programs that devrag knows. A preset is data, and a reader of the program's event stream.

mod agent;
mod claude;
mod codex;
mod gemini;
mod reset;
#[cfg(test)]
mod tests;
mod trouble;

use std::io;
use std::path::Path;

use devrag_engine::AgentEnd;
use devrag_proto::trouble::{Signs, Trouble};
use devrag_proto::{Env, Role};
use serde_json::Value;

pub(crate) use self::agent::PresetAgent;
use self::trouble::Saying;
use crate::stream::Adapter;

pub const PRESETS: [&Preset; 3] = [&claude::PRESET, &codex::PRESET, &gemini::PRESET];

pub struct Preset {
    /// Also the program's name.
    pub name: &'static str,
    /// Shell command lines. What varies comes in the environment, so a user can copy one and change it.
    worker: &'static str,
    manager: &'static str,
    /// Sets the variables that they use.
    pub hook_up: fn(&Wiring, Env) -> io::Result<Env>,
    pub adapter: Adapter,
    /// Exit codes that name a trouble at the provider, for when its stream does not.
    exit_codes: &'static [(i32, Trouble)],
    pub reports_dollars: bool,
    /// What its sandbox needs on the `PATH`.
    pub needs: &'static [&'static str],
    /// The project's instruction file that it reads by itself.
    pub reads: Option<&'static str>,
    /// Empty files that its sandbox leaves in the worktree.
    pub litter: &'static [&'static str],
}

/// How an agent reaches the daemon: its sandbox forbids the socket, but its MCP servers run outside that.
pub struct Wiring<'a> {
    pub role: Role,
    pub mcp_program: &'a Path,
    /// They say everything, because the programs filter an MCP server's environment.
    pub mcp_args: Vec<String>,
    /// For files that last as long as the attempt.
    pub scratch: &'a Path,
}

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.into_iter().find(|preset| preset.name == name.trim())
    }

    pub fn command(&self, role: Role) -> &'static str {
        if role == Role::Manager { self.manager } else { self.worker }
    }

    pub(crate) fn trouble_by_exit_code(&self, code: i32, message: &str) -> Option<AgentEnd> {
        let (_, trouble) = self.exit_codes.iter().find(|(known, _)| *known == code)?;
        trouble.saying(message)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A tool call, such as `Bash cargo test`.
fn action(tool: &Value, input: &Value) -> String {
    let subject =
        ["command", "file_path", "pattern", "dir_path", "outcome"].iter().find_map(|name| input[name].as_str());
    format!("{} {}", text(tool), subject.unwrap_or_default())
}
