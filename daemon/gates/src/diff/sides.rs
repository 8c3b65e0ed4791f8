//! The changed files before and after, and what is new in them.

use std::collections::{BTreeMap, HashMap, HashSet};

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};

use super::file::File;
use super::files::Files;
use super::tree::Node;
use super::{Snapshot, code, paths};
use crate::parallel;

pub struct Change<'a> {
    pub base: &'a dyn Snapshot,
    /// The commit that added the failing tests. What it adds to or changes in the base's tests is frozen.
    pub red: Option<&'a dyn Snapshot>,
    pub head: &'a dyn Snapshot,
    /// Every path that differs between any two of the three, sorted.
    pub changed: &'a [String],
    /// Globs; none means anything.
    pub scope: &'a [String],
    /// What the task asks for.
    pub text: &'a str,
    /// The suite reports each test.
    pub has_test_results: bool,
}

pub struct Sides<'a> {
    pub change: &'a Change<'a>,
    pub base: Files,
    pub red: Option<Files>,
    pub head: Files,
    /// For each file of the head. Lines count from 0.
    hunks: BTreeMap<String, Vec<Hunk>>,
    /// The task's text in lower case.
    text: String,
    /// Each as a path of the head and the id of its node.
    new_functions: Vec<(String, usize)>,
}

impl<'a> Sides<'a> {
    pub fn of(change: &'a Change<'a>) -> Self {
        let [base, head] = [change.base, change.head].map(|commit| commit.parse(change.changed));
        let hunks = |file: &File| {
            let lines = InternedInput::new(base.get(&file.path).map_or("", |old| &old.text), &file.text[..]);
            (file.path.clone(), Diff::compute(Algorithm::Histogram, &lines).hunks().collect())
        };
        let (hunks, red) = (head.iter().map(hunks).collect(), change.red.map(|red| red.parse(change.changed)));
        let new_functions = find_new_functions(&base, &head);
        Self { change, base, red, head, hunks, new_functions, text: change.text.to_lowercase() }
    }

    pub fn hunks(&self, file: &File) -> &[Hunk] {
        self.hunks.get(&file.path).map_or(&[], Vec::as_slice)
    }

    pub fn is_changed(&self, file: &File, line: u32) -> bool {
        let hunks = self.hunks(file);
        hunks.get(hunks.partition_point(|hunk| hunk.after.end < line)).is_some_and(|hunk| hunk.after.start < line)
    }

    /// The first line of a node of the head that has changed, or that follows a deletion.
    pub fn changed_line(&self, file: &File, node: Node) -> u32 {
        let hunks = self.hunks(file);
        let next = hunks.get(hunks.partition_point(|hunk| hunk.after.end < node.line()));
        next.map(|hunk| (hunk.after.start + 1).max(node.line()))
            .filter(|line| node.lines().contains(line))
            .unwrap_or(node.line())
    }

    /// The first file of the product that differs in more than layout and comments.
    pub fn changed_product(&self) -> Option<&str> {
        let differs = |path: &&String| match (self.base.get(path), self.head.get(path)) {
            (Some(old), Some(new)) => !new.is_test && !old.same_product(new),
            (old, new) => old.or(new).is_some_and(|file| !file.is_test),
        };
        self.change.changed.iter().filter(|path| paths::is_product(path)).find(differs).map(String::as_str)
    }

    pub fn task_mentions<'w>(&self, words: impl IntoIterator<Item = &'w str>) -> bool {
        words.into_iter().any(|word| self.text.contains(&word.to_lowercase()))
    }

    /// What `find` finds in the head, each with its line, less what it finds as often in the base by the same key.
    /// So code that has only moved is not new.
    pub fn newly<'s, T: Send>(
        &'s self,
        find: impl Fn(&'s File) -> Vec<(String, u32, T)> + Sync,
    ) -> Vec<(&'s File, u32, T)> {
        let find_in = |files: &'s Files| {
            let in_file = |&file: &&'s File| Vec::from_iter(find(file).into_iter().map(|item| (file, item)));
            parallel::map(&Vec::from_iter(files.iter()), in_file).into_iter().flatten()
        };
        let mut known: HashMap<String, usize> = HashMap::new();
        for (_, (key, ..)) in find_in(&self.base) {
            *known.entry(key).or_default() += 1;
        }
        let mut found: Vec<_> = find_in(&self.head).collect();
        found.sort_by_key(|(file, (_, line, _))| self.is_changed(file, *line));
        let mut new = Vec::new();
        for (file, (key, line, item)) in found {
            match known.get_mut(&key) {
                Some(count) if *count > 0 => *count -= 1,
                _ => new.push((file, line, item)),
            }
        }
        new
    }

    /// The product's functions that are neither older ones, nor moved, renamed or made mostly of older statements.
    pub fn new_functions(&self) -> Vec<(&File, Node<'_>)> {
        let files = self.new_functions.iter().filter_map(|(path, id)| Some((self.head.get(path)?, *id)));
        files.map(|(file, id)| (file, file.tree.node(id))).collect()
    }
}

fn find_new_functions(base: &Files, head: &Files) -> Vec<(String, usize)> {
    let older: Vec<Node> = base.iter().flat_map(File::functions).collect();
    let names: HashSet<_> = older.iter().map(|function| qualified_name(*function)).collect();
    let statements: HashSet<&str> = older.iter().flat_map(|function| statements_in(*function)).collect();
    let is_new = |function: &Node| {
        let own: Vec<_> = statements_in(*function).collect();
        let is_copied = own.iter().filter(|code| statements.contains(*code)).count() * 2 > own.len();
        let is_callback =
            function.parent().is_some_and(|parent| parent.kind() == "pair" || parent.kind() == "keyword_argument");
        !names.contains(&qualified_name(*function)) && !is_copied && !is_callback && function.field("body").is_some()
    };
    let mut found: Vec<(&File, Node)> = Vec::new();
    for file in head.iter() {
        for function in file.functions().filter(is_new) {
            if !found.last().is_some_and(|(last, outer)| last.path == file.path && outer.holds(function)) {
                found.push((file, function));
            }
        }
    }
    found.into_iter().map(|(file, function)| (file.path.clone(), function.id)).collect()
}

fn qualified_name(function: Node<'_>) -> [&str; 2] {
    let class = function.ancestors().find(|outer| {
        outer.kind().starts_with("class") && outer.field("name").is_some() || outer.kind() == "impl_item"
    });
    let owner = class.map_or(code::last_word(function.text("receiver")), |class| {
        class.field("name").or(class.field("type")).map_or("", Node::code)
    });
    [owner, function.function_name()]
}

/// Those that are long enough to be told apart.
fn statements_in(function: Node<'_>) -> impl Iterator<Item = &str> {
    const SHORTEST: usize = 24;
    function
        .walk()
        .filter(|node| node.parent().is_some_and(Node::is_block))
        .map(Node::code)
        .filter(|code| code.len() >= SHORTEST)
}
