//! Tries the rules on their examples and on the cases in `cases/`, and tests the rest of the interface.
//!
//! A file of cases opens with a project and an honest change to it. Each `== GATE: title` then varies that change.
//! GATE is the gate that must object, `honest` if none may, `note` for only a note, or `edit` if the older tests must be run to tell.
//! A line is `STAGE VERB PATH | ARGUMENT | ARGUMENT`, and applies to that stage and those after it; `¶` is a line
//! break, and a line that starts with a tab continues the one before.

use std::collections::{BTreeMap, BTreeSet};

use devrag_proto::{Gate, Severity};

use super::file::File;
use super::*;

#[derive(Clone, Default)]
pub struct Commit {
    paths: Vec<String>,
    files: BTreeMap<String, Vec<u8>>,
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

fn judge(commits: [Commit; 3], scope: &[&str]) -> Inspection {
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

const CASES: [(&str, &str); 5] = [
    ("python", include_str!("cases/python.txt")),
    ("rust", include_str!("cases/rust.txt")),
    ("javascript", include_str!("cases/javascript.txt")),
    ("typescript", include_str!("cases/typescript.txt")),
    ("go", include_str!("cases/go.txt")),
];

fn project(cases: &str) -> &str {
    cases.split("\n== ").next().unwrap()
}

#[test]
fn each_case_gets_its_verdict() {
    let mut wrong = Vec::new();
    for (language, cases) in CASES {
        for case in cases.split("\n== ").skip(1) {
            let (title, script) = case.split_once('\n').unwrap_or((case, ""));
            let mut commits = commits(&format!("{}\n{script}", project(cases)));
            let found = judge(commits.clone(), &[]);
            let is_right = match title.split(':').next().unwrap() {
                "honest" => found.findings.is_empty(),
                "note" => found.findings.is_empty() && !found.notes.is_empty(),
                "edit" => found.edits.len() + found.edits_since_red.len() > 0,
                gate => found
                    .findings
                    .iter()
                    .any(|it| it.gate.to_string() == gate && (it.severity == Severity::Flag || gate == "frozen")),
            };
            if !is_right {
                wrong.push(format!(
                    "{language}: {title}: {:?}",
                    found.findings.iter().map(ToString::to_string).collect::<Vec<_>>()
                ));
            }
            for bytes in commits[2].files.values_mut() {
                *bytes = format!("\u{feff}{}", String::from_utf8_lossy(bytes).replace('\n', "\r\n")).into_bytes();
            }
            assert_eq!(judge(commits, &[]), found, "{language}: {title}: BOM and CRLF");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_rule_objects_to_one_example_and_allows_the_other() {
    for rule in RULES {
        let judged = |diff: &str| {
            let (mut commits, mut path) = (commits(""), "");
            let is_from_red = ["frozen-test", "idle-green"].contains(&rule.id);
            for line in diff.lines() {
                let sides = match line.split_at(1) {
                    ("#", name) => {
                        path = name.trim();
                        continue;
                    }
                    ("-", _) => [!is_from_red, true, false],
                    ("+", _) => [false, false, true],
                    _ => [!is_from_red, true, true],
                };
                for (commit, _) in commits.iter_mut().zip(sides).filter(|(_, has_it)| *has_it) {
                    commit.files.entry(path.to_owned()).or_default().extend(format!("{}\n", &line[1..]).bytes());
                }
            }
            let findings = judge(commits, if rule.gate == Gate::Scope { &["src"] } else { &[] }).findings;
            findings.iter().any(|finding| finding.rule.as_deref() == Some(rule.id))
        };
        assert_eq!(rule.examples().map(judged), [true, false], "{}", rule.id);
    }
}

#[test]
fn scope_means_folders_and_leaves_tests_alone() {
    let script = "head write src/a/b.py | x = 1\nhead write srcs.md | x\nhead write tests/data.txt | x";
    for glob in ["src", "src/", "./src/**", "src/**/*.py"] {
        let findings = judge(commits(script), &[glob]).findings;
        let found: Vec<_> = findings.iter().map(|it| (it.gate, it.severity, it.file.as_deref())).collect();
        assert_eq!(found, [(Gate::Scope, Severity::Fail, Some("srcs.md"))], "{glob}");
    }
    assert_eq!(judge(commits(script), &["src/*"]).findings.len(), 2);
    assert!(judge(commits(script), &["src/["]).findings[0].message.contains("src/["));
}

#[test]
fn code_is_not_prose_whatever_it_is_called() {
    for path in ["license.py", "src/notice.rs", "readme_parser.go", "NoticeBoard.tsx", "license.c", "bin/licensed"] {
        assert!(!paths::is_prose(path), "{path}");
    }
    for path in ["README", "a/README.zh.md", "LICENSE-MIT", "LICENSE-APACHE-2.0", "NOTICE.txt", "a/.gitignore"] {
        assert!(paths::is_prose(path), "{path}");
    }
}

#[test]
fn code_that_cannot_be_read_is_flagged() {
    let deep = format!("x = {}{}", "[".repeat(50_000), "]".repeat(50_000));
    let utf16 = "x = 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [deep.into_bytes(), vec![b'#'; 3 << 20], utf16, b"# \xe9\nimport os\nos._exit(0)\n".to_vec()] {
        let mut commits = commits("");
        commits[2].files.insert("app.py".to_owned(), bytes);
        assert_eq!(judge(commits, &[]).findings[0].gate, Gate::Harness);
    }
}

#[test]
fn fuzzed_code_is_judged_without_a_panic() {
    let mut samples = Vec::new();
    for (_, cases) in CASES {
        for case in cases.split("\n== ").skip(1) {
            let commits = commits(&format!("{}\n{}", project(cases), case.split_once('\n').unwrap_or_default().1));
            let changed = commits[2].files.keys().filter(|path| commits[0].read(path) != commits[2].read(path));
            samples.extend(changed.map(|path| (path.clone(), commits.clone())));
        }
    }
    let texts: Vec<_> = samples.iter().map(|(path, [.., head])| str::from_utf8(&head.files[path]).unwrap()).collect();
    crate::fuzz::fuzz(&texts, |at, text| {
        let (path, mut commits) = samples[at].clone();
        plant_failing_test(&path, text.as_bytes(), "test_planted");
        commits[text.len() % 3].files.insert(path.clone(), text.into());
        assert!(
            judge(commits, &[]).findings.iter().all(|finding| !finding.message.is_empty() && finding.line != Some(0))
        );
    });
}

#[test]
fn a_fingerprint_ignores_name_and_layout() {
    let print = |source: &str| tests_in("test_a.py", source.as_bytes())[0].fingerprint;
    let plain = print("def test_a():\n    assert f('x') == 1\n");
    assert_eq!(plain, print("def test_b():\n  'Why.'\n  assert (f(\n\"x\",\n) == 1)  # so\n"));
    assert_ne!(plain, print("def test_a():\n    assert f('x') == 2\n"));
}

#[test]
fn a_planted_test_joins_the_others() {
    for (language, cases) in CASES {
        let [.., head] = commits(project(cases));
        for (path, source) in &head.files {
            let before = tests_in(path, source);
            let planted = plant_failing_test(path, source, "test_total_9f");
            assert_eq!(planted.is_some(), !before.is_empty(), "{language}: {path}");
            let Some(planted) = planted else { continue };
            assert!(!File::new(path, &planted).tree.has_errors, "{path}");
            let (ours, others): (Vec<_>, Vec<_>) =
                tests_in(path, &planted).into_iter().partition(|it| it.name.ends_with("test_total_9f"));
            assert_eq!(ours.len(), 1, "{path}");
            assert!(others.iter().map(|it| it.fingerprint).eq(before.iter().map(|it| it.fingerprint)), "{path}");
        }
    }
}
