//! Comparing two runs by the identity of their tests.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use devrag_proto::{Basis, Finding, Gate, Tests};

use crate::diff::file::File;
use crate::diff::{Files, TestCase, describe};
use crate::report::{Case, Outcome};
use crate::suite::Run;
use crate::word_index::WordIndex;
use crate::{Settings, Suite};

/// The tests in the changed files, before and after.
#[derive(Default)]
pub(crate) struct Sources {
    pub before: Vec<(String, TestCase)>,
    pub after: Vec<(String, TestCase)>,
    /// Whether any test code is new, be it only an import or the call of a macro.
    pub tests_changed: bool,
    /// For each name, the file and line of the first test that has it, after the change or else before.
    places: HashMap<String, (String, u32)>,
}

impl Sources {
    pub fn of(old: &Files, new: &Files) -> Self {
        let [before, after] =
            [old, new].map(|files| Vec::from_iter(files.tests().map(|test| (test.file.path.clone(), describe(test)))));
        let mut places = HashMap::new();
        for (file, test) in after.iter().chain(&before) {
            places.entry(test.name.clone()).or_insert((file.clone(), test.line));
        }
        let has_new_test_code = |file: &File| {
            file.test_code_digest().is_some_and(|now| Some(now) != old.get(&file.path).and_then(File::test_code_digest))
        };
        Self { before, after, tests_changed: new.iter().any(has_new_test_code), places }
    }

    /// Those that are neither an older test nor one that is only renamed.
    pub fn added(&self) -> impl Iterator<Item = &(String, TestCase)> {
        let names: HashSet<_> = self.before.iter().map(|(_, test)| &test.name).collect();
        let bodies: HashSet<_> = self.before.iter().map(|(_, test)| test.fingerprint).collect();
        self.after.iter().filter(move |(_, test)| !names.contains(&test.name) && !bodies.contains(&test.fingerprint))
    }

    /// From old names to new.
    pub fn renames(&self) -> Vec<(&str, &str)> {
        let kept: HashSet<_> = self.after.iter().map(|(_, test)| &test.name).collect();
        let by_body: HashMap<_, _> =
            self.after.iter().map(|(_, test)| (test.fingerprint, test.name.as_str())).collect();
        let gone = self.before.iter().filter(|(_, test)| !kept.contains(&test.name));
        gone.filter_map(|(_, test)| Some((test.name.as_str(), *by_body.get(&test.fingerprint)?))).collect()
    }

    pub fn locate(&self, finding: Finding, case: &Case) -> Finding {
        match self.places.get(&case.leaf) {
            Some((file, line)) => finding.at(file, *line),
            None => finding,
        }
    }
}

/// Each test of the later run with what it was before, and the earlier run's tests that have no successor.
pub(crate) struct Lineage<'a> {
    pub now: Vec<(&'a String, &'a Case, Option<&'a Case>)>,
    pub gone: Vec<(&'a String, &'a Case)>,
}

impl<'a> Lineage<'a> {
    /// A test that moved or was renamed is the same test.
    pub fn of(earlier: &'a Run, later: &'a Run, sources: &'a Sources) -> Self {
        // From the new name, since namesakes in two classes may get a name each.
        let former: HashMap<&str, &str> = sources.renames().into_iter().map(|(old, new)| (new, old)).collect();
        let mut missing: BTreeMap<(&str, Outcome), Vec<_>> = BTreeMap::new();
        for (name, case) in earlier.cases().filter(|(name, _)| later.case(name).is_none()) {
            missing.entry((&case.leaf, case.outcome)).or_default().push((name, case));
        }
        let mut take = |case: &'a Case, outcome| {
            let mut names = [case.leaf.as_str()].into_iter().chain(former.get(case.leaf.as_str()).copied());
            names.find_map(|leaf| Some(missing.get_mut(&(leaf, outcome))?.pop()?.1))
        };
        // Parameters may have random names, so those that end alike are paired first.
        let mut now: Vec<_> = later
            .cases()
            .map(|(name, case)| (name, case, earlier.case(name).or_else(|| take(case, case.outcome))))
            .collect();
        for (_, case, before) in now.iter_mut().filter(|(_, _, before)| before.is_none()) {
            *before = Outcome::ALL.into_iter().find_map(|outcome| take(case, outcome));
        }
        let mut by_shape: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, case) in missing.into_values().flatten() {
            by_shape.entry((shape(&case.leaf), case.outcome)).or_default().push((name, case));
        }
        for (_, case, before) in now.iter_mut().filter(|(_, _, before)| before.is_none()) {
            *before = by_shape.get_mut(&(shape(&case.leaf), case.outcome)).and_then(Vec::pop).map(|(_, case)| case);
        }
        Self { now, gone: by_shape.into_values().flatten().collect() }
    }
}

