//! The whole command line.

use clap::Parser;

use crate::args::{Globals, examples};
use crate::commands::Command;

#[derive(Debug, Parser)]
#[command(
    name = "devrag",
    bin_name = "devrag",
    version = devrag_proto::VERSION,
    about = "A backlog goes in; tested, reviewed and merged commits come out",
    max_term_width = 110,
    after_help = examples(&[
        "devrag demo",
        "devrag init",
        "devrag plan 'Let users log in'",
        "devrag task create 'Add logout' --criterion 'The session ends'",
        "devrag run --workers 3",
        "devrag report",
    ]),
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
}

#[cfg(test)]
mod tests {
    use devrag_proto::Role;

    use super::*;
    use crate::commands::{ConfigCommand, TaskCommand};

    fn parse(line: &str) -> Cli {
        Cli::try_parse_from(shlex::split(line).unwrap()).unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    fn check_help(command: &clap::Command, path: &str) {
        assert!(command.get_about().is_some(), "`{path}` has no description");
        let help = command.get_after_help().unwrap_or_else(|| panic!("`{path}` has no example")).to_string();
        for example in help.lines().skip(1).map(str::trim) {
            assert!(example.starts_with("devrag") && example.contains(command.get_name()), "{path}: {example}");
            parse(example);
        }
        for subcommand in command.get_subcommands() {
            check_help(subcommand, &format!("{path} {}", subcommand.get_name()));
        }
    }

    #[test]
    fn every_command_has_a_description_and_examples_that_parse() {
        crate::command().debug_assert();
        check_help(&crate::command(), "devrag");
    }

    #[test]
    fn global_flags_go_anywhere_and_shadow_no_argument() {
        let Cli { globals, command } = parse("devrag --as worker task list --role manager --json");
        assert!(matches!(command, Command::Task(TaskCommand::List(list)) if list.filter.role == Some(Role::Manager)));
        assert_eq!((globals.acting_as, globals.json), (Some(Role::Worker), true));

        let Cli { globals, command } = parse("devrag config get merge.push --key k1");
        assert!(matches!(command, Command::Config(ConfigCommand::Get(get)) if get.key == "merge.push"));
        assert_eq!(globals.idempotency_key.as_deref(), Some("k1"));
    }
}
