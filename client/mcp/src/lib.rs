//! An MCP server on stdio: how a sandboxed agent reaches the daemon. Each tool is one method, and holds no rules.

mod schema;
mod server;
pub mod tools;
mod trim;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use devrag_link::Link;
use devrag_proto::methods::RunAttempt;
use devrag_proto::{Env, Role};
use rmcp::ServiceExt;

use crate::server::Server;

/// devrag as an MCP server on stdio
#[derive(Parser)]
#[command(name = "devrag-mcp", version)]
struct Options {
    /// The repository [default: the current directory]
    #[arg(short = 'C', value_name = "DIR")]
    directory: Option<PathBuf>,
    /// The role to act in
    #[arg(long = "as", value_name = "ROLE", default_value = "worker")]
    role: Role,
    /// Who is calling [default: a name of this session's own]
    #[arg(long, value_name = "NAME", env = "DEVRAG_ACTOR")]
    actor: Option<String>,
    /// The daemon's socket, for hosts that filter the environment
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
}

pub fn main() -> ExitCode {
    let Err(error) = serve(Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {}", devrag_proto::harmless(&error));
    ExitCode::FAILURE
}

fn serve(options: Options) -> Result<(), Box<dyn std::error::Error>> {
    let mut env = Env::from_os(std::env::vars_os());
    if let Some(socket) = &options.socket {
        env = env.with("DEVRAG_SOCKET", socket.display());
    }
    // Two sessions with one name could submit each other's tasks.
    let actor = options.actor.unwrap_or_else(|| format!("mcp-{}", std::process::id()));
    let mut link = Link::new(std::path::absolute(options.directory.unwrap_or_else(|| ".".into()))?, env);
    (link.caller_mut().role, link.caller_mut().actor) = (Some(options.role), Some(actor));
    // Whatever is wrong with the daemon, the first tool call will say.
    let attempt = link.call(&RunAttempt {}).ok().flatten();
    let server = Server::new(link, attempt, options.role);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served =
        runtime.block_on(async { Ok(server.serve(rmcp::transport::stdio()).await?.waiting().await.map(drop)?) });
    // A call that is under way goes on in the daemon.
    runtime.shutdown_background();
    served
}
