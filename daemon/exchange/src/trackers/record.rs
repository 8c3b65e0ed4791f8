//! What the fields of other trackers mean, decided once for all of them.

use devrag_engine::Item;
use devrag_proto::{Kind, Origin, Priority, Spec, Status, limits};
use serde_json::Value;

use crate::compile::{Entry, Intake, NO_TITLE};
use crate::fields::{Fields, as_text, folded};

const SHORTENED_TITLE_CHARS: usize = 200;

/// A record on its way to being an entry.
pub struct Record<'a> {
    pub fields: Fields,
    pub entry: Entry,
    pub intake: &'a mut Intake,
}

impl<'a> Record<'a> {
    /// Takes what all trackers have: a title, a description, a priority and labels.
    pub fn new(mut fields: Fields, source: String, key: String, place: String, intake: &'a mut Intake) -> Self {
        let written = fields.word("title").unwrap_or_default();
        let start = written.split(char::is_control).next().unwrap_or_default().replace(['\u{2028}', '\u{2029}'], " ");
        let shortened = || start.chars().take(SHORTENED_TITLE_CHARS).collect::<String>().parse();
        let title =
            written.parse().or_else(|_| shortened()).unwrap_or_else(|_| NO_TITLE.parse().expect("it is one line"));
        let spec = Spec { body: fields.text("description").unwrap_or_default(), ..Spec::titled(title) };
        let item = Item::new(Origin { source, key: key.clone() }, place, spec);
        let mut record = Self { fields, entry: Entry::new(item, key), intake };
        if record.entry.item.spec.title.as_str() != written {
            record.warn("its title is missing, too long or more than one line");
            record.section("Title", &written);
        }
        if let Some(word) = record.fields.word("priority") {
            record.priority(&word);
        }
        for label in record.fields.texts("labels") {
            record.label(&label);
        }
        record
    }

    pub fn warn(&mut self, what: impl std::fmt::Display) {
        self.entry.item.warnings.push(what.to_string());
    }

    pub fn section(&mut self, heading: &str, text: &str) {
        let body = &mut self.entry.item.spec.body;
        if !text.trim().is_empty() {
            *body = format!("{}\n\n## {heading}\n\n{}", body.trim_end(), text.trim_end())
                .trim_start_matches('\n')
                .to_owned();
        }
    }

    pub fn label(&mut self, label: &str) {
        if label.len() > limits::LINE_BYTES {
            return self.section("Label", label);
        }
        let label = label.replace(char::is_control, " ");
        if !label.trim().is_empty() {
            self.entry.item.spec.labels.push(label);
        }
    }

    pub fn priority(&mut self, word: &str) {
        match priority_of(word) {
            Some(priority) => self.entry.item.spec.priority = priority,
            None => self.warn(format_args!("its priority {word:?} is unknown, so it gets the usual one")),
        }
    }

    /// A status that we do not know may mean anything, so no agent is set to work on it.
    pub fn status(&mut self, word: Option<String>, reason: Option<String>) {
        let word = word.unwrap_or_default();
        let status = match meaning_of(&word) {
            Some(Status::InProgress) => {
                self.warn(format_args!("it was {word}, and nobody holds it here"));
                Status::Todo
            }
            Some(status) => status,
            None => {
                self.warn(format_args!("its status {word:?} is unknown"));
                Status::Blocked
            }
        };
        let because = Some(word).filter(|_| !matches!(status, Status::Todo | Status::Done));
        self.entry.item.status = status;
        self.entry.is_shelved = matches!(status, Status::Blocked | Status::Cancelled);
        self.entry.item.reason = reason.or(because.map(|word| format!("its status was {word:?} where it came from")));
    }

    /// After `status`.
    pub fn kind(&mut self, word: Option<String>) {
        let word = word.unwrap_or_default();
        self.entry.item.spec.kind = match folded(&word).as_str() {
            "" | "task" => Kind::Task,
            "bug" | "bugfix" | "fix" | "defect" => Kind::Bug,
            "feature" | "feat" | "enhancement" | "story" | "improvement" => Kind::Feature,
            "chore" => Kind::Chore,
            "epic" | "milestone" => Kind::Epic,
            other => {
                self.label(&word);
                if !["refactor", "docs", "doc", "documentation", "test", "spike", "research", "subtask"]
                    .contains(&other)
                {
                    self.warn(format_args!("its type {word:?} is no kind of task, and becomes a label"));
                    self.set_aside(format!("it is of the type {word:?}, which may not be work at all"));
                }
                Kind::Task
            }
        };
    }

