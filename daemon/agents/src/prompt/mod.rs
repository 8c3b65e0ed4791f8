//! What agents are told. All of it comes from the log, so a restart changes nothing.

mod briefing;
mod feedback;
mod planner;
mod reviewer;
pub mod sizes;
#[cfg(test)]
mod tests;
mod text;
mod worker;

pub use self::briefing::{Briefing, INSTRUCTION_FILES, Related};
pub use self::planner::{for_plan, for_research, for_spec, for_synthesis};
pub use self::reviewer::{for_challenger, for_manager, for_spec_review};
pub use self::worker::{Situation, for_worker};
