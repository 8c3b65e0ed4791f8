//! A task as Markdown: its fields as front matter, its body, and then its changelog.

use devrag_engine::{Action, Command, Item, Record, Remark, edge_to};
use devrag_proto::methods::TaskUpdate;
use devrag_proto::{Change, Error, Event, Kind, Origin, Patch, Priority, Spec, Status, TaskId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::compile::Entry;
use super::fields::{Fields, as_time};
use super::front_matter::split;
use super::input::unix_lines;
use crate::error::{ExchangeError, Result};

const VERSION: u32 = 1;
/// The body is all that stands between the front matter and the last of these.
const CHANGELOG: &str = "\n<!-- devrag: the changelog follows -->";
const COMMENTED: &str = " commented:";
/// A next prompt needs the answer, so in another store it is a comment.
const ANSWERED: &str = ": answer, to todo";
const QUOTE: &str = "  > ";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Front {
    devrag: u32,
    id: Option<String>,
    title: String,
    kind: Kind,
    priority: Priority,
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    assignee: Option<String>,
    parent: Option<String>,
    needs: Vec<String>,
    labels: Vec<String>,
    scope: Vec<String>,
    tdd: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    spec: bool,
    criteria: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    external_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    created_at: Option<devrag_proto::Time>,
    updated_at: Option<devrag_proto::Time>,
}

pub fn render(record: &Record, changelog: Option<&[Event]>) -> Result<String> {
    let Spec { title, body, kind, priority, labels, criteria, scope, tdd, specified } = Spec::clone(&record.spec);
    let front = Front {
        devrag: VERSION,
        id: Some(record.id.to_string()),
        title: title.to_string(),
        status: Some(record.status),
        reason: record.reason.clone(),
        assignee: record.assigned_to.clone(),
        parent: record.parent.map(|id| id.to_string()),
        needs: record.needs.iter().map(ToString::to_string).collect(),
        external_id: record.origin.as_ref().map(|origin| origin.key.clone()),
        source: record.origin.as_ref().map(|origin| origin.source.clone()),
        created_at: Some(record.created_at),
        updated_at: Some(record.updated_at),
        kind,
        priority,
        labels,
        scope,
        tdd,
        spec: specified,
        criteria,
    };
    let front = serde_saphyr::to_string(&front).map_err(|error| ExchangeError::Render(error.to_string()))?;
    let past = changelog
        .map(|events| format!("{CHANGELOG}\n## Changelog\n\n{}", events.iter().map(entry).collect::<String>()));
    Ok(format!("---\n{front}---\n\n{body}\n{}", past.unwrap_or_default()))
}

fn entry(event: &Event) -> String {
    let (what, text) = match &event.change {
        Change::TaskCommented { text } | Change::TaskSteered { text } => (COMMENTED.to_owned(), Some(text)),
        Change::TaskTransitioned(step) => (format!(": {}, to {}", step.edge, step.to), step.reason.as_ref()),
        other => (format!(": {}", json!(other)["type"].as_str().unwrap_or_default().replace('_', " ")), None),
    };
    let quoted: String = text.iter().flat_map(|text| text.split('\n')).map(|line| format!("{QUOTE}{line}\n")).collect();
    format!("- {} {}{what}\n{quoted}", event.time, event.actor.replace(char::is_control, " "))
}

pub fn is_ours(front: &Value) -> bool {
    let (fields, has_our_id) = (Fields::of(front.clone()), front["id"].as_str().is_some_and(|id| id.starts_with("T-")));
    let has_any = |names: &[&str]| names.iter().any(|name| fields.has(name));
    has_any(&["devrag"])
        || !has_any(&["dependencies", "createddate"])
            && (has_our_id || has_any(&["needs", "criteria", "kind", "tdd", "scope"]))
}

pub fn read(front: Value, rest: &str, file: &str, source: &str) -> Result<Entry> {
    let located = |refusal: Error| ExchangeError::BadValue { file: file.to_owned(), refusal };
    let malformed = |why: String| ExchangeError::Malformed(format!("{file}: {why}"));
    let front = typed(front).map_err(malformed)?;
    let id = front.id.as_deref().map(str::parse::<TaskId>).transpose().map_err(located)?;
    let name = |text: String| text.parse::<TaskId>().map_or(text, |id| id.to_string());
    let (body, changelog) = rest
        .rsplit_once(CHANGELOG)
        .map_or((rest.trim_end(), ""), |(body, log)| (body.strip_suffix('\n').unwrap_or(body), log));
    let Front { kind, priority, labels, scope, tdd, spec: specified, criteria, created_at, .. } = front;
    devrag_gates::check_scope(&scope).map_err(malformed)?;
    let (title, body) = (front.title.parse().map_err(located)?, body.strip_prefix('\n').unwrap_or(body).to_owned());

    let own = id.map_or_else(|| file.rsplit_once('.').map_or(file, |(stem, _)| stem).to_owned(), |id| id.to_string());
    // An id means something only in its own store, and its time of creation tells the stores apart.
    let source = created_at.map_or_else(|| format!("devrag:{source}"), |time| format!("devrag:{own}@{time}"));
    let origin = Origin { source: front.source.unwrap_or(source), key: front.external_id.unwrap_or(own.clone()) };
    let item = Item {
        own_id: id,
        status: front.status.unwrap_or(Status::Todo),
        reason: front.reason,
        assignee: front.assignee,
        comments: comments(changelog),
        created_at,
        updated_at: front.updated_at,
        ..Item::new(
            origin,
            file.to_owned(),
            Spec { title, body, kind, priority, labels, criteria, scope, tdd, specified },
        )
    };
    Ok(Entry {
        item,
        is_shelved: false,
        name: own,
        parent: front.parent.map(|it| name(it).into()),
        needs: front.needs.into_iter().map(|it| name(it).into()).collect(),
    })
}

/// In YAML as people type it, a list of one may lack its dash, and an empty one is null.
fn typed(front: Value) -> std::result::Result<Front, String> {
    let text = |value: Value| if value.is_boolean() { value.to_string().into() } else { value };
    let normal = |(name, value): (String, Value)| {
        let name = name.to_lowercase();
        let value = match (name.as_str(), value) {
            (_, Value::Null) => return None,
            ("devrag" | "priority", Value::String(number)) => number.parse().unwrap_or(number.into()),
            ("tdd" | "spec", value) => value,
            ("kind" | "status", Value::String(word)) => word.to_lowercase().into(),
            (_, Value::Array(items)) => items.into_iter().map(text).collect(),
            ("needs" | "labels" | "scope" | "criteria", one) => json!([text(one)]),
            (_, value) => text(value),
        };
        Some((name, value))
    };
    let front = Front::deserialize(Fields::of(front).rest().filter_map(normal).collect::<Value>());
    match front.map_err(|error| Error::from_serde(&error).message)? {
        front if front.devrag > VERSION => Err("it comes from a newer version of devrag".to_owned()),
        front => Ok(front),
    }
}

fn comments(changelog: &str) -> Vec<Remark> {
    let comment = |entry: &str| {
        let (head, quoted) = entry.split_once('\n')?;
        let (time, author) = head.strip_suffix(COMMENTED).or(head.strip_suffix(ANSWERED))?.split_once(' ')?;
        let lines =
            quoted.split('\n').filter_map(|line| line.strip_prefix(QUOTE).or((line == QUOTE.trim_end()).then_some("")));
        Some(Remark {
            author: Some(author.to_owned()),
            time: as_time(time),
            text: lines.collect::<Vec<_>>().join("\n"),
        })
    };
    changelog.split("\n- ").skip(1).filter_map(comment).collect()
}

/// The command that does to `record` what turned the file `original` into `edited`.
pub fn edits(record: &Record, original: &str, edited: &str) -> Result<Command> {
    let (id, file) = (record.id, format!("{}.md", record.id));
    let parse = |text: &str| {
        let text = unix_lines(text.trim_start_matches('\u{feff}').to_owned());
        let broken = |(line, why)| ExchangeError::BadEdit(format!("{file}:{line}: {why}"));
        let (front, rest) =
            split(&text).and_then(|found| found.ok_or((1, "the front matter is gone".into()))).map_err(broken)?;
        read(front, rest, &file, "").map_err(|error| match error {
            ExchangeError::Malformed(why) => ExchangeError::BadEdit(why),
            other => other,
        })
    };
    let (old, new) = (parse(original)?, parse(edited)?);
    if new.item.own_id != Some(id) {
        return Err(ExchangeError::IdChanged(id));
    }
    let (patch, meanwhile) = (
        json!(Patch::between(&old.item.spec, new.item.spec)),
        json!(Patch::between(&old.item.spec, Spec::clone(&record.spec))),
    );
    let mut update = patch.as_object().cloned().unwrap_or_default();
    if let Some(field) = update.keys().find(|field| meanwhile.get(field).is_some_and(|value| *value != patch[field])) {
        return Err(ExchangeError::ChangedMeanwhile { id, field: field.clone() });
    }
    let missing = |from: &Entry, to: &[_]| {
        json!(from.needs.iter().filter(|it| !to.contains(*it)).map(|it| &it.name).collect::<Vec<_>>())
    };
    let new = Entry { item: Item { spec: old.item.spec.clone(), ..new.item }, ..new };
    update.extend([
        ("id".into(), json!(id)),
        ("add_needs".into(), missing(&new, &old.needs)),
        ("remove_needs".into(), missing(&old, &new.needs)),
    ]);
    if new.parent != old.parent {
        update.extend([
            ("no_parent".into(), json!(new.parent.is_none())),
            ("parent".into(), json!(new.parent.map(|it| it.name))),
        ]);
    }
    let update = TaskUpdate::deserialize(Value::Object(update))
        .map_err(|error| ExchangeError::BadValue { file, refusal: Error::from_serde(&error) })?;
    let mut actions = vec![Action::Update(Box::new(update))];
    if new.item.assignee != old.item.assignee {
        actions.push(Action::Assign(new.item.assignee));
    }
    if new.item.status != old.item.status {
        let reason = new.item.reason.filter(|reason| Some(reason) != old.item.reason.as_ref());
        actions.push(Action::Take { edge: edge_to(record, new.item.status)?, reason, lease: None });
    }
    Ok(Command::Several(id, actions))
}
