//! Creating, reading and changing tasks.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BranchName, Event, Kind, Priority, Role, Status, Task, TaskId, Title};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskReply {
    pub task: Task,
    /// Where an agent is at work on the task: whether it will see the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

impl From<Task> for TaskReply {
    fn from(task: Task) -> Self {
        Self { task, notice: None }
    }
}

/// Add a task to the backlog
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskCreate {
    /// One line
    pub title: Title,
    /// What to do, and why
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub body: Option<String>,
    /// An epic is never worked on; it ends with its subtasks [default: task]
    #[arg(long)]
    pub kind: Option<Kind>,
    /// 0 (first) to 4 [default: 2]
    #[arg(long, value_name = "N")]
    pub priority: Option<Priority>,
    /// The task that this is a part of
    #[arg(long, value_name = "ID")]
    pub parent: Option<TaskId>,
    /// Have failing tests written and reviewed first
    #[arg(long)]
    #[serde(default)]
    pub tdd: bool,
    /// Have it researched and specified first, and lessons drawn once it has landed
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spec: bool,
    /// What must hold when it is done
    #[arg(long = "criterion", value_name = "TEXT", allow_hyphen_values = true)]
    #[serde(default)]
    pub criteria: Vec<String>,
    /// Tasks that must be done first
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    #[serde(default)]
    pub needs: Vec<TaskId>,
    /// Words to find it by
    #[arg(long = "label", value_name = "LABEL")]
    #[serde(default)]
    pub labels: Vec<String>,
    /// The files that it may change
    #[arg(long, value_name = "GLOB")]
    #[serde(default)]
    pub scope: Vec<String>,
}

/// Show a task and its changelog
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskShow {
    /// Such as T-1
    pub id: TaskId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskDetail {
    pub task: Task,
    /// The task's events, oldest first.
    pub changelog: Vec<Event>,
    /// The tasks that need it.
    pub needed_by: Vec<TaskId>,
    /// It waits with work, a document or parts that `task.approve` would take as it is.
    pub awaits_approval: bool,
}

/// Show the tasks around one, or around those that a search finds, or else around the work in hand
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskGraph {
    pub id: Option<TaskId>,
    /// As for `task.list`.
    pub search: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Neighbourhood {
    /// At most 150, the nearest first.
    pub tasks: Vec<Neighbour>,
    /// How many tasks the search finds, or else how many there are.
    pub total: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Neighbour {
    pub id: TaskId,
    pub title: Title,
    pub status: Status,
    /// It was asked for, by id or by the search.
    pub is_match: bool,
    /// Those that are shown, as for `subtasks`.
    pub needs: Vec<TaskId>,
    pub subtasks: Vec<TaskId>,
    /// How many of its needs and subtasks are not shown.
    pub hidden_before: usize,
    /// How many are not shown of the tasks that need it, and its parent.
    pub hidden_after: usize,
}

/// List tasks, by priority and then id
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct TaskList {
    /// Only those in this status
    #[arg(long)]
    pub status: Option<Status>,
    /// Only those where it is this role's turn
    #[arg(long)]
    pub role: Option<Role>,
    /// Only the subtasks of this one
    #[arg(long, value_name = "ID")]
    pub parent: Option<TaskId>,
    /// Only those held by or assigned to this actor
    #[arg(long, value_name = "NAME")]
    pub assignee: Option<String>,
    /// Only those with this label
    #[arg(long)]
    pub label: Option<String>,
    /// Only those that can be claimed now
    #[arg(long)]
    pub ready: bool,
    /// Only those with this id, or with all these words in title, body, criteria, labels or imported id
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// At most this many; 0 is all [default: 50]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Give only so many in full, and the others in `rest`
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<usize>,
    /// Only these, in this order
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub among: Option<Vec<TaskId>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskPage {
    pub tasks: Vec<Task>,
    /// How many match, whatever the limit.
    pub total: usize,
    /// The numbers of those that `rows` has left out. Ask for them with `among`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rest: Vec<u32>,
}

/// Change what a task asks for
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskUpdate {
    /// Such as T-1
    pub id: TaskId,
    /// A new title
    #[arg(long)]
    pub title: Option<Title>,
    /// A new body
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub body: Option<String>,
    /// A new kind
    #[arg(long)]
    pub kind: Option<Kind>,
    /// 0 (first) to 4
    #[arg(long, value_name = "N")]
    pub priority: Option<Priority>,
    /// Whether failing tests are written and reviewed first
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    pub tdd: Option<bool>,
    /// Whether it is researched and specified first
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<bool>,
    /// A new parent
    #[arg(long, value_name = "ID")]
    pub parent: Option<TaskId>,
    /// Take it out of its parent
    #[arg(long)]
    #[serde(default)]
    pub no_parent: bool,
    /// Replace the criteria
    #[arg(long = "criterion", value_name = "TEXT", allow_hyphen_values = true)]
    pub criteria: Option<Vec<String>>,
    /// Replace the labels
    #[arg(long = "label", value_name = "LABEL")]
    pub labels: Option<Vec<String>>,
    /// Replace the scope
    #[arg(long, value_name = "GLOB")]
    pub scope: Option<Vec<String>>,
    /// Tasks that must be done first
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    #[serde(default)]
    pub add_needs: Vec<TaskId>,
    /// Tasks to wait for no longer
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    #[serde(default)]
    pub remove_needs: Vec<TaskId>,
    /// Criteria to add
    #[arg(long = "add-criterion", value_name = "TEXT", allow_hyphen_values = true)]
    #[serde(default)]
    pub add_criteria: Vec<String>,
    /// Criteria to remove, by their text
    #[arg(long = "remove-criterion", value_name = "TEXT", allow_hyphen_values = true)]
    #[serde(default)]
    pub remove_criteria: Vec<String>,
    /// Labels to add
    #[arg(long = "add-label", value_name = "LABEL")]
    #[serde(default)]
    pub add_labels: Vec<String>,
    /// Labels to remove
    #[arg(long = "remove-label", value_name = "LABEL")]
    #[serde(default)]
    pub remove_labels: Vec<String>,
    /// Globs to add to the scope
    #[arg(long, value_name = "GLOB")]
    #[serde(default)]
    pub add_scope: Vec<String>,
    /// Globs to remove from the scope
    #[arg(long, value_name = "GLOB")]
    #[serde(default)]
    pub remove_scope: Vec<String>,
}

/// Reserve a task for one actor
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskAssign {
    /// Such as T-1
    pub id: TaskId,
    /// The only actor who may claim it; leave it out to let anyone
    #[serde(alias = "assignee")]
    pub name: Option<String>,
}

/// Add a comment to a task's changelog
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskComment {
    /// Such as T-1
    pub id: TaskId,
    /// The comment
    pub text: String,
}

/// Record a commit as a task's work
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskCommit {
    /// Such as T-1
    pub id: TaskId,
    /// Any revision that names a commit
    pub rev: String,
}

/// Record the branch that holds a task's work
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskBranch {
    /// Such as T-1
    pub id: TaskId,
    /// The branch [default: `branch.prefix`, the id and the title's slug]
    #[serde(alias = "branch")]
    pub name: Option<BranchName>,
}

/// Make tasks the subtasks of another
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskSubtasks {
    /// The parent
    pub id: TaskId,
    /// The tasks to add to it
    #[arg(required = true, value_name = "CHILD")]
    #[serde(alias = "subtasks")]
    pub children: Vec<TaskId>,
}

/// Make a new task with the same text and none of the work
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskFork {
    /// Such as T-1
    pub id: TaskId,
}
