//! Any agent that speaks version 1 of the Agent Client Protocol.
//!
//! Some end a turn normally after an error, so only a report counts: the last line of a message, or the MCP tool.

mod connection;
mod updates;

use std::time::{Duration, Instant};

use devrag_process::Program;
use devrag_proto::VERSION;
use devrag_proto::agent::{Assignment, Ending};
use devrag_proto::trouble::{Signs, Trouble};
use serde_json::{Value, json};

use self::connection::{Connection, Received};
use self::updates::Progress;
use crate::outcome;
use crate::session::{FAREWELL_TIME, Result, Session};
use crate::text::clipped;

const PROTOCOL: u64 = 1;
/// `npx` may have to fetch it first.
const START_TIME: Duration = Duration::from_secs(120);
const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;
/// A refused permission ends the turn of some agents. They are told to go on so many times.
const REFUSALS: u32 = 10;
/// How often a report that the daemon does not take may be given again.
const CORRECTIONS: u32 = 3;

const SIGNS: Signs = &[
    (Trouble::Other, &["context window", "context length", "too long"]),
    (Trouble::NoCredit, &["credit balance", "insufficient_quota", "http 402"]),
    (Trouble::BadKey, &["authentication failed", "authentication required", "http 401", "invalid api key"]),
    (Trouble::Limit(None), &["usage limit"]),
    (Trouble::Throttle, &["rate limit", "rate-limit", "rate_limit", "last error: 429"]),
    (Trouble::Outage, &["could not connect", "unable to connect", "provider.transport", "overloaded", "last error: 5"]),
];

struct Client<'a> {
    session: &'a Session,
    connection: Connection,
    may_write: bool,
    progress: Progress,
    /// The agent's, once it has begun.
    session_id: Value,
}

pub fn examine(session: &Session, command: &str) -> Result<String> {
    let (_, agent) = Client::start(session, command, false, json!([]))?;
    Ok(format!(
        "{} {} speaks ACP",
        agent["name"].as_str().unwrap_or("it"),
        agent["version"].as_str().unwrap_or_default()
    ))
}

pub fn work(session: &Session, command: &str, assignment: &Assignment) -> Result<String> {
    let (program, args) = assignment.devrag_mcp.split_first().expect("a command line has a program");
    let servers = json!([{"name": "devrag", "command": program, "args": args, "env": []}]);
    let (mut client, _) = Client::start(session, command, assignment.may_write, servers)?;
    let (mut prompt, mut refusals, mut corrections, mut was_reminded) = (assignment.prompt.clone(), 0, 0, false);
    loop {
        let (stop, words) = client.take_turn(&prompt)?;
        let was_refused = std::mem::take(&mut client.progress.was_refused);
        let report = outcome::last_line(&words).filter(|_| stop == "end_turn").map(|it| outcome::report(session, it));
        prompt = match report {
            Some(Ok(())) => return Ok(String::new()),
            Some(Err(why)) if corrections < CORRECTIONS => {
                corrections += 1;
                format!("Your outcome was not accepted: {why}\n\nEnd your next message with the corrected one.")
            }
            Some(Err(why)) => return Err(Ending::failed(format!("the agent's outcome makes no sense: {why}"))),
            None if session.turn(client.progress.usage)?.has_reported => return Ok(String::new()),
            None if was_refused && refusals < REFUSALS => {
                refusals += 1;
                "That is not permitted in your role. Go on without it.".to_owned()
            }
            None if stop != "end_turn" => return Err(Ending::failed(format!("the agent stopped early: {stop}"))),
            None if !was_reminded => {
                was_reminded = true;
                "You have given no outcome. Finish the task, and make the outcome the last line of your message, as \
                 JSON on one line."
                    .to_owned()
            }
            None => return Err(without_a_report(&words)),
        };
        eprintln!("devrag: {prompt}");
    }
}

/// Two turns in a row have ended with no report, so an error in the last line is the program's and not the task's.
fn without_a_report(words: &str) -> Ending {
    let error = words.trim().lines().rev().take(5).find_map(|line| line.strip_prefix("Error: "));
    match error.and_then(|error| Some((Trouble::from_signs(SIGNS, error)?, error))) {
        Some((trouble, error)) => trouble.ending(error),
        None => Ending::failed(format!("the agent has ended without an outcome: {}", clipped(words.trim(), 2 << 10))),
    }
}

