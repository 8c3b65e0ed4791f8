//! What devrag knows of one agent program.

use std::io;
use std::path::Path;

use devrag_engine::AgentEnd;
use devrag_proto::trouble::Trouble;
use devrag_proto::{Env, Role};

use super::events::end_for;
use crate::agent::AttemptInputs;
use crate::stream::Adapter;

pub struct Preset {
    /// Also the program's name.
    pub name: &'static str,
    /// Shell command lines. What varies comes in the environment, so a user can copy one and change it.
    pub(super) worker: &'static str,
    pub(super) manager: &'static str,
    /// Sets the variables that they use.
    pub configure: fn(&McpSetup, Env) -> io::Result<Env>,
    /// What it gets besides the environment.
    pub variables_from_files: fn(&Env) -> Env,
    pub adapter: Adapter,
    /// Exit codes that name a trouble at the provider, for when its stream does not.
    pub(super) exit_codes: &'static [(i32, Trouble)],
    pub reports_dollars: bool,
    /// What its sandbox needs on the `PATH`.
    pub needs: &'static [&'static str],
    /// The project's instruction file that it reads by itself.
    pub reads: Option<&'static str>,
    /// Empty files that its sandbox leaves in the worktree.
    pub litter: &'static [&'static str],
}

/// How an agent reaches the daemon: its sandbox forbids the socket, but its MCP servers run outside that.
pub struct McpSetup<'a> {
    pub role: Role,
    pub mcp_program: &'a Path,
    pub attempt: &'a AttemptInputs<'a>,
}

impl Preset {
    pub fn command(&self, role: Role) -> &'static str {
        if role == Role::Manager { self.manager } else { self.worker }
    }

    pub(crate) fn trouble_by_exit_code(&self, code: i32, message: &str) -> Option<AgentEnd> {
        let (_, trouble) = self.exit_codes.iter().find(|(known, _)| *known == code)?;
        Some(end_for(*trouble, message))
    }
}