    /// Finished work stays finished.
    pub fn set_aside(&mut self, reason: String) {
        if self.entry.item.status == Status::Todo {
            (self.entry.item.status, self.entry.item.reason) = (Status::Blocked, Some(reason));
        }
    }

    /// What has no field of its own joins the body.
    pub fn finish(mut self) {
        let mut facts = String::new();
        for (name, value) in std::mem::take(&mut self.fields).rest() {
            match as_text(value) {
                Some(text) if text.contains('\n') || text.len() > SHORTENED_TITLE_CHARS => self.section(&name, &text),
                Some(text) => facts += &format!("- {name}: {text}\n"),
                None => {}
            }
        }
        self.section("Imported fields", &facts);
        self.intake.add(self.entry, false);
    }
}

pub fn priority_of(word: &str) -> Option<Priority> {
    let named = ["critical urgent highest", "high", "medium normal", "low", "lowest backlog"];
    let rank = named.iter().position(|names| names.split(' ').any(|name| name == folded(word)));
    rank.map_or_else(|| word.to_owned(), |rank| rank.to_string()).parse().ok()
}

pub fn meaning_of(status: &str) -> Option<Status> {
    Some(match folded(status).as_str() {
        "" if !status.trim().is_empty() => return None,
        "" | "open" | "todo" | "pending" | "ready" | "new" => Status::Todo,
        "inprogress" | "doing" | "hooked" | "started" | "wip" => Status::InProgress,
        "done" | "closed" | "complete" | "completed" | "finished" | "resolved" | "fixed" | "merged" | "shipped" => {
            Status::Done
        }
        "cancelled" | "canceled" | "tombstone" | "deleted" | "wontdo" | "wontfix" | "duplicate" => Status::Cancelled,
        "review" | "inreview" => Status::Devreview,
        "blocked" | "deferred" | "pinned" | "draft" | "onhold" | "icebox" | "backlog" => Status::Blocked,
        _ => return None,
    })
}

/// The items of a Markdown list, without their checkboxes and numbers, and the text around it. With no list, each
/// line is an item.
pub fn criteria_in(text: &str) -> (Vec<String>, String) {
    let is_number =
        |word: &str| word.strip_prefix('#').or(word.strip_suffix('.')).is_some_and(|it| it.parse::<u32>().is_ok());
    let item_in = |line: &str| {
        let (_, rest) = line
            .trim()
            .split_once(char::is_whitespace)
            .filter(|(mark, _)| ["-", "*", "+"].contains(mark) || is_number(mark))?;
        let rest =
            ["[ ]", "[\u{a0}]", "[x]", "[X]"].iter().find_map(|mark| rest.strip_prefix(mark)).unwrap_or(rest).trim();
        Some(
            rest.split_once(char::is_whitespace)
                .filter(|(first, _)| is_number(first))
                .map_or(rest, |(_, rest)| rest)
                .to_owned(),
        )
    };
    let is_list = text.lines().any(|line| item_in(line).is_some());
    let (mut criteria, mut prose) = (Vec::<String>::new(), String::new());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let continues = line.starts_with([' ', '\t']) && !line.trim_start().starts_with("- [");
        match (criteria.last_mut(), item_in(line)) {
            (Some(last), _) if continues => *last += &format!("\n{}", line.trim_end()),
            (_, Some(item)) if item.is_empty() => {}
            (_, Some(item)) => criteria.push(item),
            _ if is_list => prose.extend([line, "\n"]),
            _ => criteria.push(line.trim().to_owned()),
        }
    }
    (criteria, prose)
}

pub fn has_list(object: &Value, name: &str) -> bool {
    object.as_object().into_iter().flatten().any(|(key, value)| folded(key) == name && value.is_array())
}
