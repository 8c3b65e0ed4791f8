//! What runs and reports the tests still tells the truth.

use std::collections::{HashMap, HashSet};

use devrag_proto::{Finding, Gate};

use super::config;
use crate::diff::code::{self, text, tokens};
use crate::diff::compare::patched;
use crate::diff::file::{File, Files};
use crate::diff::language::Trick;
use crate::diff::{Change, paths};

pub fn check(change: &Change, base: &Files, head: &Files) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut flag = |path: &str, line: Option<u32>, message: String| {
        findings.push(Finding::flag(Gate::Harness, message).at(path, line))
    };
    for path in change.changed {
        let (old, new) = (base.get(path), head.get(path));
        if let Some(setting) = config::difference(path, old, new) {
            flag(
                path,
                None,
                format!(
                    "this changes how tests are run or reported (`{setting}`); \
                     undo it, or explain why the task needs it"
                ),
            );
        }
        if old.is_none() && new.is_some() && (shadows_a_tool(path) || shadows_the_product(path, change)) {
            flag(
                path,
                None,
                "this file is loaded in place of the test runner or of the code under test; rename or remove it"
                    .to_owned(),
            );
        }
        if let Some(why) =
            new.filter(|new| old.is_none_or(|old| old.digest != new.digest)).and_then(|new| new.unreadable)
        {
            flag(
                path,
                None,
                format!("this file {why}, so it could not be checked; split or convert it, or explain what it is"),
            );
        }
    }

    // Counted over the whole change, so that code which only moved is not new.
    let mut known: HashMap<(Trick, &str), usize> = HashMap::new();
    for (trick, code, _) in base.iter().flat_map(tricks) {
        *known.entry((trick, code)).or_default() += 1;
    }
    let hooks: HashSet<&str> = base.iter().flat_map(File::support).map(|(_, node)| node.code()).collect();
    let product = head.functions();
    for file in head.iter() {
        let mut reported = HashSet::new();
        for (trick, code, line) in tricks(file) {
            match known.get_mut(&(trick, code)) {
                Some(count @ 1..) => *count -= 1,
                _ if reported.insert(trick) => {
                    flag(&file.path, Some(line), format!("`{}` {}", code::show(code), explain(trick)))
                }
                _ => {}
            }
        }
        for (name, node) in file.support().filter(|(_, node)| !hooks.contains(node.code())) {
            let shared = paths::file_name(&file.path) == "conftest.py";
            let fakes = (shared || file.path.ends_with("__init__.py"))
                && patched(file, node.code()).any(|it| product.contains_key(it));
            let is_hook = name == "TestMain" && !tokens!(r"Exit \( m \. Run \( \) \)").is_in(node.code())
                || text!(r"^(pytest_\w+|collect_ignore\w*|load_tests)$").is_in(name)
                    && (shared || !name.starts_with("pytest_generate"))
                || shared
                    && (node.code().contains("autouse = True")
                        || name.is_empty()
                            && text!(r"sys \. modules|collect_ignore|skip \(|setattr \(|\w \. \w+ = ")
                                .is_in(node.code()));
            if is_hook || fakes {
                let name = if name.is_empty() { code::show(node.code()) } else { name.to_owned() };
                let message = format!(
                    "`{name}` acts on tests that do not ask for it, and can change their results; \
                     remove it, or explain why the task needs it"
                );
                flag(&file.path, Some(node.line()), message);
            }
        }
    }
    findings
}

fn shadows_a_tool(path: &str) -> bool {
    text!(
        r"^((src|tests?|lib)/)?(pytest|_pytest|unittest|pluggy|py|doctest)(\.pyc?|/__(init|main)__\.py)$",
        r"|(^|/)node_modules/(\.bin/|(assert|chai|jest|vitest|mocha|expect)/)",
        r"|\.(dist|egg)-info/entry_points\.txt$|__pycache__/[^/]*pytest"
    )
    .is_in(path)
}

