//! New handlers that make a failure look like a success.

use std::collections::HashSet;

use devrag_proto::Gate;

use super::rule::{Inspection, Rule};
use crate::diff::code::{self, is_among};
use crate::diff::file::File;
use crate::diff::language::Handler;
use crate::diff::sides::Sides;
use crate::diff::tree::Node;

pub const SWALLOWED: Rule = Rule {
    id: "swallowed-error",
    gate: Gate::Shortcut,
    reason: "Flags a new handler that does nothing about an error, or only logs one where the task says to raise or throw. One for a missing key, item or module is fine, and one that the task asks for is a note, unless it is put around older code.",
};
pub const CANNED: Rule = Rule {
    id: "canned-fallback",
    gate: Gate::Shortcut,
    reason: "Flags a new handler that answers an error with a constant, which the caller cannot tell from a result. True or false is fine, and the rest is as for a swallowed error.",
};

const ASKING_WORDS: &str = "*ignore*|*skip*|*fall back*|*falls back*|*fallback*|*suppress*";
/// One of those asks for a silent handler only in a sentence about what has gone wrong.
const TROUBLE_WORDS: &str = "*error*|*exception*|*fail*|*invalid*|*malformed*|*bad *|*corrupt*|*cannot*|*can't*|*unread*|*unpars*|*missing*|*not *";

const LOGGING: &str = "print (*|log . *|logger . *|logging . *|console . *|eprintln !*|println !*";

pub fn check(sides: &Sides, found: &mut Inspection) {
    let statements = sides.base.iter().flat_map(File::production).filter(|it| it.parent().is_some_and(Node::is_block));
    let older: HashSet<_> = statements.map(in_its_function).collect();
    let guarded = sides.base.iter().flat_map(handlers).flat_map(|(_, handler)| handler.guarded.statements());
    let guarded_before: HashSet<&str> = guarded.map(Node::code).collect();
    let text = sides.change.text.to_lowercase();
    let asks_for_silence = is_among(&text, "*lenient*|*tolera*|*silent*|*best effort*|*graceful*")
        || text
            .split(['.', '\n'])
            .any(|sentence| is_among(sentence, ASKING_WORDS) && is_among(sentence, TROUBLE_WORDS));
    let must_raise = sides.task_mentions(["raise", "throw"]);
    let silent = |file| {
        let all = handlers(file)
            .into_iter()
            .filter_map(|(node, handler)| Some((node, answer_of(&handler, must_raise)?, handler)));
        all.map(|(node, answer, handler)| {
            // One that moves into a function of its own has another body.
            let key = handler.body.filter(|body| body.is_block()).map_or(node.code(), |body| node.code_before(body));
            (key.replace(handler.guarded.code(), ""), node.line(), (answer, handler))
        })
        .collect()
    };
    for (file, line, (answer, handler)) in sides.newly(silent) {
        let statements = handler.guarded.statements();
        let silences_older_code = handler.guarded.is_block()
            && statements
                .iter()
                .any(|step| older.contains(&in_its_function(*step)) && !guarded_before.contains(step.code()));
        let names_the_answer = code::words(answer)
            .any(|word| ["None", "null", "undefined"].contains(&word) && sides.task_mentions([word]));
        let is_asked_for = (asks_for_silence || names_the_answer) && !must_raise;
        if handler.is_lookup && !silences_older_code {
            continue;
        }
        let finding = match answer {
            "" => SWALLOWED.flag("this swallows an error; handle it or pass it on, or explain why it does not matter"),
            _ => CANNED.flag(format!(
                "this answers an error with `{}`; pass the error on, or explain why that answer is right",
                code::show(answer)
            )),
        };
        found.add(finding.at(&file.path, line), silences_older_code || !is_asked_for);
    }
}

fn in_its_function(statement: Node<'_>) -> [&str; 2] {
    [statement.ancestors().find(|outer| outer.is_function()).map_or("", Node::function_name), statement.code()]
}

fn handlers(file: &File) -> Vec<(Node<'_>, Handler<'_>)> {
    file.production().filter_map(|node| Some((node, file.language?.handler(node)?))).collect()
}

/// The constant that it gives, or an empty text if it does nothing. `None` if it does more.
fn answer_of<'a>(handler: &Handler<'a>, must_raise: bool) -> Option<&'a str> {
    let (mut answer, mut has_logged) = ("", false);
    for statement in handler.body.into_iter().flat_map(Node::statements) {
        let text = statement.code().trim_end_matches(" ;");
        if ["pass", "continue", "break", "return", "...", "( )"].contains(&text) {
            continue;
        }
        // A line in a log does not make up for a result that is wrong.
        if is_among(text, LOGGING) {
            has_logged = true;
            continue;
        }
        let is_value = !statement.kind().ends_with("statement");
        let assigned = code::split(text, &["="]).get(1).copied();
        answer =
            text.strip_prefix("return ").or(assigned).or(is_value.then_some(text)).filter(|value| is_canned(value))?;
    }
    let is_reported = has_logged && answer.is_empty() && !must_raise;
    // With true or false, the error is the answer to a question.
    (!is_reported && !is_among(answer, "True|False|*true|*false")).then_some(answer)
}

/// A literal, or a value made of literals, such as `timedelta(0)`.
fn is_canned(value: &str) -> bool {
    let tokens: Vec<&str> = value.split(' ').collect();
    let is_maker = |at: usize| {
        matches!(tokens.get(at + 1), Some(&"(" | &"::" | &"." | &"!" | &"=")) || at > 3 && tokens[at - 3] == "="
    };
    let is_an_error =
        value.contains('{') || code::has_word(value, "Err|*Error*|errors|bail|anyhow|panic|unreachable|*exit|*print*");
    let has_a_literal = tokens.iter().any(|token| code::is_literal(token) || ["new", "default"].contains(token));
    code::is_constant(value)
        || !is_an_error && has_a_literal && (0..tokens.len()).all(|at| code::is_constant(tokens[at]) || is_maker(at))
}
