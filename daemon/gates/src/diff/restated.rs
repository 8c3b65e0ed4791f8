//! Whether a test makes all the assertions of another in other words: with messages, variables or a table of cases.

use std::collections::HashMap;

use super::code::{self, text, tokens};
use super::file::Test;
use super::language::Claim;
use super::steps::steps;
use super::tree::Node;

/// Bounds the work on one test.
const MAX_STEPS: usize = 200;

/// What an assertion says once its variables are filled in, and how strictly it compares.
struct Fact {
    sides: [String; 2],
    strictness: u8,
}

pub fn restates(old: Test, new: Test) -> bool {
    let Some(((before, has_state), (after, _))) = facts(old).zip(facts(new)) else { return false };
    let subverts = tokens!(r"[sS]kip\w*|xfail|todo|_?[eE]xit|patch|setattr|mock\w*|spyOn");
    if subverts.is_in(new.body().code()) {
        return false;
    }
    let mut rest = after.iter();
    before.iter().all(|fact| {
        // Assertions that share a variable may each change it, so their order counts.
        if !has_state {
            rest = after.iter();
        }
        rest.any(|it| it.sides == fact.sides && it.strictness >= fact.strictness)
    })
}

/// With whether it has variables. `None` unless the test is only assignments, assertions and one table.
fn facts(test: Test) -> Option<(Vec<Fact>, bool)> {
    let steps = Some(steps(&test.parts())).filter(|it| it.len() <= MAX_STEPS)?;
    let (mut columns, mut rows, mut claims) = (Vec::new(), Vec::new(), Vec::new());
    let mut variables: Vec<(&str, &str)> = Vec::new();
    for step in steps.iter().filter(|it| !it.node.is_block() && it.code != "# [ test ]") {
        let header = text!(r#"^@ [\w .]*parametrize \( "(\S+)" , \[ ?\] \)$"#).captures(&step.code).next();
        let repeats = step.node.walk().take(2).find(|it| it.is_loop());
        let pattern = repeats.and_then(|it| it.field("left").or(it.field("pattern")));
        let whole = |node: Node| node.id == step.node.id || node.code() == step.code;
        if step.is_row {
            rows.push(step.code.as_str());
        } else if let Some(names) = header.or(pattern.map(Node::code)) {
            columns.is_empty().then_some(())?;
            columns.extend(names.split([',', ' ', '\x1f']).filter(|it| code::is_word(it)));
        } else if let Some((name, value)) = code::assignment(&step.code) {
            // One that nothing reads is there for its effect.
            code::words(test.body().code()).filter(|it| *it == name).nth(1)?;
            variables.iter().all(|it| it.0 != name).then(|| variables.push((name, value)))?;
        } else {
            let is_simple = |node: Node| !node.walk().any(Node::is_block);
            claims.push(test.file.claims(step.node).next().filter(|it| whole(it.0) && is_simple(it.0))?);
        }
    }
    (columns.is_empty() == rows.is_empty() && !claims.is_empty()).then_some(())?;
    let mut facts = Vec::new();
    for row in rows.iter().map(Some).chain(rows.is_empty().then_some(None)) {
        let cells = match row {
            Some(row) if columns.len() > 1 => row.starts_with(['(', '[']).then(|| code::arguments(row))?,
            _ => row.into_iter().copied().collect(),
        };
        (cells.len() == columns.len()).then_some(())?;
        let names: HashMap<_, _> = columns.iter().copied().zip(cells).chain(variables.iter().copied()).collect();
        let resolve = |code: &str| code::replace(&code::replace(code, &names), &names);
        for &(node, claim) in &claims {
            let fact = fact(node, claim, resolve);
            // A variable that is still there could stand for anything.
            fact.sides.iter().all(|it| code::replace(it, &names) == *it).then(|| facts.push(fact))?;
        }
    }
    Some((facts, !variables.is_empty()))
}

fn fact(node: Node, claim: Claim, resolve: impl Fn(&str) -> String) -> Fact {
    let method = code::words(node.text("function")).last().unwrap_or_default();
    let mut sides = match claim {
        Claim::Equal(left, right) if !text!("Almost|CloseTo").is_in(method) => [left, right],
        Claim::Holds(condition) => [condition, ""],
        _ => [node.code(), ""],
    }
    .map(resolve);
    sides.sort();
    let strictness = match method {
        "toBe" | "assertIs" => 2,
        _ if node.code().contains(" is ") => 2,
        _ => u8::from(text!("(?i)strict").is_in(method) || node.code().contains(" === ")),
    };
    Fact { sides, strictness }
}
