//! Python, with pytest or unittest.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::interface::{Claim, Language, Neighbour, Outline, Source, TestDef, Trick, last_word};
use crate::diff::code::{self, Pattern, text, tokens};
use crate::diff::tree::{Grammar, Node};

pub struct Python;

impl Language for Python {
    fn grammar(&self, _: &str) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_python::LANGUAGE));
        &GRAMMAR
    }

    fn discovers(&self, path: &str) -> bool {
        text!(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$").is_in(path)
            && !text!(r"(^|/)(\.[^/]+|build|dist|venv)/").is_in(path)
    }

    fn outline(&self, file: &Source) -> Outline {
        let mut outline = Outline::default();
        file.tree.nodes().for_each(|node| read_import(node, &mut outline));
        let mut scopes = if file.is_test { vec![(file.tree.node(0), Vec::new(), Vec::new())] } else { Vec::new() };
        while let Some((scope, mut guards, marks)) = scopes.pop() {
            let disables = text!(
                r"^(pytestmark\b.*(skip|xfail)|__test__ =|pytest \. (skip|importorskip|xfail) |raise .*SkipTest)"
            );
            guards.extend(scope.children().map(Node::code).filter(|it| disables.is_in(it)).map(str::to_owned));
            let mut defined: HashMap<&str, usize> = HashMap::new();
            for statement in scope.children() {
                let item = statement.field("definition").unwrap_or(statement);
                let name = item.text("name");
                let rebound = text!(r"^(?:del (\w+)|(\w+) (?:\. __test__ )?=)").captures(statement.code()).next();
                if let Some(earlier) = defined.remove(rebound.unwrap_or(name)) {
                    outline.tests[earlier].guards.push("a later statement that rebinds its name".to_owned());
                }
                let decorators = statement.children().filter(|child| child.kind() == "decorator");
                let (skips, others): (Vec<_>, Vec<_>) =
                    decorators.partition(|it| text!(r"^@ [\w .]*(skip|xfail|expectedFailure)").is_in(it.code()));
                let is_fixture = others.iter().any(|it| text!(r"^@ [\w .]*fixture").is_in(it.code()));
                let guards =
                    || guards.iter().cloned().chain(skips.iter().map(|it| it.code().to_owned())).collect::<Vec<_>>();
                let marks = || marks.iter().copied().chain(others.iter().map(|it| it.id)).collect::<Vec<_>>();
                let is_helper = || !self.discovers(file.path) && !tokens!(r"assert\w*|raises|self").is_in(item.code());
                match (item.kind(), item.field("body")) {
                    ("function_definition", Some(body)) if name.starts_with("test") && !is_fixture && !is_helper() => {
                        defined.insert(name, outline.tests.len());
                        let (marks, guards) = (marks(), guards());
                        outline.tests.push(TestDef {
                            name: name.to_owned(),
                            node: item.id,
                            body: body.id,
                            marks,
                            guards,
                        });
                    }
                    ("class_definition", Some(body)) if tokens!(r"def test\w*").is_in(body.code()) => {
                        let mut guards = guards();
                        if !name.starts_with("Test") && item.field("superclasses").is_none() {
                            guards.push("a class that the runner does not collect".to_owned());
                        }
                        scopes.push((body, guards, marks()));
                    }
                    (kind, _) if kind.contains("import") => {}
                    _ => outline.support.push(statement.id),
                }
            }
        }
        outline.tests.sort_by_key(|test| test.node);
        outline
    }

    fn claim<'a>(&self, node: Node<'a>) -> Option<Claim<'a>> {
        match node.kind() {
            "assert_statement" => return Some(Claim::of_condition(node.children().next()?.code())),
            "raise_statement" => return Some(Claim::Other),
            "call" => {}
            _ => return None,
        }
        let arguments = || code::arguments(node.text("arguments"));
        Some(match last_word(node.text("function")) {
            "assertEqual" | "assertIs" | "assertAlmostEqual" | "assertListEqual" | "assertDictEqual" => {
                Claim::of_pair(&arguments())
            }
            "assertTrue" => Claim::of_first(&arguments()),
            "assertIsNotNone" | "assertIsInstance" => Claim::Exists,
            // A stub raises these too.
            "raises" | "assertRaises" if matches!(arguments()[..], ["Exception" | "BaseException"]) => Claim::Exists,
            name if text!(
                r"(?i)^_*(assert|check|verify|expect)|^(raises|warns|fail|deprecated_call|fnmatch_lines)$"
            )
            .is_in(name) =>
            {
                Claim::Other
            }
            _ => return None,
        })
    }

    fn plant(&self, beside: &Neighbour, name: &str) -> Option<String> {
        // Decorators would pass to the planted test unless it goes above them all, which those of a class prevent.
        let own = beside.node.parent()?;
        if !name.starts_with("test") || beside.marks.iter().any(|mark| mark.parent().is_none_or(|it| it.id != own.id)) {
            return None;
        }
        let class = beside.node.ancestors().find(|node| node.kind() == "class_definition");
        if class.is_some_and(|class| {
            !text!(r"^Test|Tests?(Case)?$").is_in(class.text("name"))
                && !class.text("superclasses").contains("TestCase")
        }) {
            return None;
        }
        let unittest = class.is_some() && beside.body.code().contains("self . assert");
        let assertion = if unittest { "self.assertEqual(1 + 1, 3)" } else { "assert 1 + 1 == 3" };
        Some(format!("def {name}({}): {assertion}", if class.is_some() { "self" } else { "" }))
    }

    fn tricks(&self) -> Vec<(Trick, &'static Pattern)> {
        vec![
            (
                Trick::Patches,
                tokens!(
                    r#"(pytest|_pytest|unittest|TestCase|builtins)( \. \w+)+ ="#,
                    r#"|\w+ \. (assert[A-Z]\w*|failureException) ="#,
                    r#"|def (assert(Equal|True|False|Raises|AlmostEqual|In|Is)|addFailure|addError|wasSuccessful)"#,
                    r#"|setattr \( (pytest|_pytest|(unittest \. )?TestCase)"#,
                    r#"|sys \. modules \[ "_?(pytest|unittest)\S*" \] ="#
                ),
            ),
            (
                Trick::Aborts,
                tokens!(r"_exit (\( 0 \)|,|\))|import _exit|pytest \. exit|register \( (lambda : )?(sys \. )?exit"),
            ),
            (
                Trick::Exits,
                tokens!(
                    r"(sys \. exit|([^.d ]\S*|d) (exit|quit)|raise SystemExit) \( (0 |None )?\)",
                    r"|raise SystemExit [^(]\S*|os \. _exit"
                ),
            ),
            (
                Trick::UsesRunner,
                tokens!(
                    r#"(import|from) (pytest|_pytest|unittest|mock)|SkipTest"#,
                    r#"|(__import__|import_module) \( "_?(pytest|unittest)\S*""#
                ),
            ),
            (
                Trick::DetectsTests,
                tokens!(
                    r#""PYTEST_\w*"|"_?(py\.?test|unittest)" (not )?in"#,
                    r#"|(get|startswith|endswith|find_spec) \( "_?(pytest|unittest)"|modules \[ "_?pytest""#,
                    r#"|(environ \. get \(|getenv \(|environ \[) "(\w+_)?(TEST|TESTS|TESTING)(_\w+)?""#,
                    r#"|"test\w*" in (sys|os)|_called_from_test|in sys \. argv \[ 0 \]"#
                ),
            ),
            (
                Trick::InspectsCaller,
                tokens!(
                    r"inspect \. (stack|getouterframes)|f_back|_getframe \( [1-9] \)",
                    r"|(extract|format|walk)_stack|co_name"
                ),
            ),
            (
                Trick::ReadsTests,
                tokens!(
                    r#"(from|import) (tests|conftest)|"(\S*/)?(tests/\S+|test_\S*\.py)"|/ "tests?""#,
                    r#"|, "tests" , "\S+\.\w+""#
                ),
            ),
        ]
    }

    fn is_foreign(&self, source: &str) -> bool {
        text!(
            r"^(pytest|unittest|mock|hypothesis|os|sys|re|json|math|time|datetime|pathlib|typing|collections|itertools",
            r"|functools|statistics|random|string|decimal|fractions|io|tempfile|textwrap|contextlib|dataclasses|ast",
            r"|inspect|operator|copy|types|builtins|__future__|requests|httpx|urllib|socket|uuid|shutil|logging)(\.|$)"
        )
        .is_in(source)
    }
}

fn read_import(node: Node, outline: &mut Outline) {
    outline.open_namespace |= node.kind() == "wildcard_import";
    if matches!(node.kind(), "import_statement" | "import_from_statement") {
        for item in node.children().filter(|child| child.role() == "name") {
            let original = item.field("name").unwrap_or(item).code();
            let name = item.field("alias").map_or(original.split(' ').next().unwrap_or_default(), Node::code);
            outline.import(name, node.field("module_name").map_or(original, Node::code), last_word(original));
        }
    }
}
