//! A record from elsewhere, read leniently. What no reader takes is still there to join the body.

use std::collections::BTreeMap;

use devrag_proto::Time;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;

/// By their names in lower case without `_` and `-`, each with its name as written.
#[derive(Debug, Default)]
pub struct Fields(BTreeMap<String, (String, Value)>);

/// A word as it is compared: `Parent_child`, `parent-child` and `parentChild` are one.
pub fn folded(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// An id is a number in one place and a string in another.
pub fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text).filter(|text| !text.trim().is_empty()),
        Value::Array(items) => items.into_iter().filter_map(as_text).reduce(|list, item| list + ", " + &item),
        Value::Object(members) if members.is_empty() => None,
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        other => Some(other.to_string()),
    }
}

/// A time with no zone is taken as UTC.
pub fn as_time(text: &str) -> Option<Time> {
    let civil = || {
        Some(Time::from_millis(
            TimeZone::UTC.to_timestamp(text.trim().parse::<DateTime>().ok()?).ok()?.as_millisecond(),
        ))
    };
    text.trim().parse().ok().or_else(civil)
}

impl Fields {
    pub fn of(mut value: Value) -> Self {
        // The order of a file's keys must not change what is imported.
        value.sort_all_objects();
        let Value::Object(members) = value else { return Self::default() };
        Self(members.into_iter().map(|(name, value)| (folded(&name), (name, value))).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn take(&mut self, name: &str) -> Value {
        self.0.remove(name).map(|(_, value)| value).unwrap_or_default()
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        as_text(self.take(name))
    }

    pub fn word(&mut self, name: &str) -> Option<String> {
        self.text(name).map(|word| word.trim().to_owned())
    }

    /// One value counts as a list of one.
    pub fn list(&mut self, name: &str) -> Vec<Value> {
        match self.take(name) {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            one => vec![one],
        }
    }

    pub fn texts(&mut self, name: &str) -> Vec<String> {
        Self::texts_of(self.take(name))
    }

    pub fn texts_of(value: Value) -> Vec<String> {
        match value {
            Value::Array(items) => items.into_iter().filter_map(as_text).collect(),
            one => as_text(one).into_iter().collect(),
        }
    }

    /// Also one that is written as text. Anything else stays.
    pub fn number(&mut self, name: &str) -> Option<f64> {
        let number = as_text(self.0.get(name)?.1.clone())?.trim().parse().ok()?;
        self.0.remove(name);
        Some(number)
    }

    /// One that cannot be read stays among the rest.
    pub fn time(&mut self, name: &str) -> Option<Time> {
        let time = as_time(self.0.get(name)?.1.as_str()?)?;
        self.0.remove(name);
        Some(time)
    }

    /// What has not been taken, by the names as written.
    pub fn rest(self) -> impl Iterator<Item = (String, Value)> {
        self.0.into_values()
    }
}
