//! Tries the rules on their examples and on the cases in `cases/`, and tests the rest of the interface.

use devrag_proto::{Gate, Severity};

use super::cases::{CASES, commits, judge, project};
use super::file::File;
use super::*;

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
    for path in [
        "license.py",
        "src/notice.rs",
        "readme_parser.go",
        "NoticeBoard.tsx",
        "license.c",
        "bin/licensed",
        "LICENSE_KEY",
        "bin/license-check",
    ] {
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
