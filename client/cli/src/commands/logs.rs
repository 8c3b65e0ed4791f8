//! `devrag logs`: what the agents on a task printed, attempt by attempt.

use std::thread;
use std::time::Duration;

use clap::Args;
use devrag_link::Link;
use devrag_proto::methods::Logs;
use devrag_proto::{Attempt, Result};
use serde::Serialize;
use serde_json::json;

use crate::outcome::{Format, Outcome};
use crate::page::{Page, plain, strong};
use crate::session::Session;
use crate::terminal::Stream;
use crate::view::date_and_time;

const POLL: Duration = Duration::from_millis(250);

#[derive(Debug, Args)]
pub struct LogsArgs {
    #[command(flatten)]
    params: Logs,
    /// Go on printing for as long as a run works on the task
    #[arg(short, long)]
    follow: bool,
}

/// Some or all of what one attempt printed.
#[derive(Serialize)]
struct Transcript {
    #[serde(flatten)]
    attempt: Attempt,
    text: String,
}

impl LogsArgs {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        match session.format {
            Format::Human => self.stream(&mut session.link),
            Format::Json => self.gather(&mut session.link),
        }
    }

    fn stream(mut self, link: &mut Link) -> Result<Outcome> {
        let (mut current, mut mid_line) = (None, false);
        while let Some(Transcript { attempt, text }) = self.next(link)? {
            let mut page = Page::default();
            if current.replace(attempt.seq) != Some(attempt.seq) {
                if std::mem::take(&mut mid_line) {
                    page.gap();
                }
                let Attempt { number, phase, started_at, .. } = attempt;
                page.line([strong(format_args!("── Attempt {number}, {phase}, {} ──", date_and_time(started_at)))]);
            }
            mid_line = text.chars().next_back().map_or(mid_line, |last| last != '\n');
            page.push(plain(text));
            if Stream::Stdout.show(&page)?.is_break() {
                return Ok(Outcome::streamed());
            }
        }
        let mut page = Page::default();
        if current.is_none() {
            page.say(format_args!("No agent has worked on {} yet.", self.params.id));
        } else if mid_line {
            page.gap();
        }
        Ok(page.into())
    }

    fn gather(mut self, link: &mut Link) -> Result<Outcome> {
        let mut attempts: Vec<Transcript> = Vec::new();
        while let Some(piece) = self.next(link)? {
            match attempts.last_mut() {
                Some(last) if last.attempt.seq == piece.attempt.seq => last.text += &piece.text,
                _ => attempts.push(piece),
            }
        }
        Ok(json!({"task": self.params.id, "attempts": attempts}).into())
    }

    fn next(&mut self, link: &mut Link) -> Result<Option<Transcript>> {
        loop {
            let chunk = link.call(&self.params)?;
            self.params.cursor = chunk.cursor;
            match chunk.attempt {
                Some(attempt) => return Ok(Some(Transcript { attempt, text: chunk.text })),
                None if self.follow && chunk.live => thread::sleep(POLL),
                None => return Ok(None),
            }
        }
    }
}
