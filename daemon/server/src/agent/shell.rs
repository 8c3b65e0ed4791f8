//! An agent given as a shell command. The last line that it prints may be its report, as JSON.

use std::time::Duration;

use devrag_proto::methods::RunReport;
use devrag_proto::{AttemptEnd, Usage};
use serde::Deserialize;
use serde::de::Error;
use serde_json::{Value, json};

use super::{Heard, Outcome};

/// What the line may hold beside a report.
#[derive(Deserialize)]
struct Figures {
    message: Option<String>,
    cost_usd: Option<f64>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    retry_after_secs: Option<f64>,
}

const REPORT_KEYS: [&str; 7] =
    ["outcome", "message", "accept", "cost_usd", "input_tokens", "output_tokens", "retry_after_secs"];
/// What other programs' logs call an outcome. Such a line says nothing against the work.
const LOGGED_SUCCESSES: [&str; 6] = ["success", "succeeded", "ok", "pass", "passed", "skipped"];

/// A garbled report is a failure, and never means "done".
pub fn hear(line: &[u8], heard: &mut Heard) {
    let text = String::from_utf8_lossy(line);
    let (parsed, has_other_keys) = match text.parse::<Value>() {
        Ok(Value::Object(members)) if members.contains_key("outcome") => {
            let has_other_keys = members.keys().any(|key| !REPORT_KEYS.contains(&key.as_str()));
            let is_log = has_other_keys && LOGGED_SUCCESSES.iter().any(|word| members["outcome"] == *word);
            ((!is_log).then(|| read(&members.into())), has_other_keys)
        }
        Ok(_) => (None, false),
        // `heard.text` is the start of a report that is spread over several lines.
        Err(_) if text == "}" && !heard.text.is_empty() => (Some(Err(Error::custom("it must be one line"))), false),
        Err(error) => (text.replace(' ', "").contains("{\"outcome\"").then_some(Err(error)), false),
    };
    if text.starts_with("\"outcome\"") || text == "{" {
        heard.text = text.trim_start_matches('{').to_owned();
    }
    heard.is_doubtful = has_other_keys || matches!(parsed, Some(Err(_)));
    let garbled = |error| Outcome::bare(AttemptEnd::Failed, format!("the agent's outcome makes no sense: {error}"));
    heard.result = parsed.map(|parsed| parsed.unwrap_or_else(garbled));
    match &heard.result {
        Some(result) => heard.usage = result.usage,
        None => heard.activity = text.into_owned(),
    }
}

fn read(line: &Value) -> serde_json::Result<Outcome> {
    let Figures { message, cost_usd, input_tokens, output_tokens, retry_after_secs } = Figures::deserialize(line)?;
    if cost_usd.is_some_and(|dollars| dollars < 0.0) {
        return Err(Error::custom("cost_usd is negative"));
    }
    let outcome = if line["outcome"] == "limit" {
        Outcome::bare(AttemptEnd::Limit, message)
    } else {
        let accept = line.get("accept").cloned().unwrap_or_else(|| json!({}));
        RunReport::deserialize(json!({"outcome": line["outcome"], "message": message, "accept": accept}))?.into()
    };
    Ok(Outcome {
        usage: Usage { cost_usd, input_tokens: input_tokens.unwrap_or(0), output_tokens: output_tokens.unwrap_or(0) },
        retry_after: retry_after_secs.and_then(|secs| Duration::try_from_secs_f64(secs).ok()),
        ..outcome
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end_after(lines: &[&str]) -> Option<AttemptEnd> {
        let mut heard = Heard::default();
        lines.iter().for_each(|line| hear(line.as_bytes(), &mut heard));
        heard.result.map(|result| result.end)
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
    fn only_a_plain_report_may_end_an_agent_that_is_still_running() {
        for (line, is_doubtful) in [
            (r#"{"outcome":"done","cost_usd":1}"#, false),
            (r#"{"outcome":"done","step":3}"#, true),
            (r#"{"outcome":"won"}"#, true),
        ] {
            let mut heard = Heard::default();
            hear(line.as_bytes(), &mut heard);
            assert_eq!(heard.is_doubtful, is_doubtful, "{line}");
        }
    }
}
