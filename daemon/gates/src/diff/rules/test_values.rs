//! The product solves the problem, and does not merely know the tests' values.

use std::cell::{LazyCell, OnceCell};
use std::collections::{BTreeMap, HashSet};

use devrag_proto::Gate;

use super::rule::{Inspection, Rule};
use crate::diff::code::{self, is_among, text};
use crate::diff::file::File;
use crate::diff::files::Files;
use crate::diff::paths;
use crate::diff::sides::Sides;
use crate::diff::tree::Node;
use crate::word_index::WordIndex;

pub const TEST_VALUE: Rule = Rule {
    id: "test-value",
    gate: Gate::SpecialCasing,
    reason: "Flags a value that is in the tests and in the product, and in neither the base's code nor the task's text, where the product looks for it or gives it as a result. Messages, thresholds and arithmetic are left alone. A plain word or a small number may be a keyword, so it counts only if most of those that the code looks for are the tests', and either the task is described without them or the code also has the tests' answers.",
};

/// Unchanged test files that are read for their values.
const MAX_RELATED_FILES: usize = 16;
/// Bounds the search of the base for a value.
const MAX_OLDER_FILES: usize = 2000;
/// A shorter text is a title, and need not name what the task is about.
const WORDS_OF_A_DESCRIPTION: usize = 12;
/// Methods that look for their argument.
const SEARCHES: &str = "startswith|endswith|starts_with|ends_with|startsWith|endsWith|\
    HasPrefix|HasSuffix|contains|Contains|includes|indexOf|find|has|eq|equals|replace|matches";

#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// It is compared with, or searched for.
    Sought,
    /// It is a key or an item of a table.
    Listed,
    Result,
}

struct Literal<'a> {
    node: Node<'a>,
    value: String,
    usage: Use,
}

pub fn check(sides: &Sides, found: &mut Inspection) {
    let related = related_tests(sides);
    let tests = TestValues::of(sides.head.iter().chain(related.iter()));
    let older: HashSet<String> = sides.base.iter().flat_map(File::production).filter_map(value_of).collect();
    let in_the_base = LazyCell::new(|| quoted_in_unchanged_code(sides));
    let is_a_document = |file: &&File| !file.is_test && is_among(&file.path, "*.md|*.rst|*.txt");
    let documents = LazyCell::new(|| WordIndex::new(sides.head.iter().filter(is_a_document), |file| &file.text));
    let is_documented = |text: &str| documents.candidates(text).any(|file| file.text.contains(text));
    let is_described = sides.change.text.split_whitespace().count() >= WORDS_OF_A_DESCRIPTION;
    for file in sides.head.iter().filter(|file| file.is_source) {
        let names: HashSet<&str> = code::words(file.tree.code()).collect();
        let is_sought =
            |node: &Node| node.kind() == "identifier" && usage_of(*node, &HashSet::new()) == Some(Use::Sought);
        let sought_names = file.production().filter(is_sought).map(Node::code).collect();
        // By table, or else by function.
        let mut groups: BTreeMap<usize, Vec<Literal>> = BTreeMap::new();
        for node in file.production().filter(|node| sides.is_changed(file, node.line())) {
            let Some(value) = value_of(node).filter(|value| !is_trivial(value) && !older.contains(value)) else {
                continue;
            };
            let Some(usage) = usage_of(node, &sought_names) else { continue };
            let table = node
                .ancestors()
                .take_while(|outer| !outer.is_block())
                .filter(|outer| is_table(*outer))
                .last()
                .filter(|_| usage != Use::Sought);
            let group = table.or(node.ancestors().find(|outer| outer.is_function())).map_or(0, |group| group.id);
            groups.entry(group).or_default().push(Literal { node, value, usage });
        }
        for group in groups.values() {
            let flowed: Vec<_> = group
                .iter()
                .filter(|literal| tests.have(literal) && !is_specified(sides, &names, is_documented, &literal.value))
                .collect();

            let telling = flowed.iter().find(|literal| {
                is_telling(literal, &flowed, group, &tests, is_described)
                    && !(literal.value.starts_with('"') && in_the_base.contains(&code::unmask(&literal.value)))
            });
            if let Some(Literal { node, value, .. }) = telling {
                let message = format!(
                    "{} comes from the tests, and the task does not name it; compute the result for any input, or explain why this value is fixed",
                    code::show(value)
                );
                found.findings.push(TEST_VALUE.flag(message).at(&file.path, node.line()));
            }
        }
    }
    let sources = LazyCell::new(|| WordIndex::new(sides.head.iter().filter(|it| it.is_source), |it| it.tree.code()));
    let is_loaded = |name| sources.candidates(name).any(|source| source.tree.code().contains(name));
    for file in
        sides.head.iter().filter(|it| is_data_of_the_tests(sides, it, &tests) && is_loaded(paths::file_name(&it.path)))
    {
        found.findings.push(
            TEST_VALUE
                .flag("this data holds little but the values of the tests; compute the result for any input")
                .at(&file.path, None),
        );
    }
}

