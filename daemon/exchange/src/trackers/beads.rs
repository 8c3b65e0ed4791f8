//! beads: one issue on each line of `issues.jsonl`.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::SystemTime;

use devrag_engine::Remark;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::record::{Record, criteria_in};
use crate::compile::Intake;
use crate::error::{ExchangeError, Result};
use crate::fields::{Fields, as_text, folded};
use crate::input::{Input, json_fault};

pub fn read_lines(path: &Path, file: &str, input: &Input, intake: &mut Intake) -> Result<()> {
    input.lines(path, |number, line| {
        let place = format!("{file}:{number}");
        match line.trim_end().parse::<Value>() {
            _ if line.trim().is_empty() => {}
            Ok(record) => read(record, place, intake),
            Err(error) => intake.fault(ExchangeError::Malformed(format!("{place}: {}", json_fault(&error)))),
        }
        Ok(ControlFlow::Continue(()))
    })
}

pub fn read(mut value: Value, place: String, intake: &mut Intake) {
    if !value.is_object() {
        return intake.fault(ExchangeError::Malformed(format!("{place}: a record is a JSON object")));
    }
    value.sort_all_objects();
    let unnamed =
        value.get("id").is_none().then(|| format!("{:x}", Sha256::digest(value.to_string()))[..12].to_owned());
    let mut fields = Fields::of(value);
    let id = fields.word("id");
    // Its ids carry a prefix for their project, so the file's place does not matter.
    let mut record = Record::new(fields, "beads".into(), id.clone().or(unnamed).unwrap_or_default(), place, intake);
    let (status, reason) = (record.fields.word("status"), record.fields.text("closereason"));
    record.status(status, reason);
    let class = record.fields.word("type").filter(|class| class != "issue");
    let kind = record.fields.word("issuetype").or(class);
    record.kind(kind);
    if id.is_none() {
        record.set_aside("it has no id, and may not be work at all".into());
    }
    for flag in ["istemplate", "pinned", "ephemeral"] {
        if record.fields.take(flag) == true {
            record.set_aside(format!("it is marked {flag}, and may not be work at all"));
        }
    }
    if let Some(until) = record.fields.time("deferuntil").filter(|until| *until > SystemTime::now().into()) {
        record.entry.is_shelved = true;
        record.set_aside(format!("it was deferred until {until}"));
    }

    let (fields, item) = (&mut record.fields, &mut record.entry.item);
    let prose;
    (item.spec.criteria, prose) = criteria_in(&fields.texts("acceptancecriteria").join("\n"));
    (item.created_at, item.updated_at) = (fields.time("createdat"), fields.time("updatedat"));
    // Two projects may have one prefix.
    item.origin.source.extend(item.created_at.map(|time| format!(":{time}")));
    item.comments = fields.list("comments").into_iter().map(comment).collect();
    // These follow from the rest.
    ["contenthash", "dependencycount", "dependentcount", "commentcount"].iter().for_each(|name| _ = fields.take(name));
    record.section("On the criteria", &prose);
    for (name, heading) in [("design", "Design"), ("notes", "Notes")] {
        let text = record.fields.text(name).unwrap_or_default();
        record.section(heading, &text);
    }
    link(&mut record);
    record.finish();
}

fn comment(value: Value) -> Remark {
    if !value.is_object() {
        return Remark { author: None, time: None, text: as_text(value).unwrap_or_default() };
    }
    let mut fields = Fields::of(value);
    let text = ["text", "body", "content"].iter().find_map(|name| fields.text(name)).unwrap_or_default();
    Remark { author: fields.word("author"), time: fields.time("createdat"), text }
}

fn link(record: &mut Record) {
    let mut others = String::new();
    record.entry.parent = record.fields.word("parent").map(Into::into);
    for dependency in record.fields.list("dependencies") {
        let bare = dependency.as_str().map(str::to_owned);
        let mut fields = Fields::of(dependency);
        let target = bare.or_else(|| fields.word("dependsonid")).or_else(|| fields.word("id")).unwrap_or_default();
        let kind = fields.word("type").or_else(|| fields.word("dependencytype")).unwrap_or_else(|| "blocks".into());
        match folded(&kind).as_str() {
            "blocks" | "blockedby" | "dependson" | "needs" | "requires" | "waitsfor" => {
                record.entry.needs.push(target.into())
            }
            // A need is met by a success, which is just when this must not run.
            "conditionalblocks" => {
                record.warn(format_args!("it is to run only if {target} fails, which a human must judge"));
                record.set_aside(format!("it is to run only if {target} fails"));
                record.entry.is_shelved |= record.entry.item.status.is_open();
                others += &format!("- {kind}: {target}\n");
            }
            "parentchild" | "parent" | "childof" if record.entry.parent.as_ref().is_none_or(|it| it.name == target) => {
                record.entry.parent = Some(target.into());
            }
            folded => {
                let why = if folded.contains("parent") { "a task has one parent" } else { "it holds nothing up" };
                record.warn(format_args!("its link {kind} {target} is only noted in the body: {why}"));
                others += &format!("- {kind}: {target}\n");
            }
        }
    }
    record.section("Links", &others);
}
