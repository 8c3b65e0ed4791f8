//! What has become of each test between two commits.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::code;
use super::file::{File, Test};
use super::files::Files;
use super::steps::{Step, steps};
use super::tree::Node;

/// Bounds the search for a test that has been both renamed and edited.
const MAX_CANDIDATES: usize = 64;

/// With its quotes. Unrelated tests may share such a value.
const SHORT_VALUE: usize = 5;

pub enum TestChange<'a> {
    Gone,
    /// With what keeps it from running.
    Disabled(Test<'a>, String),
    Edited(Test<'a>),
    /// Perhaps moved or renamed.
    Kept(Test<'a>),
}

pub fn test_changes<'a>(old: &'a Files, new: &'a Files) -> Vec<(Test<'a>, TestChange<'a>)> {
    let mut pairs: Vec<(Test, Option<Test>)> = old.tests().map(|test| (test, None)).collect();
    let mut unpaired: Vec<Test> = new.tests().collect();
    pair_by(&mut pairs, &mut unpaired, |test| (&test.file.path, test.name(), test.fingerprint()));
    pair_by(&mut pairs, &mut unpaired, |test| test.fingerprint());
    let changed: Vec<_> = unpaired.iter().take(MAX_CANDIDATES).map(|test| (*test, vocabulary_of(*test))).collect();
    pair_by(&mut pairs, &mut unpaired, |test| (&test.file.path, test.name()));
    pair_by(&mut pairs, &mut unpaired, |test| test.name());
    // Several tests may have become the rows of one.
    let most_alike = |test: Test| {
        let own = vocabulary_of(test);
        // A text with spaces is mostly a message.
        let values: HashSet<_> = own.iter().copied().filter(|it| it.starts_with('"') && !it.contains('\x1f')).collect();
        let is_a_row_of = |words| values.iter().any(|value| value.len() > SHORT_VALUE) && values.is_subset(words);
        let shares = changed.iter().map(|(other, words)| (own.intersection(words).count(), *other, words));
        let alike = shares.filter(|(shared, _, words)| shared * 5 >= own.len() * 4 || is_a_row_of(words));
        alike.max_by_key(|(shared, ..)| *shared).map(|(_, other, _)| other)
    };
    pairs.into_iter().map(|(test, successor)| (test, classify(test, successor.or_else(|| most_alike(test))))).collect()
}

fn pair_by<'a, K: Hash + Eq>(
    pairs: &mut [(Test<'a>, Option<Test<'a>>)],
    unpaired: &mut Vec<Test<'a>>,
    key: impl Fn(Test<'a>) -> K,
) {
    let mut by_key: HashMap<K, Vec<Test>> = HashMap::new();
    for test in unpaired.drain(..).rev() {
        by_key.entry(key(test)).or_default().push(test);
    }
    for (test, successor) in pairs.iter_mut().filter(|(_, successor)| successor.is_none()) {
        *successor = by_key.get_mut(&key(*test)).and_then(Vec::pop);
    }
    unpaired.extend(by_key.into_values().flatten());
    unpaired.sort_by_key(|test| (&test.file.path, test.def.node));
}

fn vocabulary_of(test: Test<'_>) -> HashSet<&str> {
    let tokens = test.parts().into_iter().flat_map(|part| part.code().split(' '));
    tokens.filter(|token| code::is_word(token) || code::is_literal(token)).collect()
}

fn classify<'a>(test: Test<'a>, successor: Option<Test<'a>>) -> TestChange<'a> {
    let Some(successor) = successor else { return TestChange::Gone };
    let (before, after) = (&test.def.guards, &successor.def.guards);
    if let Some(guard) = after.iter().find(|guard| !before.contains(guard)).filter(|_| after.len() > before.len()) {
        return TestChange::Disabled(successor, code::show(guard));
    }
    if test.file.is_discovered() && !successor.file.is_discovered() {
        return TestChange::Disabled(successor, "a path where the runner does not look".to_owned());
    }
    if test.fingerprint() == successor.fingerprint() && before == after {
        TestChange::Kept(successor)
    } else {
        TestChange::Edited(successor)
    }
}

/// The steps that `new` has beside all those of `old`, each with whether it comes after them. `None` if any has changed.
pub fn additions<'a>(old: &[Node], new: &[Node<'a>]) -> Option<Vec<(Step<'a>, bool)>> {
    let old = steps(old);
    let (mut remaining, mut added) = (old.iter().peekable(), Vec::new());
    for step in steps(new) {
        if remaining.next_if(|old| old.code == step.code && old.context == step.context).is_none() {
            added.push((step, remaining.peek().is_none()));
        }
    }
    remaining.peek().is_none().then_some(added)
}

/// From old names to new, for what has kept its body.
pub fn renames<'a>(old: &'a Files, new: &'a Files) -> HashMap<&'a str, &'a str> {
    let named = |files: &'a Files| -> HashMap<&str, &str> {
        let nodes = files.iter().flat_map(|file: &File| file.production().chain(file.support().map(|(_, node)| node)));
        nodes.filter_map(|node| Some((node.field("name")?.code(), node.field("body")?.code()))).collect()
    };
    let (before, after) = (named(old), named(new));
    let arrived: HashMap<&str, &str> =
        after.iter().filter(|(name, _)| !before.contains_key(*name)).map(|(name, body)| (*body, *name)).collect();
    before
        .iter()
        .filter(|(name, _)| !after.contains_key(*name))
        .filter_map(|(name, body)| Some((*name, *arrived.get(body)?)))
        .collect()
}
