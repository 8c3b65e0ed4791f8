//! spec-kit's and Kiro's `tasks.md`: phases become epics, and the written order becomes needs.

mod outline;

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use devrag_proto::{Kind, Status};
use regex::Regex;
use serde_json::json;

use self::outline::{Listed, Phase};
use super::record::Record;
use super::sequence::Sequence;
use crate::compile::Intake;
use crate::fields::Fields;

static DEPENDS_ON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)depends\s+on:?((?:[\s,&]+(?:and\s+)?T[0-9]+[a-z]?)+)").expect("it is valid"));

pub fn is_one(text: &str) -> bool {
    outline::phases(text).iter().any(|phase| !phase.tasks.is_empty())
}

/// `path` is the file's, in the repository if it is there.
pub fn read(text: &str, file: &str, path: &str, intake: &mut Intake) {
    let mut reader = Reader { file, path, uses: HashMap::new(), sequence: Sequence::default(), intake };
    for phase in outline::phases(text) {
        reader.phase(&phase);
    }
}

struct Reader<'a> {
    file: &'a str,
    path: &'a str,
    /// How often each id has come.
    uses: HashMap<String, usize>,
    sequence: Sequence,
    intake: &'a mut Intake,
}

impl Reader<'_> {
    fn phase(&mut self, phase: &Phase) {
        if let Some(first) = phase.strays.first() {
            let (file, count) = (self.file, phase.strays.len());
            self.intake
                .warnings
                .push(format!("{file}:{first}: open checkboxes with no number are no tasks ({count} here)"));
        }
        if phase.tasks.is_empty() {
            return;
        }
        let is_a_phase = !["", "tasks"].contains(&phase.title.to_lowercase().as_str());
        let key = phase.title.split(':').next().unwrap_or_default();
        let epic = is_a_phase.then(|| self.epic((key, phase.line), (phase.title, &phase.prose), &phase.tasks, None));
        let mut rest = &phase.tasks[..];
        while let [task, later @ ..] = rest {
            let prefix = format!("{}.", task.id);
            let (parts, after) = later.split_at(later.iter().take_while(|part| part.id.starts_with(&prefix)).count());
            // One that has steps of its own is work, and what is numbered under it follows it, such as its tests.
            let parent = if parts.is_empty() || task.details.lines().any(is_a_step) {
                self.task(task, epic.clone());
                epic.clone()
            } else {
                Some(self.epic((task.id, task.line), (task.text, &task.details), parts, epic.clone()))
            };
            parts.iter().for_each(|part| self.task(part, parent.clone()));
            rest = after;
        }
    }

    /// Returns its name. Optional parts do not keep it open.
    fn epic(&mut self, at: (&str, usize), text: (&str, &str), parts: &[Listed], parent: Option<String>) -> String {
        let mut record = self.record(at, text, parent);
        record.entry.item.spec.kind = Kind::Epic;
        if parts.iter().all(|part| is_ticked(part.mark) || part.is_optional) {
            let is_any_done = parts.iter().any(|part| is_ticked(part.mark));
            record.entry.item.status = if is_any_done { Status::Done } else { Status::Cancelled };
        }
        let name = record.entry.name.clone();
        record.finish();
        name
    }

    fn task(&mut self, task: &Listed, parent: Option<String>) {
        if task.is_first {
            self.sequence.end_step();
        }
        let (tags, title) = tags_and_title(task.text);
        let named = DEPENDS_ON.captures_iter(task.text).filter_map(|found| found.get(1));
        let named = named.flat_map(|list| list.as_str().split(|c: char| !c.is_alphanumeric()));
        let named: Vec<_> = named.filter(|id| id.starts_with(['T', 't'])).collect();
        let needs_a_later_one = named.iter().any(|id| !self.uses.contains_key(&id.to_lowercase()));
        let named: Vec<_> = named.into_iter().map(|id| self.name(id)).collect();

        let mut sequence = std::mem::take(&mut self.sequence);
        let mut record = self.record((task.id, task.line), (title, &task.details), parent);
        let status = match task.mark {
            "" => "todo",
            "-" | "~" => "in progress",
            mark if is_ticked(mark) => "done",
            mark => mark,
        };
        record.status(Some(status.to_owned()), None);
        if task.is_optional && record.entry.item.status.is_open() {
            let item = &mut record.entry.item;
            (item.status, item.reason) = (Status::Cancelled, Some("it is optional; reopen it to have it done".into()));
        }
        let is_parallel = |tag: &&str| tag.eq_ignore_ascii_case("P");
        tags.iter().filter(|tag| !is_parallel(tag)).for_each(|tag| record.label(tag));
        let entry = &mut record.entry;
        let (status, parallel) = (entry.item.status, tags.iter().any(is_parallel));
        // A written need goes before the order, so the later task must not wait for this one.
        entry.needs = if needs_a_later_one {
            sequence.place_aside(status, parallel)
        } else {
            sequence.place(&entry.name, status, parallel)
        };
        entry.needs.extend(named.into_iter().map(Into::into));
        record.finish();
        self.sequence = sequence;
    }

    fn record(&mut self, (id, line): (&str, usize), (title, body): (&str, &str), parent: Option<String>) -> Record<'_> {
        let uses = self.uses.entry(id.to_lowercase()).and_modify(|uses| *uses += 1).or_insert(1);
        let key = if *uses > 1 { format!("{id}~{uses}") } else { id.to_owned() };
        let (name, is_repeated) = (self.name(&key), key != id);
        let fields = Fields::of(json!({"title": title, "description": body.trim()}));
        let place = format!("{}:{line}", self.file);
        let mut record = Record::new(fields, format!("tasks.md:{}", self.path), key, place, self.intake);
        (record.entry.name, record.entry.parent) = (name, parent.map(Into::into));
        record.entry.item.may_be_renumbered = true;
        if is_repeated {
            record.warn(format_args!("an earlier task is also {id}"));
        }
        let folder = Path::new(self.path).parent().unwrap_or(Path::new(""));
        if !folder.as_os_str().is_empty() {
            record.section("Source", &format!("The requirements and the design are in `{}`.", folder.display()));
        }
        record
    }

    /// A folder may hold several lists with the same ids.
    fn name(&self, id: &str) -> String {
        format!("{id} of {}", self.file)
    }
}

fn is_ticked(mark: &str) -> bool {
    mark.eq_ignore_ascii_case("x")
}

fn is_a_step(detail: &str) -> bool {
    let words = detail.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    !words.is_empty() && !words.starts_with("requirements")
}

/// `[P] [US1] Add search` has two tags. A link is no tag.
fn tags_and_title(mut text: &str) -> (Vec<&str>, &str) {
    let mut tags = Vec::new();
    while let Some((tag, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        && !rest.starts_with('(')
        && !rest.trim().is_empty()
    {
        tags.push(tag);
        text = rest.trim_start();
    }
    (tags, text)
}
