//! The built-in agent's loop: ask the model, make its calls, and go on until it reports. Each step is recorded first.

mod asking;
mod compaction;
mod log;
mod state;

use std::time::Instant;

use devrag_proto::agent::{Assignment, BuiltinSettings, Ending, FinishedCall, News};

use self::state::{Loop, bound_reached};
use crate::conversation::{Message, Reply, Standing, Stop, ToolResult};
use crate::model::Model;
use crate::outcome;
use crate::session::{Result, Session, entries, tell};
use crate::tools::{REPORT, Toolbox};
use crate::transcript::{Entry, History};

/// So many replies in a row with no call end the attempt.
const IDLE_REPLIES: usize = 3;
const OUTPUT_BYTES: usize = 32 << 10;

const CONTEXT_IS_FULL: &str = "model_context_window_exceeded";

const RESUMED: &str = "You were interrupted, and now go on. The files that devrag had saved are here, but no others \
    and no running command, so look before you rely on one. Any report of yours must be given again.";
const REMINDER: &str = "You have called no tool. Go on with the task, or call `report` if you have come to an end.";

/// Returns the model's last words.
pub fn work(
    session: &Session,
    model: &mut dyn Model,
    settings: &BuiltinSettings,
    assignment: &Assignment,
) -> Result<String> {
    let mut history = History::default();
    let earlier = entries(&assignment.earlier.transcript);
    for entry in earlier.map_err(|why| Ending::failed(format!("the last attempt's transcript is damaged at {why}")))? {
        history.apply(entry);
    }
    let context_tokens = model.context_tokens();
    let toolbox = Toolbox::new(session, settings, assignment, OUTPUT_BYTES.min(context_tokens / 2), model.is_live())?;
    let mut agent =
        Loop { session, model, settings, toolbox, history, logged: assignment.earlier.logged, context_tokens };
    agent.begin(&assignment.prompt)?;
    agent.run()
}

impl Loop<'_> {
    /// Closes what an earlier attempt left open. Nothing of it is done again.
    fn begin(&mut self, prompt: &str) -> Result<()> {
        tell(News::Usage(self.spent()));
        if self.history.open_request.is_some() {
            self.record(Entry::Uncertain { message: "the attempt was cut short during a call to the model".into() })?;
        }
        while self.history.next_call().is_some() {
            self.record(Entry::Returned(if self.history.has_open_tool_call {
                ToolResult::new(Standing::Uncertain, "it was interrupted; see what it did before you repeat it")
            } else {
                ToolResult::new(Standing::Failed, "you were interrupted before this call was made")
            }))?;
        }
        let is_told = matches!(self.history.conversation.last(), Some(Message::User(text)) if text == RESUMED);
        if self.history.prompt != prompt {
            self.record(Entry::Prompted { text: prompt.to_owned() })?;
        }
        if !self.history.turns.is_empty() && !is_told {
            self.record(Entry::Told { text: RESUMED.to_owned() })?;
        }
        Ok(())
    }

    fn run(&mut self) -> Result<String> {
        let mut idle_replies = 0;
        loop {
            let reply = self.ask()?;
            if let Stop::Filtered(why) = &reply.stop {
                return Err(Ending::failed(format!("the model has refused, or its provider has stopped it: {why}")));
            }
            idle_replies = if reply.calls.is_empty() { idle_replies + 1 } else { 0 };
            let has_ended = match &reply.stop {
                _ if !reply.calls.is_empty() => self.make_calls(&reply)?,
                // A small model may write its outcome as the prompt shows it.
                Stop::Finished if outcome::last_line(&reply.text).is_some() => {
                    self.report_from(&reply.text, idle_replies)?
                }
                // As with the presets, the gates judge a worker that ends well with no report.
                Stop::Finished if idle_replies > 1 && !reply.text.trim().is_empty() => true,
                _ if idle_replies >= IDLE_REPLIES => {
                    return Err(Ending::failed(format!("{IDLE_REPLIES} replies in a row were empty or cut off")));
                }
                Stop::Early(why) if why == CONTEXT_IS_FULL => self.make_room(why).map(|()| false)?,
                Stop::Early(why) => {
                    let text = format!("Your reply was stopped ({why}). Go on, in smaller steps.");
                    self.record(Entry::Told { text }).map(|()| false)?
                }
                _ => self.record(Entry::Told { text: REMINDER.to_owned() }).map(|()| false)?,
            };
            if has_ended && self.check_in()?.corrections.is_empty() {
                return Ok(reply.text);
            }
        }
    }

    /// Returns whether the daemon has taken it.
    fn report_from(&mut self, words: &str, tries: usize) -> Result<bool> {
        match outcome::report(self.session, outcome::last_line(words).unwrap_or_default()) {
            Ok(()) => Ok(true),
            Err(why) if tries >= IDLE_REPLIES => Err(Ending::failed(format!("its outcome makes no sense: {why}"))),
            Err(why) => {
                self.record(Entry::Told { text: format!("Call `report` with that, corrected: {why}") }).map(|()| false)
            }
        }
    }

    /// Returns whether it has reported.
    fn make_calls(&mut self, reply: &Reply) -> Result<bool> {
        let (mut has_reported, mut has_failed) = (false, false);
        for (index, call) in reply.calls.iter().enumerate() {
            self.session.ensure_not_stopped()?;
            if self.history.tool_calls >= self.settings.max_tool_calls {
                return Err(bound_reached("tool_calls", self.settings.max_tool_calls.into()));
            }
            self.record(Entry::Calling { tool: call.name.clone() })?;
            let (started, recorded) = (Instant::now(), self.model.recorded_result(index).cloned());
            let result = match &recorded {
                _ if call.name == REPORT && has_failed => {
                    ToolResult::new(Standing::Failed, "an earlier call of this turn has failed; see to that first")
                }
                Some(recorded) if !self.toolbox.has(&call.name) => recorded.clone(),
                _ => self.toolbox.call(call),
            };
            let failed = result.standing != Standing::Done;
            // A name that the model has made up may hold anything, and a span holds no text.
            let tool = Some(if self.toolbox.has(&call.name) { call.name.clone() } else { "unknown".to_owned() });
            tell(News::Called(FinishedCall { tool, took: started.elapsed(), failed, usage: None }));
            let differs = recorded.is_some_and(|recorded| recorded != result);
            self.record(Entry::Returned(result))?;
            if differs {
                eprintln!("    (this differs from the recording)");
            }
            has_failed |= failed;
            has_reported |= call.name == REPORT && !failed;
        }
        Ok(has_reported)
    }
}
