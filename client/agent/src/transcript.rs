//! The built-in agent's transcript. All that the loop knows follows from it, so a resumed attempt is like a live one.

use devrag_proto::Usage;
use serde::{Deserialize, Serialize};

use crate::conversation::{Message, Reply, ToolCall, ToolResult};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    /// A later one takes the place of the first.
    Prompted {
        text: String,
    },
    /// A person's correction, which stands until the next prompt.
    Corrected {
        text: String,
    },
    /// What the loop itself has to say to the model.
    Told {
        text: String,
    },
    /// The model is about to be called. One of the next three follows.
    Asking {
        estimate: Usage,
    },
    Replied(Reply),
    Refused {
        message: String,
    },
    /// Its estimate counts as spent.
    Uncertain {
        message: String,
    },
    /// The next call of the last reply is about to be made.
    Calling {
        tool: String,
    },
    Returned(ToolResult),
    /// From here on this stands for all but the prompt and the corrections.
    Compacted {
        summary: String,
    },
}

#[derive(Default)]
pub struct History {
    /// What the model is sent.
    pub conversation: Vec<Message>,
    pub prompt: String,
    pub corrections: Vec<String>,
    /// Every reply with its results, compacted or not.
    pub turns: Vec<(Reply, Vec<ToolResult>)>,
    pub usage: Usage,
    /// Those that were answered, or may have been. These three count from the start, or from a human's answer.
    pub model_calls: u32,
    pub tool_calls: u32,
    pub tokens: u64,
    /// Since the last reply.
    pub uncertain_calls: u32,
    /// The estimate for a call to the model whose end is not recorded.
    pub open_request: Option<Usage>,
    pub has_open_tool_call: bool,
}

impl History {
    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Prompted { text } => {
                let lead =
                    if self.prompt.is_empty() { "" } else { "Your instructions have changed. They are now:\n\n" };
                self.conversation.push(Message::User(format!("{lead}{text}")));
                (self.prompt, self.corrections) = (text, Vec::new());
                if self
                    .turns
                    .last()
                    .is_some_and(|(reply, _)| reply.calls.iter().any(|call| call.input["outcome"] == "needs_human"))
                {
                    (self.model_calls, self.tool_calls, self.tokens) = (0, 0, 0);
                }
            }
            Entry::Corrected { text } => {
                let text = format!("A person has sent this correction, which binds the work:\n\n{text}");
                self.corrections.push(text.clone());
                self.conversation.push(Message::User(text));
            }
            Entry::Told { text } => self.conversation.push(Message::User(text)),
            Entry::Asking { estimate } => self.open_request = Some(estimate),
            Entry::Replied(reply) => {
                self.count_model_call(reply.usage);
                self.uncertain_calls = 0;
                self.turns.push((Reply { reasoning: Vec::new(), ..reply.clone() }, Vec::new()));
                self.conversation.push(Message::Model(reply, Vec::new()));
            }
            Entry::Refused { .. } => self.open_request = None,
            Entry::Uncertain { .. } => {
                self.count_model_call(self.open_request.unwrap_or_default());
                self.uncertain_calls += 1;
            }
            Entry::Calling { .. } => (self.has_open_tool_call, self.tool_calls) = (true, self.tool_calls + 1),
            Entry::Returned(result) => {
                self.has_open_tool_call = false;
                if let (Some(Message::Model(_, sent)), Some((_, all))) =
                    (self.conversation.last_mut(), self.turns.last_mut())
                {
                    sent.push(result.clone());
                    all.push(result);
                }
            }
            Entry::Compacted { summary } => {
                let texts = [&self.prompt, &summary].into_iter().chain(&self.corrections);
                self.conversation = texts.cloned().map(Message::User).collect();
            }
        }
    }

    fn count_model_call(&mut self, usage: Usage) {
        (self.open_request, self.model_calls) = (None, self.model_calls + 1);
        self.tokens += usage.input_tokens + usage.output_tokens;
        self.usage += usage;
    }

    /// Of what no compaction removes.
    pub fn standing_bytes(&self) -> usize {
        self.prompt.len() + self.corrections.iter().map(String::len).sum::<usize>()
    }

    /// The first call of the last reply that has no result, with its number there.
    pub fn next_call(&self) -> Option<(usize, &ToolCall)> {
        let Message::Model(reply, results) = self.conversation.last()? else { return None };
        Some((results.len(), reply.calls.get(results.len())?))
    }
}
