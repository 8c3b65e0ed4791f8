//! What the two sides say, as lines of JSON: `srun` passes on only whole lines. One job is under way at a time.

use std::path::PathBuf;
use std::time::Duration;

use devrag_agents::{AgentJob, AgentSpec};
use devrag_gates::{Run, TestJob};
use devrag_git::{Conflicts, Head, Visit};
use devrag_jobs::JobError;
use devrag_process::{Ending, Stream};
use devrag_proto::{BranchName, CommitId, Env, Error, VERSION};
use serde::{Deserialize, Serialize};

use crate::left_out::LeftOut;

/// A runner's first line starts with this. What comes before it is a login's banner.
pub const GREETING: &str = "devrag-runner ";
/// To be raised with each change to this file, or to a type in it.
const PROTOCOL: u32 = 3;
/// For all that one agent has changed.
pub const MAX_BYTES: usize = 256 << 20;
pub const MAX_FILES: usize = 100_000;
pub const CHUNK_BYTES: usize = 256 << 10;

pub fn version() -> String {
    format!("{VERSION} (protocol {PROTOCOL})")
}

/// A runner that has had an agent never gets tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Purpose {
    Agents,
    Tests,
}

/// From the daemon.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The first. `project` names the runner's folder. `Ready`.
    Begin {
        project: String,
        purpose: Purpose,
    },
    /// `Lacks`, or `Done` if it has them all.
    Offer(Offer),
    Pack(Bytes),
    /// `Done`.
    PackEnd,
    /// `Tested`.
    Test(JobConfig, Box<TestJob>),
    /// Makes the agent's checkout ready. `Done`.
    Prepare(JobConfig),
    /// In the checkout that was prepared. Any `Output`, saves and `Call`s, and then `Ended`.
    Agent {
        job: Box<AgentJob>,
        save_interval: Duration,
    },
    /// `Examined`.
    Examine(JobConfig, Box<AgentSpec>),
    Answer {
        call: u64,
        line: String,
    },
    Stop,
}

/// From the runner, and so not to be trusted. Any order may end in `Failed`.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Ready {
        git: String,
        can_confine: bool,
    },
    /// With the commits that it has got most recently.
    Lacks {
        objects: Vec<CommitId>,
        has: Vec<CommitId>,
    },
    Done,
    Tested {
        run: Run,
        denial: Option<String>,
    },
    Output(Stream, Bytes),
    /// A part of the next save. A file's content follows as `Chunk`s.
    File(Bytes, FileState),
    Chunk(Bytes),
    Saved(Save),
    Call {
        call: u64,
        line: String,
    },
    Ended(Result<Ending, String>),
    Examined(Option<String>),
    Failed(Failure),
}

#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The submodules that lead to the repository, each by its path in the one before.
    pub submodule: Vec<PathBuf>,
    /// Commits, or tags.
    pub objects: Vec<CommitId>,
    /// To be written once it has the objects.
    pub packed_refs: Option<String>,
    pub shallow: Option<String>,
}

/// What the runner makes its `JobSettings` and its checkout from.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobConfig {
    /// It is laid over the runner's own environment.
    pub env: Env,
    /// The variables that only the agent gets, wherever they come from.
    pub keys: Vec<String>,
    pub writable: Option<Vec<String>>,
    pub timeout: Duration,
    pub setup: Option<String>,
    pub keep: Vec<String>,
    pub slot: usize,
    pub commit: CommitId,
    pub branch: Option<BranchName>,
    pub base: Option<(BranchName, CommitId)>,
    pub conflicts: Option<Conflicts>,
}

impl JobConfig {
    pub fn head(&self) -> Head {
        let (branch, base) = (self.branch.clone(), self.base.clone());
        Head {
            shows_refs: base.is_some(),
            branch,
            base,
            conflicts: self.conflicts.clone(),
            ..Head::detached(&self.commit)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileState {
    Removed,
    Plain,
    Executable,
    /// Its content is its target.
    Link,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Save {
    pub visit: Option<Visit>,
    pub left_out: Option<LeftOut>,
}

#[derive(Serialize, Deserialize)]
pub enum Failure {
    Setup(String),
    Cancelled,
    OutOfMemory(String),
    Unusable(Error),
    /// Another runner may do better.
    Broken(String),
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Setup(why) => Self::Setup(why),
            JobError::Cancelled => Self::Cancelled,
            JobError::OutOfMemory(what) => Self::OutOfMemory(what),
            JobError::Unusable(error) => Self::Unusable(error),
            other => Self::Broken(other.to_string()),
        }
    }
}

/// In Base64.
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, String::deserialize(deserializer)?);
        bytes.map(Self).map_err(serde::de::Error::custom)
    }
}