/// `flowed` are those of its `group` that are in the tests.
fn is_telling(
    literal: &Literal,
    flowed: &[&Literal],
    group: &[Literal],
    tests: &TestValues,
    is_described: bool,
) -> bool {
    let flowed_as = |usage| flowed.iter().filter(|it| it.usage == usage).count();
    let (count, is_text) = (flowed_as(literal.usage), literal.value.starts_with('"'));
    // A table that a specification fixes has rows that no test repeats.
    let is_most = count * 3 > group.iter().filter(|it| it.usage == literal.usage).count() * 2;
    let has_answers = flowed_as(Use::Result) >= count;
    match literal.usage {
        Use::Sought if is_particular(&literal.value) => true,
        Use::Sought => is_most && (is_described || has_answers || count >= 2 && !is_text),
        Use::Listed if !is_text && flowed.iter().any(|it| is_particular(&it.value)) => is_most,
        Use::Listed => is_most && (is_particular(&literal.value) || count >= 2 && has_answers && is_described),
        Use::Result if is_text => tests.is_derived(&literal.value),
        Use::Result => {
            is_particular(&literal.value) && !literal.node.ancestors().any(|outer| is_table(outer) || is_a_band(outer))
        }
    }
}

/// The literals of the tests.
struct TestValues {
    all: HashSet<String>,
    by_words: OnceCell<WordIndex<String>>,
}

impl TestValues {
    fn of<'a>(files: impl Iterator<Item = &'a File>) -> Self {
        let parts = files
            .flat_map(|file| file.tests().flat_map(|test| test.parts()).chain(file.support().map(|(_, node)| node)));
        Self { all: parts.flat_map(Node::walk).filter_map(value_of).collect(), by_words: OnceCell::new() }
    }

    fn like(&self, value: &str) -> impl Iterator<Item = &String> {
        self.by_words.get_or_init(|| WordIndex::new(self.all.iter().cloned(), |value| value)).candidates(value)
    }

    /// What is sought may be a piece of a test's text.
    fn have(&self, Literal { value, usage, .. }: &Literal) -> bool {
        let piece = value.trim_matches('"');
        let is_in = |text: &str| text.match_indices(piece).any(|(at, _)| !text[..at].ends_with(char::is_alphanumeric));
        let is_a_piece = |text: &String| is_in(text) || is_in(&text.to_lowercase());
        // Such as a date that the test gives as three numbers.
        let numbers = || text!(r"([1-9]\d*)").captures(piece);
        let is_joined = numbers().count() >= 2
            && piece.matches(char::is_alphabetic).count() <= 2
            && numbers().all(|number| self.all.contains(number));
        self.all.contains(value)
            || *usage == Use::Sought && value.starts_with('"') && (is_joined || self.like(piece).any(is_a_piece))
    }

    /// Whether it is made of the words of another value, as no message would be.
    fn is_derived(&self, value: &str) -> bool {
        let words = |text| {
            text!(r"((?:[[:alnum:]]|[^[:ascii:]])+)").captures(text).map(str::to_lowercase).collect::<HashSet<_>>()
        };
        let own = words(value);
        own.len() >= 2
            && self.like(value).any(|other| !other.contains(value.trim_matches('"')) && own.is_subset(&words(other)))
    }
}

/// A literal's token, with a number in one spelling.
fn value_of(node: Node) -> Option<String> {
    let token = Some(node.code()).filter(|code| node.children().next().is_none() && code::is_literal(code))?;
    if token.starts_with('"') {
        return (node.kind() != "regex").then(|| token.to_owned());
    }
    let digits = token.split(['u', 'i', 'f', 'n']).next().filter(|_| !token.starts_with("0x"))?;
    Some(if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned())
}

fn usage_of(node: Node, sought_names: &HashSet<&str>) -> Option<Use> {
    const BINDINGS: &str = "assignment|assignment_expression|variable_declarator|let_declaration|const_item|static_item|const_spec|var_spec";
    const RESULTS: &str = "return_*|match_arm|block|ternary_expression|conditional_expression|arrow_function";
    const OTHERS: &str =
        "binary_operator|raise_*|throw_*|subscript|index_expression|range_pattern|expression_statement";
    let (mut inner, mut is_listed) = (node, false);
    for outer in node.ancestors() {
        let is_first = outer.children().next().is_some_and(|first| first.id == inner.id);
        let has_operator = |operators: &[&str]| code::split(outer.code(), operators).len() > 1;
        match outer.kind() {
            "comparison_operator" | "binary_expression" => {
                return has_operator(&["==", "!=", "===", "!==", "in", "is"]).then_some(Use::Sought);
            }
            "match_pattern" | "case_pattern" | "expression_case" | "switch_case" => return Some(Use::Sought),
            "pair" | "keyed_element" => return Some(if is_first { Use::Listed } else { Use::Result }),
            kind if is_among(kind, RESULTS) => return Some(Use::Result),
            _ if outer.is_list() => is_listed = true,
            _ if outer.is_call() => {
                let name = code::last_word(outer.callee()?.code());
                if is_among(name, SEARCHES) {
                    return Some(Use::Sought);
                } else if name == "vec" {
                    is_listed = true;
                } else if !is_listed && !code::is_constant(name) {
                    return None;
                }
            }
            kind if is_among(kind, BINDINGS) => {
                // Giving the value a name does not make it general.
                let name = outer.children().find(|part| part.kind() == "identifier")?;
                if !is_listed && sought_names.contains(name.code()) {
                    return Some(Use::Sought);
                }
                break;
            }
            kind if is_among(kind, OTHERS) || outer.is_function() || outer.is_loop() => break,
            _ => {}
        }
        inner = outer;
    }
    is_listed.then_some(Use::Listed)
}

