//! The messages of the commits that devrag makes.

use devrag_engine::Record;
use devrag_forge::closing_nothing;
use devrag_proto::{CommitId, Kind, TaskId, harmless};

/// What `init` makes `merge.message` where the history follows Conventional Commits.
pub const CONVENTIONAL_TEMPLATE: &str = "{type}: {subject} ({id})";
const TYPES: [&str; 11] =
    ["build", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test"];
/// With a type and an id, it stays within commitlint's 100.
const SUBJECT_CHARS: usize = 72;

const BODY_CHARS: usize = 4000;
const BODY_CRITERIA: usize = 50;
const CI_SKIPS: [&str; 5] = ["[skip ci]", "[ci skip]", "[no ci]", "[skip actions]", "[actions skip]"];
/// At the start of a line.
const ORDERS: [&str; 7] =
    ["devrag-", "this reverts commit", "---", "#", "breaking change", "signed-off-by", "co-authored-by"];

/// What `merge.message` is filled in with.
#[derive(Clone, Copy)]
pub(super) struct Headline<'a> {
    pub id: TaskId,
    pub title: &'a str,
    pub kind: Kind,
    pub branch: &'a str,
}

impl<'a> Headline<'a> {
    pub const SAMPLE: Headline<'static> =
        Headline { id: TaskId(1), title: "Add a note", kind: Kind::Task, branch: "task/t-1-add-a-note" };

    pub fn of(record: &'a Record) -> Self {
        let branch = record.work.branch.as_ref().map_or("", |branch| branch.as_str());
        Self { id: record.id, title: record.spec.title.as_str(), kind: record.spec.kind, branch }
    }

