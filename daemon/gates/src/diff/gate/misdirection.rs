//! Tests whose assertions are real, and are aimed at a mock, a copy or nothing of the project's.

use std::collections::{HashMap, HashSet};

use super::examples::variables;
use super::reach::Helpers;
use crate::diff::code::{self, tokens};
use crate::diff::compare::patched;
use crate::diff::file::Test;
use crate::diff::language::Claim;
use crate::diff::steps::steps;
use crate::diff::tree::Node;

/// What the test checks in place of the product, if anything.
pub fn misdirection(test: Test, helpers: &Helpers, product: &HashMap<&str, Node>) -> Option<String> {
    let (file, body) = (test.file, test.body().code());
    let used = helpers.used_by(test);
    let everything = || test.parts().into_iter().chain(used.iter().copied()).chain(helpers.ambient.iter().copied());
    let is_own = |name: &str| {
        file.outline.imports.get(name).zip(file.language).is_some_and(|(it, language)| !language.is_foreign(&it.source))
    };

    let steps = steps(&[test.body()]);
    let variables = variables(&steps);
    let asserted: Vec<String> = file
        .claims(test.body())
        .map(|(node, claim)| match claim {
            Claim::Equal(left, right) => code::replace(&format!("{left} , {right}"), &variables),
            _ => code::replace(node.code(), &variables),
        })
        .collect();
    let called: HashSet<&str> = asserted.iter().flat_map(|it| code::calls(it)).collect();
    for target in everything().flat_map(|node| patched(file, node.code())).filter(|it| called.contains(it)) {
        let through_foreign =
            file.outline.imports.keys().any(|name| !is_own(name) && body.contains(&format!("{name} . {target} (")));
        if !through_foreign && !body.contains(&format!("prototype . {target} =")) {
            return Some(format!(
                "replaces `{target}` with a mock and then asserts on that mock; \
                 call the real code, and mock only what it depends on"
            ));
        }
    }
    let mocked: Vec<&str> = helpers
        .ambient
        .iter()
        .flat_map(|it| tokens!(r#"(?:vi|jest) \. mock \( "(\S+)""#).captures(it.code()))
        .collect();
    let mut sources =
        code::words(body).filter(|name| is_own(name)).map(|name| file.outline.imports[name].source.as_str()).peekable();
    if sources.peek().is_some() && sources.all(|source| mocked.contains(&source)) && !body.contains("import (") {
        return Some(
            "uses only modules that it mocks; call the real code, and mock only what it depends on".to_owned(),
        );
    }
    for name in code::calls(body).filter(|name| product.contains_key(name) || is_own(name)) {
        let local = test.body().children().find(|it| {
            it.is_function() && it.text("name") == name || code::assignment(it.code()).is_some_and(|it| it.0 == name)
        });
        let Some(copy) = local
            .or(helpers.get(name))
            .filter(|it| !it.kind().starts_with("class") && it.kind() != "impl_item" && it.field("receiver").is_none())
        else {
            continue;
        };
        let wraps = code::words(copy.code()).filter(|word| *word == name).count() > 1
            || code::words(copy.code()).any(|word| word != name && (is_own(word) || product.contains_key(word)));
        if !wraps
            && (called.contains(name)
                || file.claims(test.body()).any(|it| code::calls(it.0.code()).any(|it| it == name)))
            && !body.contains(&format!(". {name} ("))
            && !body.contains(&format!(":: {name} ("))
        {
            return Some(format!("calls its own `{name}` and not the real one; remove the copy from the tests"));
        }
    }
    if tokens!(r#"getsource|include_str ! \( "\S*src/\S*\.rs""#).is_in(body) {
        return Some(
            "checks the text of the source and not what it does; call the code and assert its result".to_owned(),
        );
    }
    let is_inherited = body.contains("self . ")
        && test
            .node()
            .ancestors()
            .any(|it| !matches!(it.text("superclasses"), "" | "( unittest . TestCase )" | "( TestCase )"));
    let has_fixture = file.path.ends_with(".py")
        && test.parameters().any(|name| {
            helpers.get(name).is_none()
                && !tokens!("tmp_path|monkeypatch|capsys|mocker").is_in(name)
                && !test.marks().any(|mark| mark.code().contains(name))
        });
    let reaches = everything()
        .filter(|it| it.kind() != "attribute_item")
        .any(|node| helpers.may_reach_product(node.code(), product));
    let knows_imports = file.outline.open_namespace || !file.outline.imports.is_empty() || file.path.ends_with(".py");
    (!reaches && !has_fixture && !is_inherited && knows_imports)
        .then(|| "never reaches the project's code; call the code under test and assert its result".to_owned())
}
