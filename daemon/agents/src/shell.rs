//! An agent given as a shell command. The last line that it prints may be its report, as JSON.

use std::io;
use std::path::Path;
use std::time::Duration;

use devrag_engine::AgentEnd;
use devrag_process::{Program, find_program};
use devrag_proto::agent::Peer;
use devrag_proto::methods::RunReport;
use devrag_proto::{AttemptEnd, Env, ErrorKind, Usage};
use serde::Deserialize;
use serde::de::Error;
use serde_json::Value;

use crate::agent::{Abilities, Agent, AttemptInputs};
use crate::stream::{StreamState, end_of};

pub struct ShellAgent {
    pub command: String,
}

impl Agent for ShellAgent {
    fn describe(&self) -> String {
        self.command.clone()
    }

    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    /// A mistyped kind, such as `ollama:llama3`, is a shell command too.
    fn examine(&self, env: &Env, _lock: &Path) -> devrag_proto::Result<Option<String>> {
        let word = self.command.split_whitespace().next().unwrap_or_default();
        let is_a_kind = |kind: &str| !kind.is_empty() && kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let looks_like_one =
            word.split_once(':').map_or(Peer::named(&format!("{word}:")).is_some(), |(kind, _)| is_a_kind(kind));
        if looks_like_one && find_program(env, word).is_none() {
            let hint = "a model is anthropic:, openai:, azure: or google:MODEL, or on a local server openai-chat:MODEL";
            return Err(ErrorKind::AgentNotConfiguredError
                .because(format!("`{word}` is no kind of agent, and no program"))
                .hint(hint));
        }
        Ok(None)
    }

    fn program(&self, inputs: AttemptInputs, env: Env) -> io::Result<Program> {
        Ok(Program { input: inputs.prompt.into(), ..Program::shell(&self.command, inputs.checkout, env) })
    }

    fn read_line(&self, line: &[u8], stream: &mut StreamState) {
        read_line(line, stream);
    }
}

/// What the line may hold beside a report.
#[derive(Deserialize)]
struct Figures {
    message: Option<String>,
    cost_usd: Option<f64>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    retry_after_secs: Option<f64>,
}

impl Figures {
    /// They are totals, and what has been spent stays spent.
    fn raise(&self, usage: &mut Usage) {
        usage.cost_usd =
            self.cost_usd.filter(|dollars| *dollars >= 0.0).into_iter().chain(usage.cost_usd).reduce(f64::max);
        usage.input_tokens = usage.input_tokens.max(self.input_tokens.unwrap_or(0));
        usage.output_tokens = usage.output_tokens.max(self.output_tokens.unwrap_or(0));
    }
}

const USAGE_KEYS: [&str; 3] = ["cost_usd", "input_tokens", "output_tokens"];
const REPORT_KEYS: [&str; 6] = ["outcome", "message", "accept", "proof", "lessons", "document"];
/// What other programs' logs call an outcome. Such a line says nothing against the work.
const LOGGED_SUCCESSES: [&str; 6] = ["success", "succeeded", "ok", "pass", "passed", "skipped"];

