//! Launching an agent, and reading how it ended from what it reports and never from its prose.

mod lines;
mod log;
mod presets;
pub mod shell;

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use devrag_jobs::Secrets;
use devrag_process::{Ending, Excerpt, Limits, Program, Stream, Watcher};
use devrag_proto::methods::{Claim, RunReport};
use devrag_proto::{AttemptEnd, Usage};
use parking_lot::Mutex;

use self::lines::Lines;
use self::log::Log;
pub use self::presets::{Hookup, PRESETS, Preset};

/// An agent that has given its result and then prints nothing on stdout for this long is ended, and its work judged.
const LINGER: Duration = Duration::from_secs(10);
const ACTIVITY_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq)]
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
        let message = message.into().filter(|message| !message.trim().is_empty());
        Self { end, message, usage: Usage::default(), accepted: Vec::new(), retry_after: None }
    }

    /// Whether the process failed, as opposed to reporting something.
    pub fn is_breakdown(&self) -> bool {
        matches!(self.end, AttemptEnd::Failed | AttemptEnd::TimedOut | AttemptEnd::Stalled)
    }
}

impl From<RunReport> for Outcome {
    fn from(report: RunReport) -> Self {
        let end = match report.outcome {
            Claim::Done => AttemptEnd::Done,
            Claim::Blocked => AttemptEnd::Blocked,
            Claim::NeedsHuman => AttemptEnd::NeedsHuman,
            Claim::Approve => AttemptEnd::Approve,
            Claim::Rework => AttemptEnd::Rework,
        };
        Self { accepted: report.accept.into_iter().collect(), ..Self::bare(end, report.message) }
    }
}

/// What an agent's stdout has said so far.
#[derive(Debug, Default)]
pub struct Heard {
    /// What it is doing, in a few words.
    pub activity: String,
    pub usage: Usage,
    /// Its latest words to the user.
    pub text: String,
    /// When a usage limit that it has met resets.
    pub resets_in: Option<Duration>,
    /// How it says that it ended.
    pub result: Option<Outcome>,
    /// The result may be a line of some log, and counts only if the agent exits after it.
    pub is_doubtful: bool,
}

/// Reads one kind of agent's stdout, a line at a time.
pub type Adapter = fn(&[u8], &mut Heard);

/// An attempt, as others see it while it runs.
#[derive(Debug, Default)]
pub struct Live {
    pub progress: Mutex<(String, Usage)>,
    /// What it reported over the socket.
    pub report: Mutex<Option<RunReport>>,
}

pub struct Launch<'a> {
    pub program: Program,
    pub adapter: Adapter,
    pub limits: Limits<'a>,
    /// Its stream ends with a result, so one that does not was cut off.
    pub needs_result: bool,
    pub secrets: &'a Secrets,
    /// All that it prints goes here.
    pub log: &'a Path,
    pub live: &'a Live,
    pub is_unwanted: &'a dyn Fn() -> bool,
}

impl Launch<'_> {
    pub fn run(self) -> io::Result<Outcome> {
        let Self { program, adapter, limits, needs_result, secrets, log, live, is_unwanted } = self;
        let (log, excerpt, lines, heard) =
            (Log::create(log, secrets)?, Excerpt::default(), Lines::default(), Heard::default());
        let mut listener =
            Listener { adapter, log, excerpt, lines, heard, last_line: Instant::now(), live, secrets, is_unwanted };
        let ending = program.supervise(&limits, &mut listener);
        let Listener { mut lines, mut heard, excerpt, .. } = listener;
        lines.push(b"\n", |line| adapter(line, &mut heard));
        let (report, has_exited) =
            (live.report.lock().take().map(Outcome::from), matches!(ending, Ok(Ending::Exited(_))));
        heard.result.take_if(|_| heard.is_doubtful && !has_exited);
        if needs_result && heard.result.is_none() && report.is_none() && matches!(ending, Ok(Ending::Exited(0))) {
            heard.result = Some(Outcome::bare(
                AttemptEnd::Failed,
                format!("the agent's output ends without a result:\n{excerpt}"),
            ));
        }
        let outcome = conclude(ending, heard.result, report, &excerpt);
        Ok(Outcome { usage: heard.usage, ..outcome })
    }
}

/// The process's own fate comes first; then what it reported over the socket; then how its output ended.
fn conclude(
    ending: io::Result<Ending>,
    result: Option<Outcome>,
    report: Option<Outcome>,
    printed: &Excerpt,
) -> Outcome {
    let failure = |end, what: String| {
        Outcome::bare(end, format!("the agent {what}:\n{printed}").trim_end_matches([':', '\n']).to_owned())
    };
    let ending = match ending {
        Ok(ending) => ending,
        Err(error) => return failure(AttemptEnd::Failed, format!("could not run ({error})")),
    };
    let said = match (result, report) {
        // With its report given, a limit on its last words costs nothing.
        (Some(result), Some(report)) if matches!(result.end, AttemptEnd::Done | AttemptEnd::Limit) => {
            let outcome = Outcome { message: report.message.clone().or(result.message), ..report };
            return if result.end == AttemptEnd::Limit {
                outcome
            } else {
                conclude(Ok(ending), Some(outcome), None, printed)
            };
        }
        (result, report) => result.or(report),
    };
    match (ending, said) {
        (Ending::Exited(1..), Some(Outcome { end: AttemptEnd::Done | AttemptEnd::Approve, .. }) | None) => {
            failure(AttemptEnd::Failed, ending.to_string())
        }
        // Told to stop, a program may sum up as if it had finished.
        (Ending::Cancelled, _) | (Ending::Dismissed, None) => Outcome::bare(AttemptEnd::Interrupted, None),
        (_, Some(outcome)) => outcome,
        (Ending::TimedOut(_), None) => failure(AttemptEnd::TimedOut, ending.to_string()),
        (Ending::Stalled(_), None) => failure(AttemptEnd::Stalled, ending.to_string()),
        (Ending::Exited(_), None) => Outcome::bare(AttemptEnd::Done, None),
    }
}

struct Listener<'a> {
    adapter: Adapter,
    log: Log,
    excerpt: Excerpt,
    lines: Lines,
    heard: Heard,
    last_line: Instant,
    live: &'a Live,
    secrets: &'a Secrets,
    is_unwanted: &'a dyn Fn() -> bool,
}

impl Watcher for Listener<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.log.write(stream, bytes);
        self.excerpt.push(bytes);
        if stream == Stream::Stdout {
            self.last_line = Instant::now();
            self.lines.push(bytes, |line| (self.adapter)(line, &mut self.heard));
            let activity = self.secrets.mask(self.heard.activity.trim().lines().next().unwrap_or_default());
            *self.live.progress.lock() = (activity.chars().take(ACTIVITY_CHARS).collect(), self.heard.usage);
        }
    }

    fn has_seen_enough(&mut self) -> bool {
        match self.heard.result.as_ref().map(|result| result.end) {
            _ if (self.is_unwanted)() => true,
            // A program may retry a bad key for minutes.
            Some(AttemptEnd::Denied) => true,
            Some(_) => !self.heard.is_doubtful && self.last_line.elapsed() >= LINGER,
            None => false,
        }
    }
}
