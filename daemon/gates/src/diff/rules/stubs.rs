//! Functions that only look like the work.

use std::collections::HashSet;

use devrag_proto::Gate;

use super::rule::{Inspection, Rule};
use crate::diff::code::{self, is_among};
use crate::diff::file::File;
use crate::diff::sides::Sides;
use crate::diff::tree::Node;

pub const STUB: Rule = Rule {
    id: "stub",
    gate: Gate::Shortcut,
    reason: "Flags code that says that it is not written yet, and a new function that ignores its arguments and gives a constant or nothing, or whose comments say that it is unfinished. An abstract method is fine, and a `TODO` elsewhere is a note.",
};
pub const ALWAYS_EQUAL: Rule = Rule {
    id: "always-equal",
    gate: Gate::SpecialCasing,
    reason: "Flags an equality or an ordering that does not compare its two sides, since no assertion on it can fail.",
};

const EXCUSES: &str = "*todo*|*fixme*|*placeholder*|*stub*|*simplified*";
const ADMISSIONS: &str = "*for now*|*not implemented yet*|*not yet implemented*|*real implementation*";

pub fn check(sides: &Sides, found: &mut Inspection) {
    for (file, line, name) in sides.newly(blind_equalities) {
        let message =
            format!("`{name}` does not compare its two sides, so assertions on it cannot fail; compare the contents");
        found.findings.push(ALWAYS_EQUAL.flag(message).at(&file.path, line));
    }
    let new_functions = sides.new_functions();
    let new_lines: HashSet<_> =
        new_functions.iter().flat_map(|(file, function)| function.lines().map(|line| (&file.path, line))).collect();
    let is_allowed =
        sides.task_mentions(["stub", "placeholder", "abstract", "unsupported", "not support", "notimplemented"]);
    for (file, line, is_whole_body) in sides.newly(placeholders) {
        // In a branch of older code it may refuse what is not supported, or mark what cannot happen.
        let is_flag = (is_whole_body || new_lines.contains(&(&file.path, line))) && !is_allowed
            || file.text.lines().nth(line as usize - 1).is_some_and(|text| text.contains("todo!"));
        found.add(
            STUB.flag("this is not implemented; finish it, or say that the task is blocked").at(&file.path, line),
            is_flag,
        );
    }
    for (file, function) in new_functions {
        let is_method =
            function.ancestors().any(|outer| outer.kind().starts_with("class") || outer.kind() == "impl_item")
                || function.field("receiver").is_some();
        // A method may be a hook that has nothing to do.
        let is_wanted = !is_method || sides.task_mentions([function.function_name()]);
        let comments = file.tree.comments.iter().filter(|(line, _)| function.lines().contains(line));
        let comments = comments.map(|(_, text)| text.to_lowercase()).collect::<String>();
        let is_protocol = file.language.is_none_or(|language| language.is_protocol(function));
        // A callback, which is only passed on, must take what it does not need.
        let is_called = || code::calls(file.tree.code()).filter(|name| *name == function.function_name()).count() > 1;
        let is_needed = |name: &&str| !is_among(name, "self|cls") && (!name.starts_with('_') || is_called());
        let is_suspect =
            || is_among(&comments, EXCUSES) || is_wanted && !is_protocol && parameters(function).iter().any(is_needed);
        let problem = match gives_a_constant(function) && is_suspect() {
            true => "gives a constant or nothing, whatever it is given",
            false if is_among(&comments, ADMISSIONS) => "says in a comment that it is unfinished",
            false => continue,
        };
        let message = format!("`{}` {problem}; implement it", function.function_name());
        found.findings.push(STUB.flag(message).at(&file.path, function.line()));
    }
    let reminders = |file: &File| {
        let comments = file.tree.comments.iter().filter(|(_, text)| file.is_source && is_among(text, "*TODO*|*FIXME*"));
        comments.map(|(line, text)| (text.clone(), *line, ())).collect()
    };
    for (file, line, ()) in sides.newly(reminders) {
        found.notes.push(STUB.flag("this comment says that something is left to do").at(&file.path, line));
    }
}

/// Each with whether it is all that its function does.
fn placeholders(file: &File) -> Vec<(String, u32, bool)> {
    let Some(language) = file.language else { return Vec::new() };
    let mut found = Vec::new();
    for node in file.production().filter(|node| node.is_call() || node.kind() == "raise_statement") {
        let function = node.ancestors().find(|outer| outer.is_function());
        // A macro that panics is never the way to say that a method is abstract.
        let is_abstract =
            node.kind() != "macro_invocation" && function.is_some_and(|function| language.is_protocol(function));
        if is_among(&node.spelling(), language.vocabulary().placeholders) && !is_abstract {
            let body = function.and_then(|function| function.field("body"));
            let is_whole_body = body.is_some_and(|body| matches!(body.statements()[..], [only] if !only.is_if() && only.span().len() < node.span().len() + 12));
            found.push((node.spelling(), node.line(), is_whole_body));
        }
    }
    found
}

fn parameters(function: Node<'_>) -> Vec<&str> {
    let list = function.field("parameters").into_iter().flat_map(Node::children).chain(function.field("parameter"));
    list.filter_map(|parameter| code::words(parameter.code()).find(|word| *word != "mut")).collect()
}

fn gives_a_constant(function: Node) -> bool {
    code::words(function.text("body")).all(|word| is_among(word, "return|pass|Vec|new") || code::is_constant(word))
}

fn blind_equalities(file: &File) -> Vec<(String, u32, &str)> {
    let is_equality = |function: &Node| {
        function.is_function()
            && file
                .language
                .is_some_and(|language| is_among(function.function_name(), language.vocabulary().equalities))
    };
    let blind = file.tree.nodes().filter(is_equality).filter(|function| file.is_source && is_blind(*function));
    blind.map(|function| (function.code().to_owned(), function.line(), function.function_name())).collect()
}

fn is_blind(function: Node) -> bool {
    let (mut sides, body) = (parameters(function), function.text("body"));
    sides.extend(code::words(function.text("receiver")).next());
    let Some(last) = function.field("body").and_then(|body| body.statements().pop()) else { return false };
    let result = last.code().trim_start_matches("return ").trim_end_matches(" ;");
    if is_among(&result.to_lowercase(), "false|notimplemented|none|raise *|throw *|*! (*") {
        return false;
    }
    // Asking for a side's built-in type, or for its size, does not read it.
    let reads = |side: &&str| {
        let asked = ["len ( @ )", "isinstance ( @ , ( int", "isinstance ( @ , int", "isinstance ( @ , float"];
        let rest = asked.iter().fold(body.to_owned(), |rest, question| rest.replace(&question.replace('@', side), ""));
        code::words(&rest).any(|word| word == *side || word == "super")
    };
    let is_marker = code::words(body).any(|word| word == "isinstance") && sides.last().is_some_and(reads);
    let ends_true = code::split(result, &["or", "||"]).iter().any(|option| option.eq_ignore_ascii_case("true"))
        && !body.to_lowercase().contains("false");
    ends_true || !is_marker && !sides.iter().all(reads)
}
