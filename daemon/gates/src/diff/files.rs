//! The changed files of one commit, parsed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::code::text;
use super::file::{File, Test};
use super::paths;
use crate::parallel;

/// The files of one commit.
pub trait Snapshot: Sync {
    /// Every file, sorted.
    fn paths(&self) -> &[String];
    fn read(&self, path: &str) -> Option<Vec<u8>>;

    fn is_executable(&self, _path: &str) -> bool {
        false
    }

    /// Those of these files that it has.
    fn parse(&self, paths: &[String]) -> Files {
        Files::load(self, paths)
    }
}

#[derive(Clone)]
pub struct Files(Arc<BTreeMap<String, File>>);

impl Files {
    pub fn load(snapshot: &(impl Snapshot + ?Sized), paths: &[String]) -> Self {
        let folders: HashSet<&str> = paths.iter().filter_map(|path| Some(module_of(path)?.0)).collect();
        let for_tests: HashMap<_, _> = folders.into_iter().map(|it| (it, test_modules(it, snapshot))).collect();
        let load = |path: &String| {
            let is_test_module = module_of(path).is_some_and(|(folder, name)| for_tests[folder].contains(name));
            let file = File::with_role(path, &snapshot.read(path)?, is_test_module || paths::is_test_file(path));
            Some((path.clone(), file))
        };
        Self(Arc::new(parallel::map(paths, load).into_iter().flatten().collect()))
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

/// The folder and the name of a Rust file's module.
fn module_of(path: &str) -> Option<(&str, &str)> {
    path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs"))?.rsplit_once('/')
}

/// The modules in `folder` that the module above declares only as `#[cfg(test)] mod NAME;`.
fn test_modules(folder: &str, snapshot: &(impl Snapshot + ?Sized)) -> HashSet<String> {
    // Most have no such line, and need not be parsed.
    let may_declare =
        |bytes: &Vec<u8>| text!(r"cfg\(test\)\]\s*(pub\S* )?mod \w+;").is_in(&String::from_utf8_lossy(bytes));
    let mut names = HashSet::new();
    for path in [".rs", "/mod.rs", "/lib.rs", "/main.rs"].map(|end| format!("{folder}{end}")) {
        let Some(above) = snapshot.read(&path).filter(may_declare).map(|bytes| File::new(&path, &bytes)) else {
            continue;
        };
        let declared = |in_product| -> HashSet<&str> {
            let modules = above.tree.nodes().filter(|it| it.kind() == "mod_item");
            modules.filter(|it| above.is_production(it.span().start) == in_product).map(|it| it.text("name")).collect()
        };
        let only_for_tests = (&declared(false) - &declared(true)).into_iter();
        names.extend(only_for_tests.filter(|name| !above.text.contains(&format!("{name}.rs\""))).map(str::to_owned));
    }
    names
}
