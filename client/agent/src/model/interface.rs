//! What the loop asks of a model, and how a call can fail.

use devrag_proto::Usage;
use devrag_proto::agent::Ending;
use devrag_proto::trouble::Trouble;

use crate::conversation::{Message, Reply, ToolResult, ToolSpec};
use crate::session::{Result, Session};

pub trait Model {
    fn context_tokens(&self) -> usize;

    fn ask(&mut self, session: &Session, conversation: &[Message], tools: &[ToolSpec]) -> Result<Reply, Failure>;

    /// What a call with so much input costs if its reply is lost.
    fn estimate(&self, input_tokens: u64) -> Usage;

    /// For `doctor`.
    fn examine(&mut self, session: &Session) -> Result<String>;

    /// A replay calls no MCP server.
    fn is_live(&self) -> bool {
        true
    }

    /// In a replay: what the call with this number in the last reply gave when it was recorded.
    fn recorded_result(&self, _index: usize) -> Option<&ToolResult> {
        None
    }
}

#[derive(Debug, PartialEq)]
pub enum Failure {
    /// The provider has not done the work, and will not bill it.
    Refused { trouble: Trouble, delay: Option<std::time::Duration>, message: String },
    /// The conversation does not fit.
    Overflow(String),
    /// The reasoning in it was sealed for other tools, or another account.
    StaleReasoning(String),
    /// It may have done the work.
    Uncertain(String),
    /// The attempt is over, as when it is stopped during the call.
    Ended(Ending),
}

impl Failure {
    /// A reply that breaks down halfway may be billed.
    pub(super) fn after_output(self, has_output: bool) -> Self {
        match self {
            Self::Refused { trouble: Trouble::Outage | Trouble::Throttle, message, .. } if has_output => {
                Self::Uncertain(message)
            }
            other => other,
        }
    }
}
