//! Launching an agent, and reading how it ended from what it reports and never from its prose.

mod lines;
mod log;
mod shell;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use devrag_process::{Ending, Excerpt, Limits, Program, Stream, Watcher};
use devrag_proto::{AttemptEnd, Usage};

use self::lines::Lines;
use self::log::Log;
use self::shell::Report;

/// An agent that has reported and then prints nothing on stdout for this long is ended, and its work is judged.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Outcome {
    pub end: AttemptEnd,
    pub message: Option<String>,
    pub usage: Usage,
    /// With `Approve`: flagged findings by name, each with why it is accepted.
    pub accepted: Vec<(String, String)>,
    /// With `Limit`: when to try again, if the agent said.
    pub retry_after: Option<Duration>,
}

impl Outcome {
    pub fn bare(end: AttemptEnd, message: impl Into<Option<String>>) -> Self {
        Self { end, message: message.into(), usage: Usage::default(), accepted: Vec::new(), retry_after: None }
    }

    /// Whether the process failed, as opposed to reporting something.
    pub fn is_breakdown(&self) -> bool {
        matches!(self.end, AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled)
    }
}

/// Runs the agent to its end, or until `is_unwanted`. All that it prints goes to the file `log`.
pub fn launch(program: Program, limits: &Limits, log: &Path, is_unwanted: &dyn Fn() -> bool) -> io::Result<Outcome> {
    let mut listener = Listener {
        log: Log::create(log)?,
        excerpt: Excerpt::default(),
        lines: Lines::default(),
        report: None,
        heard: Instant::now(),
        is_unwanted,
    };
    let ending = program.supervise(limits, &mut listener);
    let Listener { mut lines, mut report, excerpt, .. } = listener;
    lines.push(b"\n", |line| report = Report::parse(line));
    let said = |what: String| Some(format!("{what}:\n{excerpt}").trim_end_matches([':', '\n']).to_owned());

    let reported = match report.transpose() {
        Ok(report) => report.map(Outcome::from),
        Err(error) => Some(Outcome::bare(AttemptEnd::Failed, format!("the agent's outcome makes no sense: {error}"))),
    };
    let claims_success = |outcome: &Outcome| matches!(outcome.end, AttemptEnd::Done | AttemptEnd::Approve);
    let usage = reported.as_ref().map(|outcome| outcome.usage).unwrap_or_default();
    let (end, message) = match (ending, reported) {
        (Ok(ending @ Ending::Exited(1..)), Some(outcome)) if claims_success(&outcome) => {
            (AttemptEnd::Failed, said(format!("the agent {ending}")))
        }
        (Ok(_), Some(outcome)) => return Ok(outcome),
        (Ok(Ending::Exited(0)), None) => (AttemptEnd::Done, None),
        (Ok(Ending::Cancelled | Ending::Dismissed), None) => (AttemptEnd::Interrupted, None),
        (Ok(ending @ Ending::TimedOut(_)), None) => (AttemptEnd::TimedOut, said(format!("the agent {ending}"))),
        (Ok(ending @ Ending::Stalled(_)), None) => (AttemptEnd::Stalled, said(format!("the agent {ending}"))),
        (Ok(ending), None) => (AttemptEnd::Failed, said(format!("the agent {ending}"))),
        (Err(error), _) => (AttemptEnd::Failed, said(format!("the agent could not run ({error})"))),
    };
    Ok(Outcome { usage, ..Outcome::bare(end, message) })
}

struct Listener<'a> {
    log: Log,
    excerpt: Excerpt,
    lines: Lines,
    /// From the last line on stdout that is not empty.
    report: Option<serde_json::Result<Report>>,
    heard: Instant,
    is_unwanted: &'a dyn Fn() -> bool,
}

impl Watcher for Listener<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.log.write(bytes);
        self.excerpt.push(bytes);
        if stream == Stream::Stdout {
            self.heard = Instant::now();
            self.lines.push(bytes, |line| self.report = Report::parse(line));
        }
    }

    fn has_seen_enough(&mut self) -> bool {
        (self.is_unwanted)() || matches!(self.report, Some(Ok(_))) && self.heard.elapsed() >= LINGER
    }
}
