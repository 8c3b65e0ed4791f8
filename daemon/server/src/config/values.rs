//! The types that settings have.

use std::num::NonZeroU32;
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use devrag_engine::ReviewBy;
use devrag_forge::ForgeKind;
use devrag_gates::Format;
use devrag_proto::BranchName;
use devrag_proto::agent::Effort;
use serde::{Deserialize, Serialize};

pub trait Typed {
    const EXPECTS: &'static str;
}

impl<T: Typed> Typed for Option<T> {
    const EXPECTS: &'static str = T::EXPECTS;
}

macro_rules! expects {
    ($($type:ty => $words:literal,)*) => {$(
        impl Typed for $type {
            const EXPECTS: &'static str = $words;
        }
    )*};
}

expects! {
    bool => "true or false",
    NonZeroU32 => "a whole number from 1",
    Text => "text that is not blank",
    List => "items separated by commas",
    Names => "names of folders, without a slash, separated by commas",
    Variables => "names of variables, without values, separated by commas",
    BranchName => "a branch name",
    Prefix => "the start of a branch name",
    Strategy => "merge or squash",
    DeliverBy => "merge or pull-request",
    ForgeKind => "github or gitea",
    ReviewBy => "agent, human or gates",
    Dollars => "a number from 0",
    Effort => "none, minimal, low, medium, high, xhigh or max",
    ExecutorKind => "local, command or kubernetes",
    Runs => "all, agents or tests",
    Format => "exit-code, junit, libtest or go-json",
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    Merge,
    Squash,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeliverBy {
    Merge,
    PullRequest,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        if dollars >= 0.0 { Ok(Self(dollars)) } else { Err(Self::EXPECTS) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExecutorKind {
    Local,
    Command,
    Kubernetes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runs {
    All,
    Agents,
    Tests,
}

/// A blank test command would pass everything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Text(String);

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() || text.contains('\0') { Err(Self::EXPECTS) } else { Ok(Self(text)) }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// One string with commas, or a TOML array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum List {
    Joined(String),
    Items(Vec<String>),
}

impl List {
    pub fn items(&self) -> Vec<String> {
        match self {
            Self::Joined(text) => text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect(),
            Self::Items(items) => items.clone(),
        }
    }
}

impl From<&str> for List {
    fn from(text: &str) -> Self {
        Self::Joined(text.to_owned())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "List")]
pub struct Names(pub List);

impl TryFrom<List> for Names {
    type Error = &'static str;

    fn try_from(list: List) -> Result<Self, Self::Error> {
        let is_name = |item: &String| Path::new(item).file_name().is_some_and(|name| *name == **item);
        if list.items().iter().all(is_name) { Ok(Self(list)) } else { Err(Self::EXPECTS) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Prefix(pub String);

impl Default for Prefix {
    fn default() -> Self {
        Self("task/".to_owned())
    }
}

impl TryFrom<String> for Prefix {
    type Error = devrag_proto::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        format!("{text}t-1").parse::<BranchName>().map(|_| Self(text))
    }
}

pub(super) fn seconds(count: NonZeroU32) -> Duration {
    Duration::from_secs(count.get().into())
}

pub(super) fn text(value: &Option<Text>) -> Option<String> {
    value.as_deref().map(str::to_owned)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "List")]
pub struct Variables(List);

impl TryFrom<List> for Variables {
    type Error = &'static str;

    fn try_from(list: List) -> Result<Self, Self::Error> {
        let is_name = |item: &String| item.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if list.items().iter().all(is_name) { Ok(Self(list)) } else { Err(Self::EXPECTS) }
    }
}

pub(super) fn variables(names: &Option<Variables>) -> Vec<String> {
    names.as_ref().map(|names| names.0.items()).unwrap_or_default()
}

pub(super) fn items(list: &Option<List>) -> Vec<String> {
    list.as_ref().map(List::items).unwrap_or_default()
}
