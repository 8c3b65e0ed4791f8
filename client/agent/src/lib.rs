//! `devrag-agent`: the built-in agent, and the adapters for ACP and A2A. The daemon starts it under the guard, with
//! orders on stdin. It prints news for the daemon on stdout, and the log on stderr. It also exports a run's spans.

mod a2a;
mod acp;
mod builtin;
mod conversation;
#[cfg(test)]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
mod http;
mod model;
mod outcome;
mod session;
mod text;
mod tools;
mod traces;
mod transcript;

use std::io;
use std::process::ExitCode;

use devrag_proto::agent::{Ending, News, Orders, Peer};
use devrag_proto::spans::EXPORT_SPANS;
use devrag_proto::{AttemptEnd, VERSION};

use crate::model::{Model, ProviderModel, Recording};
use crate::session::{Result, Session, tell};

pub fn main() -> ExitCode {
    if let Some(exit) = devrag_process::guard::main() {
        return exit;
    }
    if std::env::args_os().skip(1).eq([EXPORT_SPANS]) {
        return traces::export();
    }
    let orders = if std::env::args().len() == 1 { serde_json::from_reader(io::stdin().lock()).ok() } else { None };
    let Some(orders) = orders else {
        eprintln!("devrag-agent {VERSION} is started by a devragd of the same version; see `agent.worker`");
        return ExitCode::FAILURE;
    };
    let ending = match Session::new() {
        Ok(session) => {
            carry_out(&session, &orders).map_or_else(|ending| ending, |words| Ending::new(AttemptEnd::Done, words))
        }
        Err(error) => Ending::denied(format!("devrag-agent cannot start: {error}")),
    };
    if ending.end != AttemptEnd::Done {
        eprintln!("ended: {}", ending.message);
    }
    tell(News::Ended(ending));
    ExitCode::SUCCESS
}

/// Returns the agent's last words, or what an examination has found.
fn carry_out(session: &Session, Orders { peer, settings, assignment }: &Orders) -> Result<String> {
    let mut model: Box<dyn Model> = match (peer, assignment) {
        (Peer::Acp(command), Some(assignment)) => return acp::work(session, command, assignment),
        (Peer::Acp(command), None) => return acp::examine(session, command),
        (Peer::A2a(url), Some(assignment)) => return a2a::work(session, url, settings, assignment),
        (Peer::A2a(url), None) => return a2a::examine(session, url, settings),
        (Peer::Model(provider, name), _) => Box::new(ProviderModel::new(&session.env, *provider, name, settings)?),
        (Peer::Replay(path), _) => Box::new(Recording::read(path.as_ref())?),
    };
    match assignment {
        Some(assignment) => builtin::work(session, &mut *model, settings, assignment),
        None => Ok(model.examine(session)? + &tools::examine_servers(session, settings)?),
    }
}
