//! What a planner proposes: the tasks for a goal, or the specification of one task.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Spec;

/// A document that has passed its lints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Proposal {
    Plan(Plan),
    Specification(Specification),
}

impl Proposal {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Plan(_) => "plan",
            Self::Specification(_) => "specification",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub tasks: Vec<PlannedTask>,
    /// The tasks' keys, in rounds that could run in parallel.
    pub waves: Vec<Vec<String>>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTask {
    pub key: String,
    #[serde(flatten)]
    pub spec: Spec,
    /// A key.
    pub parent: Option<String>,
    /// Keys.
    pub needs: Vec<String>,
}

/// What a task's work is to do, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Specification {
    pub summary: String,
    /// It becomes the task's scope, and cannot widen one that is set.
    #[serde(default)]
    pub scope: Vec<String>,
    /// The older tests that may change without a flag, each as `file::name`.
    #[serde(default)]
    pub test_edits: Vec<String>,
    /// Any sends the task to a human.
    #[serde(default)]
    pub questions: Vec<String>,
    #[serde(default)]
    pub cite: Vec<Citation>,
    #[serde(default, alias = "behavior")]
    pub behaviour: Vec<Behaviour>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Citation {
    pub file: String,
    pub symbol: Option<String>,
    /// The work is to make it, so it need not exist at the base.
    #[serde(default)]
    pub new: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Behaviour {
    pub text: String,
    /// The numbers of the criteria that it meets.
    #[serde(default)]
    pub criteria: Vec<usize>,
}

/// A task's newest plan or specification.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    pub standing: DocumentStanding,
    /// In TOML, as it was written.
    pub text: String,
    pub proposal: Proposal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DocumentStanding {
    Proposed,
    Approved,
    /// It was sent back, or its task has changed, so the planner writes it again.
    Outdated,
}
