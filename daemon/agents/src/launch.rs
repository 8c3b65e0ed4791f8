//! Launching an agent, and reading how it ended from what it reports and never from its prose.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use devrag_engine::AgentEnd;
use devrag_jobs::{Result, Secrets};
use devrag_process::{Ending, Excerpt, Stream, Watcher};
use devrag_proto::agent::News;
use devrag_proto::methods::RunReport;
use devrag_proto::{AttemptEnd, Usage};
use parking_lot::Mutex;

use crate::agent::{Abilities, Agent};
use crate::lines::Lines;
use crate::log::Log;
use crate::stream::{StreamState, end_of};
use crate::transcript::Transcript;

/// An agent that has given its result and then prints nothing on stdout for this long is ended, and its work judged.
const LINGER: Duration = Duration::from_secs(10);
const ACTIVITY_CHARS: usize = 200;

/// An attempt, as others see it while it runs.
#[derive(Debug, Default)]
pub struct Live {
    pub progress: Mutex<(String, Usage)>,
    /// What it reported over the socket.
    pub report: Mutex<Option<RunReport>>,
    pub transcript: Mutex<Option<Transcript>>,
    pub asks_each_turn: AtomicBool,
}

pub struct Launch<'a> {
    pub agent: &'a dyn Agent,
    pub secrets: &'a Secrets,
    /// All that it prints goes here.
    pub log: &'a Path,
    pub live: &'a Live,
    /// Called when its usage changes, and when a call of its ends.
    pub on_news: &'a dyn Fn(News),
}

impl Launch<'_> {
    /// `supervise` runs the agent's process, here or elsewhere.
    pub fn run(self, supervise: impl FnOnce(&mut dyn Watcher) -> Result<io::Result<Ending>>) -> Result<AgentEnd> {
        let Self { agent, secrets, log, live, on_news } = self;
        let abilities = agent.abilities();
        live.asks_each_turn.store(abilities.asks_each_turn, Ordering::Relaxed);
        let (mut log, excerpt, lines, state) =
            (Log::create(log, secrets)?, Excerpt::default(), Lines::default(), StreamState::default());
        if let Some(transcript) = &*live.transcript.lock() {
            log.write(Stream::Stderr, format!("transcript: {}\n", transcript.path.display()).as_bytes());
        }
        let mut listener = Listener {
            agent,
            abilities,
            log,
            excerpt,
            lines,
            state,
            last_line: Instant::now(),
            live,
            secrets,
            on_news,
        };
        let ending = supervise(&mut listener)?;
        let Listener { mut lines, mut state, excerpt, .. } = listener;
        lines.push(b"\n", |line| agent.read_line(line, &mut state));
        let (report, has_exited) = (live.report.lock().take().map(end_of), matches!(ending, Ok(Ending::Exited(_))));
        if state.is_doubtful && !has_exited {
            state.result = None;
        }
        if let Ok(ending) = &ending {
            agent.after_exit(ending, &mut state, &excerpt);
        }
        let is_cut_off = state.result.is_none() && report.is_none() && matches!(ending, Ok(Ending::Exited(0)));
        if abilities.needs_result && is_cut_off {
            let message = format!("the agent's output ends without a result:\n{excerpt}");
            state.result = Some(AgentEnd::bare(AttemptEnd::Failed, message));
        }
        let outcome = conclude(ending, state.result, report, &excerpt);
        Ok(AgentEnd { usage: state.usage, ..outcome })
    }
}

/// The process's own fate comes first; then what it reported over the socket; then how its output ended.
fn conclude(
    ending: io::Result<Ending>,
    result: Option<AgentEnd>,
    report: Option<AgentEnd>,
    printed: &Excerpt,
) -> AgentEnd {
    let failure = |end, what: String| {
        AgentEnd::bare(end, format!("the agent {what}:\n{printed}").trim_end_matches([':', '\n']).to_owned())
    };
    let ending = match ending {
        Ok(ending) => ending,
        Err(error) => return failure(AttemptEnd::Failed, format!("could not run ({error})")),
    };
    let said = match (result, report) {
        // With its report given, a limit on its last words costs nothing.
        (Some(result), Some(report)) if matches!(result.end, AttemptEnd::Done | AttemptEnd::Limit) => {
            // The words of a limit are no summary.
            let last_words = result.message.filter(|_| result.end == AttemptEnd::Done);
            let outcome = AgentEnd { message: report.message.clone().or(last_words), ..report };
            return if result.end == AttemptEnd::Limit {
                outcome
            } else {
                conclude(Ok(ending), Some(outcome), None, printed)
            };
        }
        (result, report) => result.or(report),
    };
    match (ending, said) {
        (Ending::Exited(1..), Some(AgentEnd { end: AttemptEnd::Done | AttemptEnd::Approve, .. }) | None) => {
            failure(AttemptEnd::Failed, ending.to_string())
        }
        // Told to stop, a program may sum up as if it had finished.
        (Ending::Cancelled, _) | (Ending::Dismissed, None) => AgentEnd::bare(AttemptEnd::Interrupted, None),
        (_, Some(outcome)) => outcome,
        (Ending::TimedOut(_), None) => failure(AttemptEnd::TimedOut, ending.to_string()),
        (Ending::Stalled(_), None) => failure(AttemptEnd::Stalled, ending.to_string()),
        (Ending::Exited(_), None) => AgentEnd::bare(AttemptEnd::Done, None),
    }
}

struct Listener<'a> {
    agent: &'a dyn Agent,
    abilities: Abilities,
    log: Log,
    excerpt: Excerpt,
    lines: Lines,
    state: StreamState,
    last_line: Instant,
    live: &'a Live,
    secrets: &'a Secrets,
    on_news: &'a dyn Fn(News),
}

impl Watcher for Listener<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stderr || !self.abilities.logs_to_stderr {
            self.log.write(stream, bytes);
            self.excerpt.push(bytes);
        }
        if stream == Stream::Stdout {
            self.last_line = Instant::now();
            let usage_before = self.state.usage;
            self.lines.push(bytes, |line| self.agent.read_line(line, &mut self.state));
            if self.state.usage != usage_before {
                (self.on_news)(News::Usage(self.state.usage));
            }
            self.state.calls.drain(..).map(News::Called).for_each(self.on_news);
            let activity = self.secrets.mask(self.state.activity.trim().lines().next().unwrap_or_default());
            *self.live.progress.lock() = (activity.chars().take(ACTIVITY_CHARS).collect(), self.state.usage);
        }
    }

    fn has_seen_enough(&mut self) -> bool {
        match self.state.result.as_ref().map(|result| result.end) {
            // A program may retry a bad key for minutes.
            Some(AttemptEnd::Denied) => true,
            Some(_) => !self.state.is_doubtful && self.last_line.elapsed() >= LINGER,
            None => false,
        }
    }
}
