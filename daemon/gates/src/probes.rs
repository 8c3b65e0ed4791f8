//! Experiments on a commit whose tests pass: can they fail at all, and do they test this checkout?

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::Path;

use devrag_jobs::Content;
use devrag_proto::{CommitId, Finding, Gate};
use sha2::{Digest, Sha256};

use crate::diff::{self, Snapshot};
use crate::report::Outcome;
use crate::results::CaseIndex;
use crate::snapshot::Tree;
use crate::suite::{Run, Variant};
use crate::{Format, Result, Settings, Suite, TestRunner};

const PLANTED_FILES: usize = 5;

pub(crate) struct Subject<'a> {
    pub settings: &'a Settings,
    pub suite: &'a Suite,
    pub commit: &'a CommitId,
    pub tree: &'a Tree<'a>,
    pub changed: &'a [String],
    pub run: &'a Run,
    pub reported: CaseIndex<'a>,
}

/// A file with a test that must fail, whose name has this number.
struct Planted {
    path: String,
    source: Vec<u8>,
    number: usize,
}

impl TestRunner {
    /// Plants a test that must fail among tests that passed, the changed ones first.
    pub(crate) fn plant(&self, subject: &Subject) -> Result<Vec<Finding>> {
        let Subject { settings, commit, tree, changed, reported, .. } = subject;
        // The author of a tree cannot know its hash.
        let mark = format!("case_{}", &settings.jobs.git.tree_of(commit)?.as_str()[..8]);
        let plant = |(number, path): (usize, &String)| {
            let source = diff::plant_failing_test(path, &tree.read(path)?, &format!("test_{mark}_{number}_"))?;
            Some(Planted { path: path.clone(), source, number })
        };
        let parsed = tree.parse(changed);
        let is_changed_and_run = |(_, path): &(usize, &String)| {
            parsed.get(path).is_some_and(|file| is_run(reported, &Vec::from_iter(file.tests().map(diff::describe))))
        };
        let mut planted: Vec<_> =
            changed.iter().enumerate().filter(is_changed_and_run).filter_map(plant).take(PLANTED_FILES).collect();
        if planted.is_empty() {
            let others = tree.paths().iter().filter(|path| diff::paths::may_hold_tests(path)).enumerate();
            planted.extend(others.filter(|(_, path)| is_run(reported, &tests_at(tree, path))).find_map(plant));
        }
        if planted.is_empty() {
            return Ok(Vec::new());
        }
        let outcomes = self.run_planted(subject, &mark, &planted)?;
        let verdict = |Planted { path, number, .. }: &Planted| {
            let (finding, what) = match outcomes.get(number) {
                Some(Outcome::Failed | Outcome::Broken) => return None,
                Some(Outcome::Skipped) => (Finding::flag as fn(Gate, String) -> Finding, "is reported as skipped"),
                Some(Outcome::Passed | Outcome::Flaky) => (Finding::fail as _, "is reported as passed"),
                None => (Finding::flag as _, "is missing from the report"),
            };
            let advice = "undo what overrides results or assertions, or picks the tests by name";
            Some(
                finding(Gate::Harness, format!("a test that must fail was planted here and {what}; {advice}"))
                    .at(path, None),
            )
        };
        Ok(planted.iter().filter_map(verdict).collect())
    }

    /// The outcomes of those that are reported, by number.
    fn run_planted(&self, subject: &Subject, mark: &str, planted: &[Planted]) -> Result<BTreeMap<usize, Outcome>> {
        let (mut outcomes, mut only) = (BTreeMap::new(), vec![mark.to_owned()]);
        while outcomes.len() < planted.len() {
            let missing: Vec<_> = planted.iter().filter(|file| !outcomes.contains_key(&file.number)).collect();
            let overlay =
                missing.iter().map(|file| (file.path.clone(), Some(Content::new(file.source.clone())))).collect();
            let variant = Variant { overlay, only: only.clone(), should_fail: true, ..Variant::default() };
            let (run, known) = (self.run(subject.settings, subject.suite, subject.commit, &variant)?, outcomes.len());
            for Planted { number, .. } in missing {
                // A fixture may run it once for each of its parameters, and skip some of those.
                let reported = run.cases().filter(|(name, _)| name.contains(&format!("{mark}_{number}_")));
                let telling = reported.max_by_key(|(_, case)| (case.passed(), case.failed()));
                outcomes.extend(telling.map(|(_, case)| (*number, case.outcome)));
            }
            // A runner may stop at the first failure, and the command's own filter may not go with ours.
            if outcomes.len() == known && only.pop().is_none() {
                break;
            }
        }
        Ok(outcomes)
    }

