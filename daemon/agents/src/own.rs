//! The agents that `devrag-agent` runs: the built-in one, and those that speak ACP or A2A.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use devrag_jobs::{Secrets, scratch};
use devrag_process::{Cancel, Limits, Program, can_confine};
use devrag_proto::agent::{Assignment, News, Orders, Peer};
use devrag_proto::{AttemptEnd, Env, ErrorKind, Result, Role};

use crate::agent::{AGENT_PROGRAM, Abilities, Agent, AgentSpec, AttemptInputs, MCP_PROGRAM, companion};
use crate::launch::{Launch, Live};
use crate::stream::{StreamState, ended};

/// A local server may have to load its model first.
const EXAMINATION_TIME: Duration = Duration::from_secs(180);

pub struct OwnAgent<'a> {
    pub peer: Peer,
    pub spec: &'a AgentSpec,
}

impl OwnAgent<'_> {
    fn is_builtin(&self) -> bool {
        matches!(self.peer, Peer::Model(..) | Peer::Replay(_))
    }

    fn with_orders(&self, assignment: Option<Assignment>, dir: &Path, env: Env) -> io::Result<Program> {
        let orders = Orders { peer: self.peer.clone(), settings: self.spec.builtin.clone(), assignment };
        let program = companion(AGENT_PROGRAM, &env).map_err(io::Error::other)?;
        Ok(Program { input: serde_json::to_vec(&orders)?, stops_first: true, ..Program::new([program], dir, env) })
    }

    fn probe(&self, env: &Env, lock: &Path) -> devrag_jobs::Result<devrag_engine::AgentEnd> {
        let (dir, secrets) = (scratch()?, Secrets::default());
        secrets.learn_environment(env);
        let limits = Limits { timeout: EXAMINATION_TIME, stall: None, cancel: &Cancel::default(), lock };
        let launch = Launch {
            agent: self,
            secrets: &secrets,
            log: &dir.path().join("log"),
            live: &Live::default(),
            on_news: &drop,
        };
        let mut end =
            launch.run(|watcher| Ok(self.with_orders(None, dir.path(), env.clone())?.supervise(&limits, watcher)))?;
        if let Some(message) = &mut end.message {
            secrets.mask_in_place(message);
        }
        Ok(end)
    }
}

impl Agent for OwnAgent<'_> {
    fn describe(&self) -> String {
        self.spec.identity()
    }

    fn abilities(&self) -> Abilities {
        let is_acp = matches!(self.peer, Peer::Acp(_));
        Abilities {
            has_tools: self.is_builtin(),
            takes_instructions: true,
            reads: is_acp.then_some("AGENTS.md"),
            lacks_dollars: matches!(self.peer, Peer::Model(..)) && self.spec.builtin.model.prices.is_none(),
            asks_each_turn: self.is_builtin(),
            records: !is_acp,
            needs_result: true,
            logs_to_stderr: true,
            bounds_its_waits: !is_acp,
            litter: &[],
        }
    }

    fn check_installed(&self, env: &Env) -> Result<()> {
        let lacks = |what: String| ErrorKind::AgentNotConfiguredError.because(format!("`{}` {what}", self.spec.name));
        companion(AGENT_PROGRAM, env)?;
        let (Peer::Model(_, rest) | Peer::Replay(rest) | Peer::Acp(rest) | Peer::A2a(rest)) = &self.peer;
        if rest.is_empty() {
            return Err(
                lacks("names nothing after its colon".into()).hint("such as `anthropic:MODEL` or `acp:COMMAND`")
            );
        }
        if let Peer::Model(provider, _) = &self.peer
            && let Some(variable) = provider.missing_variable(env)
        {
            return Err(lacks(format!("needs {variable}")).hint(format!(
                "export {variable} where you run devrag; for an executor, also name it in executor.env"
            )));
        }
        if self.is_builtin() && self.spec.is_confined && !can_confine() {
            let hint =
                "use Linux 5.19 or later; or, in a container of its own, `devrag config set agent.confine false`";
            return Err(lacks("cannot confine its commands without Landlock".into()).hint(hint));
        }
        Ok(())
    }

    fn examine(&self, env: &Env, lock: &Path) -> Result<Option<String>> {
        let unusable = |why: String| ErrorKind::AgentNotConfiguredError.because(format!("{}: {why}", self.describe()));
        let end = self.probe(env, lock).map_err(|error| unusable(error.to_string()))?;
        if end.end == AttemptEnd::Done { Ok(end.message) } else { Err(unusable(end.message.unwrap_or_default())) }
    }

    fn program(&self, inputs: AttemptInputs, env: Env) -> io::Result<Program> {
        let may_write = self.spec.rights != Role::Manager;
        let writable = if may_write { inputs.writable } else { vec![inputs.scratch.into(), PathBuf::from("/dev")] };
        let server = companion(MCP_PROGRAM, &env).map_err(io::Error::other)?.display().to_string();
        let assignment = Assignment {
            prompt: inputs.prompt,
            may_write,
            writable: (self.spec.is_confined && self.is_builtin()).then_some(writable),
            devrag_mcp: [server].into_iter().chain(inputs.mcp_args).collect(),
            earlier: inputs.earlier,
        };
        let env = if self.is_builtin() { env.with("TMPDIR", inputs.scratch.display()) } else { env };
        self.with_orders(Some(assignment), inputs.checkout, env)
    }

    fn read_line(&self, line: &[u8], stream: &mut StreamState) {
        match serde_json::from_slice(line) {
            Ok(News::Activity(activity)) => stream.activity = activity,
            Ok(News::Usage(usage)) => stream.usage = usage,
            Ok(News::Called(call)) => stream.calls.push(call),
            Ok(News::Ended(ending)) => stream.result = Some(ended(ending)),
            Err(_) => {}
        }
    }
}
