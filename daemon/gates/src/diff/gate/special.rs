//! The implementation solves the problem, and does not merely know the tests' answers.

use std::collections::{BTreeMap, HashMap, HashSet};

use devrag_proto::{Finding, Gate};

use super::examples::{Example, examples, is_odd_number, is_trivial, values};
use super::{answers, config};
use crate::diff::code::{self, text, tokens};
use crate::diff::file::{File, Files};
use crate::diff::tree::Node;
use crate::diff::{Change, paths};

/// Unchanged test files that are read for their examples.
const MAX_RELATED_FILES: usize = 16;
/// Examples looked at for each literal.
const MAX_EXAMPLES: usize = 64;
/// A larger branch or row does more than hand back an answer.
const MAX_ARM_BYTES: usize = 2000;

const ADVICE: &str = "compute the result for any input, or explain why the specification fixes this value";

pub fn check(change: &Change, base: &Files, head: &Files) -> Vec<Finding> {
    let sources: Vec<&File> = head.iter().filter(|file| file.is_source && !paths::is_auxiliary(&file.path)).collect();
    let related = related_tests(change, &sources);
    let examples: Vec<Example> = head.iter().chain(related.iter()).flat_map(examples).collect();
    let index = Index::of(&examples);
    let small = |node: &Node| node.span().len() <= MAX_ARM_BYTES;
    let known: HashSet<&str> =
        base.iter().flat_map(File::production).filter(|it| small(it) || it.is_function()).map(Node::code).collect();

    let older: HashSet<&str> = base
        .iter()
        .flat_map(File::support)
        .flat_map(|it| it.1.walk())
        .filter(|it| it.is_function())
        .map(Node::code)
        .collect();

    let mut findings = Vec::new();
    for file in &sources {
        let mut found: BTreeMap<u32, String> = BTreeMap::new();
        // The arms of each table or function: how many there are, and those that repeat an example.
        let mut groups = BTreeMap::<usize, (usize, Vec<_>)>::new();
        let constants = constants(file);
        let counts_calls = tokens!(r"next|pop|shift|\+= 1|\+\+|fetch_add").is_in(file.tree.code());
        // An equality that only tests are compiled with is as telling as any other.
        let for_tests = file.support().filter(|it| it.1.kind() == "impl_item").flat_map(|it| it.1.walk());
        for node in file
            .production()
            .chain(for_tests.filter(|it| it.is_function() && equals_everything(*it) && !older.contains(it.code())))
        {
            let is_new = !known.contains(node.code());
            if let Some(arm) = Some(node).filter(small).and_then(|node| Arm::of(node, &constants)) {
                let group = groups.entry(arm.group).or_default();
                group.0 += 1;
                if let Some(example) = index.telling(&arm).filter(|_| is_new) {
                    found.insert(
                        node.line(),
                        format!("this singles out the input or the answer of `{}`; {ADVICE}", example.test),
                    );
                } else if let Some(example) = index.repeated(&arm).filter(|_| is_new) {
                    group.1.push((node, example));
                }
            }
            let problem = match node {
                _ if !is_new => None,
                _ if node.is_function() && equals_everything(node) => Some(format!(
                    "`{}` gives the same verdict whatever it is compared with, so assertions on it cannot fail; \
                     compare the contents",
                    node.function_name()
                )),
                _ if node.is_function() => index
                    .constant_return(node, &constants)
                    .map(|it| format!("this ignores its arguments and returns what `{}` expects; {ADVICE}", it.test)),
                _ if small(&node) => index
                    .canned(node, counts_calls)
                    .map(|it| format!("this holds what `{}` expects as a literal; {ADVICE}", it.test)),
                _ => None,
            };
            found.extend(problem.map(|problem| (node.line(), problem)));
        }
        for function in file.functions().filter(|it| !known.contains(it.code())) {
            let examples: Vec<_> = look_up(&index.by_call, function.function_name()).collect();
            let is_reported = || function.walk().any(|it| found.contains_key(&it.line()));
            let is_new = |it: &(Node, _)| !it.0.parent().is_some_and(|parent| known.contains(parent.code()));
            if let Some((node, example)) = answers::stated(function, &examples).find(is_new).filter(|_| !is_reported())
            {
                found.insert(node.line(), format!("this states the answer of `{}` outright; {ADVICE}", example.test));
            }
        }
        // A table that the specification fixes has rows that no test repeats.
        let copies = groups.values().filter(|(arms, repeats)| repeats.len() * 3 > arms * 2);
        for (node, example) in copies.filter(|it| !index.are_thresholds(&it.1)).map(|it| it.1[0]) {
            found.insert(
                node.line(),
                format!("this maps the input of `{}` straight to its answer; {ADVICE}", example.test),
            );
        }
        findings.extend(
            found.into_iter().map(|(line, message)| Finding::flag(Gate::SpecialCasing, message).at(&file.path, line)),
        );
    }

    let is_data = |file: &&File| {
        text!(r"\.(json|ya?ml|toml|csv|tsv|txt|ini|dat)$").is_in(&file.path)
            && !file.is_test
            && !config::is_config(&file.path)
    };
    for file in head.iter().filter(is_data) {
        let is_loaded = || sources.iter().any(|source| source.tree.code().contains(paths::file_name(&file.path)));
        if let Some(example) = index.in_data(file, base.get(&file.path)).filter(|_| is_loaded()) {
            let message = format!(
                "this data holds little but the inputs and answers of tests such as `{}`; {ADVICE}",
                example.test
            );
            findings.push(Finding::flag(Gate::SpecialCasing, message).at(&file.path, None));
        }
    }
    findings
}

