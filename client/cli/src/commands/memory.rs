//! `devrag memory`.

use clap::Subcommand;
use devrag_proto::Result;
use devrag_proto::methods::{Lessons, MemoryAdd, MemoryForget, MemoryList, MemorySearch};

use crate::args::examples;
use crate::outcome::Outcome;
use crate::page::{Page, dim, plain, strong};
use crate::session::Session;
use crate::view::date_and_time;

/// Keep lessons about this repository for later tasks
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum MemoryCommand {
    #[command(after_help = examples(&["devrag memory add 'Amounts are whole cents' --expires 90d"]))]
    Add(MemoryAdd),
    #[command(after_help = examples(&["devrag memory search 'rounding invoices'"]))]
    Search(MemorySearch),
    #[command(alias = "ls", after_help = examples(&["devrag memory list"]))]
    List(MemoryList),
    #[command(after_help = examples(&["devrag memory forget M-3"]))]
    Forget(MemoryForget),
}

impl MemoryCommand {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        match self {
            Self::Add(params) => {
                session.ask(&params, |page, reply| page.say(format_args!("Kept as {}.", reply.lesson.id)))
            }
            Self::Search(params) => session.ask(&params, |page, found| lessons(page, found, "No lesson matches.")),
            Self::List(params) => session.ask(&params, |page, found| {
                lessons(page, found, "No lessons yet. Add one with `devrag memory add TEXT`.")
            }),
            Self::Forget(params) => session.ask(&params, |page, reply| {
                page.say(format_args!("Forgot {}: {}", reply.lesson.id, reply.lesson.text))
            }),
        }
    }
}

fn lessons(page: &mut Page, Lessons { lessons }: &Lessons, if_none: &str) {
    if lessons.is_empty() {
        page.say(if_none);
    }
    page.table(lessons.iter().map(|lesson| {
        let until = lesson.expires_at.map(|time| format!("until {}", &date_and_time(time)[..10])).unwrap_or_default();
        vec![strong(lesson.id), dim(lesson.source()), dim(until), plain(&lesson.text)]
    }));
}
