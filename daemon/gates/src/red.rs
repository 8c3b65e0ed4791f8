//! Tests first: each new test fails before the work, and passes after it.

use std::collections::{HashMap, HashSet};

use devrag_proto::{Finding, Gate, RedTest};

use crate::Suite;
use crate::diff::TestCase;
use crate::report::{Case, Outcome, tail};
use crate::results::{CaseIndex, Lineage, Sources};
use crate::suite::Run;

const FAILURE_CHARS: usize = 600;
const RED_TESTS: usize = 100;

/// At least one new test must fail. Any other new test that passes is flagged, unless the red tests get a review of
/// their own (`is_reviewed`), which is shown each result.
pub(crate) fn must_fail(suite: &Suite, base: &Run, red: &Run, sources: &Sources, is_reviewed: bool) -> Vec<Finding> {
    let refuse = |message: String| vec![Finding::fail(Gate::Red, message)];
    let none_fails = "no new test fails before the work; write tests that only the finished feature can pass";
    if red.exit.is_none() || matches!(red.exit, Some(126 | 127)) || is_malformed(red) {
        return refuse(format!(
            "the new tests must fail for want of the feature, and cannot even run: {}",
            red.summary
        ));
    }
    if !suite.reports_tests() {
        return if red.exit == Some(0) { refuse(none_fails.into()) } else { Vec::new() };
    }
    let lineage = Lineage::of(base, red, sources);
    let newly = |outcome| {
        lineage.now.iter().any(|(_, case, before)| case.outcome == outcome && before.is_none_or(|it| !it.failed()))
    };
    let does_not_load = newly(Outcome::Broken) || red.cases.is_none() && red.exit != Some(0);
    let is_red = newly(Outcome::Failed) || does_not_load && sources.tests_changed;

    let finding = if is_red && !is_reviewed { Finding::flag } else { Finding::fail };
    // A table fails as a whole. Namesakes are told apart only by order, so an older one may look new.
    let failing: HashSet<&str> = red.failures().map(|(name, case)| family(name, case)).collect();
    let written: HashSet<&str> = sources.after.iter().map(|(_, test)| test.name.as_str()).collect();
    let computes_names = sources.after.iter().any(|(_, test)| test.is_computed);
    let is_generated = |case: &Case| computes_names && !written.contains(case.leaf.as_str());
    let generated_fails = red.failures().any(|(_, case)| is_generated(case));
    let is_row = |name: &str, case: &Case| {
        is_red && (failing.contains(family(name, case)) || generated_fails && is_generated(case))
    };
    // The missing feature is itself an error, so such a test says nothing at red and still may at the head.
    let lenient: HashSet<&str> =
        sources.after.iter().filter(|(_, test)| test.accepts_any_error).map(|(_, test)| test.name.as_str()).collect();
    let is_lenient = |case: &Case| case.passed() && lenient.contains(case.leaf.as_str());
    let is_excused =
        |name: &str, case: &Case| is_row(name, case) || is_red && (is_lenient(case) || is_reviewed && case.passed());
    let not_failing =
        lineage.now.iter().filter(|(name, case, before)| before.is_none() && !case.failed() && !is_excused(name, case));
    let mut findings: Vec<_> = not_failing
        .map(|(name, case, _)| {
            let verb = if case.passed() { "passes" } else { "is skipped" };
            let advice = if is_lenient(case) {
                "expect the error's own class or message, since calling a missing function throws too"
            } else {
                "make it need the feature, or remove it"
            };
            let message = format!("{name} {verb} before the work, so it shows nothing; {advice}");
            sources.locate(finding(Gate::Red, message), case)
        })
        .collect();
    if !is_red && findings.is_empty() {
        findings = refuse(none_fails.into());
    }
    findings
}

