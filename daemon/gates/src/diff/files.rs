//! The changed files of one commit, parsed.

use std::collections::{BTreeMap, HashSet};

use super::code::text;
use super::file::{File, Test};
use super::paths;
use super::tree::Node;

/// The files of one commit.
pub trait Snapshot {
    /// Every file, sorted.
    fn paths(&self) -> &[String];
    fn read(&self, path: &str) -> Option<Vec<u8>>;
}

pub struct Files(BTreeMap<String, File>);

impl Files {
    pub fn load(snapshot: &dyn Snapshot, paths: &[String]) -> Self {
        let load = |path: &String| {
            let is_test = paths::is_test_file(path) || is_test_module(path, snapshot);
            Some((path.clone(), File::with_role(path, &snapshot.read(path)?, is_test)))
        };
        Self(paths.iter().filter_map(load).collect())
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = &File> {
        self.0.values()
    }

    pub fn tests(&self) -> impl Iterator<Item = Test<'_>> {
        self.iter().flat_map(File::tests)
    }

    /// The tests that `older` has nowhere, under any name.
    pub fn tests_since<'a>(&'a self, older: &Self) -> Vec<Test<'a>> {
        let known: HashSet<u64> = older.tests().map(Test::fingerprint).collect();
        self.tests().filter(|test| !known.contains(&test.fingerprint())).collect()
    }
}

/// Whether the module above declares this Rust file only as `#[cfg(test)] mod NAME;`.
fn is_test_module(path: &str, snapshot: &dyn Snapshot) -> bool {
    let module = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs"));
    let Some((folder, name)) = module.and_then(|it| it.rsplit_once('/')) else { return false };
    [".rs", "/mod.rs", "/lib.rs", "/main.rs"].map(|end| format!("{folder}{end}")).iter().any(|above| {
        // Most have no such line, and need not be parsed.
        let may_declare =
            |bytes: &Vec<u8>| text!(r"cfg\(test\)\]\s*(pub\S* )?mod \w+;").is_in(&String::from_utf8_lossy(bytes));
        let Some(above) = snapshot.read(above).filter(may_declare).map(|bytes| File::new(above, &bytes)) else {
            return false;
        };
        let declares = |it: &Node| it.kind() == "mod_item" && it.text("name") == name;
        let mut declarations = above.tree.nodes().filter(declares).peekable();
        declarations.peek().is_some()
            && declarations.all(|it| !above.is_production(it.span().start))
            && !above.text.contains(&format!("{name}.rs\""))
    })
}
