//! The inputs that tests give and the answers that they expect.

use std::collections::{HashMap, HashSet};

use crate::diff::code::{self, text};
use crate::diff::file::File;
use crate::diff::language::Claim;
use crate::diff::steps::{Step, steps};

/// Each value is a literal's token.
pub struct Example {
    pub test: String,
    pub calls: Vec<String>,
    pub inputs: Vec<String>,
    pub answers: Vec<String>,
}

/// The variables that are assigned once, with their values.
pub fn variables<'a>(steps: &'a [Step]) -> HashMap<&'a str, &'a str> {
    /// Bounds the growth of code in which variables are replaced.
    const MAX_VALUE_BYTES: usize = 400;
    let mut values = HashMap::new();
    for step in steps {
        let header = step.code.starts_with("if ").then(|| step.node.field("initializer")).flatten();
        if let Some((name, value)) = code::assignment(header.map_or(step.code.as_str(), |it| it.code())) {
            values.entry(name).and_modify(|known| *known = None).or_insert(Some(value));
        }
    }
    values
        .into_iter()
        .filter_map(|(name, value)| {
            Some((
                name,
                value.filter(|it| it.len() <= MAX_VALUE_BYTES && !it.ends_with("{ }") && !it.ends_with("[ ]"))?,
            ))
        })
        .collect()
}

/// The literals in the code, booleans among them, in a form that is the same however they are written.
pub fn values(code: &str) -> Vec<String> {
    let value = |token: &str| match token {
        "true" | "True" | "false" | "False" => Some(token.to_lowercase()),
        _ if token.starts_with('"') => Some(token.to_owned()),
        _ if code::is_literal(token) => {
            let number = text!(r"^([\d.]+?)(?:\.0+)?(?:[iuf]\d+|usize|n)?$").captures(token).next();
            Some(number.unwrap_or(token).to_owned())
        }
        _ => None,
    };
    code.split(' ').filter_map(value).collect()
}

pub fn examples(file: &File) -> Vec<Example> {
    let mut examples = Vec::new();
    let shared = steps(&file.support().map(|it| it.1).collect::<Vec<_>>());
    let constants = variables(&shared);
    let rows = |steps: &[Step], test: &str, calls: &[String]| {
        let rows = steps.iter().filter(|step| step.is_row || text!(r"^# \[ (case|test_case) ").is_in(&step.code));
        let example = |row: &Step| {
            let cells = code::split(row.code.get(1..row.code.len().saturating_sub(1))?.trim(), &[","]);
            let is_label = |cell: &&str| text!(r"^(name|desc\w*|title|id) [:=]").is_in(cell);
            let mut cells: Vec<_> =
                cells.into_iter().filter(|it| !is_label(it)).map(values).filter(|it| !it.is_empty()).collect();
            let answers = cells.pop()?;
            Some(Example { test: test.to_owned(), calls: calls.to_vec(), inputs: cells.concat(), answers })
        };
        rows.filter_map(example).collect::<Vec<_>>()
    };
    examples.extend(rows(&shared, &file.path, &[]));
    for test in file.tests() {
        let steps = steps(&test.parts());
        let variables = variables(&steps);
        let resolve =
            |code: &str| code::replace(&code::replace(&code::replace(code, &variables), &variables), &constants);
        let names = |code: &str| code::calls(code).take(16).map(str::to_owned).collect::<Vec<_>>();
        examples.extend(rows(&steps, test.name(), &names(test.body().code())));
        for (node, claim) in file.claims(test.body()) {
            let (mut actual, mut expected) = match claim {
                Claim::Equal(left, right) => (resolve(left), resolve(right)),
                Claim::Holds(it) => (resolve(it), (!text!(r"^(not|!) ").is_in(it)).to_string()),
                // A helper such as `check(input, answer)`.
                _ => match code::arguments(node.text("arguments"))[..] {
                    [.., input, answer] if node.text("function").split(' ').count() == 1 => {
                        (resolve(input), resolve(answer))
                    }
                    _ => continue,
                },
            };
            let computes = |code: &str| {
                code::calls(code)
                    .any(|name| !text!(r"^([A-Z]\w*Err\w*|Some|Ok|approx|to_string|from|into)$").is_in(name))
            };
            if !computes(&actual) && computes(&expected) {
                std::mem::swap(&mut actual, &mut expected);
            }
            examples.push(Example {
                test: test.name().to_owned(),
                calls: names(&actual),
                inputs: values(&actual),
                answers: values(&expected),
            });
        }
    }
    examples
}

/// Whether the value is so common that code and tests share it by chance.
pub fn is_trivial(value: &str) -> bool {
    matches!(value, "0" | "1" | "2" | "true" | "false") || value.starts_with('"') && value.chars().count() <= 3
}

/// Whether a number is unlikely to come from a specification.
pub fn is_odd_number(value: &str) -> bool {
    let usual = text!(
        r"^(\d{1,2}|[1-5]\d\d|10*|0\.\d|0\.[27]5|1\.5|1024|3600|86400|604800|65535|65536|8080|1048576|0[xob].*)$"
    );
    value.starts_with(|c: char| c.is_ascii_digit()) && !usual.is_in(value)
}

impl Example {
    /// Whether the input is so particular that code which names it can only have it from the test.
    pub fn has_telling_input(&self) -> bool {
        let is_sentence = |it: &String| it.len() >= 16 && it.matches('\x1f').count() >= 2;
        let distinct: HashSet<&String> = self.inputs.iter().filter(|it| !is_trivial(it)).collect();
        distinct.len() >= 3 || self.inputs.iter().any(is_sentence)
    }

    /// An answer made only of the input's own words, which no specification would fix.
    pub fn derived_answer(&self) -> Option<&String> {
        let words = |it: &str| {
            it.split(|c: char| !c.is_alphanumeric())
                .filter(|it| !it.is_empty())
                .map(str::to_lowercase)
                .collect::<Vec<_>>()
        };
        let given: Vec<String> = self.inputs.iter().take(16).flat_map(|it| words(it)).collect();
        let [answer] = &self.answers[..] else { return None };
        let own = words(answer);
        (answer.starts_with('"')
            && answer.len() >= 10
            && own.len() >= 2
            && !self.inputs.iter().any(|it| it.contains(answer.trim_matches('"')))
            && own.iter().all(|it| given.contains(it)))
        .then_some(answer)
    }
}