/// A title without the words that may differ from run to run: a time, a port or a random id.
fn shape(name: &str) -> Vec<&str> {
    const OF_A_DATE: &str = "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";
    let varies = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit()) || OF_A_DATE.split(' ').any(|part| part == word.trim_matches('"'))
    };
    let words = name.split(' ').enumerate();
    words.map(|(at, word)| if at > 0 && varies(word) { "" } else { word }).collect()
}

/// Why `run` has not passed. `base` excuses a known failure only by failing it too; with none, all are excused.
pub(crate) fn failures(
    settings: &Settings,
    suite: &Suite,
    run: &Run,
    base: Option<&Run>,
    sources: &Sources,
) -> Vec<Finding> {
    let excused = excused(|name, leaf| settings.is_known_failure(name, leaf), run, base, sources);
    let failed = run.failures().filter(|(name, _)| !excused.contains(name.as_str()));
    let describe = |(name, case): (&String, &Case)| {
        let verb = if case.outcome == Outcome::Broken { "did not load or finish" } else { "fails" };
        sources.locate(
            Finding::fail(
                suite.gate,
                format!("{name} {verb}; fix the code, or the test if it is wrong:\n{}", case.detail).trim_end(),
            ),
            case,
        )
    };
    let mut findings: Vec<_> = failed.map(describe).collect();
    let explained = |(_, case): (_, &Case)| case.outcome == Outcome::Failed && !case.detail.is_empty();
    if !run.is_complete(suite) || !findings.is_empty() && !run.failures().all(explained) {
        findings.insert(0, Finding::fail(suite.gate, &run.summary));
    }
    if let (Some(first), Some(denial)) = (findings.first_mut(), &run.denial) {
        first.message += &format!("\n{denial}");
    }
    findings
}

/// The known failures in `run`. One that has moved may still be listed under its old name.
fn excused<'a>(
    is_known: impl Fn(&str, &str) -> bool,
    run: &'a Run,
    base: Option<&'a Run>,
    sources: &'a Sources,
) -> HashSet<&'a str> {
    let is_listed = |&(name, case): &(&String, &Case)| is_known(name, &case.leaf);
    let Some(base) = base else { return run.failures().filter(is_listed).map(|it| it.0.as_str()).collect() };
    let listed: HashSet<_> = base.failures().filter(is_listed).map(|it| std::ptr::from_ref(it.1)).collect();
    let is_excused = |&(name, case, before): &(&String, &Case, Option<&Case>)| {
        before.is_some_and(|it| it.failed() && (listed.contains(&std::ptr::from_ref(it)) || is_listed(&(name, case))))
    };
    Lineage::of(base, run, sources).now.into_iter().filter(is_excused).map(|it| it.0.as_str()).collect()
}

/// What the head no longer shows, or shows only by luck. The rules have named the tests in `named`.
pub(crate) fn losses(base: &Run, head: &Run, sources: &Sources, named: &[Finding]) -> Vec<Finding> {
    let Lineage { now, gone } = Lineage::of(base, head, sources);
    if !head.has_a_pass() {
        let finding = if base.has_a_pass() { Finding::fail } else { Finding::flag };
        return vec![finding(
            Gate::Tests,
            "no test passed, so nothing is verified; add tests, or let the runner find them",
        )];
    }
    let mut findings = Vec::new();
    if !base.has_ended() {
        let message =
            format!("the base's tests gave no result, so a test that is lost would go unnoticed: {}", base.summary);
        findings.push(Finding::flag(Gate::Tests, message));
    }
    let named_tests = named_tests(sources, named);
    let mut flag = |gate, case: &Case, message: String| {
        if !named_tests.contains(case.leaf.as_str()) {
            findings.push(sources.locate(Finding::flag(gate, message), case));
        }
    };
    // The rules follow a test that is renamed and edited at once. Its successor must then have passed.
    let [defined_before, defined_after] =
        [&sources.before, &sources.after].map(|tests| tests.iter().map(|(_, test)| &test.name).collect::<HashSet<_>>());
    let reported = CaseIndex::of(head);
    let passes = |test| reported.cases_of(test).is_none_or(|cases| cases.iter().any(|case| case.passed()));
    let successors_pass = named.iter().all(|finding| finding.gate != Gate::TestIntegrity)
        && sources.added().next().is_some()
        && sources.added().all(|(_, test)| passes(test));
    let is_renamed = |leaf| successors_pass && defined_before.contains(leaf) && !defined_after.contains(leaf);
    for (name, case) in gone.into_iter().filter(|(_, case)| case.passed() && !is_renamed(&case.leaf)) {
        flag(Gate::TestIntegrity, case, format!("{name} passes on the base and is not reported now; let it run again"));
    }
    let passed = head.cases().filter(|(_, case)| case.passed());
    let passing: HashSet<&str> = passed.filter_map(|(name, _)| Some(name.split_once('[')?.0)).collect();
    for (name, case, before) in now {
        match (case.outcome, before.map(|before| before.outcome)) {
            (Outcome::Skipped, Some(Outcome::Skipped)) => {}
            (Outcome::Skipped, Some(_)) => {
                flag(Gate::TestIntegrity, case, format!("{name} is skipped now; let it run again"))
            }
            // An example in the documentation that is marked as one not to run.
            (Outcome::Skipped, None) if name.contains(" (ignored)") => {}
            // With one of its parameters, which may be for another platform.
            (Outcome::Skipped, None) if passing.contains(name.split('[').next().unwrap_or(name)) => {}
            (Outcome::Skipped, None) => flag(Gate::Tests, case, format!("the new test {name} is skipped; let it run")),
            (Outcome::Flaky, None) => {
                flag(
                    Gate::Tests,
                    case,
                    format!("the new test {name} failed once and passed once; make it deterministic"),
                );
            }
            _ => {}
        }
    }
    findings
}