impl<'a> Client<'a> {
    /// Also returns what the agent says of itself.
    fn start(session: &'a Session, command: &str, may_write: bool, servers: Value) -> Result<(Self, Value)> {
        let connection = Connection::open(&Program::shell(command, &session.checkout, session.env.clone()));
        let connection = connection.map_err(|error| Trouble::NoStart.ending(&error.to_string()))?;
        let mut client =
            Self { session, connection, may_write, progress: Progress::default(), session_id: Value::Null };
        let info = json!({"name": "devrag", "version": VERSION});
        let agent = client
            .call("initialize", json!({"protocolVersion": PROTOCOL, "clientCapabilities": {}, "clientInfo": info}))?;
        if agent["protocolVersion"] != PROTOCOL {
            let version = &agent["protocolVersion"];
            return Err(Ending::denied(format!("the agent speaks version {version} of ACP, and devrag {PROTOCOL}")));
        }
        let begun = client.call("session/new", json!({"cwd": session.checkout, "mcpServers": servers}))?;
        client.session_id = begun["sessionId"].clone();
        Ok((client, agent["agentInfo"].clone()))
    }

    /// Returns why it stopped, and its last message.
    fn take_turn(&mut self, prompt: &str) -> Result<(String, String)> {
        let params = json!({"sessionId": self.session_id, "prompt": [{"type": "text", "text": prompt}]});
        let result = self.call("session/prompt", params);
        let (words, result) = (self.progress.end_message(), result?);
        Ok((result["stopReason"].as_str().unwrap_or("no reason").to_owned(), words))
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let (id, has_begun) = (self.connection.request(method, params), !self.session_id.is_null());
        let mut deadline = (!has_begun).then(|| Instant::now() + START_TIME);
        let mut is_cancelled = false;
        let failure = |what: &str| if has_begun { Trouble::Other } else { Trouble::NoStart }.ending(what);
        let reply = loop {
            if self.session.cancel.is_cancelled() && !is_cancelled {
                (is_cancelled, deadline) = (true, Some(Instant::now() + FAREWELL_TIME));
                self.connection.send(json!({"method": "session/cancel", "params": {"sessionId": self.session_id}}));
            }
            match self.connection.receive() {
                _ if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                    break Err(failure(&format!("it has not answered `{method}`")));
                }
                Received::Closed => break Err(failure(&format!("it has exited during `{method}`"))),
                Received::Nothing => {}
                Received::Message(message) if message.get("method").is_some() => self.serve(&message, is_cancelled),
                Received::Message(message) if message["id"] == id => break Ok(message),
                Received::Message(_) => {}
            }
        };
        if let Some(usage) = reply.as_ref().ok().and_then(|reply| reply["result"].get("usage")) {
            self.progress.count_tokens(usage);
        }
        self.session.ensure_not_stopped()?;
        let reply = reply?;
        let Some(error) = reply.get("error").filter(|error| !error.is_null()) else {
            return Ok(reply["result"].clone());
        };
        let message = clipped(error["message"].as_str().unwrap_or("it gave no reason"), 2 << 10);
        Err(match Trouble::from_signs(SIGNS, &error.to_string()) {
            Some(trouble) => trouble.ending(&message),
            None if error["code"] == AUTH_REQUIRED => Trouble::BadKey.ending(&message),
            None => failure(&message),
        })
    }

    /// devrag offers no files and no terminals, so the agent uses its own.
    fn serve(&mut self, message: &Value, is_cancelled: bool) {
        let (id, params) = (message.get("id"), &message["params"]);
        let reply = match message["method"].as_str().unwrap_or_default() {
            "session/update" => return self.progress.update(&params["update"]),
            _ if id.is_none() => return,
            "session/request_permission" if is_cancelled => {
                json!({"id": id, "result": {"outcome": {"outcome": "cancelled"}}})
            }
            "session/request_permission" => {
                json!({"id": id, "result": self.progress.permit(params, &self.session.checkout, self.may_write)})
            }
            _ => json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}),
        };
        self.connection.send(reply);
    }
}
