//! The command line. It parses, sends and prints, and holds no rules.

mod args;
mod cli;
mod commands;
mod demo;
mod follow;
mod interrupt;
mod outcome;
mod page;
mod session;
mod terminal;
mod usage;
mod view;

use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser};
use devrag_proto::{ErrorKind, Result};

use crate::cli::Cli;
use crate::outcome::{Format, Outcome};
use crate::session::Session;

/// The whole grammar, from which the command reference is generated.
pub fn command() -> clap::Command {
    let mut built = Cli::command();
    built.build();
    with_descriptions(Cli::command(), &built)
}

/// A subcommand is built only when it is used, which halves the client's work. But its parent's help describes it.
fn with_descriptions(command: clap::Command, built: &clap::Command) -> clap::Command {
    command.about(built.get_about().cloned().unwrap_or_default()).mut_subcommands(|subcommand| {
        let built = built.find_subcommand(subcommand.get_name()).expect("both are the same grammar");
        with_descriptions(subcommand, built)
    })
}

/// Runs one command. Every result, bad argument and panic leaves through here.
pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let mut format = Format::guess(&args);
    let result = catching_panics(|| match Cli::try_parse_from(&args) {
        Ok(cli) => {
            format = cli.globals.format();
            cli.command.run(&mut Session::open(cli.globals)?, command)
        }
        Err(error) => usage::explain(&command().try_get_matches_from(&args).err().unwrap_or(error), format),
    });
    ExitCode::from(outcome::conclude(result, format) as u8)
}

fn catching_panics(work: impl FnOnce() -> Result<Outcome>) -> Result<Outcome> {
    // Only the hook is told where a panic happened.
    static REPORT: OnceLock<String> = OnceLock::new();
    let usual = panic::take_hook();
    panic::set_hook(Box::new(|info| _ = REPORT.set(info.to_string())));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    panic::set_hook(usual);
    result.unwrap_or_else(|_| {
        Err(ErrorKind::UnexpectedError
            .because(format!("devrag {}", REPORT.get().map_or("panicked", String::as_str)))
            .hint("this is a bug in devrag; please report it with the command that you ran"))
    })
}

#[cfg(test)]
mod tests {
    use devrag_proto::Exit;

    use super::*;

    #[test]
    fn a_panic_is_an_unexpected_error() {
        let error = catching_panics(|| panic!("oops")).unwrap_err();
        assert_eq!(error.exit(), Exit::Unexpected);
        assert!(error.message.contains("lib.rs") && error.message.ends_with("oops"), "{error}");
    }
}
