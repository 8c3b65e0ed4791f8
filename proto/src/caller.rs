//! Who is calling, and from where. The daemon has no context but this.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whom a caller acts as. Each role may call the methods of those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Worker,
    Manager,
    Human,
}

/// The `caller` member of a request's params.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    /// An absolute path anywhere in the repository.
    pub cwd: PathBuf,
    /// Defaults to Git's `user.name`, then the login name.
    pub actor: Option<String>,
    /// Defaults to `human`.
    pub role: Option<Role>,
    /// An idempotency key: the same request with the same key gets the first answer again.
    pub key: Option<String>,
    /// The environment for Git, tests and agents. It is never stored.
    pub env: Option<Env>,
    /// The client's version. A daemon older than this refuses the call.
    pub version: Option<String>,
}

/// A process environment. It holds secrets, so `Debug` shows none of it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Env(pub BTreeMap<String, String>);

impl Env {
    /// Keeps the variables that JSON can carry.
    pub fn from_os(vars: impl Iterator<Item = (OsString, OsString)>) -> Self {
        Self(vars.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect())
    }

    /// The variable's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The folder that the variable names. The XDG rules have a relative path ignored.
    pub fn dir(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// An XDG base directory, or its default below `$HOME`.
    pub fn xdg_dir(&self, name: &str, below_home: &str) -> Option<PathBuf> {
        self.dir(name).or_else(|| Some(self.dir("HOME")?.join(below_home)))
    }

    /// `None` unless `path` starts with `~/` and there is a home.
    pub fn expand_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.dir("HOME")?.join(Path::new(path).strip_prefix("~").ok()?))
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.0.insert(name.to_owned(), value.to_string());
        self
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Env({} variables)", self.0.len())
    }
}
