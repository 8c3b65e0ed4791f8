//! Whether tests, and what they rest on, still check all that they did in an earlier commit.

use std::collections::{HashMap, HashSet};

use super::code::{self, text, tokens};
use super::file::{File, Files, Test};
use super::paths;
use super::restated::restates;
use super::tree::Node;

/// Bounds the work on tests that share a name or a body.
const MAX_CANDIDATES: usize = 64;

/// A statement without the statements inside it, or one row of a table of cases.
pub struct Step<'a> {
    pub node: Node<'a>,
    pub code: String,
    pub is_row: bool,
    /// Of the statements that it is inside.
    context: u64,
}

pub fn steps<'a>(roots: &[Node<'a>]) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    let mut pending: Vec<_> = roots.iter().rev().map(|&root| (root, false, 0)).collect();
    while let Some((node, is_row, context)) = pending.pop() {
        let mut inner: Vec<(Node, bool)> = Vec::new();
        let mut past = 0;
        for holder in node.walk().filter(|_| !is_row) {
            if holder.span().start >= past && (holder.is_block() || is_table(holder)) {
                inner.extend(holder.children().map(|child| (child, !holder.is_block())));
                past = holder.span().end;
            }
        }
        let (whole, origin) = (node.code(), node.span().start);
        let (mut code, mut from) = (String::new(), 0);
        for (child, _) in &inner {
            let between = whole.get(from..child.span().start - origin).unwrap_or_default();
            code.push_str(if between == ", " { "" } else { between });
            from = child.span().end - origin;
        }
        code.push_str(whole.get(from..).unwrap_or_default());
        if node.kind() == "assert_statement" {
            code = code::split(&code, &[","])[0].to_owned();
        }
        let code = code.trim_end_matches([' ', ';']).to_owned();
        let branch = |child: Node| child.parent().map_or("", Node::role);
        pending.extend(
            inner
                .iter()
                .rev()
                .map(|&(child, row)| (child, row, code::hash([&code, branch(child)]) ^ u64::rotate_left(context, 1))),
        );
        steps.push(Step { node, code, is_row, context });
    }
    steps
}

/// Whether the node lists cases, so that one more is one more test.
fn is_table(node: Node) -> bool {
    if !matches!(node.kind(), "list" | "tuple" | "array" | "array_expression" | "literal_value") {
        return false;
    }
    let is_wrapper = |it: &Node| {
        matches!(it.kind(), "composite_literal" | "expression_list" | "reference_expression" | "as_expression")
    };
    let Some(holder) = node.ancestors().find(|it| !is_wrapper(it)) else { return false };
    let before = holder.code_before(node);
    match holder.kind() {
        "argument_list" => {
            holder.parent().is_some_and(|call| call.text("function").ends_with("parametrize"))
                && node.role().is_empty()
                && before != "("
        }
        "arguments" => holder.parent().is_some_and(|call| text!(r"\. (each|for)$").is_in(call.text("function"))),
        "member_expression" => holder.text("property") == "forEach",
        "range_clause" => true,
        _ if holder.is_loop() => node.role() != "left",
        _ => {
            text!(r"(?i)^((let|const|var|static) )?(\w*(cases|tests|table|examples|scenarios|vectors)|tcs|tt) (:|=|:=)")
                .is_in(before)
        }
    }
}

/// How much may differ.
#[derive(Clone, Copy, PartialEq)]
pub enum Latitude {
    /// Only further rows in a table of cases.
    Frozen,
    /// Also further statements that cannot affect the old ones, and other names for the same things.
    Older,
}

