//! Settings and slugs.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Show one setting
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct ConfigGet {
    /// Such as `test.command`
    pub key: String,
}

/// Change a setting
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct ConfigSet {
    /// Such as `test.command`
    pub key: String,
    /// Read as the key's type
    #[arg(allow_hyphen_values = true, value_parser = |text: &str| Ok::<_, String>(Value::from(text)))]
    pub value: Value,
    /// Write to the user-wide file, which every repository's own overrides
    #[arg(long)]
    #[serde(default)]
    pub global: bool,
}

/// Return a setting to its default
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct ConfigUnset {
    /// Such as `test.command`
    pub key: String,
    /// Remove it from the user-wide file
    #[arg(long)]
    #[serde(default)]
    pub global: bool,
}

/// Show every setting
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigList {}

/// A key, and the value that is in force.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    pub key: String,
    pub value: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub values: BTreeMap<String, Value>,
}

/// Turn a title into a name that is safe in Git
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Args)]
#[serde(deny_unknown_fields)]
pub struct Slugify {
    /// Text in any script
    pub title: String,
    /// At most this many characters [default: `slug.max_length`]
    #[arg(long, value_name = "N")]
    pub max_length: Option<NonZeroU32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Slug {
    pub slug: String,
}
