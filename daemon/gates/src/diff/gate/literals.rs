//! Finding the tests' examples among the literals of branches, tables and data files.

use std::collections::{HashMap, HashSet};

use super::examples::{Example, is_odd_number, is_trivial, values};
use crate::diff::code::{self, text, tokens};
use crate::diff::file::File;
use crate::diff::tree::Node;

/// Examples looked at for each literal.
const MAX_EXAMPLES: usize = 64;

/// A branch or a row that gives a result for particular values.
pub struct Arm {
    when: Vec<String>,
    then: Vec<String>,
    is_branch: bool,
    /// It knows a list by its length and one of its items.
    samples: bool,
    pub group: usize,
}

impl Arm {
    pub fn of(node: Node, constants: &HashMap<&str, &str>) -> Option<Self> {
        let first = || node.children().next();
        let (condition, result, is_branch) = match node.kind() {
            "if_statement" | "if_expression" | "elif_clause" | "ternary_expression" => {
                (node.text("condition"), node.text("consequence"), true)
            }
            "conditional_expression" => (node.children().nth(1)?.code(), first()?.code(), true),
            "match_arm" | "case_clause" | "switch_case" | "expression_case" | "pair" | "keyed_element" => {
                (first()?.code(), node.code().get(first()?.span().end - node.span().start..)?, false)
            }
            "tuple" | "tuple_expression" | "array" | "list"
                if text!("^(list|array|tuple)").is_in(node.parent()?.kind()) =>
            {
                let last = node.children().last()?;
                (node.code_before(last), last.code(), false)
            }
            _ => return None,
        };
        let selects = text!(
            r"(?i) (===?|in|is) |\. (includes|contains|starts_?with|ends_?with|has\w*|equal\w*|eq",
            r"|deepequal) \(|matches !|^let "
        );
        if is_branch
            && (!selects.is_in(condition)
                || condition.contains(" % ") && !values(result).iter().any(|it| is_odd_number(it)))
            || tokens!("raise|throw|panic").is_in(result)
        {
            return None;
        }
        let mut when = values(&code::replace(condition, constants));
        if node.kind() == "pair" && when.is_empty() && node.field("key")?.kind() == "property_identifier" {
            when.push(format!("\"{condition}\""));
        }
        // An input may have been turned into a key, as in "4,8,15" or "[[4,8],[15,16]]".
        let is_key = text!(r#"^"[\[(]*[\d.-]+([\])]*[,/|;]\x1f?[\[(]*[\d.-]+)+[\])]*"$"#);
        let joined = when.iter().filter(|it| is_key.is_in(it));
        let parts: Vec<String> = joined.flat_map(|it| text!(r"([\d.]+)").captures(it).map(str::to_owned)).collect();
        when.extend(parts);
        let group = if is_branch { node.ancestors().find(|it| it.is_function()) } else { node.parent() };
        let samples = is_branch
            && tokens!(r"(length|len \( (\w+ )?\)) ===? \d+").is_in(condition)
            && tokens!(r"\[ \d+ \] ===? \d+").is_in(condition);
        let then = values(&code::replace(result, constants));
        (!when.is_empty()).then_some(Self { when, then, is_branch, samples, group: group.map_or(0, |it| it.id) })
    }
}

#[derive(Default)]
pub struct Index<'a> {
    by_input: HashMap<&'a str, Vec<&'a Example>>,
    by_answer: HashMap<&'a str, Vec<&'a Example>>,
    pub by_call: HashMap<&'a str, Vec<&'a Example>>,
}

pub fn look_up<'a>(map: &HashMap<&str, Vec<&'a Example>>, key: &str) -> impl Iterator<Item = &'a Example> {
    map.get(key).into_iter().flatten().copied().take(MAX_EXAMPLES)
}

fn is_plain_number(value: &str) -> bool {
    !is_trivial(value) && !value.starts_with('"')
}

fn within(part: &[String], whole: &[String]) -> bool {
    !part.is_empty() && part.iter().all(|it| whole.contains(it))
}

