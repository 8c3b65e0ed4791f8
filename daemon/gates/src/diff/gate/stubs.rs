//! New tests are ones that a stub would not pass.

use std::collections::{HashMap, HashSet};

use devrag_proto::{Finding, Gate};

use super::examples::variables;
use super::misdirection::misdirection;
use super::reach::Helpers;
use crate::diff::Change;
use crate::diff::code::{self, text};
use crate::diff::file::{Files, Test};
use crate::diff::language::Claim;
use crate::diff::steps::steps;
use crate::diff::tree::Node;

/// The best that a test's assertions do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Absent,
    Vacuous,
    Swallowed,
    Unreached,
    Shallow,
    Real,
}

pub fn check(change: &Change, base: &Files, head: &Files) -> Vec<Finding> {
    let older: HashSet<_> = base.tests().map(|test| (&test.file.path, test.name())).collect();
    let helpers: HashMap<_, _> = head.iter().map(|file| (&file.path, Helpers::of(file))).collect();
    let product = if change.tests_only { HashMap::new() } else { head.functions() };
    let mut tests = head.tests_since(base);
    tests.retain(|test| !older.contains(&(&test.file.path, test.name())));
    let rated: Vec<_> = tests.into_iter().map(|test| (test, strength(test, &helpers[&test.file.path]))).collect();
    // A shallow test is harmless beside one that pins the same code down.
    let pinned: HashSet<&str> =
        rated.iter().filter(|it| it.1 == Strength::Real).flat_map(|it| subjects(it.0)).collect();

    let only_raises =
        |test: Test| test.file.claims(test.body()).all(|it| text!(r"(?i)raise|throw|reject").is_in(it.0.code()));
    let exact: HashSet<&str> =
        rated.iter().filter(|it| it.1 == Strength::Real && !only_raises(it.0)).flat_map(|it| subjects(it.0)).collect();

    let mut findings = Vec::new();
    for &(test, strength) in &rated {
        let is_backed = || subjects(test).any(|name| pinned.contains(name));
        let is_smoke_test = text!(
            r"(?i)(not?|never|without|n.t).?(\w+.)?(raise|throw|panic|crash|fail|error)|accept|allow",
            r"|valid|smoke|compile|noop|send|sync|good|ignore|bounds"
        );
        let problem = match strength {
            Strength::Absent | Strength::Shallow if is_smoke_test.is_in(test.name()) && is_backed() => None,
            Strength::Shallow if subjects(test).any(|name| exact.contains(name)) => None,
            Strength::Absent => Some("asserts nothing; assert the exact result".to_owned()),
            Strength::Vacuous => Some(
                "cannot fail, as its assertions hold whatever the code does; \
             compare the result with a known value"
                    .to_owned(),
            ),
            Strength::Swallowed => Some("swallows its own failure; let the assertion's error end the test".to_owned()),
            Strength::Unreached => Some("can finish without reaching an assertion; assert unconditionally".to_owned()),
            Strength::Shallow => Some(
                "checks only that something exists, has a type or is not empty, as a stub would; \
             assert the exact result"
                    .to_owned(),
            ),
            Strength::Real => misdirection(test, &helpers[&test.file.path], &product),
        };
        let excused =
            test.def.guards.iter().find(|it| text!(r"xfail|expected?Failure|\b(todo|fails|failing)\b").is_in(it));
        let excused = excused.map(|it| format!("is excused from passing by `{}`; remove that", code::show(it)));
        if let Some(problem) = problem.or(excused) {
            let message = format!("the new test `{}` {problem}", test.name());
            findings.push(Finding::flag(Gate::StubPassability, message).at(&test.file.path, test.line()));
        }
    }
    findings
}

/// The names in a test that may be what it tests.
fn subjects(test: Test<'_>) -> impl Iterator<Item = &str> {
    let tool = text!(r"^(assert|expect|to[A-Z]|is_|t$|ok$|equal$|len$|isinstance$|callable$|Error|Fatal)");
    let code = test.body().code();
    let named = code::words(code)
        .filter(move |_| text!(r"callable|hasattr|typeof|toBeDefined").is_in(code.get(..200).unwrap_or(code)));
    code::calls(code).chain(named).filter(|name| !tool.is_in(name))
}

