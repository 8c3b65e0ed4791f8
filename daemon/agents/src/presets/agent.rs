//! A preset in one role, with the user's changes to its command line.

use std::io;
use std::path::Path;
use std::time::Duration;

use devrag_engine::AgentEnd;
use devrag_process::{Cancel, Ending, Excerpt, Program, find_program};
use devrag_proto::trouble::Trouble;
use devrag_proto::{AttemptEnd, Env, Error, ErrorKind, Result, Role, Usage};

use super::events::end_for;
use super::preset::{McpSetup, Preset};
use crate::agent::{Abilities, Agent, AgentSpec, AttemptInputs, MCP_PROGRAM, companion};
use crate::stream::StreamState;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct PresetAgent {
    preset: &'static Preset,
    rights: Role,
    /// For the shell. The model is `$DEVRAG_MODEL` in it.
    command: String,
}

impl PresetAgent {
    pub fn new(preset: &'static Preset, spec: &AgentSpec) -> Self {
        let mut command = spec.line.as_deref().unwrap_or(preset.command(spec.rights)).to_owned();
        if spec.model.is_some() {
            command += r#" --model "$DEVRAG_MODEL""#;
        }
        Self { preset, rights: spec.rights, command: spec.with_args(&command) }
    }
}

impl Agent for PresetAgent {
    fn describe(&self) -> String {
        self.command.clone()
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            has_tools: true,
            takes_instructions: true,
            reads: self.preset.reads,
            lacks_dollars: !self.preset.reports_dollars,
            needs_result: true,
            litter: self.preset.litter,
            ..Abilities::default()
        }
    }

    fn check_installed(&self, env: &Env) -> Result<()> {
        let name = self.preset.name;
        if self.command.split(' ').next() == Some(name) && find_program(env, name).is_none() {
            return Err(not_on_the_path(name, "install it, and log in"));
        }
        companion(MCP_PROGRAM, env).map(drop)
    }

    /// Only a worker has a sandbox.
    fn examine(&self, env: &Env, _lock: &Path) -> Result<Option<String>> {
        let Preset { name, needs, .. } = self.preset;
        if self.rights == Role::Manager {
            return Ok(None);
        }
        if let Some(program) = needs.iter().find(|program| find_program(env, program).is_none()) {
            let package = if *program == "bwrap" { "bubblewrap" } else { program };
            return Err(not_on_the_path(
                program,
                &format!("the sandbox of {name} needs it: install the package {package}"),
            ));
        }
        // It may be installed and forbidden, as in many containers.
        let probe =
            Program::new(["bwrap", "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true"], "/", env.clone());
        let why = match probe.output(PROBE_TIMEOUT, &Cancel::default(), None) {
            Ok(output) if output.code == Some(0) => return Ok(None),
            Ok(output) => Excerpt::of(&output.stderr).to_string(),
            Err(error) => error.to_string(),
        };
        let message = format!("bubblewrap cannot make a sandbox: {why}");
        Err(ErrorKind::AgentNotConfiguredError.because(message).hint("allow unprivileged user namespaces"))
    }

    fn variables_from_files(&self, env: &Env) -> Env {
        (self.preset.variables_from_files)(env)
    }

    fn program(&self, inputs: AttemptInputs, env: Env) -> io::Result<Program> {
        let mcp_program = &companion(MCP_PROGRAM, &env).map_err(io::Error::other)?;
        let env = (self.preset.configure)(&McpSetup { role: self.rights, mcp_program, attempt: &inputs }, env)?;
        Ok(Program { input: inputs.prompt.into(), ..Program::shell(&self.command, inputs.checkout, env) })
    }

    fn read_line(&self, line: &[u8], stream: &mut StreamState) {
        (self.preset.adapter)(line, stream);
    }

    fn after_exit(&self, ending: &Ending, stream: &mut StreamState, printed: &Excerpt) {
        stream.result = unreported_trouble(self.preset, ending, stream, printed).or(stream.result.take());
    }
}

fn not_on_the_path(program: &str, hint: &str) -> Error {
    ErrorKind::AgentNotConfiguredError.because(format!("{program} is not on the PATH")).hint(hint)
}

/// Trouble at the provider that no result names: the program ran out of time retrying, or only its exit code tells.
fn unreported_trouble(preset: &Preset, ending: &Ending, state: &StreamState, printed: &Excerpt) -> Option<AgentEnd> {
    match (ending, &state.result) {
        (Ending::TimedOut(_) | Ending::Stalled(_), None) => state.open_trouble.clone(),
        (Ending::Exited(code), None) => preset.trouble_by_exit_code(*code, &printed.to_string()).or_else(|| {
            // Such as a bad flag or a malformed settings file, which the next attempt would meet too.
            let never_began = *code != 0 && state.activity.is_empty() && state.usage == Usage::default();
            never_began.then(|| end_for(Trouble::NoStart, &printed.to_string()))
        }),
        (Ending::Exited(code), Some(result)) if result.end == AttemptEnd::Failed => {
            preset.trouble_by_exit_code(*code, result.message.as_deref().unwrap_or_default())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trouble_after(program: &str, lines: &[&str], ending: Ending) -> Option<AttemptEnd> {
        let (preset, mut state) = (Preset::named(program).unwrap(), StreamState::default());
        for line in lines {
            (preset.adapter)(line.as_bytes(), &mut state);
        }
        unreported_trouble(preset, &ending, &state, &Excerpt::default()).map(|outcome| outcome.end)
    }

    #[test]
    fn time_that_runs_out_during_an_outage_is_not_the_tasks_failure() {
        let codex = r#"{"type":"error","message":"Reconnecting... waiting for network (Connection failed)"}"#;
        let claude = r#"{"type":"system","subtype":"api_retry","attempt":1,"error_status":null}"#;
        let timed_out = || Ending::TimedOut(Duration::from_secs(1));
        for (program, retry, progress) in
            [("codex", codex, r#"{"type":"item.started"}"#), ("claude", claude, r#"{"type":"assistant"}"#)]
        {
            assert_eq!(trouble_after(program, &[retry], timed_out()), Some(AttemptEnd::Limit), "{program}");
            assert_eq!(trouble_after(program, &[retry, progress], timed_out()), None, "{program}");
        }
    }

    #[test]
    fn geminis_exit_code_tells_what_its_stream_does_not() {
        let vague = r#"{"type":"result","status":"error","error":{"message":"[API Error: <html>]"}}"#;
        assert_eq!(trouble_after("gemini", &[vague], Ending::Exited(502 % 256)), Some(AttemptEnd::Limit));
        assert_eq!(trouble_after("gemini", &[vague], Ending::Exited(400 % 256)), None);
        assert_eq!(trouble_after("gemini", &[], Ending::Exited(41)), Some(AttemptEnd::Denied));
    }

    #[test]
    fn a_program_that_fails_before_it_has_begun_is_not_the_tasks_failure() {
        for program in ["claude", "codex", "gemini"] {
            assert_eq!(trouble_after(program, &[], Ending::Exited(1)), Some(AttemptEnd::Denied), "{program}");
        }
        let working = r#"{"type":"tool_use","tool_name":"read_file"}"#;
        assert_eq!(trouble_after("gemini", &[working], Ending::Exited(1)), None);
    }
}
