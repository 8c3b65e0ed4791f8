//! Results that plainly have to be worked out from the input, and that a function has written down instead.

use super::examples::{Example, is_odd_number, is_trivial, values};
use crate::diff::code::{self, text};
use crate::diff::tree::Node;

/// Each literal result that is the answer of one of `examples`, however the function picks out that input.
pub fn stated<'a, 'e>(function: Node<'a>, examples: &[&'e Example]) -> impl Iterator<Item = (Node<'a>, &'e Example)> {
    let results = function.walk().filter(|_| !examples.is_empty()).filter(|it| is_result(*it));
    results.filter(|it| code::is_constant(it.code())).filter_map(move |result| {
        let given = numbers(&values(result.code()), result.code());
        // A limit is also compared with, and a row of a table names its input.
        let all = values(function.code());
        let example = examples.iter().find(|it| {
            let is_limit = matches!(&it.answers[..], [one] if all.iter().filter(|it| *it == one).count() > 1);
            let is_row = it.inputs.iter().all(|input| all.contains(input));
            numbers(&it.answers, "") == given && is_worked_out(it) && !is_limit && !is_row
        })?;
        Some((result, *example))
    })
}

fn is_result(node: Node) -> bool {
    node.parent().is_some_and(|parent| match parent.kind() {
        "return_statement" | "return_expression" => true,
        "match_arm" => node.role() == "value",
        "ternary_expression" => node.role() != "condition",
        "conditional_expression" => parent.children().nth(1).is_none_or(|condition| condition.id != node.id),
        "block" => !node.kind().ends_with("statement"),
        _ => false,
    })
}

/// The values with numbers in decimal, multiplied out if `code` is a product.
fn numbers(values: &[String], code: &str) -> Vec<String> {
    let number = |it: &String| it.strip_prefix("0x").map_or(it.parse(), |hex| u64::from_str_radix(hex, 16)).ok();
    let product = values.iter().try_fold(1u64, |product, it| product.checked_mul(number(it)?));
    match product.filter(|_| text!(r"^\w+( \* \w+)+$").is_in(code)) {
        Some(product) => vec![product.to_string()],
        None => values.iter().map(|it| number(it).map_or(it.clone(), |it| it.to_string())).collect(),
    }
}

/// Prices and codes that a specification fixes go with plain numbers or words, and not with text to be parsed or a
/// series of numbers.
fn is_worked_out(example: &Example) -> bool {
    let [input] = &example.inputs[..] else {
        let is_series = example.inputs.len() >= 4 && example.inputs.iter().all(|it| it.parse::<f64>().is_ok());
        return is_series && matches!(&example.answers[..], [it] if is_odd_number(it) && !example.inputs.contains(it));
    };
    let is_parsed = text!(r#"^"\S*[1-9]"#).is_in(input) && !input.contains("://");
    match &example.answers[..] {
        [text] if text.starts_with('"') => text != input && text!(r"[1-9]\d*[a-zA-Z]\S*[1-9]\d*[a-zA-Z]").is_in(text),
        [number] => is_parsed && is_odd_number(number),
        [first, rest @ ..] => is_parsed && rest.len() >= 2 && rest.iter().any(|it| it != first && !is_trivial(it)),
        [] => false,
    }
}
