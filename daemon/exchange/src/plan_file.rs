//! A plan: a strict TOML file of tasks that name each other by key.

use std::ops::Range;

use devrag_engine::Item;
use devrag_proto::{Error, Kind, Origin, Priority, Spec, Title};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toml_edit::{Document, TableLike};

use super::compile::{Entry, Intake, Link};
use crate::error::ExchangeError;
use crate::toml::toml_to_json;

/// A devrag plan
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the file is read a field at a time, for their lines; this is its schema")]
struct PlanFile {
    /// What tells this plan from others; by default its path
    name: Option<String>,
    task: Vec<Task>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Task {
    /// Unique in the plan; it becomes the task's `external_id`
    key: String,
    title: Title,
    #[serde(default)]
    body: String,
    #[serde(default)]
    kind: Kind,
    /// 0 (first) to 4
    #[serde(default)]
    priority: Priority,
    /// A key
    parent: Option<String>,
    /// Keys
    #[serde(default)]
    needs: Vec<String>,
    #[serde(default)]
    criteria: Vec<String>,
    #[serde(default)]
    labels: Vec<String>,
    /// Globs of the files that it may change
    #[serde(default)]
    scope: Vec<String>,
    #[serde(default)]
    tdd: bool,
    /// Research and a specification come before the work
    #[serde(default)]
    spec: bool,
}

pub fn plan_schema() -> Value {
    schemars::schema_for!(PlanFile).to_value()
}

struct Reader<'a> {
    file: &'a str,
    line_ends: Vec<usize>,
    intake: &'a mut Intake,
}

/// Whether it is meant as a plan, however broken.
pub fn has_a_task(text: &str) -> bool {
    let squeezed = |line: &str| line.split_whitespace().collect::<String>().to_lowercase();
    text.lines().map(squeezed).any(|line| line.starts_with("[[task") || line.starts_with("task=["))
}

pub fn read(text: &str, file: &str, path: &str, intake: &mut Intake) {
    let mut reader = Reader { file, line_ends: text.match_indices('\n').map(|(at, _)| at).collect(), intake };
    let document = match Document::parse(text) {
        Ok(document) => document,
        Err(error) => return reader.fault(error.span(), &format!("this is not a plan in TOML: {}", error.message())),
    };
    let root = document.as_table();
    let name = root.iter().find(|(key, _)| key.eq_ignore_ascii_case("name")).and_then(|(_, name)| name.as_str());
    let source = format!("plan:{}", name.unwrap_or(path));
    for (key, item) in root {
        match (key.to_lowercase().as_str(), item.as_array_of_tables(), item.as_array()) {
            ("name", ..) if item.is_str() => {}
            ("task", Some(tables), _) => tables.iter().for_each(|table| reader.task(table, table.span(), &source)),
            ("task", _, Some(list)) if list.iter().all(|value| value.is_inline_table()) => {
                list.iter()
                    .filter_map(|it| it.as_inline_table())
                    .for_each(|table| reader.task(table, table.span(), &source));
            }
            _ => reader.fault(
                root.key(key).and_then(|key| key.span()),
                &format!("unknown field `{key}`; a plan has `name` and `[[task]]`"),
            ),
        }
    }
    reader.intake.whole_of = Some(source);
}

impl Reader<'_> {
    fn task(&mut self, table: &dyn TableLike, span: Option<Range<usize>>, source: &str) {
        let (mut sound, mut spans) = (Map::new(), std::collections::HashMap::new());
        for (written, item) in table.iter() {
            let (name, mut value) =
                (written.to_lowercase(), item.clone().into_value().map_or(Value::Null, toml_to_json));
            if let ("kind", Some(kind)) = (name.as_str(), value.as_str()) {
                value = kind.to_lowercase().into();
            }
            let mut alone = json!({"key": "-", "title": "-"});
            alone[&name] = value.clone();
            let at = table.key(written).and_then(|key| key.span());
            match Task::deserialize(alone).map_err(|error| Error::from_serde(&error).message).and_then(|it| check(&it))
            {
                Ok(()) => drop(sound.insert(name.clone(), value)),
                Err(why) => self.fault(at.clone(), &format!("{written}: {why}")),
            }
            if spans.insert(name, at.clone()).is_some() {
                self.fault(at, &format!("{written} is given twice"));
            }
        }
        for name in ["key", "title"].into_iter().filter(|name| !spans.contains_key(*name)) {
            self.fault(span.clone(), &format!("this task has no {name}"));
        }
        // What is sound of a faulty task still counts, so that those who name it get no fault of their own.
        sound.entry("title").or_insert("-".into());
        let Ok(task) = Task::deserialize(Value::Object(sound)) else { return };
        let Task { key, title, body, kind, priority, parent, needs, criteria, labels, scope, tdd, spec: specified } =
            task;
        let place = |field: &str| self.place(spans.get(field).cloned().flatten());
        let link =
            |field: &str, name: String| Link { name: name.trim().into(), or_else: None, place: Some(place(field)) };
        let origin = Origin { source: source.into(), key: key.trim().into() };
        let entry = Entry {
            is_shelved: false,
            name: origin.key.clone(),
            item: Item::new(
                origin,
                place("key"),
                Spec { title, body, kind, priority, labels, criteria, scope, tdd, specified },
            ),
            parent: parent.map(|name| link("parent", name)),
            needs: needs.into_iter().map(|name| link("needs", name)).collect(),
        };
        self.intake.add(entry, true);
    }

    fn place(&self, span: Option<Range<usize>>) -> String {
        format!(
            "{}:{}",
            self.file,
            1 + self.line_ends.partition_point(|end| *end < span.as_ref().map_or(0, |it| it.start))
        )
    }

    fn fault(&mut self, span: Option<Range<usize>>, why: &str) {
        self.intake.fault(ExchangeError::Malformed(format!("{}: {why}", self.place(span))));
    }
}

fn check(task: &Task) -> Result<(), String> {
    if task.key.trim().is_empty() || task.key.contains(char::is_control) {
        return Err("a key is one line that is not blank".into());
    }
    if task.criteria.iter().chain(&task.labels).chain(&task.scope).any(|text| text.trim().is_empty()) {
        return Err("an item is blank".into());
    }
    if task.scope.is_empty() { Ok(()) } else { devrag_gates::check_scope(&task.scope) }
}