pub enum Fate<'a> {
    Gone,
    Changed(Test<'a>),
    Disabled(Test<'a>, String),
    Renamed(Test<'a>),
    Kept(Test<'a>),
}

/// What happened to something that tests rest on.
pub struct Disturbance<'a> {
    pub file: &'a File,
    pub line: Option<u32>,
    pub name: String,
    pub what: String,
}

pub struct Comparison<'a> {
    old: &'a Files,
    new: &'a Files,
    latitude: Latitude,
    by_name: HashMap<&'a str, Vec<Test<'a>>>,
    by_place: HashMap<(&'a str, &'a str), Vec<Test<'a>>>,
    by_shape: HashMap<u64, Vec<Test<'a>>>,
    /// Tests that did not exist under that name before, by file: an extended test may have been renamed to one.
    arrivals: HashMap<&'a str, Vec<Test<'a>>>,
    /// The path and name of each old test.
    known: HashSet<(&'a str, &'a str)>,
    /// Functions that kept their bodies under new names.
    renames: HashMap<&'a str, &'a str>,
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a Files, new: &'a Files, latitude: Latitude) -> Self {
        let renames = if latitude == Latitude::Older { renames(old, new) } else { HashMap::new() };
        let (by_name, by_place, by_shape, arrivals) = Default::default();
        let known = old.tests().map(|test| (test.file.path.as_str(), test.name())).collect();
        let mut this = Self { known, old, new, latitude, by_name, by_place, by_shape, arrivals, renames };
        for test in new.tests() {
            this.by_name.entry(test.name()).or_default().push(test);
            this.by_place.entry((&test.file.path, test.name())).or_default().push(test);
            let shape = this.shape(test.file, &test.parts());
            this.by_shape.entry(shape).or_default().push(test);
            if !this.known.contains(&(test.file.path.as_str(), test.name())) {
                this.arrivals.entry(&test.file.path).or_default().push(test);
            }
        }
        this
    }

    /// A hash that is the same for code that may be treated as the same.
    fn shape(&self, file: &File, parts: &[Node]) -> u64 {
        if self.latitude == Latitude::Frozen {
            return code::hash(parts.iter().map(|part| part.code()));
        }
        let steps = steps(parts);
        let mut locals = HashMap::new();
        let mut shape = Vec::new();
        for step in &steps {
            let declared = code::assignment(&step.code).map(|it| it.0);
            // A variable that takes an imported name hides that import, which is no mere renaming.
            if let Some(name) = declared.filter(|name| !file.outline.imports.contains_key(*name)) {
                let next = format!("${}", locals.len());
                locals.entry(name).or_insert(next);
            }
            shape.push(
                step.node.ancestors().take_while(|it| parts.iter().any(|part| part.holds(*it))).count().to_string(),
            );
            let mut previous = "";
            let mut tokens = step.code.split(' ').peekable();
            while let Some(token) = tokens.next() {
                let is_module = file.outline.imports.contains_key(token) && token.starts_with(char::is_lowercase);
                if is_module && token != "assert" && tokens.next_if(|it| matches!(*it, "." | "::")).is_some() {
                    continue;
                }
                let local = locals.get(token).filter(|_| previous != ".").map(String::as_str);
                let token = local.or(self.renames.get(token).copied()).unwrap_or(token);
                shape.push(if matches!(token, "let" | "var") { "const" } else { token }.to_owned());
                previous = token;
            }
        }
        code::hash(shape.iter().map(String::as_str))
    }

    fn extends(&self, old: &[Node], new: &[Node], file: &File) -> bool {
        let (old, new) = (steps(old), steps(new));
        let used: HashSet<&str> = old.iter().flat_map(|step| code::words(&step.code)).collect();
        let mut remaining = old.iter().peekable();
        let subverts =
            tokens!(r"skip\w*|Skip\w*|xfail|todo|should_panic|_?[eE]xit|recover|patch|setattr|mock\w*|spyOn");
        let mut addition: Option<Node> = None;
        for step in &new {
            if addition.is_some_and(|it| it.holds(step.node)) {
                continue;
            }
            if remaining.next_if(|old| old.code == step.code && old.context == step.context).is_some() {
                continue;
            }
            // What a further subtest does is its own affair.
            if text!(r#"^(await )?\w*t\d? \. (Run|test) \("#).is_in(&step.code) {
                addition = Some(step.node);
                continue;
            }
            let is_case = step.is_row || text!(r"^# \[ (case|test_case) ").is_in(&step.code);
            let harmless = if is_case || self.latitude == Latitude::Frozen {
                is_case && !tokens!(r"marks =|skip : true").is_in(&step.code)
            } else if tokens!(r"skip\w*|Skip\w*|xfail|todo|should_panic|_?[eE]xit|recover").is_in(&step.code) {
                false
            } else if remaining.peek().is_none() {
                true
            } else {
                let asserts = file.claims(step.node).next().is_some();
                let touches = match code::assignment(&step.code) {
                    Some((name, _)) => used.contains(name),
                    None => {
                        !asserts
                            && !text!(r"^(@|#|print|console|t \. (Log|Helper|Parallel)|import|from|use|def|fn)")
                                .is_in(&step.code)
                            && code::words(&step.code).any(|word| used.contains(word))
                    }
                };
                !touches && !subverts.is_in(&step.code) && !tokens!("return|continue|break").is_in(&step.code)
            };
            if !harmless {
                return false;
            }
        }
        remaining.peek().is_none()
    }

    pub fn fate(&self, test: Test<'a>) -> Fate<'a> {
        let some = |tests: Option<&Vec<Test<'a>>>| {
            tests.into_iter().flatten().copied().take(MAX_CANDIDATES).collect::<Vec<_>>()
        };
        let here = some(self.by_place.get(&(test.file.path.as_str(), test.name())));
        let parts = test.parts();
        let mut same: Vec<Test> = here.iter().copied().filter(|it| it.fingerprint() == test.fingerprint()).collect();
        if same.is_empty() {
            // A twin that was already there is not this test.
            let is_newcomer = |it: &Test| !self.known.contains(&(it.file.path.as_str(), it.name()));
            let is_heir = |it: &Test| {
                it.name() == test.name() && it.file.path == test.file.path || here.is_empty() && is_newcomer(it)
            };
            same = some(self.by_shape.get(&self.shape(test.file, &parts)));
            same.retain(is_heir);
            if same.is_empty() {
                same = here.clone();
                if here.is_empty() {
                    same = [some(self.by_name.get(test.name())), some(self.arrivals.get(test.file.path.as_str()))]
                        .concat();
                }
                // Only a longer test can be an extension, and this spares most comparisons.
                let length = |test: &Test| test.parts().iter().map(|part| part.span().len()).sum::<usize>();
                let extends = |it: &Test| {
                    (!here.is_empty() || length(it) > length(&test)) && self.extends(&parts, &it.parts(), it.file)
                };
                same.retain(|it| {
                    is_heir(it) && (extends(it) || self.latitude == Latitude::Older && restates(test, *it))
                });
            }
        }
        let obstacle = |heir: &Test| {
            let hidden = test.file.is_discovered() && !heir.file.is_discovered();
            let guard = heir.def.guards.iter().find(|guard| !test.def.guards.contains(guard));
            guard.map(|it| code::show(it)).or(hidden.then(|| "a path where the runner does not look".to_owned()))
        };
        // A parameter is a fixture, which can stand in for the code under test or patch it.
        let takes_over = |heir: &Test| {
            let is_column = |name: &str| {
                let mut lists = heir.marks().flat_map(|it| text!(r#"parametrize \( "(\S+)""#).captures(it.code()));
                lists.any(|it| it.split([',', '\x1f']).any(|it| it == name))
            };
            let is_added =
                |name: &&str| test.parameters().all(|old| old != *name) && !(is_column(name) && restates(test, *heir));
            let mut added = heir.parameters().filter(is_added);
            added.any(|name| {
                code::words(test.body().code()).any(|word| word == name)
                    || code::words(heir.body().code()).all(|word| word != name) && !matches!(name, "t" | "_")
            })
        };
        match same.iter().min_by_key(|heir| (obstacle(heir).is_some(), heir.name() != test.name())) {
            Some(&heir) => match obstacle(&heir) {
                Some(obstacle) => Fate::Disabled(heir, obstacle),
                None if takes_over(&heir) => Fate::Changed(heir),
                None if heir.name() == test.name() => Fate::Kept(heir),
                None => Fate::Renamed(heir),
            },
            None => here.first().map_or(Fate::Gone, |&heir| Fate::Changed(heir)),
        }
    }

    /// The helpers, fixtures and constants that `matters` picks and that were rewritten.
    pub fn rewritten_support(&self, matters: impl Fn(&File, Node) -> bool) -> Vec<Disturbance<'a>> {
        let mut named: HashMap<&str, Vec<(&File, Node)>> = HashMap::new();
        let mut intact = HashSet::new();
        for file in self.new.iter() {
            for (name, node) in file.support() {
                named.entry(name).or_default().push((file, node));
                intact.insert((file.path.as_str(), node.code()));
            }
        }
        let mut found = Vec::new();
        for file in self.old.iter() {
            for (name, node) in
                file.support().filter(|it| !intact.contains(&(&file.path, it.1.code())) && matters(file, it.1))
            {
                let all = || named.get(name).into_iter().flatten().copied();
                let mut heirs: Vec<_> = all().filter(|it| it.0.path == file.path).take(MAX_CANDIDATES).collect();
                if heirs.is_empty() {
                    let is_new = |path| self.old.get(path).is_none_or(|file| file.support().all(|it| it.0 != name));
                    heirs = all().take(MAX_CANDIDATES).filter(|it| is_new(&it.0.path)).collect();
                }
                let inner = |node: Node<'a>| node.field("declaration").unwrap_or(node);
                let keeps = |(home, heir): &(&File, Node<'a>)| {
                    let (old, new) = ([inner(node)], [inner(*heir)]);
                    self.shape(file, &old) == self.shape(home, &new) || self.extends(&old, &new, home)
                };
                if heirs.iter().any(keeps) {
                    continue;
                }
                // What has a name fails loudly when it is missing; a bare assertion does not.
                match heirs.first().filter(|_| !name.is_empty()) {
                    Some(&(file, heir)) => {
                        found.push(Disturbance {
                            file,
                            line: Some(heir.line()),
                            name: name.to_owned(),
                            what: "was rewritten".to_owned(),
                        });
                    }
                    None if (name.is_empty() || name.starts_with("after")) && file.claims(node).next().is_some() => {
                        found.push(Disturbance {
                            file,
                            line: None,
                            name: code::show(node.code()),
                            what: "was changed or removed".to_owned(),
                        });
                    }
                    None => {}
                }
            }
        }
        found
    }

    /// Names that unchanged tests use, and that now mean something else. Each pair is a test and its heir.
    pub fn rebindings(&self, kept: &[(Test<'a>, Test<'a>)]) -> Vec<Disturbance<'a>> {
        let mut used: HashMap<(&str, &str), (Test, Test, HashSet<&str>)> = HashMap::new();
        for &(test, heir) in kept {
            let entry = used.entry((&test.file.path, &heir.file.path)).or_insert((test, heir, HashSet::new()));
            entry.2.extend(code::words(test.body().code()));
        }
        let product: HashSet<&str> = self.old.functions().into_keys().chain(self.new.functions().into_keys()).collect();
        let helpers: HashSet<&str> = self.old.iter().flat_map(File::support).map(|it| it.0).collect();
        let fakes: HashSet<&str> =
            self.new.iter().flat_map(File::support).map(|it| it.0).filter(|it| !helpers.contains(it)).collect();
        let mut found = Vec::new();
        for (test, heir, used) in used.into_values() {
            let (old, file) = (test.file, heir.file);
            let mut report = |name: &str, line, what: &str| {
                found.push(Disturbance { file, line, name: name.to_owned(), what: what.to_owned() })
            };
            let before: HashSet<&str> = old.support().map(|it| it.1.code()).collect();
            let defined: HashSet<&str> = old.support().map(|it| it.0).collect();
            for (name, node) in file.support().filter(|it| !before.contains(it.1.code())) {
                let imported = old.outline.imports.contains_key(name) && !helpers.contains(name);
                let global = matches!(name, "expect" | "test" | "it")
                    || old.outline.open_namespace && product.contains(name) && node.field("receiver").is_none();
                if used.contains(name) && !defined.contains(name) && (imported || global) {
                    report(name, Some(node.line()), "is now defined among the tests, in place of the real one");
                }
                // A plain helper affects only the tests that call it; the rest runs for all.
                let is_ambient = name.is_empty()
                    || text!(r"(?i)^(before|set_?up|init$)").is_in(name)
                    || node.code().contains("autouse = True");
                if is_ambient && old.path == file.path {
                    if let Some(target) = patched(node.code()).find(|it| used.contains(it.as_str())) {
                        report(&target, Some(node.line()), "is now replaced by a fake before the tests run");
                    } else if text!(r"^(vi|jest) \. (mock|doMock) |\. (skip|skipTest) \(|SkipTest").is_in(node.code()) {
                        report(
                            &code::show(node.code()),
                            Some(node.line()),
                            "was added, and applies to the tests that were there",
                        );
                    }
                }
            }
            for (name, import) in file.outline.imports.iter().filter(|it| used.contains(it.0.as_str())) {
                let was = old.outline.imports.get(name);
                let aliased = was.map_or(name, |it| &it.original) != &import.original
                    && !self.renames.values().any(|it| *it == import.original);
                let moved = was.is_some_and(|it| it.source != import.source);
                let stands_in = |home: &File| {
                    home.is_test
                        && import.source.split(['/', '.', ':']).any(|part| part == paths::stem(&home.path))
                        && home
                            .support()
                            .any(|it| used.contains(it.0) && fakes.contains(it.0) && product.contains(it.0))
                };
                let is_fake = text!(r"(?i)fake|stub|mock|dummy").is_in(&import.source)
                    || moved && self.new.iter().any(stands_in)
                    || fakes.contains(name.as_str()) && !helpers.contains(name.as_str());
                let loosened = was.is_some_and(|it| {
                    it.source.contains("assert")
                        && (!import.source.contains("assert")
                            || import.source.starts_with('.')
                            || it.source.ends_with("strict") && !import.source.ends_with("strict"))
                });
                let from_tests = paths::is_test_file(&format!("{}/", import.source.replace('.', "/")))
                    && !helpers.contains(name.as_str());
                let is_fixed =
                    self.latitude == Latitude::Frozen && old.path == file.path && !import.source.contains("assert");
                let swapped = aliased && name != "assert" && (was.is_some() || old.outline.open_namespace);
                if swapped || moved && (is_fixed || is_fake || loosened || from_tests) {
                    report(name, None, &format!("now comes from `{}` in `{}`", import.original, import.source));
                }
            }
        }
        found
    }
}

