//! One TOML file of settings, edited in place so that its comments stay.

use std::io;
use std::path::PathBuf;

use devrag_exchange::toml_to_json;
use devrag_process::files;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::Key;
use super::error::{ConfigError, Result};
use super::schema::path_of;

const MAX_BYTES: usize = 1 << 20;

pub struct ConfigFile {
    path: PathBuf,
    document: DocumentMut,
}

impl ConfigFile {
    /// A file that is not there is an empty one.
    pub fn read(path: PathBuf) -> Result<Self> {
        let text = match files::read_text(&path, MAX_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            other => other.map_err(files::failure(&path))?,
        };
        match text.parse() {
            Ok(document) => Ok(Self { path, document }),
            Err(error) => Err(ConfigError::InFile(path, Box::new(ConfigError::Syntax(error)))),
        }
    }

    /// All that it sets, checked against the schema.
    pub fn settings(&self) -> Result<Vec<(Key, Value)>> {
        let mut found = Vec::new();
        leaves("", self.document.as_table(), &mut found);
        let check = |(name, value): (String, Value)| {
            let key = Key::named(&name)?;
            if key.accepts(&value) { Ok((key, value)) } else { Err(key.refuse(&value)) }
        };
        let located = |error| ConfigError::InFile(self.path.clone(), Box::new(error));
        found.into_iter().map(|leaf| check(leaf).map_err(located)).collect()
    }

    /// `value` must have the key's type.
    pub fn set(&mut self, key: &Key, value: &Value) {
        if key.name.matches('.').count() > 2 {
            self.remove(key.name.split('.').collect());
        }
        let mut sections = path_of(&key.name);
        let name = sections.pop().unwrap_or_default();
        // What follows the last table, or is all of the file, would otherwise end up below a new one.
        let mut comments = self.document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        let mut table = self.document.as_item_mut();
        for (section, below) in sections.iter().copied().zip((0..sections.len()).rev()) {
            if !table.get(section).is_some_and(Item::is_table_like) {
                let mut new = Table::new();
                new.set_implicit(true);
                if below == 0 && !comments.is_empty() {
                    new.decor_mut().set_prefix(std::mem::take(&mut comments) + "\n\n");
                }
                table[section] =
                    if table.is_table() { Item::Table(new) } else { toml_edit::value(new.into_inline_table()) };
            }
            table = &mut table[section];
        }
        let mut new = to_toml(value);
        let item = &mut table[name];
        if let Some(old) = item.as_value() {
            *new.decor_mut() = old.decor().clone();
        }
        *item = Item::Value(new);
        if comments.is_empty() {
            self.document.set_trailing("");
        }
    }

    /// Whether it was there. The name need not be a known one, so that a typo can be removed.
    pub fn unset(&mut self, name: &str) -> bool {
        // A name with dots may have been written with or without its quotes.
        self.remove(path_of(name)) | self.remove(name.split('.').collect())
    }

    fn remove(&mut self, mut path: Vec<&str>) -> bool {
        let name = path.pop().unwrap_or_default();
        let table = path.into_iter().try_fold(self.document.as_table_mut() as &mut dyn TableLike, |table, section| {
            table.get_mut(section)?.as_table_like_mut()
        });
        table.is_some_and(|table| table.get(name).is_some_and(Item::is_value) && table.remove(name).is_some())
    }

    pub fn save(&self) -> Result<()> {
        Ok(files::replace(&self.path, &self.document.to_string()).map_err(files::failure(&self.path))?)
    }
}

fn leaves(prefix: &str, table: &dyn TableLike, found: &mut Vec<(String, Value)>) {
    for (name, item) in table.iter() {
        match item.as_table_like() {
            Some(table) => leaves(&format!("{prefix}{name}."), table, found),
            None => {
                found.push((format!("{prefix}{name}"), item.clone().into_value().map_or(Value::Null, toml_to_json)))
            }
        }
    }
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Object(members) => members.iter().map(|(name, value)| (name, to_toml(value))).collect(),
        Value::String(text) => text.into(),
        Value::Null => "".into(),
    }
}

#[cfg(test)]
mod tests {
    use devrag_proto::{Error, ErrorKind};
    use serde_json::json;

    use super::*;

    fn file(text: &str) -> ConfigFile {
        ConfigFile { path: "config.toml".into(), document: text.parse().unwrap() }
    }

    #[test]
    fn setting_keeps_comments_where_they_were() {
        let mut file = file("# top\n[run]\n# why\nmax_attempts = 2 # few\n# end\n");
        file.set(&Key::named("run.max_attempts").unwrap(), &json!(5));
        file.set(&Key::named("merge.push").unwrap(), &json!(true));
        assert_eq!(
            file.document.to_string(),
            "# top\n[run]\n# why\nmax_attempts = 5 # few\n# end\n\n[merge]\npush = true\n"
        );
    }

    #[test]
    fn every_way_to_write_a_table_is_read_and_edited() {
        for text in ["run.stall_secs = 9", "run = { stall_secs = 9 }", "[run]\r\nstall_secs = 9\r\n"] {
            let mut file = file(text);
            assert_eq!(file.settings().unwrap()[0].1, 9);
            file.set(&Key::named("run.stall_secs").unwrap(), &json!(4));
            assert_eq!(file.settings().unwrap()[0].1, 4);
            assert!(file.unset("run.stall_secs") && file.settings().unwrap().is_empty());
        }
    }

    #[test]
    fn a_mistake_in_the_file_is_named() {
        let refusal = |text| Error::from(file(text).settings().err().unwrap());
        assert!(refusal("max_attempts = 2").hint.unwrap().contains("`run.max_attempts`"));
        assert_eq!(refusal("merge.push = 'yes'").message, "config.toml: merge.push must be true or false, not \"yes\"");
        assert_eq!(refusal("test.command = ' '").kind, ErrorKind::ConfigValueError);
    }

    #[test]
    fn in_a_fuzzed_file_a_setting_that_is_set_reads_back() {
        let samples =
            ["# top\n[run]\nmax_attempts = 2 # few\n[check.a]\npaths = ['x']\n", "check = { a.command = 'y' }\n"];
        crate::fuzz::fuzz(&samples, |text| {
            let Ok(document) = text.parse() else { return };
            let mut edited = ConfigFile { path: "config.toml".into(), document };
            let was_sound = edited.settings().is_ok();
            edited.set(&Key::named("check.a.command").unwrap(), &json!("new"));
            edited.unset("run.max_attempts");
            let settings = file(&edited.document.to_string()).settings();
            assert!(!was_sound || settings.unwrap().iter().any(|(_, value)| value == "new"));
        });
    }
}
