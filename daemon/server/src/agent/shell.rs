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

/// A garbled report is a failure, and never means "done".
pub fn hear(line: &[u8], heard: &mut Heard) {
    let text = String::from_utf8_lossy(line);
    let parsed = match text.parse::<Value>() {
        Ok(value) => value.get("outcome").map(|_| read(&value)),
        Err(error) => text.contains("{\"outcome\"").then_some(Err(error)),
    };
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
        for prose in ["approve", r#"{"result":"done"}"#] {
            assert_eq!(end_after(&[r#"{"outcome":"approve"}"#, prose]), None);
        }
        for garbled in
            [r#"I say {"outcome":"approve"}"#, r#"{"outcome":"finished"}"#, r#"{"outcome":"done","cost_usd":-1}"#]
        {
            assert_eq!(end_after(&[garbled]), Some(AttemptEnd::Failed));
        }
    }
}
