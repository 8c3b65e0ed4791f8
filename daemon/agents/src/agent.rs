//! What every kind of agent can do, and which kind a setting names.

use std::io;
use std::path::{Path, PathBuf};

use devrag_process::{Ending, Excerpt, Program, find_program};
use devrag_proto::agent::{BuiltinSettings, Earlier};
use devrag_proto::{Env, ErrorKind, Result, Role};

use crate::stream::StreamState;

/// Each is a process under the guard, whose stdout tells of its activity, its usage and its end.
pub trait Agent {
    /// For `doctor`.
    fn describe(&self) -> String;

    fn abilities(&self) -> Abilities;

    /// What is known to be missing without running anything.
    fn check_installed(&self, _env: &Env) -> Result<()> {
        Ok(())
    }

    /// Tries what it depends on, and says what it has found. `lock` is for the guard.
    fn examine(&self, _env: &Env, _lock: &Path) -> Result<Option<String>> {
        Ok(None)
    }

    /// What it gets besides `env`, from a file of the user's. There may be secrets among these.
    fn variables_from_files(&self, _env: &Env) -> Env {
        Env::default()
    }

    fn program(&self, inputs: AttemptInputs, env: Env) -> io::Result<Program>;

    fn read_line(&self, line: &[u8], stream: &mut StreamState);

    /// Gives the stream a result that only the process's end shows.
    fn after_exit(&self, _ending: &Ending, _stream: &mut StreamState, _printed: &Excerpt) {}
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    /// It reports, and gives devrag's commands, as tools. Otherwise it has a last line and a shell.
    pub has_tools: bool,
    /// The project's instruction files go into its prompt, less the one that it `reads` by itself.
    pub takes_instructions: bool,
    pub reads: Option<&'static str>,
    pub lacks_dollars: bool,
    /// Before each call to its model, it asks for corrections and whether the budget allows that.
    pub asks_each_turn: bool,
    /// It records a transcript, from which a later attempt can go on.
    pub records: bool,
    /// Its stream ends with a result, so one that does not was cut off.
    pub needs_result: bool,
    /// Its stdout is for the daemon alone, and its stderr is the log.
    pub logs_to_stderr: bool,
    /// It has a deadline for all that it waits for, so silence is no stall.
    pub bounds_its_waits: bool,
    /// Empty files that its sandbox leaves in the checkout.
    pub litter: &'static [&'static str],
}

/// What an agent is given for one attempt.
pub struct AttemptInputs<'a> {
    pub prompt: String,
    pub checkout: &'a Path,
    /// For devrag's MCP server. It cannot rely on variables, since agent programs filter an MCP server's environment.
    pub mcp_args: Vec<String>,
    /// For files that last as long as the attempt.
    pub scratch: &'a Path,
    /// What a worker's commands may write to, where devrag confines them.
    pub writable: Vec<PathBuf>,
    pub earlier: Earlier,
}

/// An agent as the config gives it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct AgentSpec {
    /// A preset's, a peer's such as `openai:MODEL`, or else a shell command.
    pub name: String,
    /// A manager's cannot write.
    pub rights: Role,
    pub model: Option<String>,
    /// Shell words that are added to its command line.
    pub args: Option<String>,
    /// Takes the place of a preset's own command line.
    pub line: Option<String>,
    pub builtin: BuiltinSettings,
    pub is_confined: bool,
}

impl AgentSpec {
    pub(crate) fn with_args(&self, command: &str) -> String {
        self.args.as_ref().map_or_else(|| command.to_owned(), |args| format!("{command} {args}"))
    }
}

/// The program of this name that was installed with this one.
pub fn companion(name: &str, env: &Env) -> Result<PathBuf> {
    let sibling = std::env::current_exe().ok().map(|daemon| daemon.with_file_name(name)).filter(|path| path.is_file());
    let missing = || ErrorKind::AgentNotConfiguredError.because(format!("{name} is not installed beside devragd"));
    sibling.or_else(|| find_program(env, name)).ok_or_else(missing)
}

pub const AGENT_PROGRAM: &str = "devrag-agent";
pub(crate) const MCP_PROGRAM: &str = "devrag-mcp";
