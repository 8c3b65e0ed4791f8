//! What an ACP agent says during a turn, and what it may do.

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

use devrag_proto::Usage;
use devrag_proto::agent::{FinishedCall, News};
use serde_json::{Value, json};

use crate::outcome;
use crate::session::{announce, tell};
use crate::text::{clipped, headline, indented};
use crate::tools::resolve_in;

/// More than any report with its document.
const MESSAGE_BYTES: usize = 4 << 20;
const READING: [&str; 4] = ["read", "search", "think", "fetch"];
const CHANGING: [&str; 3] = ["edit", "delete", "move"];
/// Copilot sends its own notices as if the model had said them, each as one chunk with no line break.
const NOTICES: [&str; 3] = ["Info: ", "Warning: ", "Error: "];

#[derive(Default)]
pub struct Progress {
    /// What it has said since its last call to a tool.
    pub message: String,
    pub usage: Usage,
    /// It has been refused something in this turn.
    pub was_refused: bool,
    /// Those under way, by id.
    calls: HashMap<String, Call>,
}

struct Call {
    kind: String,
    started: Instant,
    /// As the log has it.
    shown: String,
}

impl Progress {
    pub fn update(&mut self, update: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => self.hear(&text(&update["content"]["text"])),
            "agent_thought_chunk" => tell(News::Activity("thinking".to_owned())),
            "tool_call" | "tool_call_update" => self.follow_call(text(&update["toolCallId"]), update),
            // Some give zero for a model that they have no price for.
            "usage_update" if update["cost"]["currency"] == "USD" => {
                self.usage.cost_usd = update["cost"]["amount"].as_f64().filter(|it| *it > 0.0).or(self.usage.cost_usd);
                tell(News::Usage(self.usage));
            }
            _ => {}
        }
    }

    fn follow_call(&mut self, id: String, update: &Value) {
        if update["sessionUpdate"] == "tool_call" {
            self.end_message();
            let kind = headline(update["kind"].as_str().unwrap_or("other"), 20);
            self.calls.insert(id.clone(), Call { kind, started: Instant::now(), shown: String::new() });
        }
        let Some(call) = self.calls.get_mut(&id) else { return };
        let subject = update["rawInput"]["command"].as_str().or(update["title"].as_str()).map(|it| headline(it, 300));
        if let Some(subject) = subject.filter(|subject| *subject != call.shown) {
            announce(format!("> {subject}"));
            call.shown = subject;
        }
        let failed = update["status"] == "failed";
        if failed || update["status"] == "completed" {
            let blocks = update["content"].as_array().into_iter().flatten();
            let output: String = blocks.filter_map(|block| block["content"]["text"].as_str()).collect();
            eprint!(
                "{}",
                indented(&clipped(&format!("{}{}", if failed { "Error: " } else { "" }, output.trim()), 2 << 10))
            );
            let (tool, took) = (Some(call.kind.clone()), call.started.elapsed());
            tell(News::Called(FinishedCall { tool, took, failed, usage: None }));
            self.calls.remove(&id);
        }
    }

    fn hear(&mut self, chunk: &str) {
        let line = self.message.rsplit('\n').next().unwrap_or_default();
        let is_in_a_report = line.trim_start().starts_with('{') && outcome::last_line(line).is_none();
        let is_notice = NOTICES.iter().any(|start| chunk.starts_with(start) && chunk.len() > start.len() + 20);
        let is_notice = is_notice && !is_in_a_report && !chunk.contains('\n');
        let chunk = if is_notice { format!("\n{chunk}\n") } else { chunk.to_owned() };
        eprint!("{chunk}");
        if is_notice && !chunk.starts_with("\nError: ") {
            self.message.push('\n');
            return;
        }
        if self.message.len() > MESSAGE_BYTES {
            self.message.clear();
        }
        self.message += &chunk;
        tell(News::Activity(headline(self.message.trim_end().rsplit('\n').next().unwrap_or_default(), 200)));
    }

    pub fn end_message(&mut self) -> String {
        if !self.message.is_empty() && !self.message.ends_with('\n') {
            eprintln!();
        }
        std::mem::take(&mut self.message)
    }

    /// The protocol says that these are the session's totals. Some agents give the turn's, which shows when they fall.
    pub fn count_tokens(&mut self, usage: &Value) {
        let [input_tokens, output_tokens] =
            ["inputTokens", "outputTokens"].map(|name| usage[name].as_u64().unwrap_or(0));
        if input_tokens > self.usage.input_tokens && output_tokens > self.usage.output_tokens {
            self.usage = Usage { input_tokens, output_tokens, ..self.usage };
        } else {
            self.usage += Usage { input_tokens, output_tokens, cost_usd: None };
        }
        tell(News::Usage(self.usage));
    }

    /// The answer to a request for permission. It never says "always", which some agents would keep in their settings.
    pub fn permit(&mut self, request: &Value, checkout: &Path, may_write: bool) -> Value {
        let call = &request["toolCall"];
        let announced = call["toolCallId"].as_str().and_then(|id| self.calls.get(id)).map(|call| call.kind.as_str());
        let kind = call["kind"].as_str().or(announced).unwrap_or("other");
        let mut paths = call["locations"].as_array().into_iter().flatten().filter_map(|place| place["path"].as_str());
        let is_allowed = match kind {
            _ if READING.contains(&kind) => true,
            _ if CHANGING.contains(&kind) => may_write && paths.all(|path| resolve_in(checkout, path.as_ref()).is_ok()),
            _ => may_write,
        };
        let wanted = if is_allowed { "allow_once" } else { "reject_once" };
        let option = request["options"].as_array().into_iter().flatten().find(|option| option["kind"] == wanted);
        if !is_allowed || option.is_none() {
            self.was_refused = true;
            eprintln!("    refused: {kind} {}", call["title"].as_str().unwrap_or_default());
        }
        match option {
            Some(option) => json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
            None => json!({"outcome": {"outcome": "cancelled"}}),
        }
    }
}