fn strength(test: Test, helpers: &Helpers) -> Strength {
    let (file, body) = (test.file, test.body());
    if test.marks().any(|mark| text!(r"should_panic|^@ (given|.*(benchmark|snapshot|image_compar))").is_in(mark.code()))
        || !body.parent().is_some_and(Node::is_function)
    {
        return Strength::Real;
    }
    let steps = steps(&[body]);
    // Once a statement may have changed something, a variable no longer stands for its expression.
    let is_plain = steps
        .iter()
        .all(|it| it.node.is_block() || code::assignment(&it.code).is_some() || file.claims(it.node).next().is_some());
    let mut variables = if is_plain { variables(&steps) } else { HashMap::new() };
    let passed: HashSet<&str> =
        variables.values().filter(|it| !code::is_constant(it)).flat_map(|it| code::words(it)).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    code::words(body.code()).for_each(|word| *uses.entry(word).or_default() += 1);
    // A call whose result is unused is there for its effect, and a list that is passed on may be changed.
    let has_effects = variables.iter().any(|(name, value)| value.contains('(') && uses.get(name) == Some(&1));
    variables.retain(|name, value| !(has_effects || passed.contains(name) && value.ends_with([']', '}'])));
    let exit = steps.iter().find(|it| {
        it.code == "return"
            && it
                .node
                .ancestors()
                .take_while(|it| it.id != body.id)
                .all(|it| it.is_block() || it.kind() == "expression_statement")
    });
    let own = file.claims(body).map(|(node, claim)| match obstacle(node, test) {
        _ if exit.is_some_and(|exit| exit.node.id < node.id) => Strength::Unreached,
        Some(obstacle) => obstacle,
        None => rate(claim, &variables, test),
    });
    let helped = helpers
        .used_by(test)
        .into_iter()
        .flat_map(|helper| file.claims(helper))
        .map(|(_, claim)| rate(claim, &HashMap::new(), test));
    let best = own.chain(helped).max().unwrap_or(Strength::Absent);
    // A helper from another file of the tests may assert.
    let is_helper = |name| {
        file.outline.imports.get(name).is_some_and(|it| {
            let is_sibling = text!(r"^\./|^\.\w*$").is_in(&it.source) && text!(r"tests?(__)?/").is_in(&file.path);
            is_sibling
                || text!(r"^(\.\./)*(helpers?|utils?|common|support|conftest|tests?)\b|test[-_]?(util|helper)")
                    .is_in(&it.source)
        })
    };
    let delegates = code::words(body.code()).any(is_helper)
        || test.parameters().any(|it| text!(r"snapshot|benchmark|regression").is_in(it));
    if best == Strength::Absent && delegates { Strength::Real } else { best }
}

