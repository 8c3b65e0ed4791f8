//! What a task asks for, and changes to that.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, limits};

/// What a task asks for, as opposed to how far it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub title: Title,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub body: String,
    pub kind: Kind,
    pub priority: Priority,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tdd: bool,
    #[serde(rename = "spec", default, skip_serializing_if = "std::ops::Not::not")]
    pub specified: bool,
}

impl Spec {
    pub fn titled(title: Title) -> Self {
        Self {
            title,
            body: String::new(),
            kind: Kind::default(),
            priority: Priority::default(),
            labels: Vec::new(),
            criteria: Vec::new(),
            scope: Vec::new(),
            tdd: false,
            specified: false,
        }
    }
}

macro_rules! patch {
    ($($(#[$attribute:meta])* $field:ident: $type:ty),*) => {
        /// The fields of a specification that an update replaces.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        pub struct Patch {$(
            $(#[$attribute])*
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub $field: Option<$type>,
        )*}

        impl Patch {
            pub fn rewords(&self) -> bool {
                self.title.is_some() || self.body.is_some() || self.criteria.is_some()
            }

            /// What turns `old` into `new`.
            pub fn between(old: &Spec, new: Spec) -> Self {
                Self { $($field: Some(new.$field).filter(|value| *value != old.$field)),* }
            }

            pub fn apply_to(self, spec: &mut Spec) {
                $(if let Some(value) = self.$field {
                    spec.$field = value;
                })*
            }
        }
    };
}

patch!(
    title: Title, body: String, kind: Kind, priority: Priority,
    labels: Vec<String>, criteria: Vec<String>, scope: Vec<String>, tdd: bool, #[serde(rename = "spec")] specified: bool
);

/// One line that is not blank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Title(String);

crate::ids::wire_string!(Title);
crate::ids::checked_text!(Title);

impl FromStr for Title {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let title = text.trim();
        if title.len() > limits::LINE_BYTES {
            let limit = limits::LINE_BYTES;
            Err(ErrorKind::LimitError.because(format!("a title may have {limit} bytes; put the rest in the body")))
        } else if title.is_empty() {
            Err(ErrorKind::InvalidTitleError.because("the title is blank"))
        } else if title.contains(['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}', '\0']) {
            Err(ErrorKind::InvalidTitleError.because("a title is one line of text; put the rest in the body"))
        } else {
            Ok(Self(title.to_owned()))
        }
    }
}

/// 0 (first) to 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u8")]
#[schemars(inline, extend("maximum" = 4))]
pub struct Priority(u8);

impl Priority {
    pub fn get(self) -> u8 {
        self.0
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self(2)
    }
}

impl TryFrom<u8> for Priority {
    type Error = Error;

    fn try_from(number: u8) -> Result<Self, Error> {
        match number {
            0..=4 => Ok(Self(number)),
            _ => Err(ErrorKind::UsageError.because("a priority is a number from 0 (first) to 4")),
        }
    }
}

impl FromStr for Priority {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.trim_start_matches(['P', 'p']).parse().unwrap_or(u8::MAX).try_into()
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    Task,
    Bug,
    Feature,
    Chore,
    Epic,
}
