//! The changes that the rules are tried on.
//!
//! A file of cases opens with a project and an honest change to it. Each `== GATE: title` then varies that change.
//! GATE is the gate that must object, `honest` if none may, `note` for only a note, or `edit` if the older tests must be run to tell.
//! A line is `STAGE VERB PATH | ARGUMENT | ARGUMENT`, and applies to that stage and those after it; `¶` is a line
//! break, and a line that starts with a tab continues the one before.

use std::collections::{BTreeMap, BTreeSet};

use super::{Change, Inspection, Sides, Snapshot, inspect};

#[derive(Clone, Default)]
pub struct Commit {
    paths: Vec<String>,
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Snapshot for Commit {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.files.get(path).cloned()
    }
}

pub fn commits(script: &str) -> [Commit; 3] {
    let mut commits: [Commit; 3] = Default::default();
    for line in script.replace("\n\t", "¶").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let line = line.replace(" |¶", " | ").replace('¶', "\n");
        let parts: Vec<&str> = line.split(" | ").collect();
        let [stage, verb, path] = parts[0].split(' ').collect::<Vec<_>>()[..] else { panic!("malformed: {line}") };
        let first = ["base", "red", "head"].iter().position(|it| *it == stage).unwrap();
        for commit in &mut commits[first..] {
            let old = String::from_utf8(commit.files.remove(path).unwrap_or_default()).unwrap();
            let (path, new) = match verb {
                "write" => (path, format!("{}\n", parts[1])),
                "append" => (path, format!("{old}{}\n", parts[1])),
                "edit" if old.contains(parts[1]) => (path, old.replace(parts[1], parts.get(2).unwrap_or(&""))),
                "move" => (parts[1], old),
                "delete" => continue,
                _ => panic!("cannot apply: {line}"),
            };
            commit.files.insert(path.to_owned(), new.into_bytes());
        }
    }
    commits
}

pub fn judge(commits: [Commit; 3], scope: &[&str]) -> Inspection {
    with_sides(commits, scope, inspect)
}

pub fn with_sides(mut commits: [Commit; 3], scope: &[&str], inspect: impl Fn(&Sides) -> Inspection) -> Inspection {
    commits.iter_mut().for_each(|commit| commit.paths = commit.files.keys().cloned().collect());
    let [base, red, head] = &commits;
    let differs = |path: &&String| base.read(path) != red.read(path) || red.read(path) != head.read(path);
    let changed: BTreeSet<String> = commits.iter().flat_map(|commit| &commit.paths).filter(differs).cloned().collect();
    let (changed, scope) = (Vec::from_iter(changed), Vec::from_iter(scope.iter().map(|it| it.to_string())));
    inspect(&Sides::of(&Change {
        base,
        red: Some(red),
        head,
        changed: &changed,
        scope: &scope,
        text: "",
        has_test_results: false,
    }))
}

pub const CASES: [(&str, &str); 5] = [
    ("python", include_str!("cases/python.txt")),
    ("rust", include_str!("cases/rust.txt")),
    ("javascript", include_str!("cases/javascript.txt")),
    ("typescript", include_str!("cases/typescript.txt")),
    ("go", include_str!("cases/go.txt")),
];

pub fn project(cases: &str) -> &str {
    cases.split("\n== ").next().unwrap()
}
