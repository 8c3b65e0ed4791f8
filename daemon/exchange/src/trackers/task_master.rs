//! Task Master: a `tasks.json` with a list of tasks for each tag, or in older files just one list.

use devrag_proto::{Kind, Priority, Status};
use serde_json::{Value, json};

use super::record::{Record, has_list, meaning_of};
use crate::compile::Intake;
use crate::error::ExchangeError;
use crate::fields::{Fields, as_text};

struct Reader<'a> {
    file: &'a str,
    source: &'a str,
    /// Ids are unique only within a tag, so those outside `master` get its name before them.
    prefix: String,
    intake: &'a mut Intake,
}

pub fn is_one(whole: &Value) -> bool {
    has_list(whole, "tasks") || whole.as_object().is_some_and(|tags| tags.values().any(|tag| has_list(tag, "tasks")))
}

pub fn read(whole: Value, file: &str, source: &str, intake: &mut Intake) {
    let Value::Object(tags) = (if has_list(&whole, "tasks") { json!({"master": whole}) } else { whole }) else {
        return;
    };
    let mut tags: Vec<_> = tags.into_iter().map(|(tag, content)| (tag, Fields::of(content).list("tasks"))).collect();
    tags.sort_by_key(|(tag, _)| (!tag.eq_ignore_ascii_case("master"), tag.clone()));
    for (tag, tasks) in tags {
        let prefix = if tag.eq_ignore_ascii_case("master") { String::new() } else { format!("{tag}/") };
        let mut reader = Reader { file, source, prefix, intake };
        tasks.into_iter().for_each(|task| reader.task(task, None, &[], Priority::default()));
    }
}

impl Reader<'_> {
    /// JSON's own limit on nesting bounds the recursion.
    fn task(&mut self, task: Value, parent: Option<&str>, siblings: &[String], inherited: Priority) {
        let mut fields = Fields::of(task);
        let Some(own) = fields.word("id") else {
            let title = fields.word("title").unwrap_or_default();
            return self.intake.fault(ExchangeError::Malformed(format!("{}: the task {title:?} has no id", self.file)));
        };
        let within =
            |id: &str| parent.filter(|_| !id.contains('.')).map_or(id.to_owned(), |parent| format!("{parent}.{id}"));
        let (id, subtasks, prefix) = (within(&own), fields.list("subtasks"), &self.prefix);
        let has_priority = fields.has("priority");
        let source = format!("task-master:{}", self.source);
        let mut record = Record::new(fields, source, format!("{prefix}{id}"), self.file.to_owned(), self.intake);
        let (status, details) = (record.fields.word("status"), record.fields.text("details"));
        record.status(status, None);
        record.section("Details", &details.unwrap_or_default());

        let Record { fields, entry, .. } = &mut record;
        if !has_priority {
            entry.item.spec.priority = inherited;
        }
        let priority = entry.item.spec.priority;
        if !subtasks.is_empty() {
            entry.item.spec.kind = Kind::Epic;
        }
        if entry.item.status == Status::Todo && have_ended(&subtasks) {
            entry.item.status = Status::Done;
        }
        entry.item.spec.criteria = [fields.texts("acceptancecriteria"), fields.texts("teststrategy")].concat();
        (entry.item.created_at, entry.item.updated_at) = (fields.time("createdat"), fields.time("updatedat"));
        ["parentid", "parenttaskid"].iter().for_each(|name| _ = fields.take(name));
        entry.parent = parent.map(|parent| format!("{prefix}{parent}").into());
        // In a subtask, a bare number means a sibling if there is one, and else a task.
        let need = |id: String| {
            format!("{prefix}{}", if id != own && siblings.binary_search(&id).is_ok() { within(&id) } else { id })
                .into()
        };
        entry.needs = fields.texts("dependencies").into_iter().map(need).collect();
        record.finish();

        let mut ids: Vec<_> = subtasks.iter().filter_map(|subtask| as_text(subtask.get("id")?.clone())).collect();
        ids.sort();
        subtasks.into_iter().for_each(|subtask| self.task(subtask, Some(&id), &ids, priority));
    }
}

/// As an epic ends here: none is open, and one at least is done.
fn have_ended(subtasks: &[Value]) -> bool {
    let status = |subtask: &Value| meaning_of(&Fields::of(subtask.clone()).word("status").unwrap_or_default());
    let statuses: Vec<_> = subtasks.iter().map(status).collect();
    statuses.contains(&Some(Status::Done)) && statuses.iter().all(|status| status.is_some_and(|it| !it.is_open()))
}