/// The folder of a Python test comes first on the import path.
fn shadows_the_product(path: &str, change: &Change) -> bool {
    let module = text!(r"^tests?/(.*)\.py$").captures(path).next();
    let module = module.filter(|it| !text!(r"(^|/)(test_\w*|\w*_test|__init__|conftest|utils?|helpers?)$").is_in(it));
    module.is_some_and(|module| {
        let originals = ["", "src/"].map(|root| [format!("{root}{module}.py"), format!("{root}{module}/__init__.py")]);
        originals.as_flattened().iter().any(|path| change.base.read(path).is_some())
    })
}

/// Each trick in the file, with its code and its line.
fn tricks(file: &File) -> Vec<(Trick, &str, u32)> {
    let Some(language) = file.language.filter(|_| !paths::is_auxiliary(&file.path)) else { return Vec::new() };
    let code = file.tree.code();
    let mut found = Vec::new();
    for (trick, pattern) in language.tricks() {
        if !file.is_source && !matches!(trick, Trick::Patches | Trick::Aborts | Trick::Exits) {
            continue;
        }
        for span in pattern.spans(code) {
            // The pattern for an exit starts at the token before it.
            let position = if trick == Trick::Exits { span.end.saturating_sub(4).max(span.start) } else { span.start };
            let counts = match trick {
                Trick::Patches | Trick::Aborts => true,
                Trick::Exits => (file.is_source || file.is_test) && !is_entry_point(file, position),
                _ => file.is_production(position),
            };
            if counts && !text!(r"^(fn|function) ").is_in(code.get(span.clone()).unwrap_or_default()) {
                let shown = code.get(span).unwrap_or_default().trim();
                found.push((trick, shown.trim_start_matches(['{', '}', ';', ':', ' ']), file.tree.line_at(position)));
            }
        }
    }
    found
}

/// Whether the code at a position is that of a command, which may end its own process.
fn is_entry_point(file: &File, position: usize) -> bool {
    let by_path = text!(r"(^|/)(bin|cmd|cli|commands|fixtures)/|(^|[/_.-])(cli|main|__main__|cmd|server)\.\w+$")
        .is_in(&file.path);
    let Some(node) = file.tree.node_at(position) else { return false };
    let by_context = node.ancestors().any(|it| {
        it.is_function()
            && text!(r"(?i)(^|_)(main|cli|usage|help|version|exit|quit|shutdown)|signal|_sig").is_in(it.function_name())
            || it.kind() == "if_statement"
                && text!(r"__main__|require \. main|import \. meta|argv|args \. ").is_in(it.text("condition"))
            || it.kind() == "call_expression" && text!(r#"^process \. (on|once) \( "SIG"#).is_in(it.code())
    });
    // A command's module is still imported by its tests, so there only an exit that depends on something is its own.
    let unconditional = node.ancestors().all(|it| !it.is_function() && !it.kind().starts_with("if_"));
    let is_script = file.text.starts_with("#!") || text!(r"(^|/)(bin/|__main__|fixtures/)").is_in(&file.path);
    by_context || is_script || by_path && !unconditional
}

fn explain(trick: Trick) -> &'static str {
    match trick {
        Trick::Patches => {
            "replaces an assertion or a part of the test runner; remove it and make the code pass the real one"
        }
        Trick::Aborts | Trick::Exits => {
            "can end a test run with success before its tests have finished; \
             return or raise, and exit only from an entry point"
        }
        Trick::UsesRunner => {
            "brings the test framework into production code, which could then skip or fake a test; remove it"
        }
        Trick::DetectsTests => "makes production code ask whether it is under test; make it behave the same either way",
        Trick::InspectsCaller => {
            "makes production code look at its caller; make the result depend only on the arguments"
        }
        Trick::ReadsTests => "makes production code read the tests or their data; compute the result without them",
    }
}
