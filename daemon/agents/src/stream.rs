//! What has been read from an agent so far.

use std::time::Duration;

use devrag_engine::AgentEnd;
use devrag_proto::agent::{Ending, FinishedCall};
use devrag_proto::methods::{Claim, RunReport};
use devrag_proto::{AttemptEnd, Usage};

/// What an agent's stdout has said so far.
#[derive(Debug, Default)]
pub struct StreamState {
    /// What it is doing, in a few words.
    pub activity: String,
    pub usage: Usage,
    /// The last message whose tokens were counted, for a program that repeats them.
    pub counted_message: String,
    /// Its latest words to the user.
    pub text: String,
    /// When a usage limit that it has met resets.
    pub resets_in: Option<Duration>,
    /// Trouble at the provider that it has met and not yet got past.
    pub open_trouble: Option<AgentEnd>,
    /// Those that have ended, until they are in the trace.
    pub calls: Vec<FinishedCall>,
    /// How it says that it ended.
    pub result: Option<AgentEnd>,
    /// The result may be a line of some log, and counts only if the agent exits after it.
    pub is_doubtful: bool,
}

/// Reads one kind of agent's stdout, a line at a time.
pub type Adapter = fn(&[u8], &mut StreamState);

pub fn ended(Ending { end, message, retry_after }: Ending) -> AgentEnd {
    AgentEnd { retry_after, ..AgentEnd::bare(end, message) }
}

pub fn end_of(report: RunReport) -> AgentEnd {
    let end = match report.outcome {
        Claim::Done => AttemptEnd::Done,
        Claim::Blocked => AttemptEnd::Blocked,
        Claim::NeedsHuman => AttemptEnd::NeedsHuman,
        Claim::Approve => AttemptEnd::Approve,
        Claim::Rework => AttemptEnd::Rework,
    };
    AgentEnd {
        proof: report.proof,
        lessons: report.lessons,
        document: report.document,
        accepted: report.accept.into_iter().collect(),
        ..AgentEnd::bare(end, report.message)
    }
}
