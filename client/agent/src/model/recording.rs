//! A model that gives the replies of a transcript again, with no provider.

use std::path::Path;

use devrag_process::files;
use devrag_proto::Usage;
use devrag_proto::agent::Ending;
use devrag_proto::limits::TRANSCRIPT_BYTES;

use super::interface::{Failure, Model};
use crate::conversation::{Message, Reply, ToolResult, ToolSpec};
use crate::session::{Result, Session, entries};
use crate::transcript::Entry;

pub struct Recording {
    turns: Vec<(Reply, Vec<ToolResult>)>,
    /// Those of the reply that was given last.
    results: Vec<ToolResult>,
}

impl Recording {
    pub fn read(path: &Path) -> Result<Self> {
        let unusable = |why: String| Ending::denied(format!("{} cannot be replayed: {why}", path.display()));
        if path.is_relative() {
            return Err(unusable("give its whole path".to_owned()));
        }
        let text = files::read_text(path, TRANSCRIPT_BYTES as usize).map_err(|error| unusable(error.to_string()))?;
        let mut turns: Vec<(Reply, Vec<ToolResult>)> = Vec::new();
        for entry in entries(&text).map_err(unusable)? {
            match (entry, turns.last_mut()) {
                (Entry::Replied(reply), _) => turns.push((reply, Vec::new())),
                (Entry::Returned(result), Some((_, results))) => results.push(result),
                _ => {}
            }
        }
        if turns.is_empty() {
            return Err(unusable("it has no reply of a model".to_owned()));
        }
        Ok(Self { turns, results: Vec::new() })
    }
}

impl Model for Recording {
    fn context_tokens(&self) -> usize {
        u32::MAX as usize
    }

    fn ask(&mut self, _: &Session, conversation: &[Message], _: &[ToolSpec]) -> Result<Reply, Failure> {
        // By the conversation, so that a replay that was cut short goes on where it was.
        let given = conversation.iter().filter(|message| matches!(message, Message::Model(..))).count();
        let (reply, results) =
            self.turns.get(given).ok_or_else(|| Failure::Ended(Ending::failed("the recording ends here")))?.clone();
        self.results = results;
        Ok(Reply { usage: self.estimate(0), ..reply })
    }

    fn estimate(&self, _: u64) -> Usage {
        Usage { cost_usd: Some(0.0), ..Usage::default() }
    }

    fn examine(&mut self, _: &Session) -> Result<String> {
        Ok(format!("{} turns", self.turns.len()))
    }

    fn is_live(&self) -> bool {
        false
    }

    fn recorded_result(&self, index: usize) -> Option<&ToolResult> {
        self.results.get(index)
    }
}