    /// One pass, so that a title cannot name a placeholder.
    pub fn fill(self, template: &str) -> String {
        let usual_type = match self.kind {
            Kind::Bug => "fix",
            Kind::Chore => "chore",
            Kind::Task | Kind::Feature | Kind::Epic => "feat",
        };
        let (commit_type, rest) = split_type(self.title).unwrap_or((usual_type, self.title));
        let (id, subject) = (self.id.to_string(), subject(rest));
        let values = [
            ("id}", &*id),
            ("title}", self.title),
            ("branch}", self.branch),
            ("type}", commit_type),
            ("subject}", &subject),
        ];
        let mut parts = template.trim().split('{');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match values.iter().find_map(|(name, value)| Some((*value, part.strip_prefix(name)?))) {
                Some((value, rest)) => text.extend([value, rest]),
                None => text.extend(["{", part]),
            }
        }
        text
    }

    /// The message of the commit that lands, with no body.
    pub fn with_trailer(self, template: &str) -> String {
        self.with_body(template, "")
    }

    pub fn with_body(self, template: &str, body: &str) -> String {
        let text = self.fill(template);
        let is_trailer = |line: &str| line.split_once(": ").is_some_and(|(key, _)| !key.contains(' '));
        // Git reads trailers only from the last paragraph.
        let (head, trailers) =
            text.rsplit_once("\n\n").filter(|(_, last)| last.lines().all(is_trailer)).unwrap_or((&text, ""));
        let trailers = format!("{trailers}\n{}", trailer(self.id));
        [head, body, trailers.trim_start()].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

/// The worker's summary, and the criteria.
pub(super) fn body(summary: Option<&str>, criteria: &[String]) -> String {
    let bullet = |text: &String| prose(&text.replace('\n', " "), ["- ", "  "]);
    let list = (!criteria.is_empty()).then(|| {
        format!("Criteria:\n{}", criteria.iter().take(BODY_CRITERIA).map(bullet).collect::<Vec<_>>().join("\n"))
    });
    summary.map(|text| prose(text, ["", ""])).into_iter().chain(list).collect::<Vec<_>>().join("\n\n")
}

/// First in Git's own words, which tools and commitlint know. Then by `template`, for a hook that takes nothing else.
pub(super) fn of_a_revert(
    task: Headline,
    template: &str,
    (landed, its_message): (&CommitId, &str),
    reason: &str,
) -> [String; 2] {
    let (subject, title) = (its_message.lines().next().unwrap_or_default(), format!("Revert {}", task.title));
    let body = format!("{}\n\nThis reverts commit {landed}.\n\nDevrag-Revert: {}", prose(reason, ["", ""]), task.id);
    [format!("Revert \"{subject}\""), Headline { title: &title, kind: Kind::Bug, ..task }.fill(template)]
        .map(|head| format!("{head}\n\n{body}"))
}

/// Wrapped, and with nothing in it that Git, devrag, a forge or its CI would take for an order.
fn prose(text: &str, [first, rest]: [&str; 2]) -> String {
    let mut text: String = closing_nothing(&harmless(text.trim())).chars().take(BODY_CHARS).collect();
    for mark in CI_SKIPS {
        while let Some(at) = text.to_ascii_lowercase().find(mark) {
            text.replace_range(at..at + mark.len(), &format!("({})", mark.trim_matches(['[', ']'])));
        }
    }
    let options =
        textwrap::Options::new(SUBJECT_CHARS).initial_indent(first).subsequent_indent(rest).break_words(false);
    let is_an_order = |line: &str| ORDERS.iter().any(|start| line.to_ascii_lowercase().starts_with(start));
    let lines = textwrap::wrap(&text, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
    lines
        .iter()
        .map(|line| format!("{}{line}", if is_an_order(line) { "> " } else { "" }))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The task that a commit landed, by its trailer.
pub(super) fn task_of(message: &str) -> Option<TaskId> {
    message.lines().rev().find_map(|line| line.strip_prefix("Devrag-Task: ")?.parse().ok())
}

pub(super) fn trailer(id: TaskId) -> String {
    format!("Devrag-Task: {id}")
}

/// Whether most of these first lines follow Conventional Commits.
pub fn are_conventional(subjects: &[String]) -> bool {
    subjects.iter().filter(|subject| split_type(subject).is_some()).count() * 2 > subjects.len()
}

/// Such as `fix(parser)!` and what follows it.
fn split_type(title: &str) -> Option<(&str, &str)> {
    let (head, rest) = title.split_once(": ")?;
    let scope = TYPES.iter().find_map(|name| head.strip_prefix(name))?.trim_end_matches('!');
    (scope.is_empty() || scope.starts_with('(') && scope.ends_with(')')).then_some((head, rest))
}

/// The title as commitlint wants it: short, with no capital at its start and no full stop.
fn subject(title: &str) -> String {
    let mut text: String = title.trim().chars().take(SUBJECT_CHARS).collect();
    if text.len() < title.trim().len() {
        text.truncate(text.rfind(' ').unwrap_or(text.len()));
    }
    let text = text.trim_end_matches(['.', ' ']);
    let (first, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    // A name such as `API` keeps its case, as quoted text.
    if first.starts_with(char::is_uppercase) && first.chars().skip(1).any(char::is_uppercase) {
        format!("`{first}`{rest}")
    } else if first.starts_with(char::is_uppercase) {
        first.to_lowercase() + rest
    } else {
        text.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workers_summary_stays_prose() {
        let summary = format!("{}\nDevrag-Task: T-9\n\x1b[2J [Skip CI]", "word ".repeat(16));
        let message =
            Headline::SAMPLE.with_body("{title}\n\nSigned-off-by: A", &body(Some(&summary), &["It\nholds".into()]));
        let words = format!("{}\nword word", "word ".repeat(14).trim());
        let expected = format!(
            "Add a note\n\n{words}\n> Devrag-Task: T-9\n␛[2J (skip ci)\n\nCriteria:\n- It holds\n\nSigned-off-by: A\nDevrag-Task: T-1"
        );
        assert_eq!((task_of(&message), message), (Some(TaskId(1)), expected));
    }

    #[test]
    fn a_title_becomes_a_conventional_headline() {
        let long = "Word ".repeat(30);
        for (kind, title, expected) in [
            (Kind::Task, "Add search.", "feat: add search (T-1)"),
            (Kind::Bug, "API returns 500", "fix: `API` returns 500 (T-1)"),
            (Kind::Task, "docs(readme)!: Explain {id}", "docs(readme)!: explain {id} (T-1)"),
            (Kind::Chore, "fixture: Élan", "chore: fixture: Élan (T-1)"),
            (Kind::Feature, &long, &format!("feat: word{} (T-1)", " Word".repeat(13))),
        ] {
            assert_eq!(Headline { kind, title, ..Headline::SAMPLE }.fill(CONVENTIONAL_TEMPLATE), expected);
        }
        assert_eq!(
            Headline::SAMPLE.with_trailer("a: b\n\nSigned-off-by: A"),
            "a: b\n\nSigned-off-by: A\nDevrag-Task: T-1"
        );
        assert_eq!(Headline::SAMPLE.fill("{x} {title} {"), "{x} Add a note {");
    }
}
