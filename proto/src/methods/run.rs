//! Starting, watching and stopping a run.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Attempt, CommitId, Counts, Exit, Phase, Role, Run, Status, Task, TaskId, Time, Title, Usage};

/// Work the backlog until nothing is ready
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct RunStart {
    /// How many agents work side by side [default: 1]
    #[arg(short, long, value_name = "N")]
    pub workers: Option<NonZeroU32>,
    /// Return at once, and let the run outlive this shell
    #[arg(long)]
    pub detach: bool,
    /// Start nothing new once a task needs a human
    #[arg(long)]
    pub pause_on_needs_human: bool,
    /// Keep going when nothing is ready, until it is stopped
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub watch: bool,
    /// At a usage limit or an outage of the remote, exit 4 instead of waiting
    #[arg(long)]
    pub no_wait: bool,
    /// Go on although the base fails its tests; the work must fix them
    #[arg(long)]
    pub allow_red_base: bool,
    /// Start nothing new once the run has cost this many dollars
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    pub budget_usd: Option<f64>,
    /// Start nothing new once the run has made this many attempts
    #[arg(long, value_name = "N")]
    pub budget_attempts: Option<u32>,
    /// Start nothing new once the run has been active for this long
    #[arg(long, value_name = "SECS")]
    pub budget_secs: Option<u32>,
    /// Work only on this task and those below it
    #[arg(long, value_name = "ID")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<TaskId>,
    /// With `only`: leave the tasks below it
    #[arg(skip)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub plans_only: bool,
    /// Only continue a run that a crash cut short; otherwise just say how things stand
    #[arg(skip)]
    pub after_crash: bool,
}

/// JSON has no NaN or infinity: either would arrive as no budget at all.
fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|amount: &f64| amount.is_finite()).ok_or("expected an amount such as 12.50")
}

/// Wait for the active run to end; its error, if it failed, is this call's
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunWait {}

/// Show what is running, what is left and what needs you
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct RunStatus {}

/// Fetch the base, and have one exchange with the forge
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct RemoteSync {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Synced {
    /// What tasks now start from.
    pub base: CommitId,
    /// Those that it has made or changed.
    pub tasks: Vec<Task>,
}

/// End the run and its processes, keep their work, and free their tasks
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct RunStop {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub state: Standing,
    pub counts: Counts,
    pub ready: usize,
    /// The active run, or else the last one.
    pub run: Option<Run>,
    /// The agents that are at work.
    pub active: Vec<Activity>,
    /// The merge queue, in order.
    #[serde(default)]
    pub queue: Vec<QueueEntry>,
    /// The test runs that are under way.
    #[serde(default)]
    pub tests: Vec<TestRun>,
    /// What keeps a job from getting a runner of the executor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executor_wait: Option<String>,
    /// The last 10 tasks that the run has merged.
    #[serde(default)]
    pub merged: Vec<Landed>,
    /// The first 50 things that wait for a human.
    pub attention: Vec<Attention>,
    /// The newest event's `seq`; from a detached `run`, the last one before it started.
    pub seq: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Landed {
    pub id: TaskId,
    pub title: Title,
    pub commit: CommitId,
}

/// How things stand; the first that holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Running,
    Paused,
    NeedsHuman,
    Blocked,
    Idle,
}

impl Standing {
    pub fn exit(self) -> Exit {
        match self {
            Self::Running => Exit::Running,
            Self::Paused => Exit::Paused,
            Self::NeedsHuman => Exit::NeedsHuman,
            Self::Blocked => Exit::Blocked,
            Self::Idle => Exit::Success,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    pub task: TaskId,
    pub title: Title,
    pub attempt: Attempt,
    /// It is `agent.fallback`.
    #[serde(default)]
    pub fallback: bool,
    /// What the agent is doing, as far as it shows.
    pub doing: String,
    /// The task's, with what this attempt has reported so far.
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueEntry {
    pub task: TaskId,
    pub title: Title,
    pub state: QueueState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QueueState {
    /// For those ahead of it, for a test slot, or for its batch to fill.
    Waiting,
    /// It is being merged with those ahead of it.
    Building,
    Testing,
    /// It lands once those ahead of it have.
    Passed,
    /// It conflicts with those ahead of it, or fails with them. It is refused if that holds once it is first.
    Failing,
    Landing,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestRun {
    pub purpose: TestPurpose,
    /// For a batch, its last.
    pub task: Option<TaskId>,
    pub commit: CommitId,
    pub command: String,
    pub started_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TestPurpose {
    /// Whether the base passes by itself.
    Base,
    /// The gates, at a submit, an approval or a dry run.
    Gates,
    Queue,
    Verify,
}

/// Which attempt the caller is part of, if a run started it
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunAttempt {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attempting {
    pub task: TaskId,
    pub role: Role,
    /// Null in a hook.
    pub phase: Option<Phase>,
}

/// Give the outcome of the caller's attempt, which takes effect when it exits
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunReport {
    pub outcome: Claim,
    /// With done, a summary of the whole change; else the question, the reason, or what to change
    pub message: Option<String>,
    /// Each flagged finding's name, with why it is accepted
    #[serde(default)]
    pub accept: BTreeMap<String, String>,
    /// With done: for each criterion's number, the tests that show it
    #[serde(default)]
    pub proof: crate::ClaimedProof,
    /// Short facts about this repository that later tasks should know
    pub lessons: Option<Vec<String>>,
    /// The plan, the research or the specification
    pub document: Option<String>,
}

/// Add an entry to the transcript of the caller's attempt. Returns it, with secrets masked, once it is on disk.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRecord {
    pub entry: serde_json::Value,
}

/// Ask what the caller's attempt must know before it next calls its model
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTurn {
    /// What the attempt has used so far
    pub spent: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    /// From `task.steer`. Each is given once, and only to the built-in agent.
    pub corrections: Vec<String>,
    /// The run's dollars are used up.
    pub is_budget_spent: bool,
    /// Its report stands. A correction withdraws it.
    pub has_reported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    Done,
    Blocked,
    NeedsHuman,
    Approve,
    Rework,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attention {
    /// Null where it concerns the whole run, as are `title` and `status`.
    pub task: Option<TaskId>,
    pub title: Option<Title>,
    pub status: Option<Status>,
    pub reason: String,
    /// The commands that deal with it.
    pub commands: Vec<String>,
}

/// Show what the agents on a task printed
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    /// Such as T-1
    pub id: TaskId,
    /// Where the last chunk ended
    #[arg(skip)]
    #[serde(default)]
    pub cursor: LogCursor,
    /// Only the last so many bytes of the newest attempt
    #[arg(skip)]
    pub tail: Option<u64>,
}

/// A place in a task's logs, which run from its first attempt to its last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogCursor {
    /// The attempt's `seq`.
    pub seq: u64,
    pub offset: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogChunk {
    /// The attempt that `text` is from; null where there is no more for now.
    pub attempt: Option<Attempt>,
    pub text: String,
    pub cursor: LogCursor,
    /// Whether a run is working on the task, so that more may come.
    pub live: bool,
}
