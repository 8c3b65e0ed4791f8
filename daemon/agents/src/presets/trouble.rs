//! From a program's trouble to the end of its attempt.

use devrag_engine::AgentEnd;
use devrag_proto::trouble::Trouble;

use crate::stream::ended;

pub trait Saying {
    /// As a stream's result.
    fn saying(self, message: &str) -> Option<AgentEnd>;
}

impl Saying for Trouble {
    fn saying(self, message: &str) -> Option<AgentEnd> {
        Some(ended(self.ending(message)))
    }
}
