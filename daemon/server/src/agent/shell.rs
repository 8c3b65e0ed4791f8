//! The line of JSON with which a shell command may end.

use std::collections::BTreeMap;
use std::time::Duration;

use devrag_proto::{AttemptEnd, Usage};
use serde::Deserialize;
use serde::de::Error;
use serde_json::Value;

use super::Outcome;

#[derive(Debug, Deserialize)]
pub struct Report {
    outcome: Claim,
    message: Option<String>,
    #[serde(default)]
    accept: BTreeMap<String, String>,
    cost_usd: Option<f64>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    retry_after_secs: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Claim {
    Done,
    Blocked,
    NeedsHuman,
    Limit,
    Approve,
    Rework,
}

impl Report {
    /// `None` where the line gives no `outcome`. A garbled one is an error, and never means "done".
    pub fn parse(line: &[u8]) -> Option<serde_json::Result<Self>> {
        let value: Value = match serde_json::from_slice(line) {
            Ok(value) => value,
            Err(error) => return String::from_utf8_lossy(line).contains("{\"outcome\"").then_some(Err(error)),
        };
        value.get("outcome")?;
        Some(Self::deserialize(value).and_then(|report| match report.cost_usd {
            Some(..0.0) => Err(Error::custom("cost_usd is negative")),
            _ => Ok(report),
        }))
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        let end = match report.outcome {
            Claim::Done => AttemptEnd::Done,
            Claim::Blocked => AttemptEnd::Blocked,
            Claim::NeedsHuman => AttemptEnd::NeedsHuman,
            Claim::Limit => AttemptEnd::Limit,
            Claim::Approve => AttemptEnd::Approve,
            Claim::Rework => AttemptEnd::Rework,
        };
        let (input_tokens, output_tokens) = (report.input_tokens.unwrap_or(0), report.output_tokens.unwrap_or(0));
        Self {
            end,
            message: report.message.filter(|message| !message.trim().is_empty()),
            usage: Usage { cost_usd: report.cost_usd, input_tokens, output_tokens },
            accepted: report.accept.into_iter().collect(),
            retry_after: report.retry_after_secs.and_then(|secs| Duration::try_from_secs_f64(secs).ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Option<Option<AttemptEnd>> {
        Report::parse(line.as_bytes()).map(|report| report.ok().map(|report| Outcome::from(report).end))
    }

    #[test]
    fn only_a_whole_object_is_a_report() {
        assert_eq!(read(r#"{"outcome":"limit","more":1}"#), Some(Some(AttemptEnd::Limit)));
        for prose in ["approve", r#"{"result":"done"}"#] {
            assert_eq!(read(prose), None);
        }
        for nonsense in
            [r#"I say {"outcome":"approve"}"#, r#"{"outcome":"finished"}"#, r#"{"outcome":"done","cost_usd":-1}"#]
        {
            assert_eq!(read(nonsense), Some(None));
        }
    }
}
