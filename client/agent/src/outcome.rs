//! A report that comes as the last line of a message, from an agent that has no `report` tool.

use devrag_proto::methods::RunReport;
use serde_json::Value;

use crate::session::Session;

/// `None` if the text does not end with one. Models like to put it in a code fence.
pub fn last_line(text: &str) -> Option<Value> {
    let line = text.lines().map(|line| line.trim().trim_matches('`')).rfind(|line| !line.is_empty())?;
    parse(line)
}

/// `None` unless the whole text is a report.
pub fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|value: &Value| value.get("outcome").is_some())
}

/// The error says why the daemon does not take it.
pub fn report(session: &Session, outcome: Value) -> Result<(), String> {
    session.link.clone().relay::<RunReport>(outcome).map(drop).map_err(|error| error.message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_fuzzed_text_hides_a_report_that_follows_it() {
        crate::fuzz::fuzz(&["Fine.\n```json\n{\"outcome\":\"approve\"}\n```\n"], |text| {
            assert!(last_line(text).is_none_or(|report| report.is_object()));
            assert_eq!(last_line(&format!("{text}\n{{\"outcome\":\"done\"}}")).unwrap()["outcome"], "done");
        });
    }

    #[test]
    fn only_a_whole_last_line_counts() {
        for text in [
            "Fine.\r\n{\"outcome\":\"done\"}\r\n",
            "```json\n  {\"outcome\":\"done\"}\n```\n",
            "`{\"outcome\":\"done\"}`",
        ] {
            assert_eq!(last_line(text).unwrap()["outcome"], "done", "{text}");
        }
        for text in ["", "I would say {\"outcome\":\"approve\"}", "{\"outcome\":\"done\"}\nError: 401", "{\"a\":1}"] {
            assert_eq!(last_line(text), None, "{text}");
        }
    }
}
