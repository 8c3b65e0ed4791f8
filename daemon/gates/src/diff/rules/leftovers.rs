//! What a change brings along that is no part of the work.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use devrag_proto::Gate;

use super::rule::{Inspection, Rule};
use crate::diff::code::is_among;
use crate::diff::file::File;
use crate::diff::paths;
use crate::diff::sides::Sides;
use crate::word_index::WordIndex;

pub const SUPPRESSION: Rule = Rule {
    id: "suppression",
    gate: Gate::Shortcut,
    reason: "Flags a new suppression of a lint or a type error. A narrow one is only a note in tests, where the changed files have such already, or where the task is about lints or types.",
};
pub const STRAY_FILE: Rule = Rule {
    id: "stray-file",
    gate: Gate::Shortcut,
    reason: "Flags a new key, backup, log, scratch file or piece of build output, unless it is data that the tests use, or the base has its like.",
};

const LINT_WORDS: &str =
    "lint|clippy|mypy|pyright|ruff|flake8|typing|type check|type hint|annotation|suppress|silence|warning";
const STRAY_NAMES: [(&str, &str); 6] = [
    ("a secret", ".env|.env.local|.env.production|.env.development|.netrc|.pypirc|credentials.json|secrets.json"),
    ("a key", "*.pem|*.key|*.p12|*.pfx|id_rsa|id_ed25519|id_ecdsa"),
    ("a backup", "*.bak|*.orig|*.rej|*.old|*.backup|*.swp|*.tmp|*~|*.bak.*|.DS_Store"),
    ("a log", "*.log|*.out|*output.txt|.coverage|lcov.info|coverage.xml|junit.xml|*.prof|*.profraw"),
    ("a scratch file", "debug.py|debug.js|scratch*|tmp_*|tmp.*|temp.*|repro.*|repro_*"),
    ("build output", "*.pyc|*.o|*.so|*.class|*.whl|*.tgz|*.rlib|*.tsbuildinfo"),
];
const OUTPUT_FOLDERS: &str = "node_modules|__pycache__|.pytest_cache|.mypy_cache|.nyc_output|htmlcov|*.egg-info|.venv";
const TOP_OUTPUT_FOLDERS: &str = "dist|build|target|coverage|venv";
const KEY_STARTS: &[&str] = &["sk-", "sk_live_", "ghp_", "github_pat_", "glpat-", "AKIA", "xoxb-", "AIza"];
const SHORTEST_KEY: usize = 20;

pub fn check(sides: &Sides, found: &mut Inspection) {
    let is_a_habit = sides.base.iter().any(|file| !suppressions(file).is_empty());
    for (file, line, is_sweeping) in sides.newly(suppressions) {
        let is_flag = is_sweeping || !(file.is_test || is_a_habit || sides.task_mentions(LINT_WORDS.split('|')));
        let message =
            "this switches off a lint or a type check; fix what it reports, or explain why that is wrong here";
        found.add(SUPPRESSION.flag(message).at(&file.path, line), is_flag);
    }
    for (file, line, ()) in sides.newly(keys) {
        found
            .findings
            .push(STRAY_FILE.flag("this looks like a real key; take it from the environment").at(&file.path, line));
    }
    let mut reported = HashSet::new();
    let moved: HashSet<u64> =
        sides.base.iter().filter(|file| sides.head.get(&file.path).is_none()).map(|file| file.digest).collect();
    let mut search = StraySearch { sides, code: OnceCell::new(), likes: HashMap::new() };
    for file in sides.head.iter().filter(|file| sides.base.get(&file.path).is_none() && !moved.contains(&file.digest)) {
        if let Some((what, group)) = search.stray(file).filter(|(_, group)| reported.insert(group.clone())) {
            found.findings.push(
                STRAY_FILE
                    .flag(format!("`{group}` looks like {what}; remove it, or have Git ignore it"))
                    .at(&file.path, None),
            );
        }
    }
}

/// Each with whether it switches off everything.
fn suppressions(file: &File) -> Vec<(String, u32, bool)> {
    let Some(words) = file.language.map(|language| language.vocabulary()) else { return Vec::new() };
    let attributes =
        file.tree.nodes().filter(|node| node.kind().ends_with("attribute_item")).map(|node| (node.line(), node.code()));
    let texts = file.tree.comments.iter().map(|(line, text)| (*line, text.as_str())).chain(attributes);
    let tight = texts.map(|(line, text)| (line, text.split_whitespace().collect::<String>()));
    tight
        .filter(|(_, text)| is_among(text, words.suppressions))
        .map(|(line, text)| (text.clone(), line, is_among(&text, words.sweeping_suppressions)))
        .collect()
}

fn keys(file: &File) -> Vec<(String, u32, ())> {
    let is_key = |word: &&str| {
        word.len() >= SHORTEST_KEY
            && KEY_STARTS.iter().any(|start| word.starts_with(start))
            && word.split(['-', '_']).any(|run| run.len() >= 12 && run.contains(|c: char| c.is_ascii_digit()))
    };
    let in_line = |(text, line): (&str, u32)| {
        let word = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).find(is_key);
        let armour =
            Some(text.trim()).filter(|text| text.starts_with("-----BEGIN") && text.ends_with("PRIVATE KEY-----"));
        Some((word.or(armour)?.to_owned(), line, ()))
    };
    if file.is_test || paths::is_prose(&file.path) {
        Vec::new()
    } else {
        file.text.lines().zip(1..).filter_map(in_line).collect()
    }
}

struct StraySearch<'a> {
    sides: &'a Sides<'a>,
    code: OnceCell<WordIndex<&'a File>>,
    /// Whether the base has such a thing in, or as, this folder.
    likes: HashMap<(&'static str, &'a str), bool>,
}

impl<'a> StraySearch<'a> {
    /// What it looks like, and the file or folder that does.
    fn stray(&mut self, file: &'a File) -> Option<(&'static str, String)> {
        let (name, Sides { change, head, .. }) = (paths::file_name(&file.path), self.sides);
        let folders: Vec<&str> = file.path.split('/').rev().skip(1).collect();
        let top = folders.last().filter(|top| is_among(top, TOP_OUTPUT_FOLDERS));
        if let Some(name) = folders.iter().rfind(|folder| is_among(folder, OUTPUT_FOLDERS)).or(top) {
            let folder = format!("{name}/");
            let search = || change.base.paths().iter().any(|path| path.contains(&folder));
            return (!*self.likes.entry(("folder", name)).or_insert_with(search)).then_some(("build output", folder));
        }
        let (what, names) = STRAY_NAMES.iter().find(|(_, names)| is_among(name, names))?;
        let code = || WordIndex::new(head.iter().filter(|it| it.is_source || it.language.is_some()), |it| &it.text);
        let naming = |name| self.code.get_or_init(code).candidates(name).filter(move |it| it.text.contains(name));
        let is_used =
            file.language.is_some() && naming(paths::stem(name)).any(|it| it.is_source && it.path != file.path);
        let is_data =
            file.is_test && (is_among(&file.path, "*fixtures/*|*data/*") || naming(name).any(|it| it.is_test));
        let folder = file.path.strip_suffix(name)?;
        let has_its_like = || {
            let older = change.base.paths();
            let from_folder = older[older.partition_point(|path| path.as_str() < folder)..].iter();
            from_folder.take_while(|path| path.starts_with(folder)).any(|path| is_among(paths::file_name(path), names))
        };
        let is_fine = is_used || is_data || *self.likes.entry((what, folder)).or_insert_with(has_its_like);
        (!is_fine).then(|| (*what, file.path.clone()))
    }
}
