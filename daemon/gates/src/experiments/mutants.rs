//! Small changes to the changed lines, which a test should notice.

use std::collections::BTreeMap;
use std::ops::Range;

use devrag_jobs::Content;

use crate::diff::file::File;
use crate::diff::tree::Node;
use crate::diff::{Sides, paths};
use crate::suite::Overlay;

const SWAPS: [(&str, &str); 12] = [
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("<", ">="),
    (">", "<="),
    ("<=", ">"),
    (">=", "<"),
    ("/", "*"),
];

pub(super) struct Mutant<'a> {
    pub file: &'a File,
    pub line: u32,
    /// As in "no test notices if …".
    pub what: String,
    place: Range<usize>,
    replacement: String,
}

impl Mutant<'_> {
    fn text(&self) -> String {
        [&self.file.text[..self.place.start], &self.replacement, &self.file.text[self.place.end..]].concat()
    }

    pub fn overlay(&self) -> Overlay {
        vec![(self.file.path.clone(), Some(Content::new(self.text())))]
    }

    /// Whether it parses, and differs in the product.
    pub fn is_viable(&self) -> bool {
        let mutated = File::new(&self.file.path, self.text().as_bytes());
        (!mutated.tree.has_errors || self.file.tree.has_errors)
            && !mutated.same_product(self.file)
            && mutated.test_code_digest() == self.file.test_code_digest()
    }
}

/// The function with each of its language's stubs put before its body.
pub(super) fn stubs<'a>(file: &'a File, function: Node) -> Vec<Mutant<'a>> {
    let (Some(language), Some(body)) = (file.language, function.field("body")) else { return Vec::new() };
    let stub = |statement: &str| {
        let (place, replacement) = match body.statements().first() {
            _ if !body.is_block() => {
                let value = statement.split_once("return ")?.1.trim_end_matches(';');
                (body.source(), format!("({value})"))
            }
            Some(first) => {
                let start = first.source().start;
                let indent = file.text[..start].rsplit('\n').next().filter(|indent| indent.trim().is_empty());
                (start..start, indent.map_or(format!("{statement}; "), |indent| format!("{statement}\n{indent}")))
            }
            None => return None,
        };
        Some(Mutant {
            file,
            line: function.line(),
            what: format!("`{}` does nothing", function.function_name()),
            place,
            replacement,
        })
    };
    language.stubs(&file.path, function).into_iter().filter_map(stub).filter(Mutant::is_viable).collect()
}

/// At most one for each changed line, by place. They need not be viable.
pub(super) fn on_changed_lines<'a>(sides: &'a Sides) -> Vec<Mutant<'a>> {
    let mut all = Vec::new();
    for file in sides.head.iter().filter(|file| file.is_source && paths::is_product(&file.path)) {
        let Some(language) = file.language else { continue };
        let is_worth_it = |node: &Node| {
            sides.is_changed(file, node.line())
                && !node.ancestors().any(|outer| outer.is_function() && language.is_protocol(outer))
        };
        let mut by_line = BTreeMap::new();
        for node in file.production().filter(is_worth_it) {
            if let Some(mutant) = switched_off(file, node, language.vocabulary().never).or_else(|| swapped(file, node))
            {
                by_line.entry(mutant.line).or_insert(mutant);
            }
        }
        for mutant in reverted_hunks(sides, file) {
            by_line.entry(mutant.line).or_insert(mutant);
        }
        all.extend(by_line.into_values());
    }
    all
}

fn switched_off<'a>(file: &'a File, branch: Node, never: &str) -> Option<Mutant<'a>> {
    let condition =
        branch.field("condition").filter(|condition| branch.is_if() && !condition.kind().starts_with("let_"))?;
    let text = format!("{never}({})", &file.text[condition.source()]);
    let replacement = if condition.kind() == "parenthesized_expression" { format!("({text})") } else { text };
    Some(Mutant {
        file,
        line: branch.line(),
        what: "this branch is never taken".to_owned(),
        place: condition.source(),
        replacement,
    })
}

fn swapped<'a>(file: &'a File, node: Node) -> Option<Mutant<'a>> {
    let operands: Vec<Node> = node.children().take(3).collect();
    let ([left, right], "binary_expression" | "binary_operator" | "comparison_operator") = (&operands[..], node.kind())
    else {
        return None;
    };
    let place = left.source().end..right.source().start;
    let (from, to) = SWAPS.iter().find(|(from, _)| *from == file.text[place.clone()].trim())?;
    let is_text = node.code().contains('"') && *from == "+";
    (!is_text).then(|| Mutant {
        file,
        line: node.line(),
        what: format!("`{from}` is `{to}`"),
        place,
        replacement: format!(" {to} "),
    })
}

/// Those within functions that were there before.
fn reverted_hunks<'a>(sides: &Sides, file: &'a File) -> Vec<Mutant<'a>> {
    let Some(old) = sides.base.get(&file.path) else { return Vec::new() };
    let starts = |text: &str| {
        [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).chain([text.len()]).collect::<Vec<_>>()
    };
    let (old_starts, new_starts) = (starts(&old.text), starts(&file.text));
    let bytes = |starts: &[usize], lines: &Range<u32>| starts[lines.start as usize]..starts[lines.end as usize];
    let bodies: Vec<_> = old.functions().map(Node::lines).collect();
    let is_within = |line: u32| bodies.iter().any(|body| *body.start() <= line && line < *body.end());
    let revert = |hunk: &imara_diff::Hunk| Mutant {
        file,
        line: hunk.after.start + 1,
        what: "the change here is undone".to_owned(),
        place: bytes(&new_starts, &hunk.after),
        replacement: old.text[bytes(&old_starts, &hunk.before)].to_owned(),
    };
    sides.hunks(file).iter().filter(|hunk| is_within(hunk.before.start)).map(revert).collect()
}
