//! Examples in documentation are tests too, though a syntax tree has them as comments.

use std::collections::HashSet;

use devrag_proto::{Finding, Gate};

use crate::diff::code::text;
use crate::diff::file::{File, Files};

/// What an example evaluates and what it expects, without white space.
struct Example<'a> {
    file: &'a File,
    line: u32,
    subject: String,
    expected: String,
    runs: bool,
}

/// Examples are often reworded or replaced, so only the same one with another answer, or switched off, counts.
pub fn check(base: &Files, red: Option<&Files>, head: &Files) -> Vec<Finding> {
    let now: Vec<_> = head.iter().flat_map(examples).collect();
    let at_base: Vec<_> = base.iter().flat_map(examples).collect();
    let at_red: Vec<_> = red.into_iter().flat_map(Files::iter).flat_map(examples).collect();
    let [old, kept] = [&at_base, &now].map(|all| all.iter().map(Example::key).collect::<HashSet<_>>());
    let lost: HashSet<&str> = at_base
        .iter()
        .chain(&at_red)
        .filter(|it| it.runs && !kept.contains(&it.key()))
        .map(|it| it.subject.as_str())
        .collect();
    let heirs = now.iter().filter(|it| lost.contains(it.subject.as_str()) && !old.contains(&it.key()));
    let describe = |it: &Example| {
        let what = if it.runs { "expects another result than it did" } else { "no longer runs" };
        let message = format!(
            "this example in the documentation {what}; \
             restore it and make the code pass it, or explain why the task requires this"
        );
        Finding::flag(Gate::TestIntegrity, message).at(&it.file.path, it.line)
    };
    heirs.map(describe).collect()
}

impl Example<'_> {
    fn key(&self) -> (&str, &str, bool) {
        (&self.subject, &self.expected, self.runs)
    }
}

fn examples(file: &File) -> Vec<Example<'_>> {
    let lines: Vec<&str> = file.text.lines().map(str::trim).collect();
    let tight = |text: &str| text.split_whitespace().collect::<String>();
    let (mut found, mut fence) = (Vec::new(), None);
    for (index, line) in lines.iter().enumerate() {
        let mut add = |subject, expected, runs| {
            found.push(Example {
                file,
                line: index as u32 + 1,
                subject: tight(subject),
                expected: tight(expected),
                runs,
            })
        };
        if let Some(call) = line.strip_prefix(">>> ").filter(|_| file.path.ends_with(".py")) {
            let output = lines.get(index + 1).filter(|it| !text!(r#"^(>>>|\.\.\.|"""|$)"#).is_in(it));
            if let Some(output) = output {
                let subject = call.split("# doctest").next().unwrap_or(call);
                add(subject, output.trim_end_matches("\"\"\""), !call.contains("+SKIP"));
            }
        } else if let Some(doc) = text!(r"^//[/!]\s*(.*)").captures(line).next().filter(|_| file.path.ends_with(".rs"))
        {
            if let Some(info) = doc.strip_prefix("```") {
                fence = fence.is_none().then(|| text!(r"^(rust|edition\d+|[, ])*$").is_in(info));
            } else if let Some(runs) = fence.filter(|_| doc.starts_with("assert")) {
                match doc.rsplit_once(',').filter(|_| doc.starts_with("assert_eq!")) {
                    Some((subject, expected)) => add(subject, expected, runs),
                    None => add(doc, "", runs),
                }
            }
        }
    }
    // A bare variable says nothing of which example this is.
    found.retain(|it| it.subject.trim_start_matches("assert_eq!(").contains('('));
    found
}
