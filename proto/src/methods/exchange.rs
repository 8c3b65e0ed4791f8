//! Moving work in and out.

use std::path::PathBuf;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TaskId;

/// Take in a plan, task files, another tracker's backlog or a backup; all of it or nothing
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// A TOML plan, a folder of Markdown tasks (devrag's or Backlog.md's), beads JSONL, rauf's backlog.json,
    /// Task Master's tasks.json, ralph's prd.json, spec-kit's or Kiro's tasks.md, or what `export` wrote
    pub path: PathBuf,
    /// Change nothing, and also show which tasks could run in parallel
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    pub created: usize,
    pub updated: usize,
    /// Known from an earlier import, and left as they are.
    pub unchanged: usize,
    /// What could not be mapped or applied, each naming its record.
    pub warnings: Vec<String>,
    /// SHA-256 over what the source asks for.
    pub digest: String,
    /// From a dry run: the keys of the open tasks, in rounds that could run in parallel.
    pub waves: Vec<Vec<String>>,
    pub dry_run: bool,
}

/// How far an import that is under way has come
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ImportProgress {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub step: String,
    pub done: u64,
    /// 0 where it is not known.
    pub total: u64,
}

/// The first line of a backup. The events follow, one a line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackupHeader {
    /// The format's version.
    pub devrag_backup: u32,
    /// So that a file that was cut off is noticed.
    pub events: u64,
}

impl BackupHeader {
    pub const VERSION: u32 = 1;
}

/// One page of the tasks as Markdown files; it is empty after the last
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExportFiles {
    pub after: Option<TaskId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FilePage {
    pub files: Vec<NamedFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NamedFile {
    pub id: TaskId,
    pub text: String,
    /// It is the plan or the specification that the task waits with, in TOML.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_document: bool,
}

/// One task as a Markdown file to edit, without its changelog; or the plan or specification that it waits with
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct TaskFile {
    /// Such as T-1
    pub id: TaskId,
}

/// Apply the difference between a task's file and an edit of it
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskEdit {
    pub id: TaskId,
    /// As `task.file` gave it.
    pub original: String,
    pub text: String,
}