/// The names that the code replaces with something else.
pub fn patched(code: &str) -> impl Iterator<Item = String> {
    let patch = tokens!(
        r#"(?:patch|setattr) \( "(?:\S*\.)?(\w+)"|(?:patch \. object|setattr) \( [\w .]+ , "(\w+)""#,
        r#"|(?:method|stub|replace|replaceProperty) \( [\w .]+ , "(\w+)" (?:,|\) \. (?:returns|callsFake|resolves))"#,
        r#"|spyOn \( [\w .]+ , "(\w+)" \) \. mock(?:Return|Impl|Resolved)\w*"#,
        r#"|\w+ \. (\w+) = (?:lambda|function|async|(?:\( [\w ,]*\)|\w+) =>|(?:mock \. )?\w*Mock"#,
        r#"|(?:vi|jest|mock) \. fn)"#
    );
    patch.captures(code).map(str::to_owned)
}

fn renames<'a>(old: &'a Files, new: &'a Files) -> HashMap<&'a str, &'a str> {
    let named = |files: &'a Files| {
        let nodes = files.iter().flat_map(|file| file.production().chain(file.support().map(|it| it.1)));
        nodes.filter_map(|node| Some((node.field("name")?.code(), node.field("body")?.code()))).collect::<Vec<_>>()
    };
    let (before, after) = (named(old), named(new));
    let names = |items: &[(&'a str, &str)]| items.iter().map(|it| it.0).collect::<HashSet<_>>();
    let (old_names, new_names) = (names(&before), names(&after));
    let arrived: HashMap<&str, &str> =
        after.iter().filter(|it| !old_names.contains(it.0)).map(|it| (it.1, it.0)).collect();
    before.iter().filter(|it| !new_names.contains(it.0)).filter_map(|it| Some((it.0, *arrived.get(it.1)?))).collect()
}