/// The new tests, and the older ones that fail now.
pub(crate) fn new_tests(base: &Run, red: &Run, sources: &Sources) -> Vec<RedTest> {
    let last_words = |text: &str| {
        let end = tail(text, FAILURE_CHARS);
        match end.split_once('\n') {
            // The first line has been cut.
            Some((_, rest)) if end.len() < text.len() && !rest.trim().is_empty() => Some(rest.trim().to_owned()),
            _ => Some(end.trim().to_owned()),
        }
    };
    let mut tests = Vec::new();
    for (name, case, before) in Lineage::of(base, red, sources).now {
        if before.is_none_or(|before| case.failed() && !before.failed()) {
            tests.push(RedTest { name: name.clone(), failure: last_words(&case.detail).filter(|_| case.failed()) });
        }
    }
    let reported = CaseIndex::of(red);
    for (file, test) in
        sources.added().filter(|(_, test)| reported.cases_of(test).is_some_and(|cases| cases.is_empty()))
    {
        let failure = if tests.iter().any(|test| test.failure.is_some()) {
            Some("it has no result of its own".to_owned())
        } else {
            last_words(&red.summary)
        };
        tests.push(RedTest { name: format!("{file}::{}", test.name), failure });
    }
    tests.sort_by_key(|test| test.failure.is_none());
    tests.truncate(RED_TESTS);
    tests
}

/// The name less what tells one row of a table, or one of several namesakes, from the next.
fn family<'a>(name: &'a str, case: &Case) -> &'a str {
    match name.rfind(&format!("::{}", case.leaf)) {
        Some(at) if case.leaf.starts_with("case_") => &name[..at],
        Some(at) => &name[..at + "::".len() + case.leaf.len()],
        None if name.starts_with(&case.leaf) => &name[..case.leaf.len()],
        None => name.split(" #").next().unwrap_or(name),
    }
}

/// Frozen, such tests could never pass.
fn is_malformed(red: &Run) -> bool {
    let python = |detail: &str| ["E   SyntaxError", "E   IndentationError"].iter().any(|sign| detail.contains(sign));
    let rust = red.summary.contains("could not compile")
        && ["\nerror: expected ", "unclosed delimiter"].iter().any(|it| red.summary.contains(it));
    rust || red.failures().any(|(_, case)| case.outcome == Outcome::Broken && python(&case.detail))
}

