//! The commands. Most are one method of the daemon, whose params struct gives the flags and the help.

mod companion;
mod config;
mod daemon;
mod events;
mod exchange;
mod list;
mod logs;
mod manuals;
mod memory;
mod plan;
mod repo;
mod run;
mod several;
mod task;

use clap::Subcommand;
use devrag_proto::methods::{
    Doctor, Gc, Import, Init, RemoteSync, Replay, Report, RunStatus, RunStop, Slugify, Verify,
};
use devrag_proto::{Exit, Result};

pub use self::config::ConfigCommand;
pub use self::task::TaskCommand;
use crate::args::examples;
use crate::outcome::Outcome;
use crate::session::Session;
use crate::{demo, view};

const GUIDE: &str = include_str!("guide.md");

#[derive(Debug, Subcommand)]
#[command(defer = true)]
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Command {
    /// Watch the whole workflow in a scratch repository, with scripted agents
    #[command(after_help = examples(&["devrag demo"]))]
    Demo,
    #[command(after_help = examples(&["devrag init", "devrag init --base develop --config team.toml"]))]
    Init(Init),
    #[command(after_help = examples(&["devrag plan 'Let users export their notes'", "devrag plan --file goal.md --spec --tdd"]))]
    Plan(plan::PlanArgs),
    #[command(subcommand, after_help = examples(&["devrag task create 'Add login'", "devrag task list --ready"]))]
    Task(TaskCommand),
    #[command(after_help = examples(&["devrag run --workers 3", "devrag run --detach --budget-usd 20"]))]
    Run(run::RunArgs),
    #[command(after_help = examples(&["devrag status"]))]
    Status(RunStatus),
    /// Show what has merged, what it cost, and what needs you
    #[command(after_help = examples(&["devrag report", "devrag report --since 7d --markdown"]))]
    #[group(skip)]
    Report {
        #[command(flatten)]
        params: Report,
        /// Print Markdown
        #[arg(long)]
        markdown: bool,
    },
    #[command(subcommand, after_help = examples(&["devrag memory add 'Amounts are whole cents'", "devrag memory search cents"]))]
    Memory(memory::MemoryCommand),
    #[command(after_help = examples(&["devrag stop"]))]
    Stop(RunStop),
    #[command(after_help = examples(&["devrag sync"]))]
    Sync(RemoteSync),
    #[command(after_help = examples(&["devrag verify", "devrag verify --base origin/main --red HEAD~1 --scope 'src/**'"]))]
    Verify(Verify),
    #[command(after_help = examples(&["devrag logs T-3 --follow"]))]
    Logs(logs::LogsArgs),
    #[command(after_help = examples(&["devrag events --since 120 --follow"]))]
    Events(events::EventsArgs),
    #[command(after_help = examples(&["devrag replay --until 120", "devrag replay events.ndjson"]))]
    Replay(Replay),
    #[command(after_help = examples(&["devrag import plan.toml --dry-run", "devrag import .beads/issues.jsonl"]))]
    Import(Import),
    #[command(after_help = examples(&["devrag export", "devrag export --markdown docs/tasks"]))]
    Export(exchange::ExportArgs),
    #[command(subcommand, after_help = examples(&["devrag config set test.command 'cargo test'"]))]
    Config(ConfigCommand),
    #[command(subcommand, after_help = examples(&["devrag repo merge topic"]))]
    Repo(repo::RepoCommand),
    #[command(after_help = examples(&["devrag slug 'Fix the login page' --max-length 20"]))]
    Slug(Slugify),
    #[command(after_help = examples(&["devrag doctor", "devrag doctor --trial"]))]
    Doctor(Doctor),
    #[command(after_help = examples(&["devrag gc", "devrag gc --older-than 7d --dry-run"]))]
    Gc(Gc),
    /// Print short instructions for an agent, fit for an AGENTS.md
    #[command(after_help = examples(&["devrag guide"]))]
    Guide,
    /// Serve the backlog to an agent, as an MCP server on stdio; it acts as a worker unless given --as
    #[command(after_help = examples(&["devrag mcp", "devrag mcp --as manager"]))]
    Mcp,
    /// Print the dashboard's URL, and serve it on loopback
    #[command(after_help = examples(&["devrag ui --port 7700"]))]
    Ui {
        /// 0 is any that is free
        #[arg(long, value_name = "N", default_value_t = 0)]
        port: u16,
    },
    #[command(after_help = examples(&["devrag completions fish"]))]
    Completions(manuals::CompletionsArgs),
    #[command(after_help = examples(&["devrag man ~/.local/share/man/man1"]))]
    Man(manuals::ManArgs),
    #[command(subcommand, after_help = examples(&["devrag daemon status"]))]
    Daemon(daemon::DaemonCommand),
}

impl Command {
    /// `grammar` is the whole command line, of which this is a part.
    pub fn run(self, session: &mut Session, grammar: fn() -> clap::Command) -> Result<Outcome> {
        match self {
            Self::Demo => demo::run(session.format),
            Self::Init(params) => session.ask(&params, view::setup::initialized),
            Self::Plan(args) => args.run(session),
            Self::Report { params, markdown } => {
                session.ask(&params, if markdown { view::report::markdown } else { view::report::report })
            }
            Self::Memory(command) => command.run(session),
            Self::Task(command) => command.run(session),
            Self::Run(args) => args.run(session),
            Self::Status(params) => {
                let summary = session.link.call_raw(&params)?;
                let exit = summary.parse()?.state.exit();
                Ok(session.present(summary, view::run::summary)?.exit(exit))
            }
            Self::Stop(params) => session.ask(&params, view::run::summary),
            Self::Sync(params) => session.ask(&params, view::task::synced),
            Self::Verify(params) => session.judge(&params),
            Self::Logs(args) => args.run(session),
            Self::Events(args) => args.run(&mut session.link),
            Self::Replay(params) => session.ask(&params, view::run::replayed),
            Self::Import(params) => exchange::import(session, &params),
            Self::Export(args) => args.run(session),
            Self::Config(command) => command.run(session),
            Self::Repo(command) => command.run(session),
            Self::Slug(params) => session.ask(&params, |page, reply| page.say(&reply.slug)),
            Self::Doctor(params) => {
                let checkup = session.link.call_raw(&params)?;
                let exit = if checkup.parse()?.healthy { Exit::Success } else { Exit::NeedsHuman };
                Ok(session.present(checkup, view::setup::checkup)?.exit(exit))
            }
            Self::Gc(params) => session.ask(&params, view::setup::collected),
            Self::Guide => Ok(session.format.choose(serde_json::json!({"guide": GUIDE}), GUIDE.trim_end())),
            Self::Mcp => Err(companion::exec(session, "devrag-mcp", &[])),
            Self::Ui { port } => {
                // Asked here first, so that a refusal gets its envelope.
                session.link.call_raw(&RunStatus {})?;
                Err(companion::exec(session, "devrag-ui", &[format!("--port={port}")]))
            }
            Self::Completions(args) => Ok(args.run(grammar(), session.format)),
            Self::Man(args) => args.run(grammar(), session.format),
            Self::Daemon(command) => command.run(session),
        }
    }
}
