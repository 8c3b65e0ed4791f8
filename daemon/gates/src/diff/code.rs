//! Reading code as `tree` writes it. Working on tokens also reaches inside Rust's macros, which have no tree.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// A regular expression, compiled when first used.
pub struct Pattern(pub LazyLock<Regex>);

macro_rules! text {
    ($($source:literal),+) => {{
        use $crate::diff::code::Pattern;
        static PATTERN: Pattern = Pattern(std::sync::LazyLock::new(|| Pattern::compile(concat!($($source),+))));
        &PATTERN
    }};
}

pub(super) use text;

impl Pattern {
    pub fn compile(source: &str) -> Regex {
        RegexBuilder::new(source).unicode(false).build().expect("patterns are fixed and well formed")
    }

    pub fn is_in(&self, code: &str) -> bool {
        self.0.is_match(code.as_bytes())
    }

    /// For each match, the first group that took part.
    pub fn captures<'a>(&'a self, code: &'a str) -> impl Iterator<Item = &'a str> {
        let groups = self.0.captures_iter(code.as_bytes());
        groups.filter_map(|groups| code.get(groups.iter().skip(1).flatten().next()?.range()))
    }
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
pub fn hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let bytes = parts.into_iter().flat_map(|part| part.bytes().chain([0]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$')
}

pub fn is_literal(token: &str) -> bool {
    token.starts_with(|c: char| c == '"' || c.is_ascii_digit())
}

pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(' ').filter(|token| is_word(token))
}

pub fn last_word(code: &str) -> &str {
    words(code).last().unwrap_or_default()
}

/// Whether `name` is one of `names`, which have `|` between them. A `*` at either end of one stands for anything.
pub fn is_among(name: &str, names: &str) -> bool {
    names.split('|').any(|known| match known.as_bytes() {
        [b'*', .., b'*'] => name.contains(&known[1..known.len() - 1]),
        [b'*', end @ ..] => name.as_bytes().ends_with(end),
        [start @ .., b'*'] => name.as_bytes().starts_with(start),
        _ => name == known,
    })
}

pub fn has_word(code: &str, names: &str) -> bool {
    words(code).any(|word| is_among(word, names))
}

/// Whether it is made of literals alone.
pub fn is_constant(code: &str) -> bool {
    const CONSTANTS: &str = "true|True|false|False|None|null|nil|undefined|Infinity|NaN|not|Some|Ok|vec|to_string|to_owned|into|from|String";
    words(code).all(|word| is_among(word, CONSTANTS))
}

/// The names that it calls.
pub fn calls(code: &str) -> impl Iterator<Item = &str> {
    let pairs = code.split(' ').zip(code.split(' ').skip(1));
    pairs.filter(|(name, next)| *next == "(" && is_word(name)).map(|(name, _)| name)
}

/// The parts between separators that are outside any brackets.
pub fn split<'a>(code: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let (mut parts, mut depth, mut start, mut at) = (Vec::new(), 0, 0, 0);
    for token in code.split(' ') {
        match token {
            "(" | "[" | "{" | "${" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ if depth == 0 && separators.contains(&token) => {
                parts.push(code[start..at].trim_matches(' '));
                start = at + token.len();
            }
            _ => {}
        }
        at += token.len() + 1;
    }
    parts.push(code[start..].trim_matches(' '));
    parts
}

/// The items of a list in brackets.
pub fn arguments(list: &str) -> Vec<&str> {
    let inside = list.get(1..list.len().saturating_sub(1)).unwrap_or_default().trim_matches(' ');
    if inside.is_empty() { Vec::new() } else { split(inside, &[","]) }
}

/// The name and the value, if the statement assigns to one variable.
pub fn assignment(statement: &str) -> Option<(&str, &str)> {
    let [target, value] = split(statement, &["=", ":="])[..] else { return None };
    let name = text!(r"^(?:(?:export|pub|let|const|var|mut|static) )*([\w$]+)(?: : .*| , (?:err|ok|_))?$")
        .captures(target)
        .next()?;
    Some((name, value.trim_end_matches(" ;")))
}

/// The text of a string token.
pub fn unmask(token: &str) -> String {
    token.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(token).replace('\x1f', " ")
}

/// A short piece of code for a message.
pub fn show(code: &str) -> String {
    const MAX_CHARS: usize = 70;
    let tight =
        [(" . ", "."), (" :: ", "::"), (" (", "("), ("( ", "("), (" )", ")"), (" ,", ","), (" !", "!"), ("\x1f", " ")];
    let short: String = code.trim().chars().take(MAX_CHARS).collect();
    tight.iter().fold(short, |code, (from, to)| code.replace(from, to))
}
