//! Moving work in and out: plans, task files, other trackers' files, and backups.

mod backup;
mod compile;
mod documents;
mod error;
mod fields;
mod front_matter;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod input;
mod plan_file;
mod preview;
mod task_file;
#[cfg(test)]
mod tests;
mod toml;
mod trackers;

use std::fs;
use std::path::{Path, PathBuf};

use devrag_process::files;
use devrag_proto::Status;
use serde_json::Value;

pub use self::backup::{Backup, read_events};
pub use self::compile::Compiled;
use self::compile::Intake;
pub use self::documents::{read_plan, read_specification};
pub use self::error::ExchangeError;
use self::error::Result;
pub use self::input::Input;
pub use self::plan_file::plan_schema;
pub use self::preview::preview;
pub use self::task_file::{edits, render};
pub use self::toml::toml_to_json;
use self::trackers::backlog_config::Columns;
use self::trackers::task_list;

#[expect(clippy::large_enum_variant, reason = "an import has one")]
pub enum Source {
    Plan(Compiled),
    Backup(Backup),
}

/// Tells the format from the content. `name` stays the same for one source from import to import.
pub fn read(path: &Path, name: &str, input: &Input) -> Result<Source> {
    let mut intake = Intake::default();
    if path.is_dir() {
        let found = markdown_files(path)?;
        input.expect(found.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum())?;
        let columns = Columns::near(path)?;
        for file in found {
            let shown = file.strip_prefix(path).unwrap_or(&file).display().to_string();
            let text = input.text(&file)?;
            let is_archived = shown.split('/').any(|folder| fields::folded(folder).starts_with("archive"));
            if !shown.rsplit('/').next().is_some_and(is_named_as_a_list) {
                read_markdown(&text, (&file, &shown), name, &columns, &mut intake);
            } else if is_archived {
                intake.warnings.push(format!("{shown}: it is archived, so it is left out"));
            } else if task_list::is_one(&text) {
                task_list::read(&text, &shown, &Path::new(name).join(&shown).to_string_lossy(), &mut intake);
            } else {
                intake.warnings.push(format!("{}, so it is left out", ExchangeError::UnknownFormat(shown)));
            }
        }
        return intake.compile().map(Source::Plan);
    }
    input.expect(path.metadata().map_err(files::failure(path))?.len())?;
    let shown = path.file_name().unwrap_or_default().to_string_lossy();
    let first = input.first_line(path)?;
    let record = first.parse::<Value>().ok().filter(Value::is_object).map(fields::Fields::of);
    let has = |name: &str| record.as_ref().is_some_and(|record| record.has(name));
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();

    if has("devragbackup") || has("seq") && has("schemaversion") {
        return Backup::read(path, input).map(Source::Backup);
    } else if first == "---" {
        let text = input.text(path)?;
        if is_named_as_a_list(&shown) && task_list::is_one(&text) {
            task_list::read(&text, &shown, name, &mut intake);
        } else {
            read_markdown(&text, (path, &shown), name, &Columns::near(path)?, &mut intake);
        }
    } else if first == "[" || first.starts_with("[{") {
        trackers::read_json(&input.text(path)?, &shown, name, &mut intake)?;
    } else if extension == "jsonl" || extension == "ndjson" || has("id") || has("type") {
        trackers::beads::read_lines(path, &shown, input, &mut intake)?;
    } else if extension == "json" || first.starts_with('{') {
        trackers::read_json(&input.text(path)?, &shown, name, &mut intake)?;
    } else {
        match input.text(path)? {
            text if extension == "toml" || plan_file::has_a_task(&text) || first.is_empty() => {
                plan_file::read(&text, &shown, name, &mut intake)
            }
            text if task_list::is_one(&text) => task_list::read(&text, &shown, name, &mut intake),
            _ => return Err(ExchangeError::UnknownFormat(shown.into_owned())),
        }
    }
    if intake.has_only_untitled() {
        return Err(ExchangeError::UnknownFormat(shown.into_owned()));
    }
    intake.compile().map(Source::Plan)
}

/// spec-kit's may have front matter too.
fn is_named_as_a_list(file: &str) -> bool {
    file.eq_ignore_ascii_case("tasks.md")
}

fn read_markdown(text: &str, (path, file): (&Path, &str), source: &str, columns: &Columns, intake: &mut Intake) {
    match front_matter::split(text) {
        Ok(Some((front, body))) if task_file::is_ours(&front) => match task_file::read(front, body, file, source) {
            Ok(mut entry) => {
                // Its lease stays behind.
                if entry.item.status == Status::InProgress {
                    entry.item.status = Status::Todo;
                }
                intake.add(entry, true);
            }
            Err(error) => intake.fault(error),
        },
        Ok(Some((front, body))) => trackers::backlog_md::read(front, body, (path, file), source, columns, intake),
        Ok(None) => intake.warnings.push(format!("{file}: it has no front matter, so it is no task and is left out")),
        Err((line, why)) => intake.fault(ExchangeError::Malformed(format!("{file}:{line}: {why}"))),
    }
}

/// In the order of their names, with numbers read as numbers.
fn markdown_files(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(&dir).map_err(files::failure(&dir))? {
            let entry = entry.map_err(files::failure(&dir))?;
            match entry.path() {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                path if entry.file_type().is_ok_and(|kind| kind.is_dir()) => pending.push(path),
                path if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) => found.push(path),
                _ => {}
            }
        }
    }
    found.sort_by_cached_key(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let id = name.split(' ').next().unwrap_or_default();
        (id.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect::<Vec<u64>>(), path.clone())
    });
    Ok(found)
}