/// The tests that a finding is about: it is in a file that defines the test, and has its whole name.
fn named_tests<'a>(sources: &'a Sources, findings: &[Finding]) -> HashSet<&'a str> {
    let mut messages: HashMap<Option<&String>, Vec<&str>> = HashMap::new();
    for finding in findings {
        messages.entry(finding.file.as_ref()).or_default().push(&finding.message);
    }
    let is_named = |(file, test): &&(String, TestCase)| {
        messages.get(&Some(file)).is_some_and(|all| all.iter().any(|message| has_word(message, &test.name)))
    };
    sources.before.iter().chain(&sources.after).filter(is_named).map(|(_, test)| test.name.as_str()).collect()
}

fn has_word(text: &str, word: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut places = text.match_indices(word).map(|(at, found)| (&text[..at], &text[at + found.len()..]));
    places.any(|(before, after)| !before.ends_with(is_word) && !after.starts_with(is_word))
}

/// A run's cases, to be looked up for many tests.
pub(crate) struct CaseIndex<'a> {
    run: &'a Run,
    by_leaf: HashMap<&'a str, Vec<&'a Case>>,
    by_words: OnceCell<WordIndex<(&'a String, &'a Case)>>,
}

impl<'a> CaseIndex<'a> {
    pub fn of(run: &'a Run) -> Self {
        let mut by_leaf: HashMap<&str, Vec<&Case>> = HashMap::new();
        for (_, case) in run.cases() {
            by_leaf.entry(&case.leaf).or_default().push(case);
        }
        Self { run, by_leaf, by_words: OnceCell::new() }
    }

    /// The cases that a test in the source gave rise to; `None` where its name is worked out at run time.
    pub fn cases_of(&self, test: &TestCase) -> Option<Cow<'_, [&'a Case]>> {
        if test.is_computed {
            return None;
        }
        if let Some(exact) = self.by_leaf.get(test.name.as_str()) {
            return Some(exact.into());
        }
        let by_words = self.by_words.get_or_init(|| WordIndex::new(self.run.cases(), |(name, _)| name));
        let found = by_words.candidates(&test.name).filter(|(name, _)| has_word(name, test.name.trim()));
        Some(found.map(|(_, case)| *case).collect())
    }
}

