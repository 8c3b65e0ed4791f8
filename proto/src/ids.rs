//! Names that are parsed at the edge and trusted from there on.

use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind};

/// Gives a type that has `FromStr` and `Display` the wire form of a string.
macro_rules! wire_string {
    ($($name:ident),*) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(crate::Error::into_serde)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    )*};
}

/// Lets a checked `String` newtype be read and shown as its text.
macro_rules! checked_text {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

pub(crate) use checked_text;
pub(crate) use wire_string;

wire_string!(TaskId, LeaseId, CommitId, BranchName);
checked_text!(CommitId, BranchName);

/// `T-1`, `T-2`, …; never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u32);

impl FromStr for TaskId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let trimmed = text.trim();
        let digits = trimmed.strip_prefix("T-").or_else(|| trimmed.strip_prefix("t-")).unwrap_or(trimmed);
        match digits.parse() {
            Ok(number @ 1..) if !digits.starts_with('+') => Ok(Self(number)),
            _ => Err(ErrorKind::InvalidTaskIdError.because(format!("{text:?} is not a task id such as T-1"))),
        }
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "T-{}", self.0)
    }
}

/// A fencing token: `L-` and the `seq` of the claim, so a later lease is always a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeaseId(pub u64);

impl FromStr for LeaseId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let seq = text.strip_prefix("L-").and_then(|digits| digits.parse().ok());
        seq.map(Self).ok_or_else(|| ErrorKind::LeaseLostError.because(format!("{text:?} is not a lease such as L-7")))
    }
}

impl fmt::Display for LeaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "L-{}", self.0)
    }
}

/// A commit's full SHA-1 or SHA-256 id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommitId(String);

impl CommitId {
    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

impl FromStr for CommitId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        Err(ErrorKind::CommitNotFoundError.because(format!("{text:?} is not a full commit id")))
    }
}

/// A name that `git branch` accepts, and that no command can take for an option.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BranchName(String);

impl BranchName {
    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.0)
    }
}

impl FromStr for BranchName {
    type Err = Error;

    /// The rules of git-check-ref-format(1).
    fn from_str(text: &str) -> Result<Self, Error> {
        let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
        let invalid = matches!(text, "HEAD" | "@")
            || text.starts_with('-')
            || text.ends_with('.')
            || text.contains("..")
            || text.contains("@{")
            || text.contains(|c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c))
            || text.split('/').any(bad_part);
        if invalid {
            return Err(ErrorKind::InvalidBranchNameError.because(format!("Git allows no branch named {text:?}")));
        }
        Ok(Self(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_id_is_read_as_people_type_it() {
        for text in ["T-7", "t-7", "7", " T-7\r\n"] {
            assert_eq!(text.parse(), Ok(TaskId(7)));
        }
        for text in ["", "T-", "T-0", "-7", "+7", "T-7x", "T-99999999999"] {
            assert_eq!(text.parse::<TaskId>().unwrap_err().kind, ErrorKind::InvalidTaskIdError, "{text}");
        }
    }

    #[test]
    fn a_typed_error_survives_serde() {
        let error = serde_json::from_value::<Vec<TaskId>>(serde_json::json!(["banana"])).unwrap_err();
        assert_eq!(Error::from_serde(&error), "banana".parse::<TaskId>().unwrap_err());
    }

    #[test]
    fn branch_names_follow_git() {
        for name in ["main", "task/t-1-x", "naïve", "a.b", "a@b"] {
            assert!(name.parse::<BranchName>().is_ok(), "{name}");
        }
        for name in ["", "-f", "a..b", "a b", "a/", "/a", "a//b", "a/.b", "a.lock/b", "a.", "@{1}", "HEAD", "a\n"] {
            assert!(name.parse::<BranchName>().is_err(), "{name}");
        }
    }
}