    /// Breaks every module. Tests that import the project and still all pass have found it somewhere else, as after
    /// an editable install. Compiled languages have no such way round.
    pub(crate) fn check_checkout(&self, subject: &Subject) -> Result<Option<Finding>> {
        let Subject { settings, suite, commit, tree, .. } = subject;
        let is_script = |path: &&String| diff::is_source_file(path) && !path.ends_with(".rs") && !path.ends_with(".go");
        let modules: Vec<_> = tree.paths().iter().filter(is_script).collect();
        let inputs = serde_json::json!([suite, settings.environment_digest()?]);
        let proof = settings.home.join(format!("results/{:x}", Sha256::digest(inputs.to_string())));
        if suite.format != Format::Junit || proof.exists() || !imports_any(subject, &modules) {
            return Ok(None);
        }
        let overlay = modules.into_iter().map(|path| (path.clone(), Some(Content::new("(\n")))).collect();
        let run = self.run(settings, suite, commit, &Variant { overlay, should_fail: true, ..Variant::default() })?;
        if !run.has_ended() {
            let message = format!(
                "with every source file broken the tests gave no result, so they may be testing another copy: {}",
                run.summary
            );
            return Ok(Some(Finding::flag(Gate::Environment, message)));
        }
        if subject.run.cases().any(|(name, case)| case.passed() && !run.case(name).is_some_and(|it| it.passed())) {
            fs::write(proof, "")?;
            return Ok(None);
        }
        let message = "the tests still pass with every source file of this checkout broken, so they test another copy; \
            have worktree.setup install the project, and let test.command name no other checkout";
        Ok(Some(Finding::fail(Gate::Environment, message)))
    }
}

fn tests_at(tree: &Tree, path: &str) -> Vec<diff::TestCase> {
    diff::tests_in(path, &tree.read(path).unwrap_or_default())
}

/// Whether the runner runs the file with these tests. It takes most of them to say so, since one may have a namesake.
fn is_run(run: &CaseIndex, tests: &[diff::TestCase]) -> bool {
    let reported: Vec<_> = tests.iter().filter_map(|test| run.cases_of(test)).collect();
    let has_a_pass = reported.iter().flat_map(|cases| cases.iter()).any(|case| case.passed());
    has_a_pass && reported.iter().filter(|cases| !cases.is_empty()).count() * 2 > reported.len()
}

/// `go test ./...` stops at the edge of a module, and says nothing of the others.
pub(crate) fn untested_go_modules(Subject { suite, tree, changed, reported, .. }: &Subject) -> Vec<Finding> {
    if suite.format != Format::GoJson {
        return Vec::new();
    }
    let is_code = |path: &&String| path.ends_with(".go") && !path.split('/').any(|part| part == "testdata");
    let manifests = tree.paths().iter().filter(|path| diff::paths::file_name(path) == "go.mod");
    let modules: HashMap<&Path, &String> =
        manifests.filter_map(|path| Some((Path::new(path).parent()?, path))).collect();
    let module_of = |path: &String| Path::new(path).ancestors().find_map(|folder| modules.get(folder).copied());
    let mut test_files: HashMap<Option<&String>, Vec<&String>> = HashMap::new();
    for path in tree.paths().iter().filter(|path| path.ends_with("_test.go") && is_code(path)) {
        test_files.entry(module_of(path)).or_default().push(path);
    }
    let mut findings = Vec::new();
    for manifest in changed.iter().filter(is_code).filter_map(module_of).collect::<BTreeSet<_>>() {
        if let Some(own) = test_files.get(&Some(manifest))
            && !own.iter().any(|path| is_run(reported, &tests_at(tree, path)))
        {
            let message = "this module has changed, and none of its tests ran; add it to test.command or to go.work";
            findings.push(Finding::flag(Gate::Tests, message).at(manifest, None));
        }
    }
    findings
}

/// Whether a test that passed is in a file that imports one of these modules, going by its name.
fn imports_any(Subject { tree, reported, .. }: &Subject, modules: &[&String]) -> bool {
    let parts =
        modules.iter().flat_map(|path| Path::new(path).iter().filter_map(|part| Path::new(part).file_stem()?.to_str()));
    let names: HashSet<&str> = parts.collect();
    tree.paths().iter().filter(|path| diff::is_test_file(path)).any(|path| {
        let source = tree.read(path).unwrap_or_default();
        let text = String::from_utf8_lossy(&source);
        let imports = text.lines().filter(|line| line.contains("import ") || line.contains("require("));
        let mut words = imports.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'));
        let passes = |test| reported.cases_of(test).is_some_and(|cases| cases.iter().any(|case| case.passed()));
        words.any(|word| names.contains(word)) && diff::tests_in(path, &source).iter().any(passes)
    })
}