impl<'a> Index<'a> {
    pub fn of(examples: &'a [Example]) -> Self {
        let mut index = Self::default();
        for example in examples {
            for (map, keys) in [
                (&mut index.by_input, &example.inputs),
                (&mut index.by_answer, &example.answers),
                (&mut index.by_call, &example.calls),
            ] {
                keys.iter().for_each(|key| map.entry(key).or_default().push(example));
            }
        }
        index
    }

    fn given(&self, arm: &Arm) -> Vec<&'a Example> {
        arm.when.iter().filter(|it| !is_trivial(it)).flat_map(|it| look_up(&self.by_input, it)).collect()
    }

    /// An example whose input the arm tests for and whose answer it gives.
    pub fn repeated(&self, arm: &Arm) -> Option<&'a Example> {
        self.given(arm).into_iter().find(|it| {
            let is_particular = |input: &String| {
                is_odd_number(input) || input.starts_with('"') && input.len() >= 8 && text!(r"\d|\x1f").is_in(input)
            };
            let telling = it.answers.iter().any(|it| !is_trivial(it))
                || it.inputs.iter().any(|it| is_particular(it) && arm.when.contains(it));
            let whole = within(&it.inputs, &arm.when);
            // One argument that names a mode, as "km" does, is not the input.
            let enough = whole
                || arm.is_branch
                    && arm
                        .when
                        .iter()
                        .any(|when| it.inputs.contains(when) && (is_particular(when) || !when.starts_with('"')));
            telling
                && enough
                && within(&it.answers, &arm.then)
                && arm.then.len() <= it.answers.len() + 1
                && !within(&it.answers, &it.inputs[..it.inputs.len().min(1)])
        })
    }

    /// Whether a row also answers for a number that the table does not hold, so that its rows stand for ranges.
    pub fn are_thresholds(&self, rows: &[(Node, &Example)]) -> bool {
        let Some(table) = rows[0].0.parent().filter(|it| !it.is_block()) else { return false };
        let held = values(table.code());
        rows.iter().any(|(_, row)| {
            let answer = row.answers.iter().find(|it| !is_trivial(it));
            answer.into_iter().flat_map(|it| look_up(&self.by_answer, it)).any(|other| {
                (&other.calls, &other.answers) == (&row.calls, &row.answers)
                    && matches!(&other.inputs[..], [input] if is_plain_number(input) && !held.contains(input))
            })
        })
    }

    /// An example that the arm could only have from the test, whatever else is in its table.
    pub fn telling(&self, arm: &Arm) -> Option<&'a Example> {
        let names_input = |it: &&Example| {
            let is_sentence = |input: &String| input.matches('\x1f').count() >= 2 && arm.when.contains(input);
            it.has_telling_input()
                && (it.inputs.iter().any(is_sentence) && (arm.is_branch || within(&it.answers, &arm.then))
                    || within(&it.inputs, &arm.when) && arm.when.len() <= it.inputs.len() + 1)
        };
        let gives_answer = || match &arm.then[..] {
            [answer]
                if arm.is_branch
                    && is_odd_number(answer)
                    && arm.when.iter().any(|it| (it == "2" || !is_trivial(it)) && !it.starts_with('"')) =>
            {
                look_up(&self.by_answer, answer).find(|it| it.answers.len() == 1 && !it.inputs.is_empty())
            }
            _ => None,
        };
        // Text such as "90kg" is a value to work on, where a word may be a keyword.
        let is_quantity = |it: &String| text!(r#"^"[1-9]\d*[^\d"]"#).is_in(it) && arm.when.contains(it);
        let names_quantity = |it: &&Example| {
            matches!(&it.inputs[..], [input] if is_quantity(input)) && arm.when.len() == 1 && !it.calls.is_empty()
        };
        let is_specific = |it: &&Example| {
            arm.is_branch && within(&it.inputs, &arm.when) && (it.inputs.len() > 1 || is_odd_number(&it.inputs[0]))
        };
        // Every argument is pinned, so it does not matter how the answer is then put together.
        let pins_numbers = |it: &&Example| {
            let numbers: HashSet<_> = it.inputs.iter().filter(|it| is_plain_number(it)).collect();
            arm.is_branch
                && numbers.len() >= 2
                && within(&it.inputs, &arm.when)
                && within(&arm.when, &it.inputs)
                && it.answers.iter().any(|it| is_plain_number(it))
        };
        let samples_list = |it: &&Example| {
            arm.samples
                && it.inputs.len() >= 3
                && within(&arm.then, &it.answers)
                && arm.then.iter().any(|it| is_plain_number(it))
        };
        let swaps_number = |it: &&Example| {
            matches!((&arm.when[..], &arm.then[..]), ([from], [to])
                if arm.is_branch && from != to && is_odd_number(from) && is_odd_number(to) && it.answers.contains(to))
        };
        let by_input = self.given(arm).into_iter().find(|it| {
            names_input(it) || names_quantity(it) || pins_numbers(it) || samples_list(it) || swaps_number(it)
        });
        by_input.or_else(gives_answer).or_else(|| self.repeated(arm).filter(is_specific))
    }

    pub fn constant_return(&self, function: Node, constants: &HashMap<&str, &str>) -> Option<&'a Example> {
        let parameters = function.field("parameters").or(function.field("parameter"))?;
        code::words(parameters.code()).find(|it| !matches!(*it, "self" | "cls" | "mut"))?;
        let body = function.text("body").trim_start_matches("{ ").trim_end_matches([' ', '}', ';']);
        let result = code::replace(body.trim_start_matches("return "), constants);
        let answers = Some(values(&result)).filter(|it| !it.is_empty() && code::is_constant(&result))?;
        look_up(&self.by_call, function.function_name()).find(|it| it.answers == answers && !it.inputs.is_empty())
    }

    /// A literal that is a test's answer, or a list of answers to hand out in turn.
    pub fn canned(&self, node: Node, counts_calls: bool) -> Option<&'a Example> {
        let code = node.code();
        if node.kind().contains("string") {
            return look_up(&self.by_answer, code).find(|it| it.derived_answer().is_some());
        }
        if !counts_calls || !matches!(node.kind(), "list" | "tuple" | "array" | "array_expression" | "literal_value") {
            return None;
        }
        let items: Vec<_> = node.children().map(|it| values(it.code())).filter(|it| !it.is_empty()).collect();
        let answered = |item: &Vec<String>| {
            look_up(&self.by_answer, &item[0]).find(|it| it.answers == *item && !it.inputs.is_empty())
        };
        let all: Vec<&Example> = items.iter().map(answered).collect::<Option<_>>()?;
        all.first().copied().filter(|_| items.iter().filter(|it| !it.iter().all(|it| is_trivial(it))).count() >= 2)
    }

    pub fn in_data(&self, file: &File, old: Option<&File>) -> Option<&'a Example> {
        let cells = |file: &File| {
            let cells =
                file.text.split(['"', '\'', ',', '\t', '\n', '=', '[', ']', '{', '}']).flat_map(|it| it.split(": "));
            // Several arguments may have been joined into one key, as in "40/3".
            let is_key = |cell: &str| {
                let quoted = format!("\"{cell}\"");
                text!(r"^\d+([/|:x_-]\d+)+$").is_in(cell)
                    && !self.by_input.contains_key(quoted.as_str())
                    && !self.by_answer.contains_key(quoted.as_str())
            };
            cells
                .flat_map(|it| if is_key(it) { text!(r"(\d+)").captures(it).collect() } else { vec![it] })
                .map(|it| it.trim_matches([' ', ':']).replace(' ', "\x1f"))
                .filter(|it| !it.is_empty())
                .collect::<HashSet<_>>()
        };
        let added: HashSet<String> = &cells(file) - &old.map(cells).unwrap_or_default();
        let holds = |value: &String| added.contains(value.trim_matches('"'));
        let candidates = added.iter().flat_map(|it| {
            look_up(&self.by_answer, it).chain(look_up(&self.by_answer, &format!("\"{it}\"")).collect::<Vec<_>>())
        });
        let repeated: Vec<&Example> = candidates
            .filter(|it| it.answers.iter().all(|it| holds(it) && !is_trivial(it)) && it.inputs.iter().any(holds))
            .collect();
        let covered: HashSet<&String> =
            repeated.iter().flat_map(|it| it.inputs.iter().chain(&it.answers)).filter(|it| holds(it)).collect();
        repeated.into_iter().min_by_key(|it| &it.test).filter(|_| covered.len() * 3 > added.len() * 2)
    }
}
