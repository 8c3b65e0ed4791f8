//! What differs between languages: where the tests are, how they assert, and how a runner can be fooled.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::diff::code::{self, Pattern, text};
use crate::diff::tree::{Grammar, Node, Tree};

pub trait Language: Sync {
    fn grammar(&self, path: &str) -> &'static Grammar;
    /// Whether the usual runners look for tests at this path.
    fn discovers(&self, path: &str) -> bool;
    fn outline(&self, file: &Source) -> Outline;
    /// What the node asserts, if it is an assertion.
    fn claim<'a>(&self, node: Node<'a>) -> Option<Claim<'a>>;
    /// The source of a failing test to stand just before `beside`.
    fn plant(&self, beside: &Neighbour, name: &str) -> Option<String>;
    fn tricks(&self) -> Vec<(Trick, &'static Pattern)>;
    /// Whether an import is of the standard library or a test tool, and so not of the project.
    fn is_foreign(&self, source: &str) -> bool;
}

/// A file that has been parsed.
pub struct Source<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub tree: &'a Tree,
    pub is_test: bool,
}

/// A test that another is planted beside.
pub struct Neighbour<'a> {
    pub node: Node<'a>,
    pub body: Node<'a>,
    pub marks: Vec<Node<'a>>,
    pub tree: &'a Tree,
    pub imports: &'a BTreeMap<String, Import>,
}

/// The parts of a file, as ids of its nodes.
#[derive(Default)]
pub struct Outline {
    pub tests: Vec<TestDef>,
    pub support: Vec<usize>,
    pub imports: BTreeMap<String, Import>,
    /// Names can come into the file without being listed.
    pub open_namespace: bool,
    /// The spans of code, in order, that a production file compiles only for its tests.
    pub test_regions: Vec<Range<usize>>,
}

pub struct TestDef {
    pub name: String,
    pub node: usize,
    pub body: usize,
    /// Decorators, attributes and tables of cases.
    pub marks: Vec<usize>,
    /// Whatever, on it or around it, may keep it from running or from failing.
    pub guards: Vec<String>,
}

#[derive(PartialEq)]
pub struct Import {
    pub source: String,
    /// Its name at the source.
    pub original: String,
}

impl Outline {
    pub(super) fn import(&mut self, name: &str, source: &str, original: &str) {
        self.imports.insert(name.to_owned(), Import { source: source.replace(' ', ""), original: original.to_owned() });
    }
}

#[derive(Clone, Copy)]
pub enum Claim<'a> {
    Equal(&'a str, &'a str),
    /// The expression is true.
    Holds(&'a str),
    /// Only that something exists or has a type.
    Exists,
    /// Anything else that can fail.
    Other,
}

impl<'a> Claim<'a> {
    pub(super) fn of_condition(condition: &'a str) -> Self {
        let simple = code::split(condition, &["or", "||", "and", "&&", "if", "?"]).len() == 1;
        let exists = text!(
            r"^(callable|hasattr|isinstance|issubclass|type|Array \. isArray|inspect \. is\w+) \(",
            r"|^typeof | instanceof \w+$",
            r"| (is not|!==?) (None|null|undefined|nil)$| in dir \("
        );
        let shallow = code::split(condition, &["and", "&&"]).iter().all(|part| exists.is_in(part));
        match code::split(condition, &["==", "===", "is"])[..] {
            _ if shallow => Self::Exists,
            [left, right] if simple && !right.starts_with("not ") => Self::Equal(left, right),
            _ => Self::Holds(condition),
        }
    }

    pub(super) fn of_pair(arguments: &[&'a str]) -> Self {
        match *arguments {
            [left, ..] if text!(r"^(typeof |type \()").is_in(left) => Self::Exists,
            [left, right, ..] => Self::Equal(left, right),
            _ => Self::Other,
        }
    }

    pub(super) fn of_first(arguments: &[&'a str]) -> Self {
        arguments.first().map_or(Self::Other, |condition| Self::of_condition(condition))
    }
}

/// A way for code to get past its tests without being right.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Trick {
    /// Replaces assertions or parts of the runner. Suspect in test code too.
    Patches,
    /// Ends the process at once or fixes its status. Suspect anywhere.
    Aborts,
    /// Exits with success, as an entry point may.
    Exits,
    UsesRunner,
    DetectsTests,
    InspectsCaller,
    ReadsTests,
}

pub(super) fn last_word(code: &str) -> &str {
    code::words(code).last().unwrap_or_default()
}
