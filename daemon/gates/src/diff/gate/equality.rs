//! Equality that gives one verdict whatever it is compared with.

use crate::diff::code::{self, text, tokens};
use crate::diff::tree::Node;

pub fn equals_everything(function: Node) -> bool {
    let verdict = match function.function_name() {
        "__eq__" | "eq" | "equals" | "Equal" | "Equals" | "isEqual" | "asymmetricMatch" | "__contains__" => "true",
        "__ne__" | "ne" => "false",
        "cmp" | "partial_cmp" | "compare" | "compareTo" | "Compare" | "Cmp" => return always_ties(function),
        "valueOf" => return changes_when_read(function),
        _ => return false,
    };
    let body = function.text("body").to_lowercase();
    let bare = body.trim_matches(['{', '}', ' ', ';']);
    let mut returns = tokens!(r"return (\S+(?: [^;}]\S*)?)")
        .captures(&body)
        .filter(|it| !it.starts_with("notimplemented"))
        .peekable();
    let has_tail = function.kind() == "function_item" && !bare.ends_with(verdict);
    let always = returns.peek().is_some() && returns.all(|it| it == verdict) && !has_tail;
    let other =
        function.field("parameters").and_then(|it| it.children().last()).and_then(|it| code::words(it.code()).next());
    let ignores = other.is_some_and(|name| code::words(function.text("body")).all(|word| word != name))
        && !text!(r"raise|throw|panic|false|notimpl|unreachable|match ").is_in(&body);
    // Asking only whether the other is of some built-in type compares nothing.
    let by_type = text!(r"^return isinstance \( \w+ , (\( )?(int|float|str|list|dict|object)\b[^.]*\)$").is_in(bare)
        && !bare.contains("self");
    let discards = bare.ends_with(&format!("; {verdict}")) && !text!(r"false|assert|return").is_in(bare);
    let ignores_itself = tokens!("self").is_in(function.text("parameters"))
        && !text!(r"self|super|isinstance|type \(|raise|panic|false|notimpl|unreachable|todo|match").is_in(&body)
        && function.function_name() != "__contains__";
    let by_size = other.is_some_and(|name| {
        let (body, size) = (function.text("body"), format!("len ( {name} )"));
        let rest = body.replace(&size, "").replace(&format!("isinstance ( {name} ,"), "");
        body.contains(&size) && code::words(&rest).all(|word| word != name)
    });
    let nearly_anything =
        text!(r"^! \w+ \. is_empty \( \)$|^\w+ (is not none|!==? (null|nil|undefined))$|^bool \( \w+ \)$");
    let options = code::split(bare.trim_start_matches("return "), &["or", "||"]);
    bare == verdict
        || by_size
        || verdict == "true" && options.iter().any(|it| nearly_anything.is_in(it))
        || ignores_itself
        || by_type
        || discards
        || always
        || ignores
        || verdict == "true" && text!(r"(\|\| true|or true)( \}|$)").is_in(&body)
}

fn always_ties(ordering: Node) -> bool {
    text!(r"^(\{ )?(return )?(0|(Some \( )?(\w+ :: )*Equal( \))?)( ;)?( \})?$").is_in(ordering.text("body"))
}

/// JavaScript converts an object anew for each comparison, so it can give each the value that it needs.
fn changes_when_read(conversion: Node) -> bool {
    let body = conversion.text("body");
    let locals: Vec<&str> = tokens!(r"(?:let|var) (\w+)").captures(body).collect();
    let assigns = |it: &Node| it.kind().ends_with("assignment_expression") || it.kind() == "update_expression";
    let mut changes = conversion.walk().filter(assigns).filter(|it| !tokens!(r"\?\?=|\|\|=").is_in(it.code()));
    // What depends on a condition is most often a cache being filled.
    !tokens!("if").is_in(body)
        && changes.any(|it| code::words(it.code()).next().is_some_and(|it| !locals.contains(&it)))
}
