//! An MCP server from the config. Only the config says which of its tools may be called; its own annotations are not read.

use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use devrag_process::{Attached, Program};
use devrag_proto::Env;
use devrag_proto::agent::{Ending, McpServer};
use devrag_proto::trouble::Trouble;
use globset::{Glob, GlobSetBuilder};
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, JsonObject, ServerResult, Tool};
use rmcp::service::{ClientInitializeError, PeerRequestOptions, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::net::unix::pipe;
use tokio::time::timeout;

use crate::conversation::{Standing, ToolResult};
use crate::http;
use crate::session::{FAREWELL_TIME, Result, Session};
use crate::text::with_causes;

type Service = RunningService<RoleClient, ()>;

pub struct Server {
    pub name: String,
    /// Those that are allowed.
    pub tools: Vec<Tool>,
    service: Service,
    timeout: Duration,
    _process: Option<Attached>,
}

impl Server {
    /// `env` is for its process.
    pub fn connect(session: &Session, config: &McpServer, env: &Env) -> Result<Self> {
        let unusable = |why: String| Ending::denied(format!("mcp.{}: {why}", config.name));
        let mut allowed = GlobSetBuilder::new();
        for glob in &config.allowed {
            allowed.add(Glob::new(glob).map_err(|error| unusable(error.to_string()))?);
        }
        let allowed = allowed.build().map_err(|error| unusable(error.to_string()))?;
        let token = match &config.token_variable {
            Some(name) => Some((name, session.env.get(name).ok_or_else(|| unusable(format!("{name} is not set")))?)),
            None => None,
        };
        // A server elsewhere may come back, and a program that does not start will not.
        let unreachable = |why: String| match config.url {
            Some(_) => Trouble::Outage.ending(&unusable(why).message),
            None => unusable(why),
        };
        let refused = |error: ClientInitializeError| match error.is_authorization_required() {
            true => unusable("it refuses the token, or wants one; see token_env".to_owned()),
            false if config.url.is_none() => unusable("its command has exited, or speaks no MCP".to_owned()),
            false => {
                let causes = with_causes(&error);
                // What comes before is the name of a Rust type.
                let why = causes.rsplit_once("] error: ").map_or(&*causes, |(_, why)| why).to_owned();
                if why.contains("error sending request") || why.contains("HTTP 5") {
                    unreachable(why)
                } else {
                    unusable(why)
                }
            }
        };

        let connecting = async {
            let (service, process) = match (&config.command, &config.url) {
                (Some(command), None) => {
                    let mut env = env.clone();
                    if let Some((name, value)) = &token {
                        env = env.with(name, value);
                    }
                    let (process, pipes) = start(session, command, env).map_err(|error| unusable(error.to_string()))?;
                    (().serve(pipes).await.map_err(refused)?, Some(process))
                }
                (None, Some(url)) => {
                    let url = http::address(url, &format!("mcp.{}.url", config.name))?;
                    let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                    settings.auth_header = token.map(|(_, value)| value.trim().to_owned());
                    // Ours is the deadline that counts, since it also tells the server.
                    let client = http::client(config.timeout * 2)?;
                    (
                        ().serve(StreamableHttpClientTransport::with_client(client, settings))
                            .await
                            .map_err(refused)?,
                        None,
                    )
                }
                _ => return Err(unusable("give it either a command or a url".to_owned())),
            };
            let mut tools = service.list_all_tools().await.map_err(|error| unreachable(with_causes(&error)))?;
            tools.retain(|tool| allowed.is_match(&*tool.name));
            Ok(Self { name: config.name.clone(), tools, service, timeout: config.timeout, _process: process })
        };
        let connected = session.until_stopped(async { timeout(config.timeout, connecting).await })?;
        connected.unwrap_or_else(|_| Err(unreachable(format!("it has not answered in {} s", config.timeout.as_secs()))))
    }

    pub fn call(&self, session: &Session, tool: &str, input: JsonObject) -> ToolResult {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(input);
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let sending = self.service.send_cancellable_request(request, PeerRequestOptions::no_options());
        let mut call = match session.runtime.block_on(sending) {
            Ok(call) => call,
            Err(_) => return ToolResult::new(Standing::Failed, "its server is gone"),
        };
        let why = match session.until_stopped(async { timeout(self.timeout, &mut call.rx).await }) {
            Ok(Ok(Ok(Ok(ServerResult::CallToolResult(result))))) => return result_of(&json!(result)),
            Ok(Ok(Ok(Ok(_)))) => return ToolResult::new(Standing::Failed, "it wants input that devrag cannot give"),
            Ok(Ok(Ok(Err(ServiceError::McpError(error))))) => return ToolResult::new(Standing::Failed, error.message),
            Ok(Ok(_)) => return ToolResult::new(Standing::Uncertain, "the connection to its server was lost"),
            Ok(Err(_)) => format!("it was cancelled after {} s", self.timeout.as_secs()),
            Err(stop) => stop.message,
        };
        _ = session.runtime.block_on(async { timeout(FAREWELL_TIME, call.cancel(Some(why.clone()))).await });
        ToolResult::new(Standing::Uncertain, why)
    }
}

/// Not in the checkout, where `npx` or `python -m` would run, unconfined, what an agent has put there.
fn start(session: &Session, command: &str, env: Env) -> std::io::Result<(Attached, (pipe::Receiver, pipe::Sender))> {
    let home = env.dir("HOME").filter(|home| home.is_dir()).unwrap_or_else(|| "/".into());
    let env = outside_of(&session.checkout, env).with("DEVRAG_CHECKOUT", session.checkout.display());
    let (process, input, output) = Program::shell(command, home, env).attach(Stdio::inherit())?;
    Ok((process, (pipe::Receiver::from_owned_fd(OwnedFd::from(output))?, pipe::Sender::from_owned_fd(input.into())?)))
}

/// Without the checkout's own tools and modules on its paths.
fn outside_of(checkout: &std::path::Path, mut env: Env) -> Env {
    for name in ["PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"] {
        let Some(list) = env.0.remove(name) else { continue };
        let kept: Vec<_> = list.split(':').filter(|dir| !std::path::Path::new(dir).starts_with(checkout)).collect();
        if !kept.is_empty() {
            env = env.with(name, kept.join(":"));
        }
    }
    env
}

fn result_of(result: &Value) -> ToolResult {
    let text =
        |block: &Value| match block["text"].as_str().or(block["resource"]["text"].as_str()).or(block["uri"].as_str()) {
            Some(text) => text.to_owned(),
            None => format!("({} content is left out)", block["type"].as_str().unwrap_or("other")),
        };
    let mut texts: Vec<String> = result["content"].as_array().into_iter().flatten().map(text).collect();
    if texts.is_empty() {
        texts.extend(result.get("structuredContent").map(Value::to_string));
    }
    ToolResult::new(if result["isError"] == true { Standing::Failed } else { Standing::Done }, texts.join("\n"))
}