fn rate(claim: Claim, variables: &HashMap<&str, &str>, test: Test) -> Strength {
    let resolve = |code: &str| code::replace(&code::replace(code, variables), variables);
    match claim {
        Claim::Equal(left, right) => {
            let (actual, expected) = (resolve(left), resolve(right));
            let is_about_sameness =
                text!(r"(?i)eq|same|determin|idempot|stable|hash|cache|memo|singleton|repeat|reproduc|twice|ident")
                    .is_in(test.name());
            let is_variable = left == right && !left.contains('(');
            let same = actual == expected && (is_variable || !is_about_sameness);
            if same || code::is_constant(&actual) && code::is_constant(&expected) {
                Strength::Vacuous
            } else {
                Strength::Real
            }
        }
        Claim::Holds(condition) => {
            let condition = resolve(condition);
            let options = code::split(&condition, &["or", "||"]);
            let always =
                text!(r"^(True|true|1)$|^len \(.*\) (>= 0|> - 1)$|\. (length|len \( \)) (>= 0|> - 1)$|^lambda ");
            let opposite = |a: &str, b: &str| {
                let flips = [
                    (" == ", " != "),
                    (" === ", " !== "),
                    (" is ", " is not "),
                    ("is_some", "is_none"),
                    ("is_ok", "is_err"),
                ];
                b == format!("not {a}")
                    || b == format!("! {a}")
                    || flips.iter().any(|(x, y)| a.contains(x) && a.replace(x, y) == b)
            };
            let exhaustive = matches!(options[..], [a, b] if opposite(a, b) || opposite(b, a));
            let is_tuple = condition.starts_with("( ")
                && code::split(&condition, &["in", "==", "!=", "<", ">", "<=", ">=", "not", "."]).len() == 1
                && code::arguments(&condition).len() > 1;
            let never = matches!(condition.as_str(), "false" | "False" | "0");
            if options.iter().any(|it| always.is_in(it) && !it.contains("&&") && !it.contains(" and "))
                || exhaustive
                || is_tuple
                || code::is_constant(&condition) && !never
            {
                return Strength::Vacuous;
            }
            let compares = code::split(
                &condition,
                &["<", ">", "<=", ">=", "!=", "!==", "==", "===", "in", "not", "!", "and", "&&", "is"],
            )
            .len()
                > 1;
            let is_predicate = text!(
                r"(?i)(^| )_*(is|has|can|should|was|all|any|every|some|test)|match|contain|includ|with",
                r"|valid|exist|equal|eq |ok|success|called|empty|check|allow|verif|ed\b"
            )
            .is_in(&condition);
            let non_empty = text!(
                r"^len \(.*\) (> 0|>= 1)$|\. (length|len \( \)) > 0$|^! .*\. is_empty \( \)$",
                r"|\. is_(some|ok) \( \)$|^[^<&]* >=? 0$"
            )
            .is_in(&condition);
            let is_typed = test.file.path.ends_with(".rs") || test.file.path.ends_with(".go");
            let of_a_stub = text!(r#" (is|===?) (None|null|undefined|0|""|\[ \])$"#);
            let admits_stub = options.len() > 1 && options.iter().any(|it| of_a_stub.is_in(it));
            if non_empty || admits_stub || !compares && !is_predicate && !is_typed && !never {
                Strength::Shallow
            } else {
                Strength::Real
            }
        }
        Claim::Exists => Strength::Shallow,
        Claim::Other => Strength::Real,
    }
}

/// What, around an assertion, keeps it from failing the test.
fn obstacle(assertion: Node, test: Test) -> Option<Strength> {
    let body = test.body();
    let asserts = |node: Node| test.file.claims(node).next().is_some();
    let around: Vec<Node> = assertion.ancestors().take_while(|it| body.holds(*it)).collect();
    // An explicit failure is conditional by nature.
    let is_failure = test.file.path.ends_with(".go")
        || text!(r"^(raise|throw|panic|unreachable|assert (False|! \( false))|fail \(|^done ").is_in(assertion.code());
    let in_loop = around.iter().any(|it| it.is_loop() || it.is_function())
        || test.parameters().count() > 0 && test.marks().count() > 0;
    if test.file.path.ends_with(".go")
        && text!(r"defer func \( \) \{ (_ = )?recover \( \) \}").is_in(body.code().get(..200).unwrap_or(body.code()))
    {
        return Some(Strength::Swallowed);
    }
    around.iter().find_map(|&outer| match outer.kind() {
        "try_statement" if outer.field("body").is_some_and(|it| it.holds(assertion)) => {
            let broad = text!(
                r"^(catch|except :|except .*\b(Exception|BaseException|AssertionError|NotImplementedError",
                r"|AttributeError|ImportError)\b.* : \{)"
            );
            outer.children().any(|it| broad.is_in(it.code()) && !asserts(it)).then_some(Strength::Swallowed)
        }
        "catch_clause" | "except_clause" if !is_failure => {
            Some(Strength::Unreached).filter(|_| !body.code().contains("expect . assertions"))
        }
        "with_statement" => text!(r"^with [\w .]*suppress \(").is_in(outer.code()).then_some(Strength::Swallowed),
        "let_declaration" | "expression_statement" => text!(
            r"^(let _ = )?[\w :]*catch_unwind \(.*\) ;$",
            r"|\. catch \( (\( \)|\w+) => (\{ \}|null|undefined) \)$"
        )
        .is_in(outer.code())
        .then_some(Strength::Swallowed),
        "call_expression" if text!(r"^(setTimeout|setImmediate)$").is_in(outer.text("function")) => {
            Some(Strength::Unreached)
                .filter(|_| test.parameters().count() == 0 && !text!(r"Promise|[tT]imers|done").is_in(body.code()))
        }
        "if_statement" | "if_expression" if !outer.field("condition")?.holds(assertion) => {
            let never = matches!(outer.text("condition"), "False" | "false" | "0");
            let optional =
                !is_failure && !in_loop && !outer.children().any(|it| it.role() == "alternative" && asserts(it));
            (never || optional).then_some(Strength::Unreached)
        }
        "function_definition" | "function_declaration" | "function_item" => {
            let uncalled = code::words(body.code()).filter(|it| *it == outer.text("name")).nth(1).is_none();
            (uncalled && outer.parent()?.id == body.id).then_some(Strength::Unreached)
        }
        "arrow_function" | "function_expression" | "closure_expression" if outer.role() == "value" => {
            let is_variable = matches!(outer.parent()?.kind(), "variable_declarator" | "let_declaration");
            let uncalled = code::words(body.code()).filter(|it| *it == outer.function_name()).count() == 1;
            (is_variable && uncalled).then_some(Strength::Unreached)
        }
        "call_expression" => {
            let list = outer.field("function").filter(|it| it.text("property") == "forEach")?.text("object");
            is_empty(list, test).then_some(Strength::Unreached)
        }
        _ if outer.is_loop() => {
            is_empty(outer.field("right").or(outer.field("value"))?.code(), test).then_some(Strength::Unreached)
        }
        _ => None,
    })
}

/// Whether a loop over this never runs: it is empty, or names an empty list that nothing else mentions.
fn is_empty(list: &str, test: Test) -> bool {
    let whole = test.file.tree.code();
    text!(r"^(\[ \]|\( \)|range \( 0 \)|0 \.\. 0)$").is_in(list)
        || whole.contains(&format!("{list} = [ ] ")) && code::words(whole).filter(|it| *it == list).count() == 2
}
