//! The headings and numbered checkboxes of a `tasks.md`, each with the text under it.

use std::sync::LazyLock;

use regex::Regex;

/// spec-kit numbers a task `T012` or `T012a`, and Kiro `2.` or `2.1`. Kiro's `*` marks one as optional.
static TASK: LazyLock<Regex> = LazyLock::new(|| {
    let checkbox = r"^(?<indent>\s*)[-*+]\s+\[(?<mark>.?)\](?<optional>\\?\*)?\s+";
    let id =
        r"(?<bold>\*\*)?\[?(?<id>[Tt]-?[0-9][-\w]*|[0-9]+(?:\.[0-9]+[a-z]?)+|[0-9]+[a-z]?\.)\]?[.:]?(?<end>\*\*)?:?";
    Regex::new(&format!(r"{checkbox}{id}\s+(?<text>\S.*)")).expect("it is valid")
});
static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[-*+]\s+\[\s?\]").expect("it is valid"));

#[derive(Default)]
pub struct Phase<'a> {
    /// Empty for what stands before the first.
    pub title: &'a str,
    pub line: usize,
    pub prose: String,
    pub tasks: Vec<Listed<'a>>,
    /// The lines of open checkboxes with no number.
    pub strays: Vec<usize>,
}

pub struct Listed<'a> {
    pub line: usize,
    pub id: &'a str,
    pub mark: &'a str,
    pub is_optional: bool,
    /// It is the first under a heading.
    pub is_first: bool,
    pub text: &'a str,
    pub details: String,
    indent: usize,
}

pub fn phases(text: &str) -> Vec<Phase<'_>> {
    let (mut phases, mut phase) = (Vec::new(), Phase::default());
    let (mut is_hidden_until, mut is_in_task, mut is_first) = (None, false, true);
    for (number, line) in (1..).zip(text.lines()) {
        let is_text = is_hidden_until.is_some();
        is_hidden_until = hidden_until(is_hidden_until, line.trim());
        if let Some((level, title)) = heading(line).filter(|_| !is_text) {
            (is_in_task, is_first) = (false, true);
            if level == 2 || level > 2 && title.to_lowercase().starts_with("phase") {
                phases.push(std::mem::replace(&mut phase, Phase { title, line: number, ..Phase::default() }));
            }
        } else if let Some(task) = listed(number, line, is_first).filter(|_| !is_text) {
            (is_in_task, is_first) = (true, false);
            phase.tasks.push(task);
        } else if let Some(task) = phase.tasks.last_mut().filter(|_| is_in_task && !is_at_the_margin(line)) {
            let shared = line.chars().take(task.indent + 2).take_while(|c| c.is_whitespace());
            task.details.extend([line[shared.map(char::len_utf8).sum()..].trim_end(), "\n"]);
        } else {
            is_in_task = false;
            phase.strays.extend((!is_text && CHECKBOX.is_match(line)).then_some(number));
            phase.prose.extend([if line.trim() == "---" { "" } else { line.trim_end() }, "\n"]);
        }
    }
    phases.push(phase);
    phases
}

/// What ends the code block or comment that is open after this line.
fn hidden_until(open: Option<&'static str>, line: &str) -> Option<&'static str> {
    match open {
        Some(end) => Some(end).filter(|end| !line.contains(end)),
        None => [("```", "```"), ("~~~", "~~~"), ("<!--", "-->")]
            .into_iter()
            .find(|(start, end)| {
                line.strip_prefix(start).is_some_and(|rest| !rest.trim_start_matches('`').contains(end))
            })
            .map(|(_, end)| end),
    }
}

fn is_at_the_margin(line: &str) -> bool {
    line.starts_with(|c: char| !c.is_whitespace())
}

fn heading(line: &str) -> Option<(usize, &str)> {
    let (marks, title) = line.split_once(char::is_whitespace)?;
    (!marks.is_empty() && marks.bytes().all(|mark| mark == b'#')).then(|| (marks.len(), title.trim()))
}

fn listed(number: usize, line: &str, is_first: bool) -> Option<Listed<'_>> {
    let found = TASK.captures(line)?;
    let part = |name| found.name(name).map_or("", |part| part.as_str());
    let text = part("text").trim_end();
    let is_all_bold = part("bold") != part("end");
    Some(Listed {
        line: number,
        id: part("id").trim_end_matches('.'),
        mark: part("mark").trim(),
        is_optional: !part("optional").is_empty(),
        is_first,
        text: if is_all_bold { text.trim_end_matches("**") } else { text },
        details: String::new(),
        indent: part("indent").chars().count(),
    })
}