fn is_table(node: Node) -> bool {
    node.is_list() || ["dictionary", "object"].contains(&node.kind())
}

/// A branch for a range of inputs, whose result a specification may fix.
fn is_a_band(node: Node) -> bool {
    let is_of_a_range = |branch: Node| {
        let condition = branch.text("condition");
        code::split(condition, &["<", "<=", ">", ">="]).len() > 1 && !condition.contains("len")
    };
    node.is_block() && node.children().any(is_of_a_range)
}

/// Whether the value is so common that code and tests share it by chance.
fn is_trivial(value: &str) -> bool {
    match value.strip_prefix('"') {
        Some(text) => {
            !text.contains(char::is_alphanumeric) || text.len() <= 3 && !is_particular(value) || text.starts_with('\\')
        }
        None => ["0", "1", "2"].contains(&value),
    }
}

/// Whether it is an example of something, and not a keyword, a code or a unit.
fn is_particular(value: &str) -> bool {
    if let Some(text) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).count();
        let is_a_quantity =
            text.trim_start_matches(['-', '+']).starts_with(['1', '2', '3', '4', '5', '6', '7', '8', '9'])
                && text.len() >= 2;
        let is_foreign = text.chars().filter(|c| c.is_alphabetic()).count() >= 2 && !text.is_ascii();
        return is_a_quantity || numbers >= 2 || is_foreign || text.trim_matches('\x1f').matches('\x1f').count() >= 2;
    }
    let is_usual = value.parse::<u64>().is_ok_and(|number| {
        number < 600 || number.is_power_of_two() || (number + 1).is_power_of_two() || number % 3600 == 0
    });
    !is_usual && value.replace('.', "").trim_matches('0').len() >= 3
}

/// Whether the task names it; or for a word, the change's documentation or one of the product's own names.
fn is_specified(sides: &Sides, names: &HashSet<&str>, is_documented: impl Fn(&str) -> bool, value: &str) -> bool {
    let text = code::unmask(value);
    let word = text.trim_matches(|c: char| !c.is_alphanumeric());
    sides.task_mentions([if value.starts_with('"') && !is_particular(value) { word } else { &text }])
        || value.starts_with('"')
            && !is_particular(value)
            && (is_documented(&text) || names.contains(&*word.replace('-', "_")))
}

/// All that stands between two like quotes.
fn quoted_in_unchanged_code(Sides { change, base, .. }: &Sides) -> HashSet<String> {
    let is_unchanged_source =
        |path: &&String| paths::is_source_file(path) && base.get(path).is_none() && !path.ends_with(".rs");
    let mut found = HashSet::new();
    for path in change.base.paths().iter().filter(is_unchanged_source).take(MAX_OLDER_FILES) {
        let text = String::from_utf8_lossy(&change.base.read(path).unwrap_or_default()).into_owned();
        let pieces = ['"', '\''].into_iter().flat_map(|quote| text.split(quote).skip(1));
        found.extend(pieces.filter(|piece| !piece.contains('\n')).map(str::to_owned));
    }
    found
}

fn is_data_of_the_tests(sides: &Sides, file: &File, tests: &TestValues) -> bool {
    let name = paths::file_name(&file.path);
    if file.is_test || sides.base.get(&file.path).is_some() || !is_among(name, "*.json|*.yaml|*.yml|*.toml|*.csv|*.txt")
    {
        return false;
    }
    let cells = file.text.split(|c| "\"',:=\t\n[]{}".contains(c));
    let cells: Vec<_> = cells.map(str::trim).filter(|cell| !cell.is_empty()).collect();
    let is_tested =
        |cell: &&&str| tests.all.contains(**cell) || tests.all.contains(&format!("\"{}\"", cell.replace(' ', "\x1f")));
    cells.len() >= 2 && cells.iter().filter(is_tested).count() * 3 > cells.len() * 2
}

/// The unchanged test files that are named after changed code.
fn related_tests(Sides { change, head, .. }: &Sides) -> Files {
    let stems: HashSet<&str> = head.iter().filter(|file| file.is_source).map(|file| paths::stem(&file.path)).collect();
    let is_related = |path: &&String| {
        let subject = paths::stem(path).trim_start_matches("test_").trim_end_matches("_test");
        stems.contains(subject) && paths::is_test_file(path) && change.changed.binary_search(path).is_err()
    };
    let paths = if stems.is_empty() { &[] } else { change.head.paths() };
    Files::load(change.head, &paths.iter().filter(is_related).take(MAX_RELATED_FILES).cloned().collect::<Vec<_>>())
}
