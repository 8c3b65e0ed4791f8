//! Task Master: a `tasks.json` with a list of tasks for each tag, or in older files just one list.

use serde_json::{Value, json};

use super::{Record, has_list};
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

pub fn read(whole: Value, file: &str, source: &str, intake: &mut Intake) {
    let Value::Object(tags) = (if has_list(&whole, "tasks") { json!({"master": whole}) } else { whole }) else {
        return;
    };
    let mut tags: Vec<_> = tags.into_iter().map(|(tag, content)| (tag, Fields::of(content).list("tasks"))).collect();
    tags.sort_by_key(|(tag, _)| (!tag.eq_ignore_ascii_case("master"), tag.clone()));
    for (tag, tasks) in tags {
        let prefix = if tag.eq_ignore_ascii_case("master") { String::new() } else { format!("{tag}/") };
        let mut reader = Reader { file, source, prefix, intake };
        tasks.into_iter().for_each(|task| reader.task(task, None, &[]));
    }
}

impl Reader<'_> {
    /// JSON's own limit on nesting bounds the recursion.
    fn task(&mut self, task: Value, parent: Option<&str>, siblings: &[String]) {
        let mut fields = Fields::of(task);
        let Some(own) = fields.word("id") else {
            let title = fields.word("title").unwrap_or_default();
            return self.intake.fault(ExchangeError::Malformed(format!("{}: the task {title:?} has no id", self.file)));
        };
        let within =
            |id: &str| parent.filter(|_| !id.contains('.')).map_or(id.to_owned(), |parent| format!("{parent}.{id}"));
        let (id, subtasks, prefix) = (within(&own), fields.list("subtasks"), &self.prefix);
        let source = format!("task-master:{}", self.source);
        let mut record = Record::new(fields, source, format!("{prefix}{id}"), self.file.to_owned(), self.intake);
        let (status, details) = (record.fields.word("status"), record.fields.text("details"));
        record.status(status, None);
        record.section("Details", &details.unwrap_or_default());

        let Record { fields, entry, .. } = &mut record;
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
        subtasks.into_iter().for_each(|subtask| self.task(subtask, Some(&id), &ids));
    }
}
