//! Finding a setting by its name, and checking a value against its type.

use serde_json::Value;

use super::error::{ConfigError, Result};
use super::schema::{Config, KEYS, Key, path_of};

impl Key {
    pub fn named(name: &str) -> Result<Self> {
        let pattern = match path_of(name)[..] {
            [section, word, field] if !word.is_empty() => format!("{section}.NAME.{field}"),
            _ => name.to_owned(),
        };
        let known = KEYS.iter().find(|key| key.name == pattern);
        known.map(|key| Self { name: name.to_owned().into(), ..key.clone() }).ok_or_else(|| {
            // Also by its last part, for a key in the wrong section or in none.
            let leaf = |name: &str| name.rsplit('.').next().unwrap_or_default().to_lowercase();
            let distance = |key: &&Key| {
                let by_leaf = strsim::damerau_levenshtein(&leaf(name), &leaf(&key.name)) + 2;
                strsim::damerau_levenshtein(&name.to_lowercase(), &key.name).min(by_leaf)
            };
            let nearest = KEYS.iter().min_by_key(distance).map_or("", |key| &key.name);
            ConfigError::UnknownKey { name: name.to_owned(), nearest }
        })
    }

    /// `value` in this key's type. From a command line everything is text, so that may also spell a number or a bool.
    pub fn typed(&self, value: &Value) -> Result<Value> {
        let spelt = value.as_str().and_then(|text| serde_json::from_str(text.trim()).ok());
        [Some(value.clone()), spelt].into_iter().flatten().find(|it| self.accepts(it)).ok_or_else(|| self.refuse(value))
    }

    pub(super) fn accepts(&self, value: &Value) -> bool {
        !value.is_null() && Config::default().assign(self, value)
    }

    pub(super) fn refuse(&self, value: &Value) -> ConfigError {
        ConfigError::BadValue { key: self.name.to_string(), expects: self.expects, value: value.clone() }
    }
}
