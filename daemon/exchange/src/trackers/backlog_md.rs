//! Backlog.md: one Markdown file for each task.

use std::path::Path;

use devrag_engine::Remark;
use devrag_proto::Status;
use serde_json::Value;

use super::backlog_config::Columns;
use super::record::{Record, criteria_in};
use crate::compile::{Intake, Link};
use crate::fields::{Fields, as_time, folded};

const FOLDERS: [&str; 6] = ["tasks", "completed", "drafts", "docs", "decisions", "milestones"];

pub fn read(
    front: Value,
    text: &str,
    (path, file): (&Path, &str),
    source: &str,
    columns: &Columns,
    intake: &mut Intake,
) {
    // The nearest of its own folders decides, wherever the import began.
    let folders =
        path.iter().rev().skip(1).take(file.split('/').count()).map(|part| part.to_string_lossy().to_lowercase());
    let nearest = folders.into_iter().find(|name| FOLDERS.contains(&name.as_str())).unwrap_or_default();
    let is_in = |names: &[&str]| names.contains(&nearest.as_str());
    let is_archived = path.iter().rev().skip(1).take(2).any(|part| part.eq_ignore_ascii_case("archive"));
    if is_in(&["docs", "decisions", "milestones"]) {
        return intake.warnings.push(format!("{file}: it is a document and no task, so it is left out"));
    }
    let mut fields = Fields::of(front);
    let id = fields.word("id").unwrap_or_else(|| file.to_owned());
    let mut record = Record::new(fields, format!("backlog.md:{source}"), id.clone(), file.to_owned(), intake);
    let status = record
        .fields
        .word("status")
        .map(|status| columns.translate(status))
        .filter(|_| !is_in(&["completed"]))
        .or(is_in(&["completed"]).then(|| "done".into()));
    record.status(status, None);
    let kind = record.fields.word("type");
    record.kind(kind);
    if is_in(&["drafts"]) {
        record.set_aside("it is a draft".into());
    }

    let Record { fields, entry, .. } = &mut record;
    // The id of an archived task is given out again, so a link means one on its own side first.
    let [own, other] = if is_archived { ["archived ", ""] } else { ["", "archived "] };
    let link = |id: &str| Link {
        name: format!("{own}{}", name(id)),
        or_else: Some(format!("{other}{}", name(id))),
        place: None,
    };
    entry.name = link(&id).name;
    if is_archived {
        entry.item.origin.source += "/archive";
        if entry.item.status.is_open() {
            (entry.item.status, entry.item.reason) = (Status::Cancelled, Some("it was archived".into()));
        }
    }
    entry.parent = fields.word("parenttaskid").or_else(|| fields.word("parent")).map(|id| link(&id));
    entry.needs = fields.texts("dependencies").iter().map(|id| link(id)).collect();
    (entry.item.created_at, entry.item.updated_at) = (fields.time("createddate"), fields.time("updateddate"));

    let mut body = String::new();
    for (heading, section) in sections(text) {
        match folded(heading).as_str() {
            title if title.starts_with("acceptancecriteria") => {
                let (criteria, prose) = criteria_in(&section);
                entry.item.spec.criteria.extend(criteria);
                body += &prose;
            }
            "comments" if !comments(&section).is_empty() => entry.item.comments = comments(&section),
            "description" => body += &section,
            _ => body += &format!("{heading}{section}"),
        }
    }
    entry.item.spec.body = format!("{}\n\n{}", entry.item.spec.body, body.trim()).trim().to_owned();
    record.finish();
}

/// It writes `BACK-24.02` and refers to that as `task-24.2`. Drafts are numbered apart.
fn name(id: &str) -> String {
    let (prefix, number) = id.trim().rsplit_once('-').unwrap_or(("", id.trim()));
    match number.split('.').map(|part| Some(part.parse::<u64>().ok()?.to_string())).collect::<Option<Vec<_>>>() {
        Some(parts) => {
            format!("{}-{}", if prefix.eq_ignore_ascii_case("draft") { "draft" } else { "task" }, parts.join("."))
        }
        None => id.to_owned(),
    }
}

/// Each `##` heading with its text, less the comments that mark sections. A heading within marks or a fence is text.
fn sections(text: &str) -> Vec<(&str, String)> {
    let (mut sections, mut fenced, mut marked) = (vec![("", String::new())], false, false);
    for line in text.split_inclusive('\n') {
        let mark =
            line.trim().strip_prefix("<!--").and_then(|mark| mark.strip_suffix("-->")).unwrap_or_default().trim();
        if mark.ends_with(":BEGIN") || mark.ends_with(":END") {
            (marked, fenced) = (mark.ends_with(":BEGIN"), false);
        } else if line.strip_prefix("##").is_some_and(|rest| rest.starts_with(char::is_whitespace))
            && !fenced
            && !marked
        {
            sections.push((line, String::new()));
        } else if let Some((_, section)) = sections.last_mut() {
            fenced ^= line.starts_with("```");
            *section += line;
        }
    }
    sections
}

/// Each is some `name: value` lines, then its text between two `---` lines.
fn comments(section: &str) -> Vec<Remark> {
    let padded = format!("{}\n", section.trim_end());
    let parts: Vec<_> = padded.split_terminator("\n---\n").collect();
    let comment = |pair: &[&str]| {
        let field = |name: &str| pair[0].lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let time = as_time(field("created:")?);
        Some(Remark { author: field("author:").map(Into::into), time, text: pair.get(1)?.to_string() })
    };
    // Anything in another form stays in the body, whole.
    parts.chunks(2).map(comment).collect::<Option<_>>().unwrap_or_default()
}
