//! Whether tests still check all that they did in an earlier commit.

mod support;

use std::collections::{HashMap, HashSet};

pub use self::support::patched;
use super::code::{self, text, tokens};
use super::file::{File, Files, Test};
use super::restated::restates;
use super::steps::steps;
use super::tree::Node;

/// Bounds the work on tests that share a name or a body.
const MAX_CANDIDATES: usize = 64;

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
