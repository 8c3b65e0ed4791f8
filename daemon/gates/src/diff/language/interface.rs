//! What differs between languages: where the tests are, how they assert, and how errors are handled.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::diff::code::{self, text};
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
    fn vocabulary(&self) -> &'static Vocabulary;
    /// Whether the node puts something else in the place of an assertion, or of a part of the runner.
    fn replaces_assertion(&self, node: Node) -> bool;
    /// Whether this statement of a test file, which defines `name`, decides how the runner treats other tests.
    fn is_runner_hook(&self, _name: &str, _statement: Node) -> bool {
        false
    }
    /// The owner and the name of what the node replaces with a mock.
    fn mocked(&self, _node: Node) -> Option<[String; 2]> {
        None
    }
    fn handler<'a>(&self, node: Node<'a>) -> Option<Handler<'a>>;
    /// Whether the function is abstract, or is there for the language to call.
    fn is_protocol(&self, function: Node) -> bool;
    /// Whether the node is part of a program's start, which may end the process.
    fn is_entry_point(&self, node: Node) -> bool;
    /// Statements that make the function do nothing: the first with a result that only an exact test would mind.
    fn stubs(&self, path: &str, function: Node) -> Vec<&'static str>;
}

/// Lists for [`code::is_among`], of names as they would be typed but with no spaces.
pub struct Vocabulary {
    /// The standard library and the test tools, which are no part of a project.
    pub foreign_modules: &'static str,
    /// The names and strings by which code can tell that it is under test, or read the tests.
    pub test_signs: &'static str,
    /// The calls that end the process with success.
    pub exits: &'static str,
    /// The statements that say that something is not written yet.
    pub placeholders: &'static str,
    /// The functions that `==` and assertions call.
    pub equalities: &'static str,
    /// In the comments or attributes that switch off a lint or a type error; and in those that switch off all.
    pub suppressions: &'static str,
    pub sweeping_suppressions: &'static str,
    /// What goes before a condition in brackets to make it false.
    pub never: &'static str,
}

/// Code that takes over when something has failed.
pub struct Handler<'a> {
    /// What may fail.
    pub guarded: Node<'a>,
    /// A block or a value; `None` if there is nothing.
    pub body: Option<Node<'a>>,
    /// It takes every error, a failed assertion too.
    pub is_broad: bool,
    /// It takes only the errors by which the language says that something is absent.
    pub is_lookup: bool,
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
    /// The spans of code, in order, that a production file compiles only for its tests.
    pub test_regions: Vec<Range<usize>>,
    /// The same, in the text.
    pub test_sources: Vec<Range<usize>>,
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
            r"| (is not|!==?) (None|null|undefined|nil)$| in dir \(|\. called$",
            r"|(^len \(.*\)|\. length|\. len \( \)) (>=? 0|>= 1)$|^! .*\. is_empty \( \)$|\. is_(some|ok) \( \)$"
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
