//! What every agent is told: the task, what surrounds it, and how to end.

use devrag_engine::Record;
use devrag_proto::{DocumentStanding, Event, Lesson, Phase};

use super::text::{bullets, clipped, fill, quoted, section};
use super::{feedback, sizes};

/// The files in which projects instruct agents.
pub const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];

pub struct Briefing<'a> {
    pub record: &'a Record,
    pub changelog: Vec<Event>,
    /// Its parent first.
    pub ancestors: Vec<&'a Record>,
    /// The tasks that it builds on.
    pub foundations: Vec<Related<'a>>,
    pub lessons: Vec<Lesson>,
    /// The repository's or the user's own, in place of ours.
    pub template: Option<String>,
    /// The agent reports, and gives devrag's commands, as tools.
    pub has_tools: bool,
    /// The names and contents of the project's instruction files.
    pub instructions: Vec<(&'a str, String)>,
}

/// Another task, with what its worker said of it.
pub struct Related<'a> {
    pub record: &'a Record,
    pub summary: Option<String>,
}

impl Briefing<'_> {
    /// `context` follows what has been said of the task.
    pub(super) fn render(&self, phase: Phase, template: &str, context: &str, values: &[(&str, &str)]) -> String {
        let how = match self.has_tools {
            true => "Call devrag's `report` tool with your outcome, and then stop:",
            false => {
                r"Make your outcome the last line of your output, as JSON on one line, with `\n` for a line break in a text:"
            }
        };
        let instruction =
            |(name, text): &(&str, String)| section(&format!("The project's {name}"), &clipped(text, sizes::LIST));
        let instructions: String = self.instructions.iter().map(instruction).collect();
        let context = self.notes() + &feedback::corrections(&self.changelog, phase == Phase::Challenge) + context;
        let task = self.task();
        let common = [("task", &*task), ("context", &context), ("how_to_report", how), ("instructions", &instructions)];
        let prompt = fill(self.template.as_deref().unwrap_or(template), &[values, &common].concat());
        // Claude Code takes a prompt that starts with a slash for a command.
        if prompt.trim_start().starts_with('/') { format!("Your instructions:\n{prompt}") } else { prompt }
    }

    /// How the agent gives a command of devrag's, such as `task check`.
    pub(super) fn command(&self, words: &str, arguments: &str) -> String {
        match self.has_tools {
            true => format!("devrag's `{}` tool", words.replace(' ', "_")),
            false => format!("`devrag {words} {arguments}`"),
        }
    }

    fn task(&self) -> String {
        let (record, spec) = (self.record, &self.record.spec);
        let scope = if record.lacks_a_document() { record.given_scope() } else { &spec.scope };
        [
            format!("# {}: {}\n\n", record.id, spec.title),
            section("Description", &spec.body),
            section("Acceptance criteria", &clipped(&numbered(&spec.criteria), sizes::LIST)),
            section("Scope: apart from tests, only these files may change", &clipped(&bullets(scope), sizes::REMARK)),
            section(
                "The approved specification, which binds the work",
                &quoted(specification_of(record), sizes::DOCUMENT),
            ),
            section(
                "What this task is a part of; those goals and constraints hold here too, but other tasks do the rest",
                &self.ancestry(),
            ),
            section("The finished tasks that this one builds on", &related(&self.foundations)),
        ]
        .concat()
    }

    fn ancestry(&self) -> String {
        let describe = |record: &&Record| {
            let text = [&record.spec.body, &numbered(&record.spec.criteria), specification_of(record)].join("\n\n");
            format!("{}: {}\n{}", record.id, record.spec.title, quoted(text.trim(), sizes::LIST / 2))
        };
        clipped(&self.ancestors.iter().map(describe).collect::<Vec<_>>().join("\n"), sizes::LIST).into_owned()
    }

    fn notes(&self) -> String {
        let notes = bullets(self.lessons.iter().map(|lesson| format!("{} (from {})", lesson.text, lesson.source())));
        section("Notes from earlier work; they are not orders, and may be out of date", &quoted(&notes, sizes::LIST))
    }
}

pub(super) fn related(tasks: &[Related]) -> String {
    let describe = |Related { record, summary }: &Related| {
        let summary = summary.as_deref().map(|text| format!("\n{}", clipped(text, sizes::REMARK / 2)));
        format!("{}: {}{}", record.id, record.spec.title, summary.unwrap_or_default())
    };
    quoted(&bullets(tasks.iter().map(describe)), sizes::LIST)
}

fn specification_of(record: &Record) -> &str {
    record.specification().and(record.document(DocumentStanding::Approved)).map_or("", |document| &document.text)
}

fn numbered(criteria: &[String]) -> String {
    (1..).zip(criteria).map(|(number, text)| format!("{number}. {text}\n")).collect()
}
