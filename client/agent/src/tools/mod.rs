//! The built-in agent's tools: its own on the checkout, devrag's, and those of MCP servers. A bad call is an error for
//! the model, and never the attempt's end.

mod checkout;
mod files;
mod mcp;
mod search;
mod shell;

use devrag_mcp::tools::{Entry, in_a_run};
use devrag_proto::agent::{Assignment, BuiltinSettings, Ending, withhold_keys};
use devrag_proto::methods::RunAttempt;
use devrag_proto::{Env, ErrorKind};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::checkout::resolve_in;
use self::checkout::{Checkout, Tool};
use self::mcp::Server;
use crate::conversation::{Standing, ToolCall, ToolResult, ToolSpec};
use crate::session::{Result, Session};
use crate::text::{clipped, headline, plain_tool_name};

pub const REPORT: &str = "report";

enum Handler {
    Own(fn(&Checkout, Value) -> Result<ToolResult, String>),
    Devrag(Box<Entry>),
    /// The number of a server, and the tool's name there.
    Mcp(usize, String),
}

pub struct Toolbox<'a> {
    checkout: Checkout<'a>,
    servers: Vec<Server>,
    specs: Vec<ToolSpec>,
    /// In the same order.
    handlers: Vec<Handler>,
}

impl<'a> Toolbox<'a> {
    pub fn new(
        session: &'a Session,
        settings: &BuiltinSettings,
        assignment: &Assignment,
        output_bytes: usize,
        has_servers: bool,
    ) -> Result<Self> {
        let checkout = Checkout {
            session,
            env: keyless(session, settings),
            writable: assignment.writable.clone(),
            command_time: settings.command_time,
            output_bytes,
        };
        let mut toolbox = Self { checkout, servers: Vec::new(), specs: Vec::new(), handlers: Vec::new() };
        toolbox.add_own::<files::Read>();
        toolbox.add_own::<search::Search>();
        if assignment.may_write {
            toolbox.add_own::<files::Edit>();
            toolbox.add_own::<files::Write>();
        }
        if assignment.may_write || assignment.writable.is_some() {
            toolbox.add_own::<shell::Shell>();
        }
        let attempt = session.call(&RunAttempt {})?.ok_or_else(|| Ending::denied("no run has started this agent"))?;
        for entry in in_a_run(&attempt) {
            let mut spec = spec_of(entry.tool.name.to_string(), &entry.tool);
            spec.schema["additionalProperties"] = false.into();
            toolbox.add(spec, Handler::Devrag(Box::new(entry)));
        }
        for server in settings.servers.iter().filter(|server| has_servers && !server.allowed.is_empty()) {
            let server = Server::connect(session, server, &toolbox.checkout.env)?;
            for tool in &server.tools {
                let name = toolbox.free_name(&server.name, &tool.name);
                toolbox.add(spec_of(name, tool), Handler::Mcp(toolbox.servers.len(), tool.name.to_string()));
            }
            toolbox.servers.push(server);
        }
        Ok(toolbox)
    }

    fn add(&mut self, spec: ToolSpec, handler: Handler) {
        self.specs.push(spec);
        self.handlers.push(handler);
    }

    fn add_own<T: Tool + JsonSchema + DeserializeOwned>(&mut self) {
        let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().to_value();
        let members = schema.as_object_mut().expect("a tool's input is an object");
        let description =
            members.remove("description").and_then(|it| it.as_str().map(str::to_owned)).unwrap_or_default();
        members.retain(|name, _| name != "$schema" && name != "title");
        for property in members["properties"].as_object_mut().into_iter().flat_map(Map::values_mut) {
            // Strict modes refuse the formats of numbers.
            property.as_object_mut().map(|property| property.remove("format"));
        }
        let run = |checkout: &Checkout, input| {
            serde_path_to_error::deserialize::<Value, T>(input).map_err(|error| error.to_string())?.run(checkout)
        };
        self.add(ToolSpec { name: T::NAME.to_owned(), description, schema, is_strict: true }, Handler::Own(run));
    }

