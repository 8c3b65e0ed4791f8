//! One turn's call to the model: the bounds before it, the retries, and making the conversation fit.

use std::time::{Duration, Instant};

use devrag_proto::AttemptEnd;
use devrag_proto::agent::{Ending, FinishedCall, News};
use devrag_proto::trouble::Trouble;

use super::compaction;
use super::state::{Loop, bound_reached};
use crate::conversation::{BYTES_PER_TOKEN, Message, Reply};
use crate::model::Failure;
use crate::session::{Result, announce, tell};
use crate::transcript::{Entry, History};

const TRIES: u32 = 5;
/// A longer wait is the run's, which may have a fallback or other work.
const LONGEST_DELAY: Duration = Duration::from_secs(60);
/// Each may have been billed.
const UNCERTAIN_CALLS: u32 = 10;
const SUMMARY_BYTES: usize = 2 << 10;

impl Loop<'_> {
    fn ensure_may_ask(&mut self) -> Result<()> {
        self.session.ensure_not_stopped()?;
        let (History { model_calls, tokens, .. }, settings) = (&self.history, self.settings);
        if *model_calls >= settings.max_turns {
            return Err(bound_reached("turns", settings.max_turns.into()));
        }
        if *tokens >= settings.max_tokens {
            return Err(bound_reached("tokens", settings.max_tokens));
        }
        if self.check_in()?.is_budget_spent {
            return Err(Ending::new(AttemptEnd::Interrupted, "the run's budget is spent"));
        }
        Ok(())
    }

    pub(super) fn ask(&mut self) -> Result<Reply> {
        let mut tries = 0;
        loop {
            self.ensure_may_ask()?;
            if self.tokens() > self.context_tokens * 3 / 4 {
                self.compact()?;
            }
            let (estimate, started) = (self.model.estimate(self.tokens() as u64), Instant::now());
            self.record(Entry::Asking { estimate })?;
            let answer = self.model.ask(self.session, &self.history.conversation, self.toolbox.specs());
            let usage = answer.as_ref().ok().map(|reply| reply.usage);
            tell(News::Called(FinishedCall { tool: None, took: started.elapsed(), failed: answer.is_err(), usage }));
            let (trouble, delay, message) = match answer {
                Ok(reply) => return self.record(Entry::Replied(reply.clone())).map(|()| reply),
                Err(Failure::Ended(ending)) => {
                    self.record(Entry::Uncertain { message: ending.message.clone() })?;
                    return Err(ending);
                }
                Err(Failure::Overflow(message)) => {
                    self.record(Entry::Refused { message: message.clone() })?;
                    self.make_room(&message)?;
                    continue;
                }
                Err(Failure::StaleReasoning(message)) => {
                    self.record(Entry::Refused { message: message.clone() })?;
                    if !self.history.conversation.iter().any(|message| matches!(message, Message::Model(..))) {
                        return Err(Trouble::Other.ending(&message));
                    }
                    self.record(Entry::Compacted { summary: self.summary() })?;
                    continue;
                }
                Err(Failure::Uncertain(message)) => {
                    self.record(Entry::Uncertain { message: message.clone() })?;
                    if self.history.uncertain_calls >= UNCERTAIN_CALLS {
                        return Err(Ending::failed(format!(
                            "{UNCERTAIN_CALLS} replies in a row were lost. Last, {message}"
                        )));
                    }
                    (Trouble::Outage, None, message)
                }
                Err(Failure::Refused { trouble, delay, message }) => {
                    self.record(Entry::Refused { message: message.clone() })?;
                    (trouble, delay, message)
                }
            };
            tries += 1;
            match (trouble, delay) {
                (Trouble::Throttle | Trouble::Outage | Trouble::Limit(_), Some(delay)) if delay > LONGEST_DELAY => {
                    return Err(Trouble::Limit(Some(delay)).ending(&message));
                }
                (Trouble::Throttle | Trouble::Outage, _) | (Trouble::Limit(_), Some(_)) if tries < TRIES => {
                    let delay = delay.unwrap_or(Duration::from_secs(1 << (tries - 1)));
                    announce(format!("trying again in {:.1} s", delay.as_secs_f64()));
                    self.session.sleep(delay)?;
                }
                _ => return Err(trouble.ending(&message)),
            }
        }
    }

    /// After the provider has said that the conversation is too long.
    pub(super) fn make_room(&mut self, message: &str) -> Result<()> {
        self.context_tokens = self.context_tokens.min(self.tokens() * 3 / 4);
        if self.compact()? {
            return Ok(());
        }
        Err(Ending::failed(format!("the prompt does not fit the model's context: {message}")))
    }

    /// Returns whether that has made it shorter.
    fn compact(&mut self) -> Result<bool> {
        let (summary, conversation) = (self.summary(), &self.history.conversation);
        let rest = conversation.iter().map(Message::bytes).sum::<usize>().saturating_sub(self.history.standing_bytes());
        if summary.len() > rest * 4 / 5 {
            return Ok(false);
        }
        self.record(Entry::Compacted { summary }).map(|()| true)
    }

    fn summary(&self) -> String {
        let fixed = self.history.standing_bytes() + self.toolbox.bytes();
        let room = (self.context_tokens * 3 / 4 * BYTES_PER_TOKEN).saturating_sub(fixed);
        // However long the prompt is, the model must know what it has just done.
        compaction::summary(&self.history.turns, (room / 2).max(self.context_tokens / 2).max(SUMMARY_BYTES))
    }

    fn tokens(&self) -> usize {
        compaction::tokens_in(&self.history.conversation, self.toolbox.bytes())
    }
}