/// A garbled report is a failure, and never means "done".
pub fn read_line(line: &[u8], stream: &mut StreamState) {
    let text = String::from_utf8_lossy(line);
    let (parsed, has_other_keys) = match text.parse::<Value>() {
        Ok(Value::Object(members)) if members.contains_key("outcome") => {
            let is_known =
                |key: &str| REPORT_KEYS.contains(&key) || USAGE_KEYS.contains(&key) || key == "retry_after_secs";
            let has_other_keys = !members.keys().all(|key| is_known(key));
            let is_log = has_other_keys && LOGGED_SUCCESSES.iter().any(|word| members["outcome"] == *word);
            ((!is_log).then(|| read(&members.into(), &mut stream.usage)), has_other_keys)
        }
        // What it has used so far. It may come after a report, which then still stands.
        Ok(Value::Object(members))
            if !members.is_empty() && members.keys().all(|key| USAGE_KEYS.contains(&key.as_str())) =>
        {
            if let Ok(figures) = Figures::deserialize(&Value::from(members)) {
                figures.raise(&mut stream.usage);
            }
            return;
        }
        Ok(_) => (None, false),
        // `stream.text` is the start of a report that is spread over several lines.
        Err(_) if text == "}" && !stream.text.is_empty() => (Some(Err(Error::custom("it must be one line"))), false),
        Err(error) => (text.replace(' ', "").contains("{\"outcome\"").then_some(Err(error)), false),
    };
    if text.starts_with("\"outcome\"") || text == "{" {
        stream.text = text.trim_start_matches('{').to_owned();
    }
    stream.is_doubtful = has_other_keys || matches!(parsed, Some(Err(_)));
    let garbled = |error| AgentEnd::bare(AttemptEnd::Failed, format!("the agent's outcome makes no sense: {error}"));
    stream.result = parsed.map(|parsed| parsed.unwrap_or_else(garbled));
    if stream.result.is_none() {
        stream.activity = text.into_owned();
    }
}

fn read(line: &Value, usage: &mut Usage) -> serde_json::Result<AgentEnd> {
    let figures = Figures::deserialize(line)?;
    figures.raise(usage);
    let Figures { message, cost_usd, retry_after_secs, .. } = figures;
    if cost_usd.is_some_and(|dollars| dollars < 0.0) {
        return Err(Error::custom("cost_usd is negative"));
    }
    let outcome = if line["outcome"] == "limit" {
        AgentEnd::bare(AttemptEnd::Limit, message)
    } else {
        let given = REPORT_KEYS.into_iter().filter_map(|key| Some((key, line.get(key)?.clone())));
        end_of(RunReport::deserialize(Value::from_iter(given))?)
    };
    Ok(AgentEnd { retry_after: retry_after_secs.and_then(|secs| Duration::try_from_secs_f64(secs).ok()), ..outcome })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end_after(lines: &[&str]) -> Option<AttemptEnd> {
        let mut stream = StreamState::default();
        lines.iter().for_each(|line| read_line(line.as_bytes(), &mut stream));
        stream.result.map(|result| result.end)
    }

    #[test]
    fn only_a_whole_object_on_the_last_line_is_a_report() {
        assert_eq!(end_after(&["working", r#"{"outcome":"limit","more":1}"#]), Some(AttemptEnd::Limit));
        for prose in ["approve", r#"{"result":"done"}"#, r#"{"test":"a","outcome":"passed"}"#] {
            assert_eq!(end_after(&[r#"{"outcome":"approve"}"#, prose]), None);
        }
        for garbled in
            [r#"I say {"outcome":"approve"}"#, r#"{"outcome":"finished"}"#, r#"{"outcome":"done","cost_usd":-1}"#]
        {
            assert_eq!(end_after(&[garbled]), Some(AttemptEnd::Failed));
        }
        assert_eq!(end_after(&["{", r#""outcome": "needs_human""#, "}"]), Some(AttemptEnd::Failed));
    }

    #[test]
    fn usage_counts_as_it_streams_and_never_falls() {
        let mut stream = StreamState::default();
        for line in [r#"{"cost_usd":0.5,"input_tokens":7}"#, "working", r#"{"outcome":"done","output_tokens":2}"#] {
            read_line(line.as_bytes(), &mut stream);
        }
        assert_eq!(stream.usage, Usage { cost_usd: Some(0.5), input_tokens: 7, output_tokens: 2 });
    }

    #[test]
    fn only_a_plain_report_may_end_an_agent_that_is_still_running() {
        for (line, is_doubtful) in [
            (r#"{"outcome":"done","cost_usd":1}"#, false),
            (r#"{"outcome":"done","step":3}"#, true),
            (r#"{"outcome":"won"}"#, true),
        ] {
            let mut stream = StreamState::default();
            read_line(line.as_bytes(), &mut stream);
            assert_eq!(stream.is_doubtful, is_doubtful, "{line}");
        }
    }
}
