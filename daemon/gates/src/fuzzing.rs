//! What holds for any report, source file or glob.

use std::path::Path;
use std::sync::LazyLock;

use crate::PathGlobs;
use crate::diff::cases::{CASES, Commit, commits, judge, project};
use crate::diff::{Snapshot, plant_failing_test};
use crate::fuzz::{Parser, owned};
use crate::report::{Cases, numbered, read_go, read_junit, read_libtest};

pub const PARSERS: &[Parser] = &[
    ("junit", || owned(&[JUNIT]), junit),
    ("libtest", || owned(&[LIBTEST]), |text| read_libtest(text).iter().for_each(assert_sound)),
    ("go", || owned(&[GO]), |text| read_go(text).iter().for_each(assert_sound)),
    ("rules", sources, rules),
    ("globs", || owned(&["src/**/*.{rs,py}", "./a/[b-d]?.txt", "docs/", "src/lib.rs"]), glob),
];

pub(crate) const GO: &str = r#"{"Action":"pass","Package":"m/a","Test":"TestOne/sub"}
    {"Action":"run","Package":"m/a","Test":"TestExits"}
    {"Action":"fail","Package":"m/a"}
    b/b.go:3: undefined: x
    {"Action":"fail","Package":"m/b"}
    {"Action":"skip","Package":"m/none"}"#;

pub(crate) const JUNIT: &str = r#"<?xml version="1.0"?><testsuites><testsuite name="all">
    <testcase classname="" name="tests.test_b"><error message="collection failure">No module</error></testcase>
    <testcase classname="tests.a" name="test_p[1]"><failure message="no">1 &lt; 0</failure><system-out>x</system-out></testcase>
    <testcase classname="tests.a" name="test_x"><skipped type="pytest.xfail"/></testcase></testsuite>
    <testsuite name="group"><testcase classname="test" name="a &amp; b"/><testcase classname="test" name="a &amp; b"/></testsuite>
    <testcase classname="lib" name="tests::again"><flakyFailure/></testcase></testsuites>"#;

pub(crate) const LIBTEST: &str = "     Running unittests src/lib.rs (target/debug/deps/calc-0f3a)\n\nrunning 4 tests\n\
    test a::panics - should panic ... ok\ntest a::slow ... ignored, slow\ntest noisy ... hello\nok\ntest bad ... FAILED\n\n\
    failures:\n\n---- bad stdout ----\ntest forged ... ok\n\nfailures:\n    bad\n\ntest result: FAILED. 2 passed; 1 failed; 1 ignored\n\
    \x20  Doc-tests calc\n\nrunning 1 test\ntest src/lib.rs - add (line 3) ... ok\n\ntest result: ok. 1 passed\n";

/// Each file that a case changes, with the commits of that case.
static CHANGED: LazyLock<Vec<(String, [Commit; 3])>> = LazyLock::new(|| {
    let mut found = Vec::new();
    for (_, cases) in CASES {
        for case in cases.split("\n== ").skip(1) {
            let commits = commits(&format!("{}\n{}", project(cases), case.split_once('\n').unwrap_or_default().1));
            let changed = commits[2].files.keys().filter(|path| commits[0].read(path) != commits[2].read(path));
            found.extend(changed.map(|path| (path.clone(), commits.clone())));
        }
    }
    found
});

fn assert_sound(cases: &Cases) {
    assert!(cases.values().all(|case| case.failed() || case.detail.is_empty()), "only a failure has details");
}

fn junit(xml: &str) {
    let Ok(found) = read_junit(xml, Path::new("/w")) else { return };
    let (count, cases) = (found.len(), numbered(found));
    assert_eq!(cases.len(), count, "no test hides another");
    assert_sound(&cases);
}

fn sources() -> Vec<String> {
    let numbered = CHANGED.iter().enumerate();
    numbered.map(|(at, (path, [.., head]))| format!("{at}\n{}", String::from_utf8_lossy(&head.files[path]))).collect()
}

/// The first line says which of the changed files the rest replaces.
fn rules(input: &str) {
    let Some((at, text)) = input.split_once('\n') else { return };
    let (path, mut commits) = CHANGED[at.parse().unwrap_or(0) % CHANGED.len()].clone();
    plant_failing_test(&path, text.as_bytes(), "test_planted");
    commits[text.len() % 3].files.insert(path, text.into());
    for finding in judge(commits, &[]).findings {
        assert!(!finding.message.is_empty() && finding.line != Some(0));
    }
}

/// A plain path matches itself and what is below it.
fn glob(text: &str) {
    let Ok(globs) = PathGlobs::new(&[text.to_owned()]) else { return };
    let matches = globs.matches(text) && globs.matches(&format!("{text}/a"));
    let is_plain = text.split('/').all(|name| !["", "."].contains(&name)) && !text.contains(|c| "*?[]{}\\".contains(c));
    assert!(matches || !is_plain);
}

#[test]
fn the_properties_hold_for_fuzzed_samples() {
    crate::fuzz::fuzz_each(PARSERS);
}
