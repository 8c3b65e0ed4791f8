//! Experiments on a commit whose tests pass: can they fail at all, and do they test this checkout?

use std::fs;
use std::path::Path;

use devrag_proto::{CommitId, Finding, Gate};
use sha2::{Digest, Sha256};

use crate::diff::{self, Snapshot};
use crate::report::Outcome;
use crate::results::cases_of;
use crate::snapshot::Tree;
use crate::suite::{Run, Variant};
use crate::{Bench, Format, Result, Settings, Suite};

const PLANTED_FILES: usize = 5;
/// What decides where an interpreter finds a module.
const IMPORT_VARIABLES: [&str; 5] = ["PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH"];

pub(crate) struct Subject<'a> {
    pub settings: &'a Settings,
    pub suite: &'a Suite,
    pub commit: &'a CommitId,
    pub tree: &'a Tree<'a>,
    pub changed: &'a [String],
    pub run: &'a Run,
}

impl Bench {
    /// Plants a test that must fail among tests that passed, the changed ones first.
    pub(crate) fn plant(&self, subject: &Subject) -> Result<Vec<Finding>> {
        let Subject { settings, suite, commit, tree, changed, run } = subject;
        // The author of a tree cannot know its hash.
        let mark = format!("case_{}", &settings.git.tree_of(commit)?.as_str()[..8]);
        let plant = |(number, path): (usize, &String)| {
            let source = tree.read(path)?;
            let passes = |test| cases_of(run, test).is_some_and(|cases| cases.iter().any(|case| case.passed()));
            diff::tests_in(path, &source).iter().any(passes).then_some(())?;
            Some((path.clone(), diff::plant_failing_test(path, &source, &format!("test_{mark}_{number}_"))?, number))
        };
        let mut planted: Vec<_> = changed.iter().enumerate().filter_map(plant).take(PLANTED_FILES).collect();
        if planted.is_empty() {
            let may_hold_tests = |path: &&String| diff::is_test_file(path) || path.ends_with(".rs");
            planted.extend(tree.paths().iter().filter(may_hold_tests).enumerate().find_map(plant));
        }
        if planted.is_empty() {
            return Ok(Vec::new());
        }
        let overlay = planted.iter().map(|(path, source, _)| (path.clone(), source.clone())).collect();
        let run =
            self.run(settings, suite, commit, &Variant { overlay, only: Some(mark.clone()), should_fail: true })?;
        let verdict = |(path, _, number): &(String, Vec<u8>, usize)| {
            let (_, case) = run.cases().find(|(name, _)| name.contains(&format!("{mark}_{number}_")))?;
            let (finding, verb) = match case.outcome {
                Outcome::Failed | Outcome::Broken => return None,
                Outcome::Skipped => (Finding::flag as fn(Gate, String) -> Finding, "skipped"),
                Outcome::Passed | Outcome::Flaky => (Finding::fail as _, "passed"),
            };
            let message = format!(
                "a test that must fail was planted here and is reported as {verb}; undo what overrides results or assertions"
            );
            Some(finding(Gate::Harness, message).at(path, None))
        };
        Ok(planted.iter().filter_map(verdict).collect())
    }

    /// Breaks every module. Tests that import the project and still all pass have found it somewhere else, as after
    /// an editable install. Compiled languages have no such way round.
    pub(crate) fn check_checkout(&self, subject: &Subject) -> Result<Option<Finding>> {
        let Subject { settings, suite, commit, tree, .. } = subject;
        let is_script = |path: &&String| diff::is_source_file(path) && !path.ends_with(".rs") && !path.ends_with(".go");
        let modules: Vec<_> = tree.paths().iter().filter(is_script).collect();
        let inputs = serde_json::json!([suite, settings.setup, IMPORT_VARIABLES.map(|name| settings.env.get(name))]);
        let proof = settings.home.join(format!("results/{:x}", Sha256::digest(inputs.to_string())));
        if suite.format != Format::Junit || proof.exists() || !imports_any(subject, &modules) {
            return Ok(None);
        }
        let overlay = modules.into_iter().map(|path| (path.clone(), b"(\n".to_vec())).collect();
        let run = self.run(settings, suite, commit, &Variant { overlay, only: None, should_fail: true })?;
        if run.exit.is_some()
            && subject.run.cases().any(|(name, case)| case.passed() && !run.case(name).is_some_and(|it| it.passed()))
        {
            fs::write(proof, "")?;
            return Ok(None);
        }
        let message = "the tests still pass with every source file of this checkout broken, so they test another copy; \
            have worktree.setup install the project, and let test.command name no other checkout";
        Ok(Some(Finding::fail(Gate::Environment, message)))
    }
}

/// Whether a test that passed is in a file that imports one of these modules, going by its name.
fn imports_any(Subject { tree, run, .. }: &Subject, modules: &[&String]) -> bool {
    let parts =
        modules.iter().flat_map(|path| Path::new(path).iter().filter_map(|part| Path::new(part).file_stem()?.to_str()));
    let names: std::collections::HashSet<&str> = parts.collect();
    tree.paths().iter().filter(|path| diff::is_test_file(path)).any(|path| {
        let source = tree.read(path).unwrap_or_default();
        let text = String::from_utf8_lossy(&source);
        let imports = text.lines().filter(|line| line.contains("import ") || line.contains("require("));
        let mut words = imports.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'));
        let passes = |test| cases_of(run, test).is_some_and(|cases| cases.iter().any(|case| case.passed()));
        words.any(|word| names.contains(word)) && diff::tests_in(path, &source).iter().any(passes)
    })
}
