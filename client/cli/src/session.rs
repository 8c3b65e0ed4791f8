//! What every command works with: a link to the daemon, and the format that the user asked for.

use std::env;

use clap::ValueEnum;
use devrag_link::{Link, Raw};
use devrag_proto::{Env, ErrorKind, Evidence, Method, Result, Role};
use serde::de::DeserializeOwned;

use crate::args::Globals;
use crate::outcome::{Format, Outcome};
use crate::page::Page;

/// What Claude Code, Codex and Gemini set in the shells that they start.
const AGENT_MARKS: [&str; 5] =
    ["CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "GEMINI_CLI"];

pub struct Session {
    pub link: Link,
    pub format: Format,
}

impl Session {
    pub fn open(globals: Globals) -> Result<Self> {
        if let Some(dir) = &globals.directory {
            env::set_current_dir(dir)
                .map_err(|error| ErrorKind::UsageError.because(format!("cannot enter {}: {error}", dir.display())))?;
        }
        let cwd = env::current_dir().map_err(|error| {
            ErrorKind::FileError
                .because(format!("cannot find the current directory: {error}"))
                .hint("it may have been deleted; change to another, or use `-C DIR`")
        })?;
        let env = Env::from_os(env::vars_os());
        let format = globals.format();
        let actor = globals.actor.filter(|name| !name.is_empty()).or_else(|| env.get("DEVRAG_ACTOR").map(Into::into));
        let role = globals.acting_as.map(Ok).or_else(|| env.get("DEVRAG_ROLE").map(parse_role)).transpose()?;
        let role = role.or_else(|| AGENT_MARKS.iter().any(|name| env.get(name).is_some()).then_some(Role::Worker));

        let mut link = Link::new(cwd, env);
        let caller = link.caller_mut();
        (caller.actor, caller.role, caller.key) = (actor, role, globals.idempotency_key);
        Ok(Self { link, format })
    }

    /// Makes one call, and presents its reply.
    pub fn ask<M: Method>(&mut self, params: &M, view: impl FnOnce(&mut Page, &M::Reply)) -> Result<Outcome> {
        let reply = self.link.call_raw(params)?;
        self.present(reply, view)
    }

    /// Asks the gates, and exits by their verdict.
    pub fn judge(&mut self, params: &impl Method<Reply = Evidence>) -> Result<Outcome> {
        let evidence = self.link.call_raw(params)?;
        let exit = evidence.parse()?.verdict.exit();
        Ok(self.present(evidence, crate::view::detail::verified)?.exit(exit))
    }

    /// The reply as it came for a program, or through `view` for a person.
    pub fn present<T: DeserializeOwned>(&self, reply: Raw<T>, view: impl FnOnce(&mut Page, &T)) -> Result<Outcome> {
        if self.format == Format::Json {
            return Ok(reply.json.into());
        }
        let mut page = Page::default();
        view(&mut page, &reply.parse()?);
        Ok(page.into())
    }
}

fn parse_role(text: &str) -> Result<Role> {
    Role::from_str(text, false).map_err(|_| {
        ErrorKind::UsageError.because(format!("DEVRAG_ROLE is {text:?}")).hint("use worker, manager or human")
    })
}
