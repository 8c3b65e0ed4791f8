//! What the engine is told of the world outside the log.

use std::collections::BTreeMap;

use devrag_proto::{BranchName, CommitId, Error, Phase};
use serde::{Deserialize, Serialize};

pub const DEFAULT_LESSON_DAYS: u32 = 180;

/// The settings that its rules depend on. They may change from one step to the next.
#[derive(Clone, Debug)]
pub struct Policy {
    pub base: BranchName,
    /// The remote that the base is pushed to after a merge.
    pub push_to: Option<String>,
    /// Approved work becomes a pull request.
    pub opens_requests: bool,
    /// devrag merges those itself.
    pub merges_requests: bool,
    /// There are pull requests or issues to look at.
    pub has_forge: bool,
    /// The longest time between two looks at the remote or the forge.
    pub poll_secs: u64,
    pub agents: Agents,
    pub review_by: ReviewBy,
    /// A challenger writes more tests before the review.
    pub challenges: bool,
    pub max_attempts: u32,
    /// A worker may try a task's first conflict before a human is asked.
    pub resolve_conflicts: bool,
    /// How long a task's lessons are kept.
    pub lesson_secs: u64,
    /// How many test runs may go at once.
    pub test_slots: usize,
    /// How many entries of the queue may share a test run.
    pub batch_size: usize,
}

impl Policy {
    pub(crate) fn syncs(&self) -> bool {
        self.push_to.is_some() || self.has_forge
    }
}

/// For when no caller has given settings. Recovery and `stop` are then all that happens.
impl Default for Policy {
    fn default() -> Self {
        Self {
            base: "main".parse().expect("it is a branch name"),
            push_to: None,
            opens_requests: false,
            merges_requests: false,
            has_forge: false,
            poll_secs: u32::MAX.into(),
            agents: Agents::default(),
            review_by: ReviewBy::Human,
            challenges: false,
            max_attempts: u32::MAX,
            resolve_conflicts: false,
            lesson_secs: DEFAULT_LESSON_DAYS as u64 * 24 * 3600,
            test_slots: 1,
            batch_size: 1,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Agents {
    pub worker: AgentTraits,
    /// Also the challenger.
    pub manager: AgentTraits,
    pub planner: AgentTraits,
    /// It stands in for any other that is at its limit.
    pub fallback: Option<AgentTraits>,
}

#[derive(Clone, Debug, Default)]
pub struct AgentTraits {
    /// Roles whose agents have the same name share a limit.
    pub name: String,
    /// Before each call to its model, it asks for corrections and whether the budget allows that.
    pub asks_each_turn: bool,
}

impl Agents {
    pub fn of(&self, phase: Phase, is_fallback: bool) -> &AgentTraits {
        match (&self.fallback, phase) {
            (Some(fallback), _) if is_fallback => fallback,
            (_, Phase::Work | Phase::Red | Phase::Green) => &self.worker,
            (_, Phase::Challenge | Phase::Review) => &self.manager,
            _ => &self.planner,
        }
    }
}

/// Who approves work that passed the gates in a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewBy {
    Agent,
    Human,
    Gates,
}

/// Where the base, and any other branch that the queue merges into, was just now; or why it could not be read.
pub type Tips = BTreeMap<BranchName, Result<CommitId, Error>>;