    /// One that every provider takes.
    fn free_name(&self, server: &str, tool: &str) -> String {
        let lead = if server.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "_" };
        let name = plain_tool_name(&format!("{lead}{server}__{tool}"), 60);
        let mut names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name}_{number}")));
        names.find(|name| !self.has(name)).expect("there is no end of names")
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// Of all the specs.
    pub fn bytes(&self) -> usize {
        self.specs.iter().map(|spec| spec.description.len() + spec.schema.to_string().len()).sum()
    }

    pub fn has(&self, name: &str) -> bool {
        self.specs.iter().any(|spec| spec.name == name)
    }

    pub fn call(&self, call: &ToolCall) -> ToolResult {
        let result = self.try_call(call).unwrap_or_else(|why| ToolResult::new(Standing::Failed, why));
        // With room for what a tool adds to output that it has cut itself.
        let max_bytes = self.checkout.output_bytes + 512;
        if result.output.len() > max_bytes {
            ToolResult::new(result.standing, clipped(&result.output, max_bytes))
        } else {
            result
        }
    }

    fn try_call(&self, call: &ToolCall) -> Result<ToolResult, String> {
        let Some(at) = self.specs.iter().position(|spec| spec.name == call.name) else {
            let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            return Err(format!("there is no tool {:?}; there are {}", call.name, names.join(", ")));
        };
        let input = match &call.input {
            Value::Object(members) => members.clone(),
            Value::Null => Map::new(),
            Value::String(text) if text.trim().is_empty() => Map::new(),
            _ => return Err("the input is no whole JSON object; if it was cut off, take smaller steps".to_owned()),
        };
        let session = self.checkout.session;
        match &self.handlers[at] {
            Handler::Own(run) => run(&self.checkout, input.into()),
            Handler::Mcp(server, tool) => Ok(self.servers[*server].call(session, tool, input)),
            Handler::Devrag(entry) => match entry.call(&mut session.link.clone(), input) {
                Ok(_) if call.name == REPORT => Ok(ToolResult::new(Standing::Done, "Your report is taken.")),
                Ok(reply) => Ok(ToolResult::new(Standing::Done, reply.to_string())),
                Err(error) if error.kind == ErrorKind::DaemonUnavailableError => {
                    Ok(ToolResult::new(Standing::Uncertain, error.message))
                }
                Err(error) => {
                    Err([Some(error.message), error.hint].into_iter().flatten().collect::<Vec<_>>().join("; "))
                }
            },
        }
    }
}

fn keyless(session: &Session, settings: &BuiltinSettings) -> Env {
    let mut env = session.env.clone();
    withhold_keys(&mut env, &settings.keys);
    env
}

fn spec_of(name: String, tool: &rmcp::model::Tool) -> ToolSpec {
    let mut schema = Map::clone(&tool.input_schema);
    // OpenAI refuses an object without them.
    schema.entry("properties").or_insert_with(|| Map::new().into());
    let description = tool.description.as_deref().unwrap_or(&tool.name).to_owned();
    ToolSpec { name, description, schema: schema.into(), is_strict: false }
}

/// For `doctor`: the tools that each server gives this role.
pub fn examine_servers(session: &Session, settings: &BuiltinSettings) -> Result<String> {
    let mut found = String::new();
    for server in settings.servers.iter().filter(|server| !server.allowed.is_empty()) {
        let server = Server::connect(session, server, &keyless(session, settings))?;
        let names: Vec<_> = server.tools.iter().map(|tool| &*tool.name).collect();
        found += &format!(
            "; mcp.{} gives {}",
            server.name,
            if names.is_empty() { "no tool".into() } else { names.join(", ") }
        );
    }
    Ok(found)
}

/// A call in a line, such as `shell cargo test`.
pub fn subject(call: &ToolCall) -> String {
    let main = ["command", "pattern", "path", "outcome"].iter().find_map(|name| call.input[name].as_str());
    format!("{} {}", call.name, headline(&main.map_or_else(|| call.input.to_string(), str::to_owned), 300))
}
