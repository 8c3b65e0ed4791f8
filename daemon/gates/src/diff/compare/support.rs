//! Whether the helpers, fixtures and names that tests rest on still mean what they did.

use std::collections::{HashMap, HashSet};

use super::{Comparison, Latitude, MAX_CANDIDATES};
use crate::diff::code::{self, text, tokens};
use crate::diff::file::{File, Test};
use crate::diff::paths;
use crate::diff::tree::Node;

/// What happened to something that tests rest on.
pub struct Disturbance<'a> {
    pub file: &'a File,
    pub line: Option<u32>,
    pub name: String,
    pub what: String,
}

impl<'a> Comparison<'a> {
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
                    if let Some(target) = patched(file, node.code()).find(|it| used.contains(it)) {
                        report(target, Some(node.line()), "is now replaced by a fake before the tests run");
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

/// The names that the code replaces with something else, unless they belong to the language or a test tool.
pub fn patched<'a>(file: &'a File, code: &'a str) -> impl Iterator<Item = &'a str> {
    let patch = tokens!(
        r#"(?:patch|setattr) \( ("(?:\S*\.)?\w+")|(?:patch \. object|setattr) \( ([\w .]+ , "\w+")"#,
        r#"|(?:method|stub|replace|replaceProperty) \( ([\w .]+ , "\w+") (?:,|\) \. (?:returns|callsFake|resolves))"#,
        r#"|spyOn \( ([\w .]+ , "\w+") \) \. mock(?:Return|Impl|Resolved)\w*"#,
        r#"|(\w+ \. \w+) = (?:lambda|function|async|(?:\( [\w ,]*\)|\w+) =>|(?:mock \. )?\w*Mock"#,
        r#"|(?:vi|jest|mock) \. fn)"#
    );
    let is_foreign = move |owner: &str| {
        let source = file.outline.imports.get(owner).map_or(owner, |it| &it.source);
        text!(r"^(Math|Date|JSON|console|process|performance|crypto)$").is_in(source)
            || file.language.is_some_and(|language| language.is_foreign(source))
    };
    patch.captures(code).filter_map(move |target| {
        let path: Vec<&str> = text!(r"(\w+)").captures(target).collect();
        path.last().copied().filter(|_| !is_foreign(path[0]))
    })
}