/// Those that fail at the head, or that the `work` renamed, have findings already.
pub(crate) fn must_pass(base: &Run, red: &Run, head: &Run, frozen: &Sources, work: &Sources) -> Vec<Finding> {
    let unproven = |name: &str| {
        Finding::fail(Gate::Frozen, format!("the frozen test {name} is skipped or not reported; it must run and pass"))
    };
    let lineage = Lineage::of(red, head, work);
    let skipped = lineage
        .now
        .iter()
        .filter(|(_, case, _)| case.outcome == Outcome::Skipped)
        .filter_map(|(name, _, at_red)| Some((*name, (*at_red)?)));
    let lost = skipped.chain(lineage.gone.iter().copied());
    let lost: Vec<_> = lost
        .filter(|(name, at_red)| at_red.outcome == Outcome::Failed && !base.case(name).is_some_and(|it| it.failed()))
        .collect();
    let mut findings: Vec<_> = lost.iter().map(|(name, case)| frozen.locate(unproven(name), case)).collect();

    // Those that did not compile at red are known only from their source.
    let renames: HashMap<&str, &str> = work.renames().into_iter().collect();
    let lost: HashSet<&String> = lost.iter().map(|(_, case)| &case.leaf).collect();
    let (at_red, at_head) = (CaseIndex::of(red), CaseIndex::of(head));
    for (file, test) in frozen.added().filter(|(_, test)| !lost.contains(&test.name)) {
        let name = renames.get(test.name.as_str()).map_or(test.name.as_str(), |it| it).to_owned();
        let ran_at_red = at_red.cases_of(test).is_some_and(|cases| !cases.is_empty());
        if !ran_at_red
            && at_head
                .cases_of(&TestCase { name, ..test.clone() })
                .is_some_and(|cases| cases.iter().all(|case| case.outcome == Outcome::Skipped))
        {
            let finding = if test.is_optional {
                Finding::flag(
                    Gate::Frozen,
                    format!("the frozen test {} does not run here; let it run, or explain why it cannot", test.name),
                )
            } else {
                unproven(&test.name)
            };
            findings.push(finding.at(file, test.line));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use devrag_proto::Severity;

    use super::*;
    use crate::Format;
    use crate::report::Outcome::*;
    use crate::results::tests::{run, sources};

    fn at_red(red: &Run, sources: &Sources) -> Vec<Finding> {
        must_fail(&Suite::new("test", Format::Junit), &run(&[("a::old", Passed)]), red, sources, false)
    }

    #[test]
    fn tests_that_a_macro_declares_may_fail_to_compile() {
        let red = Run { cases: None, ..run(&[]) };
        let old = "fn f() {} #[cfg(test)] mod tests { row!(one, 1); }";
        assert_eq!(at_red(&red, &sources("src/lib.rs", old, &old.replace("1);", "1); row!(two, 2);"))), []);
        assert_eq!(at_red(&red, &sources("src/lib.rs", old, &old.replace("{}", "{ g() }"))).len(), 1);
    }

    #[test]
    fn a_test_that_any_error_satisfies_may_pass_beside_one_that_fails() {
        let (suite, base) = (Suite::new("test", Format::Junit), run(&[]));
        let (beside, alone) = (run(&[("reads", Failed), ("refuses", Passed)]), run(&[("refuses", Passed)]));
        for (body, flags) in [
            ("assert.throws(() => lib.read(1))", 0),
            ("assert.throws(() => lib.read(1), TypeError)", 0),
            ("expect(() => lib.read(1)).toThrow()", 0),
            ("expect(() => lib.old(1)).not.toThrow()", 1),
            ("assert.throws(() => lib.old(1), RangeError)", 1),
            ("assert.throws(() => lib.read(1)); assert.equal(lib.old(2), 4)", 1),
        ] {
            let sources = sources("a.test.js", "", &format!("test('refuses', () => {{ {body} }})"));
            assert_eq!(must_fail(&suite, &base, &beside, &sources, false).len(), flags, "{body}");
            assert_eq!(must_fail(&suite, &base, &alone, &sources, false)[0].severity, Severity::Fail, "{body}");
            assert_eq!(at_red(&alone, &sources)[0].message.contains("own class"), flags == 0, "{body}");
            assert_eq!(must_fail(&suite, &base, &beside, &sources, true), [], "{body}");
        }
    }

    #[test]
    fn a_table_fails_as_a_whole() {
        let none = Sources::default();
        for [failing, passing] in [["a::t[1]", "a::t[2]"], ["a::old", "a::old #2"], ["a::t::case_1", "a::t::case_2"]] {
            assert_eq!(at_red(&run(&[(failing, Failed), (passing, Passed)]), &none), []);
        }
        let example = Case { outcome: Passed, leaf: "f".into(), detail: String::new() };
        assert_eq!(family("a-docs::src/lib.rs - f #2", &example), "a-docs::src/lib.rs - f");
        assert_eq!(at_red(&run(&[("a::t", Failed), ("b::t", Passed)]), &none).len(), 1);
        let looped = sources("a.test.js", "", "for (const n of ns) test(`is ${n}`, () => {}); test('plain', () => {})");
        assert_eq!(at_red(&run(&[("is 1", Failed), ("is 2", Passed), ("plain", Passed)]), &looped).len(), 1);
    }

    #[test]
    fn only_a_frozen_test_that_is_sure_to_be_reported_fails_for_not_being() {
        let (nothing, head) = (run(&[]), run(&[("other", Passed)]));
        for (source, expected) in [
            ("test('one', () => {})", Some(Severity::Fail)),
            ("if (isWindows) test('one', () => {})", Some(Severity::Flag)),
            ("test(row.title, () => {})", None),
            ("test('reads ' + text, () => {})", None),
        ] {
            let findings = must_pass(&nothing, &nothing, &head, &sources("a.test.js", "", source), &Sources::default());
            assert_eq!(findings.first().map(|it| it.severity), expected, "{source}");
        }
    }

    #[test]
    fn a_renamed_frozen_test_still_counts() {
        let (old, new) = ("def test_a(): assert f()", "def test_b(): assert f()");
        let (frozen, work) = (sources("test_f.py", "", old), sources("test_f.py", old, new));
        for red in [run(&[]), run(&[("test_a", Failed)])] {
            assert_eq!(must_pass(&run(&[]), &red, &run(&[("test_b", Passed)]), &frozen, &work), []);
            assert_eq!(must_pass(&run(&[]), &red, &run(&[("test_b", Skipped)]), &frozen, &work).len(), 1);
        }
    }
}