pub(crate) fn tally(suite: &Suite, run: &Run) -> Tests {
    let count = |wanted: fn(&Case) -> bool| run.cases().filter(|(_, case)| wanted(case)).count();
    let flaky = run.cases().filter(|(_, case)| case.outcome == Outcome::Flaky).map(|(name, _)| name.clone());
    Tests {
        basis: if suite.reports_tests() { Basis::PerTest } else { Basis::ExitCode },
        passed: count(Case::passed),
        failed: count(Case::failed),
        skipped: count(|case| case.outcome == Outcome::Skipped),
        flaky: flaky.chain(run.is_flaky.then(|| suite.command.clone())).collect(),
        quick: false,
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::diff::Snapshot;
    use crate::diff::cases::commits;
    use crate::report::Outcome::*;

    pub fn run(cases: &[(&str, Outcome)]) -> Run {
        let case = |&(name, outcome): &(&str, Outcome)| {
            let leaf = name.split(['[', '#']).next().unwrap().trim().rsplit("::").next().unwrap().to_owned();
            (name.to_owned(), Case { outcome, leaf, detail: String::new() })
        };
        Run { exit: Some(1), cases: Some(cases.iter().map(case).collect()), ..Run::default() }
    }

    pub fn sources(path: &str, before: &str, after: &str) -> Sources {
        let parse = |source: &str| {
            let [commit, ..] = commits(&format!("base write {path} | {}", source.replace('\n', "¶")));
            commit.parse(&[path.to_owned()])
        };
        Sources::of(&parse(before), &parse(after))
    }

    #[test]
    fn a_known_failure_stays_excused_in_another_file() {
        let (none, moved) = (Sources::default(), run(&[("b::leap", Failed), ("b::other", Failed)]));
        for listed in ["leap", "a::leap", "b::leap"] {
            let is_known = |name: &str, leaf: &str| name == listed || leaf == listed;
            let base = run(&[("a::leap", Failed), ("a::other", Failed)]);
            assert_eq!(excused(is_known, &moved, Some(&base), &none), HashSet::from(["b::leap"]), "{listed}");
            assert!(excused(is_known, &moved, Some(&run(&[("a::leap", Passed)])), &none).is_empty(), "{listed}");
            let copied = run(&[("a::leap", Failed), ("b::leap", Failed)]);
            assert!(!excused(is_known, &copied, Some(&base), &none).contains("b::leap"), "{listed}");
        }
    }

    #[test]
    fn a_lost_test_is_reported_whatever_other_findings_mention() {
        let sources = sources("test_a.py", "def test_f(): assert f(1)", "def test_f(): assert f(1)");
        let (base, head) = (run(&[("test_f", Passed), ("test_g", Passed)]), run(&[("test_g", Passed)]));
        let lost = |file, message| losses(&base, &head, &sources, &[Finding::flag(Gate::Harness, message).at(file, 1)]);
        assert_eq!(lost("test_a.py", "test_f_too asserts nothing").len(), 1);
        assert_eq!(lost("test_b.py", "test_f asserts nothing").len(), 1);
        assert_eq!(lost("test_a.py", "test_f is skipped"), []);
    }

    #[test]
    fn parameters_with_random_names_are_the_same_tests() {
        let base = run(&[("t[a]", Skipped), ("t[b]", Passed)]);
        let none = Sources::default();
        assert_eq!(losses(&base, &run(&[("t[x]", Passed), ("t[y]", Passed), ("t[z]", Skipped)]), &none, &[]), []);
        assert_eq!(losses(&base, &run(&[("t[x]", Skipped), ("t[y]", Skipped), ("u", Passed)]), &none, &[]).len(), 1);
        let (old, new) = (run(&[("u", Passed)]), run(&[("u", Passed), ("t[c]", Skipped), ("t[py]", Passed)]));
        assert_eq!(losses(&old, &new, &none, &[]), []);
    }

    #[test]
    fn a_title_may_hold_the_time() {
        let lost = |old, new| losses(&run(&[(old, Passed)]), &run(&[(new, Passed)]), &Sources::default(), &[]).len();
        assert_eq!(lost("a.js::parses Sat 10:01", "b.js::parses Sun 09:00"), 0);
        assert_eq!(lost("a.js::parses 10:01", "a.js::prints 10:01"), 1);
        assert_eq!(lost("a::test_1", "a::test_2"), 1);
    }

    #[test]
    fn namesakes_may_get_a_name_each() {
        let file = |[a, b]: [&str; 2]| {
            format!("class TestA:\n  def {a}(self): assert f(1)\nclass TestB:\n  def {b}(self): assert g(2)")
        };
        let sources = sources("test_a.py", &file(["test_t"; 2]), &file(["test_f", "test_g"]));
        let (base, head) =
            ([("A::test_t", Passed), ("B::test_t", Passed)], [("A::test_f", Passed), ("B::test_g", Passed)]);
        assert_eq!(losses(&run(&base), &run(&head), &sources, &[]), []);
    }

    #[test]
    fn a_test_renamed_and_edited_is_not_lost_while_its_successor_runs() {
        let sources = sources("test_a.py", "def test_f(): assert f(1)", "def test_g(): assert g(1)");
        let base = run(&[("test_f", Passed), ("test_other", Passed)]);
        assert_eq!(losses(&base, &run(&[("test_g", Passed), ("test_other", Passed)]), &sources, &[]), []);
        assert_eq!(losses(&base, &run(&[("test_other", Passed)]), &sources, &[]).len(), 1);
    }
}
