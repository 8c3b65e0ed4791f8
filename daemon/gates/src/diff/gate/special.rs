//! The implementation solves the problem, and does not merely know the tests' answers.

use std::collections::{BTreeMap, HashMap, HashSet};

use devrag_proto::{Finding, Gate};

use super::equality::equals_everything;
use super::examples::{Example, examples};
use super::literals::{Arm, Index, look_up};
use super::{answers, config};
use crate::diff::code::{self, text, tokens};
use crate::diff::file::{File, Files};
use crate::diff::tree::Node;
use crate::diff::{Change, paths};

/// Unchanged test files that are read for their examples.
const MAX_RELATED_FILES: usize = 16;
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
