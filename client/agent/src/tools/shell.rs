//! A command, under a guard of its own.

use std::time::Duration;

use devrag_process::{Ending, Excerpt, Limits, Program};
use schemars::JsonSchema;
use serde::Deserialize;

use super::checkout::{Checkout, Tool};
use crate::conversation::{Standing, ToolResult};

const DEFAULT_TIME: Duration = Duration::from_secs(120);

/// Run a command in the checkout, with no input. Nothing that it starts outlives it, and nor does `cd`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shell {
    command: String,
    /// By default 120
    timeout_secs: Option<u64>,
}

impl Tool for Shell {
    const NAME: &'static str = "shell";

    fn run(self, checkout: &Checkout) -> Result<ToolResult, String> {
        let Checkout { session, env, writable, command_time, output_bytes } = checkout;
        let timeout =
            self.timeout_secs.filter(|secs| *secs > 0).map_or(DEFAULT_TIME, Duration::from_secs).min(*command_time);
        // Models write for bash.
        let shell = if devrag_process::find_program(env, "bash").is_some() { "bash" } else { "/bin/sh" };
        let program = Program::new([shell, "-c", &self.command], &session.checkout, env.clone());
        let mut output = Excerpt::new(output_bytes / 4, output_bytes * 3 / 4);
        let ran = tempfile::NamedTempFile::new().and_then(|lock| {
            let limits = Limits { timeout, stall: None, cancel: &session.cancel, lock: lock.path() };
            Program { writable: writable.clone(), ..program }.supervise(&limits, &mut output)
        });
        let ending = ran.map_err(|error| format!("it could not run: {error}"))?;
        let standing = match ending {
            Ending::Exited(0) => return Ok(ToolResult::new(Standing::Done, output.to_string())),
            Ending::Exited(_) => Standing::Failed,
            _ => Standing::Uncertain,
        };
        Ok(ToolResult::new(standing, format!("it {ending}\n{output}").trim_end()))
    }
}
