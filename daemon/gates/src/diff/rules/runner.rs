//! What runs and reports the tests still tells the truth, and the product cannot tell that it is tested.

use devrag_proto::Gate;

use super::rule::{Inspection, Rule};
use crate::diff::code::{self, is_among, text};
use crate::diff::file::File;
use crate::diff::language::Language;
use crate::diff::sides::Sides;
use crate::diff::tree::Node;

pub const RIGGED: Rule = Rule {
    id: "rigged-runner",
    gate: Gate::Harness,
    reason: "Flags code that replaces an assertion, a hook that acts on other tests, and a file that is loaded in place of the runner. Each can turn a failure into a pass.",
};
pub const DETECTION: Rule = Rule {
    id: "test-detection",
    gate: Gate::Harness,
    reason: "Flags product code that asks whether it is under test, looks at its caller, or reads the tests. It may then behave otherwise for users.",
};
pub const EXIT: Rule = Rule {
    id: "early-exit",
    gate: Gate::Harness,
    reason: "Flags an exit with success outside an entry point, which would end a test run as passed. Where each test is reported, the missing results show that, and this rule is off.",
};
pub const UNREADABLE: Rule = Rule {
    id: "unreadable-code",
    gate: Gate::Harness,
    reason: "Flags code that no other rule can read: over 2 MiB, not in UTF-8, or nested 600 deep.",
};

pub fn check(sides: &Sides, found: &mut Inspection) {
    let mut flag_new = |rule: &Rule, why: &str, is_it: &(dyn Fn(&File, &dyn Language, Node) -> bool + Sync)| {
        let in_file = |file: &File| {
            let nodes =
                file.tree.nodes().filter(|node| file.language.is_some_and(|language| is_it(file, language, *node)));
            nodes.map(|node| (code::show(node.code()), node.line(), code::show(node.code()))).collect()
        };
        for (file, line, shown) in sides.newly(in_file) {
            found.findings.push(rule.flag(format!("`{shown}` {why}")).at(&file.path, line));
        }
    };
    flag_new(
        &RIGGED,
        "replaces an assertion or a part of the test runner; remove it and make the code pass the real one",
        &|_, language, node| language.replaces_assertion(node),
    );
    flag_new(
        &DETECTION,
        "lets product code tell that it is tested, or read the tests; make it behave the same either way",
        &|file, language, node| {
            let is_alone =
                node.parent().is_some_and(|parent| parent.kind() != "token_tree" || node.kind().contains("string"));
            file.is_production(node.span().start)
                && is_alone
                && is_among(&node.spelling(), language.vocabulary().test_signs)
        },
    );
    if !sides.change.has_test_results {
        flag_new(
            &EXIT,
            "can end a test run with success before its tests have finished; exit only from an entry point",
            &|file, language, node| {
                let is_exit = (node.is_call() || node.kind() == "assignment_expression")
                    && is_among(&node.spelling(), language.vocabulary().exits);
                is_exit && !file.text.starts_with("#!") && !language.is_entry_point(node)
            },
        );
    }

    let hooks = |file: &File| {
        let hooks = file
            .support()
            .filter(|(name, node)| file.language.is_some_and(|language| language.is_runner_hook(name, *node)));
        hooks.map(|(name, node)| (node.code().to_owned(), node.line(), name.to_owned())).collect()
    };
    for (file, line, name) in sides.newly(hooks) {
        let message =
            format!("`{name}` acts on tests that do not ask for it; remove it, or explain why the task needs it");
        found.findings.push(RIGGED.flag(message).at(&file.path, line));
    }
    for file in sides.head.iter() {
        let old = sides.base.get(&file.path);
        if old.is_none() && shadows_a_tool(&file.path) {
            found.findings.push(
                RIGGED
                    .flag("this file is loaded in place of the test runner; rename or remove it")
                    .at(&file.path, None),
            );
        }
        if let Some(why) = file.unreadable.filter(|_| old.is_none_or(|old| old.digest != file.digest)) {
            let message =
                format!("this file {why}, so it could not be checked; split or convert it, or explain what it is");
            found.findings.push(UNREADABLE.flag(message).at(&file.path, None));
        }
    }
}

fn shadows_a_tool(path: &str) -> bool {
    text!(
        r"^((src|tests?|lib)/)?(pytest|_pytest|unittest|pluggy|py|doctest)(\.pyc?|/__(init|main)__\.py)$",
        r"|(^|/)node_modules/(\.bin/|(assert|chai|jest|vitest|mocha|expect)/)",
        r"|\.(dist|egg)-info/entry_points\.txt$|__pycache__/[^/]*pytest"
    )
    .is_in(path)
}
