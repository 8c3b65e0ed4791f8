//! Serving the tools. A call that outlasts a host's patience goes on, and the same call again picks it up.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use devrag_link::Link;
use devrag_proto::methods::Attempting;
use devrag_proto::{ErrorKind, Result, Role, VERSION};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::tools::{self, Entry};

/// Hosts give up on a tool after a minute.
const PATIENCE_SECS: u64 = 25;

/// A call that outlasted the host's patience, and when it was last asked for.
type Pending = (JoinHandle<Result<Value>>, Instant);

pub struct Server {
    link: Link,
    tools: Vec<Entry>,
    instructions: &'static str,
    patience: Duration,
    /// By tool and arguments.
    pending: Mutex<HashMap<String, Pending>>,
}

impl Server {
    pub fn new(link: Link, attempt: Option<Attempting>, role: Role) -> Self {
        let (tools, instructions) = match &attempt {
            Some(attempt) => (tools::in_a_run(attempt), "You are in a devrag run. End by calling `report`."),
            None => {
                (tools::interactive(role), "devrag holds this project's backlog. Claim a task before you work on it.")
            }
        };
        let patience = std::env::var("DEVRAG_MCP_WAIT_SECS").ok().and_then(|secs| secs.parse().ok());
        let patience = Duration::from_secs(patience.unwrap_or(PATIENCE_SECS));
        Self { link, tools, instructions, patience, pending: Mutex::default() }
    }

    async fn call(&self, entry: &Entry, params: JsonObject) -> Result<Value> {
        let mut sorted = Value::Object(params.clone());
        sorted.sort_all_objects();
        let (key, entry, mut link) = (format!("{} {sorted}", entry.tool.name), entry.clone(), self.link.clone());
        // A caller that went away and came back has most likely changed its files, and means a new dry run.
        let is_read = entry.tool.annotations.is_some();
        let earlier =
            self.pending.lock().await.remove(&key).filter(|(_, asked)| !is_read || asked.elapsed() < self.patience);
        let earlier = earlier.map(|(job, _)| job);
        let mut job = earlier.unwrap_or_else(|| tokio::task::spawn_blocking(move || entry.call(&mut link, params)));
        match tokio::time::timeout(self.patience, &mut job).await {
            Ok(ended) => ended.unwrap_or_else(|panic| Err(ErrorKind::UnexpectedError.because(panic.to_string()))),
            Err(_) => {
                self.pending.lock().await.insert(key, (job, Instant::now()));
                Ok(
                    json!({"pending": true, "hint": "it is still running; make the same call again now, before you change anything"}),
                )
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.with_server_info(Implementation::new("devrag", VERSION)).with_instructions(self.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|entry| entry.tool.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None);
        let entry = self.tools.iter().find(|entry| entry.tool.name == request.name).ok_or_else(unknown)?;
        let content = |value: Value| vec![ContentBlock::text(value.to_string())];
        Ok(match self.call(entry, request.arguments.unwrap_or_default()).await {
            Ok(reply) => CallToolResult::success(content(reply)).into(),
            Err(error) => CallToolResult::error(content(json!({"error": error}))).into(),
        })
    }
}
