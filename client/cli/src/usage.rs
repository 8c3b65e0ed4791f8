//! Turns what stopped the argument parser into an outcome or a typed error.

use std::error::Error as _;

use clap::error::ErrorKind as Stop;
use devrag_proto::{Error, ErrorKind, Exit, Result, VERSION};
use serde_json::json;

use crate::outcome::{Format, Outcome};
use crate::page::Page;
use crate::terminal::Stream;

pub fn explain(stop: &clap::Error, format: Format) -> Result<Outcome> {
    match (stop.kind(), format) {
        (Stop::DisplayHelp | Stop::DisplayVersion, Format::Human) => Ok(Page::help(stop.render()).into()),
        (Stop::DisplayHelp, Format::Json) => Ok(json!({"help": stop.render().to_string()}).into()),
        (Stop::DisplayVersion, Format::Json) => Ok(json!({"version": VERSION}).into()),
        (Stop::DisplayHelpOnMissingArgumentOrSubcommand, Format::Human) => {
            _ = Stream::Stderr.show(&Page::help(stop.render()))?;
            Ok(Outcome::streamed().exit(Exit::Error))
        }
        (Stop::DisplayHelpOnMissingArgumentOrSubcommand, Format::Json) => {
            Err(ErrorKind::UsageError.because("a subcommand is missing").hint("`--help` lists them"))
        }
        _ => Err(typed(stop)),
    }
}

fn typed(stop: &clap::Error) -> Error {
    // A value that one of our own types refused keeps that type's error.
    if let Some(error) = stop.source().and_then(|source| source.downcast_ref::<Error>()) {
        return error.clone();
    }
    let text = stop.render().to_string();
    let (problem, advice) = text.split_once("\n\n").unwrap_or((&text, ""));
    let problem: Vec<_> = problem.trim_start_matches("error: ").lines().map(str::trim).collect();
    let advice: Vec<_> =
        advice.lines().map(|line| line.trim().trim_start_matches("tip: ")).filter(|line| !line.is_empty()).collect();
    Error { hint: (!advice.is_empty()).then(|| advice.join("\n")), ..ErrorKind::UsageError.because(problem.join(" ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(line: &str) -> Error {
        let stop = crate::command().try_get_matches_from(shlex::split(line).unwrap()).unwrap_err();
        explain(&stop, Format::Json).unwrap_err()
    }

    #[test]
    fn each_bad_argument_has_its_type() {
        for (line, kind) in [
            ("devrag task show banana", ErrorKind::InvalidTaskIdError),
            ("devrag task create ' '", ErrorKind::InvalidTitleError),
            ("devrag repo checkout a..b", ErrorKind::InvalidBranchNameError),
            ("devrag task create x --priority 9", ErrorKind::UsageError),
            ("devrag task create x --body a --body-file b", ErrorKind::UsageError),
            ("devrag run --budget-usd nan", ErrorKind::UsageError),
            ("devrag task", ErrorKind::UsageError),
        ] {
            assert_eq!(refusal(line).kind, kind, "{line}");
        }
    }

    #[test]
    fn a_typo_gets_a_suggestion() {
        let error = refusal("devrag task list --redy");
        assert_eq!(error.message, "unexpected argument '--redy' found");
        assert!(error.hint.unwrap().starts_with("a similar argument exists: '--ready'"));
    }
}
