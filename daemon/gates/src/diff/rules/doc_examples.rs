//! Examples in documentation are tests too, though a syntax tree has them as comments.

use std::collections::HashSet;

use devrag_proto::Gate;

use super::older_tests::ADVICE;
use super::rule::{Inspection, Rule};
use crate::diff::code::text;
use crate::diff::file::File;
use crate::diff::files::Files;
use crate::diff::language::Claim;
use crate::diff::sides::Sides;

pub const DOC_EXAMPLE: Rule = Rule {
    id: "doc-example",
    gate: Gate::TestIntegrity,
    reason: "Flags an example in the documentation that is given another answer, or switched off. It may be reworded or replaced.",
};

/// What an example evaluates and what it expects, without layout.
struct Example<'a> {
    file: &'a File,
    line: u32,
    subject: String,
    expected: String,
    runs: bool,
}

pub fn has_new_examples(Sides { base, head, .. }: &Sides) -> bool {
    let older: Vec<_> = base.iter().flat_map(examples).collect();
    let known: HashSet<_> = older.iter().map(Example::key).collect();
    head.iter().flat_map(examples).any(|example| example.runs && !known.contains(&example.key()))
}

pub fn check(Sides { base, red, head, .. }: &Sides, found: &mut Inspection) {
    let now: Vec<_> = head.iter().flat_map(examples).collect();
    let at_base: Vec<_> = base.iter().flat_map(examples).collect();
    let at_red: Vec<_> = red.iter().flat_map(Files::iter).flat_map(examples).collect();
    let [old, kept] = [&at_base, &now].map(|all| all.iter().map(Example::key).collect::<HashSet<_>>());
    let lost = at_base.iter().chain(&at_red).filter(|it| it.runs && !kept.contains(&it.key()));
    let lost: HashSet<&str> = lost.map(|it| it.subject.as_str()).collect();
    let successors = now.iter().filter(|it| lost.contains(it.subject.as_str()) && !old.contains(&it.key()));
    let describe = |it: &Example| {
        let what = if it.runs { "expects another result than it did" } else { "no longer runs" };
        DOC_EXAMPLE.flag(format!("this example in the documentation {what}; {ADVICE}")).at(&it.file.path, it.line)
    };
    found.findings.extend(successors.map(describe));
}

impl Example<'_> {
    fn key(&self) -> (&str, &str, bool) {
        (&self.subject, &self.expected, self.runs)
    }
}

fn examples(file: &File) -> Vec<Example<'_>> {
    let mut found = match file.path.rsplit('.').next() {
        Some("py") => at_prompts(file),
        Some("rs") => in_fences(file),
        _ => Vec::new(),
    };
    // A bare variable says nothing of which example this is.
    found.retain(|it| it.subject.contains('('));
    found
}

fn at_prompts(file: &File) -> Vec<Example<'_>> {
    let lines: Vec<&str> = file.text.lines().map(str::trim).collect();
    let tight = |text: &str| text.split_whitespace().collect::<String>();
    let example = |(pair, line): (&[&str], u32)| {
        let call = pair[0].strip_prefix(">>> ")?;
        let output = Some(pair[1]).filter(|it| !text!(r#"^(>>>|\.\.\.|"""|$)"#).is_in(it))?;
        let (subject, expected) = (tight(call.split("# doctest").next()?), tight(output.trim_end_matches("\"\"\"")));
        Some(Example { file, line, subject, expected, runs: !call.contains("+SKIP") })
    };
    lines.windows(2).zip(1..).filter_map(example).collect()
}

fn in_fences(file: &File) -> Vec<Example<'_>> {
    let (mut found, mut open) = (Vec::new(), None);
    for (text, line) in file.text.lines().zip(1..) {
        let Some(doc) = text!(r"^\s*//[/!]\s*(?:# )?(.*)").captures(text).next() else { continue };
        match (doc.strip_prefix("```"), &mut open) {
            (Some(info), None) => open = Some((line, text!(r"^(rust|edition\d+|[, ])*$").is_in(info), String::new())),
            (Some(_), Some((first, runs, code))) => {
                let block = File::new("example.rs", format!("fn main() {{ {code} }}").as_bytes());
                for (node, claim) in block.tree.nodes().take(1).flat_map(|root| block.claims(root)) {
                    let (subject, expected) = match claim {
                        Claim::Equal(subject, expected) => (subject.to_owned(), expected.to_owned()),
                        Claim::Holds(condition) => (condition.to_owned(), String::new()),
                        _ if node.code().starts_with("assert") => (node.code().to_owned(), String::new()),
                        _ => continue,
                    };
                    found.push(Example { file, line: *first + node.line(), subject, expected, runs: *runs });
                }
                open = None;
            }
            (None, Some((.., code))) => code.extend([doc, "\n"]),
            (None, None) => {}
        }
    }
    found
}
