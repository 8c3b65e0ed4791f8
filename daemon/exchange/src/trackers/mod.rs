//! Other trackers' files. Each reader names its fields, and `record` says what they mean.

pub mod backlog_config;
pub mod backlog_md;
pub mod beads;
mod ralph;
mod rauf;
mod record;
mod sequence;
pub mod task_list;
mod task_master;

use serde_json::{Value, json};

use self::record::has_list;
use crate::compile::Intake;
use crate::error::{ExchangeError, Result};
use crate::fields::Fields;
use crate::input::json_fault;

pub fn read_json(text: &str, file: &str, source: &str, intake: &mut Intake) -> Result<()> {
    let broken =
        |error: serde_json::Error| ExchangeError::Malformed(format!("{file}:{}: {}", error.line(), json_fault(&error)));
    match text.parse().map_err(broken)? {
        Value::Array(tasks) if tasks.iter().any(|task| task["subtasks"].is_array()) => {
            task_master::read(json!({"tasks": tasks}), file, source, intake)
        }
        Value::Array(stories) if stories.iter().any(ralph::is_a_story) => {
            ralph::read(Fields::of(json!({"stories": stories})), file, source, intake)
        }
        // As `bd list --json` prints them.
        Value::Array(records)
            if records.iter().any(|record| Fields::of(record.clone()).has("id")) || records.is_empty() =>
        {
            (1..).zip(records).for_each(|(at, it)| beads::read(it, format!("{file} #{at}"), intake))
        }
        whole if ralph::is_one(&whole) => ralph::read(Fields::of(whole), file, source, intake),
        whole if has_list(&whole, "items") => rauf::read(Fields::of(whole), file, source, intake),
        whole if task_master::is_one(&whole) => task_master::read(whole, file, source, intake),
        _ => return Err(ExchangeError::UnknownFormat(file.to_owned())),
    }
    Ok(())
}
