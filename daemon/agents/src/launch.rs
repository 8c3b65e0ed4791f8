//! Launching an agent, and reading how it ended from what it reports and never from its prose.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use devrag_engine::AgentEnd;
use devrag_jobs::Secrets;
use devrag_process::{Ending, Excerpt, Limits, Program, Stream, Watcher};
use devrag_proto::methods::RunReport;
use devrag_proto::{AttemptEnd, Usage};
use parking_lot::Mutex;

use crate::agent::Agent;
use crate::lines::Lines;
use crate::log::Log;
use crate::presets::{Preset, Trouble};
use crate::stream::{Adapter, StreamState, end_of};

/// An agent that has given its result and then prints nothing on stdout for this long is ended, and its work judged.
const LINGER: Duration = Duration::from_secs(10);
const ACTIVITY_CHARS: usize = 200;

/// An attempt, as others see it while it runs.
#[derive(Debug, Default)]
pub struct Live {
    pub progress: Mutex<(String, Usage)>,
    /// What it reported over the socket.
    pub report: Mutex<Option<RunReport>>,
}

pub struct Launch<'a> {
    pub program: Program,
    pub agent: &'a Agent,
    pub limits: Limits<'a>,
    pub secrets: &'a Secrets,
    /// All that it prints goes here.
    pub log: &'a Path,
    pub live: &'a Live,
    /// Called with the total so far, whenever that changes.
    pub on_usage: &'a dyn Fn(Usage),
}

impl Launch<'_> {
    pub fn run(self) -> io::Result<AgentEnd> {
        let Self { program, agent, limits, secrets, log, live, on_usage } = self;
        // A preset's stream ends with a result, so one that does not was cut off.
        let (adapter, needs_result) = (agent.adapter(), agent.preset.is_some());
        let (log, excerpt, lines, state) =
            (Log::create(log, secrets)?, Excerpt::default(), Lines::default(), StreamState::default());
        let mut listener =
            Listener { adapter, log, excerpt, lines, state, last_line: Instant::now(), live, secrets, on_usage };
        let ending = program.supervise(&limits, &mut listener);
        let Listener { mut lines, mut state, excerpt, .. } = listener;
        lines.push(b"\n", |line| adapter(line, &mut state));
        let (report, has_exited) = (live.report.lock().take().map(end_of), matches!(ending, Ok(Ending::Exited(_))));
        state.result.take_if(|_| state.is_doubtful && !has_exited);
        if let (Some(preset), Ok(ending)) = (agent.preset, &ending) {
            state.result = unreported_trouble(preset, ending, &state, &excerpt).or(state.result);
        }
        if needs_result && state.result.is_none() && report.is_none() && matches!(ending, Ok(Ending::Exited(0))) {
            state.result = Some(AgentEnd::bare(
                AttemptEnd::Failed,
                format!("the agent's output ends without a result:\n{excerpt}"),
            ));
        }
        let outcome = conclude(ending, state.result, report, &excerpt);
        Ok(AgentEnd { usage: state.usage, ..outcome })
    }
}

/// Trouble at the provider that no result names: the program ran out of time retrying, or only its exit code tells.
fn unreported_trouble(preset: &Preset, ending: &Ending, state: &StreamState, printed: &Excerpt) -> Option<AgentEnd> {
    match (ending, &state.result) {
        (Ending::TimedOut(_) | Ending::Stalled(_), None) => state.open_trouble.clone(),
        (Ending::Exited(code), None) => preset.trouble_by_exit_code(*code, &printed.to_string()).or_else(|| {
            // Such as a bad flag or a malformed settings file, which the next attempt would meet too.
            let never_began = *code != 0 && state.activity.is_empty() && state.usage == Usage::default();
            Trouble::NoStart.saying(&printed.to_string()).filter(|_| never_began)
        }),
        (Ending::Exited(code), Some(result)) if result.end == AttemptEnd::Failed => {
            preset.trouble_by_exit_code(*code, result.message.as_deref().unwrap_or_default())
        }
        _ => None,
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
    adapter: Adapter,
    log: Log,
    excerpt: Excerpt,
    lines: Lines,
    state: StreamState,
    last_line: Instant,
    live: &'a Live,
    secrets: &'a Secrets,
    on_usage: &'a dyn Fn(Usage),
}

impl Watcher for Listener<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.log.write(stream, bytes);
        self.excerpt.push(bytes);
        if stream == Stream::Stdout {
            self.last_line = Instant::now();
            let usage_before = self.state.usage;
            self.lines.push(bytes, |line| (self.adapter)(line, &mut self.state));
            if self.state.usage != usage_before {
                (self.on_usage)(self.state.usage);
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn trouble_after(program: &str, lines: &[&str], ending: Ending) -> Option<AttemptEnd> {
        let (preset, mut state) = (Preset::named(program).unwrap(), StreamState::default());
        for line in lines {
            (preset.adapter)(line.as_bytes(), &mut state);
        }
        unreported_trouble(preset, &ending, &state, &Excerpt::default()).map(|outcome| outcome.end)
    }

    #[test]
    fn time_that_runs_out_during_an_outage_is_not_the_tasks_failure() {
        let codex = r#"{"type":"error","message":"Reconnecting... waiting for network (Connection failed)"}"#;
        let claude = r#"{"type":"system","subtype":"api_retry","attempt":1,"error_status":null}"#;
        let timed_out = || Ending::TimedOut(Duration::from_secs(1));
        for (program, retry, progress) in
            [("codex", codex, r#"{"type":"item.started"}"#), ("claude", claude, r#"{"type":"assistant"}"#)]
        {
            assert_eq!(trouble_after(program, &[retry], timed_out()), Some(AttemptEnd::Limit), "{program}");
            assert_eq!(trouble_after(program, &[retry, progress], timed_out()), None, "{program}");
        }
    }

    #[test]
    fn geminis_exit_code_tells_what_its_stream_does_not() {
        let vague = r#"{"type":"result","status":"error","error":{"message":"[API Error: <html>]"}}"#;
        assert_eq!(trouble_after("gemini", &[vague], Ending::Exited(502 % 256)), Some(AttemptEnd::Limit));
        assert_eq!(trouble_after("gemini", &[vague], Ending::Exited(400 % 256)), None);
        assert_eq!(trouble_after("gemini", &[], Ending::Exited(41)), Some(AttemptEnd::Denied));
    }

    #[test]
    fn a_program_that_fails_before_it_has_begun_is_not_the_tasks_failure() {
        for program in ["claude", "codex", "gemini"] {
            assert_eq!(trouble_after(program, &[], Ending::Exited(1)), Some(AttemptEnd::Denied), "{program}");
        }
        let working = r#"{"type":"tool_use","tool_name":"read_file"}"#;
        assert_eq!(trouble_after("gemini", &[working], Ending::Exited(1)), None);
    }
}