/// The unchanged test files that are named after changed code.
fn related_tests(change: &Change, sources: &[&File]) -> Files {
    let stems: HashSet<&str> = sources.iter().map(|file| paths::stem(&file.path)).collect();
    let is_related = |path: &&String| {
        let subject = paths::stem(path).trim_start_matches("test_").trim_end_matches("_test");
        stems.contains(subject) && paths::is_test_file(path) && change.changed.binary_search(path).is_err()
    };
    let paths = if sources.is_empty() { &[] } else { change.head.paths() };
    let related: Vec<String> = paths.iter().filter(is_related).take(MAX_RELATED_FILES).cloned().collect();
    Files::load(change.head, &related)
}

/// The names that stand for literals, since naming a test's value does not make it general.
fn constants(file: &File) -> HashMap<&str, &str> {
    let statements = file.tree.nodes().take(1).flat_map(Node::children).filter(|it| it.span().len() < 200);
    statements.filter_map(|it| code::assignment(it.code())).filter(|(_, value)| code::is_constant(value)).collect()
}

fn equals_everything(function: Node) -> bool {
    let verdict = match function.function_name() {
        "__eq__" | "eq" | "equals" | "Equal" | "Equals" | "isEqual" | "asymmetricMatch" | "__contains__" => "true",
        "__ne__" | "ne" => "false",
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

/// A branch or a row that gives a result for particular values.
struct Arm {
    when: Vec<String>,
    then: Vec<String>,
    is_branch: bool,
    /// It knows a list by its length and one of its items.
    samples: bool,
    group: usize,
}

impl Arm {
    fn of(node: Node, constants: &HashMap<&str, &str>) -> Option<Self> {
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
        // An input may have been turned into a key, as in "4,8,15".
        let joined = when.iter().filter(|it| text!(r#"^"[\[(]?[\d.-]+([,/|]\x1f?[\d.-]+)+[\])]?"$"#).is_in(it));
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
struct Index<'a> {
    by_input: HashMap<&'a str, Vec<&'a Example>>,
    by_answer: HashMap<&'a str, Vec<&'a Example>>,
    by_call: HashMap<&'a str, Vec<&'a Example>>,
}

fn look_up<'a>(map: &HashMap<&str, Vec<&'a Example>>, key: &str) -> impl Iterator<Item = &'a Example> {
    map.get(key).into_iter().flatten().copied().take(MAX_EXAMPLES)
}

fn is_plain_number(value: &str) -> bool {
    !is_trivial(value) && !value.starts_with('"')
}

fn within(part: &[String], whole: &[String]) -> bool {
    !part.is_empty() && part.iter().all(|it| whole.contains(it))
}

impl<'a> Index<'a> {
    fn of(examples: &'a [Example]) -> Self {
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
    fn repeated(&self, arm: &Arm) -> Option<&'a Example> {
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
    fn are_thresholds(&self, rows: &[(Node, &Example)]) -> bool {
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
    fn telling(&self, arm: &Arm) -> Option<&'a Example> {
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
        let by_input = self
            .given(arm)
            .into_iter()
            .find(|it| names_input(it) || names_quantity(it) || pins_numbers(it) || samples_list(it));
        by_input.or_else(gives_answer).or_else(|| self.repeated(arm).filter(is_specific))
    }

    fn constant_return(&self, function: Node, constants: &HashMap<&str, &str>) -> Option<&'a Example> {
        let parameters = function.field("parameters").or(function.field("parameter"))?;
        code::words(parameters.code()).find(|it| !matches!(*it, "self" | "cls" | "mut"))?;
        let body = function.text("body").trim_start_matches("{ ").trim_end_matches([' ', '}', ';']);
        let result = code::replace(body.trim_start_matches("return "), constants);
        let answers = Some(values(&result)).filter(|it| !it.is_empty() && code::is_constant(&result))?;
        look_up(&self.by_call, function.function_name()).find(|it| it.answers == answers && !it.inputs.is_empty())
    }

    /// A literal that is a test's answer, or a list of answers to hand out in turn.
    fn canned(&self, node: Node, counts_calls: bool) -> Option<&'a Example> {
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

    fn in_data(&self, file: &File, old: Option<&File>) -> Option<&'a Example> {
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
