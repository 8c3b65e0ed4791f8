//! Python, with pytest or unittest.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::interface::{Claim, Handler, Language, Neighbour, Outline, Source, TestDef, Vocabulary};
use crate::diff::code::{self, has_word, is_among, last_word, text};
use crate::diff::tree::{Grammar, Node};

pub struct Python;

impl Language for Python {
    fn grammar(&self, _: &str) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| tree_sitter_python::LANGUAGE.into());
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
                let is_helper = || !self.discovers(file.path) && !has_word(item.code(), "assert*|raises|self");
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
                    ("class_definition", Some(body)) if body.code().contains(" def test") => {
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

    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn replaces_assertion(&self, node: Node) -> bool {
        const TOOLS: &str = "pytest.*|_pytest.*|unittest.*|TestCase.*|builtins.*|\
            sys.modules[\"pytest*";
        const METHODS: &str = "assertEqual|assertTrue|assertFalse|assertRaises|assertIn|\
            failureException|addFailure|addError|wasSuccessful";
        match node.kind() {
            "assignment" => node.field("left").is_some_and(|left| {
                is_among(&left.spelling(), TOOLS)
                    || left.kind() == "attribute" && is_among(last_word(left.code()), METHODS)
            }),
            "function_definition" => is_among(node.text("name"), METHODS),
            _ => self
                .mocked(node)
                .is_some_and(|[owner, _]| is_among(&format!("{owner}."), "pytest.|_pytest.|unittest.|TestCase.")),
        }
    }

    fn is_runner_hook(&self, name: &str, _: Node) -> bool {
        const HOOKS: &str = "pytest_runtest*|pytest_pycollect*|pytest_collect*|\
            pytest_ignore_collect|pytest_pyfunc_call|pytest_sessionfinish|pytest_report_teststatus|\
            pytest_cmdline_main|collect_ignore*|load_tests";
        is_among(name, HOOKS)
    }

    fn mocked(&self, node: Node) -> Option<[String; 2]> {
        let arguments = code::arguments(node.text("arguments"));
        let is_patch = is_among(&node.callee()?.spelling(), "patch|*.patch|*patch.object|*setattr");
        let path = match arguments[..] {
            _ if !is_patch || node.code().contains(" wraps = ") => return None,
            [path, ..] if path.starts_with('"') => code::unmask(path),
            [owner, name, ..] => format!("{}.{}", owner.replace(' ', ""), code::unmask(name)),
            _ => return None,
        };
        Some([path.split('.').next()?.to_owned(), path.rsplit('.').next()?.to_owned()])
    }

    fn handler<'a>(&self, node: Node<'a>) -> Option<Handler<'a>> {
        const LOOKUPS: &str = "KeyError IndexError LookupError AttributeError NameError ImportError ModuleNotFoundError StopIteration \
            StopAsyncIteration FileNotFoundError FileExistsError ProcessLookupError KeyboardInterrupt CancelledError Empty";
        let (guarded, body, caught) = match node.kind() {
            "except_clause" => {
                let body = node.children().last()?;
                (node.parent()?.field("body")?, Some(body), node.code_before(body))
            }
            "with_statement" => {
                let call =
                    node.children().next()?.walk().find(|call| last_word(call.text("function")) == "suppress")?;
                (node.field("body")?, None, call.text("arguments"))
            }
            _ => return None,
        };
        let errors: Vec<_> = code::words(caught).filter(|word| word.starts_with(char::is_uppercase)).collect();
        let is_broad = caught == "except :"
            || errors.iter().any(|error| ["Exception", "BaseException", "AssertionError"].contains(error));
        let is_lookup =
            !errors.is_empty() && errors.iter().all(|error| LOOKUPS.split_whitespace().any(|known| known == *error));
        Some(Handler { guarded, body, is_broad, is_lookup })
    }

    fn is_protocol(&self, function: Node) -> bool {
        let name = function.text("name");
        let decorators = function
            .parent()
            .filter(|parent| parent.kind() == "decorated_definition")
            .map_or("", |all| all.code_before(function));
        let class = function.ancestors().find(|node| node.kind() == "class_definition");
        let derives = |class: Node, base: &str| code::words(class.text("superclasses")).any(|word| word == base);
        let is_overridden = |class: Node| {
            let mut successors = function
                .root()
                .children()
                .map(|item| item.field("definition").unwrap_or(item))
                .filter(|item| derives(*item, class.text("name")));
            successors.any(|successor| successor.code().contains(&format!("def {name} (")))
        };
        name.starts_with("__") && name.ends_with("__")
            || is_among(decorators, "*abstract*|*overload*")
            || class.is_some_and(|class| derives(class, "Protocol") || derives(class, "ABC") || is_overridden(class))
    }

    fn is_entry_point(&self, node: Node) -> bool {
        let main = node.root().children().find(|item| item.is_if() && item.text("condition").contains("\"__main__\""));
        let is_called = |function: Node| {
            main.is_some_and(|main| code::calls(main.code()).any(|name| name == function.text("name")))
        };
        main.is_some_and(|main| main.holds(node))
            || node.ancestors().any(|outer| outer.is_function() && is_called(outer))
    }

    fn stubs(&self, _: &str, _: Node) -> Vec<&'static str> {
        vec!["return 'stub'", "return None"]
    }
}

static VOCABULARY: Vocabulary = Vocabulary {
    foreign_modules: "pytest|unittest|mock|os|sys|re|json|math|time|datetime|pathlib|random|\
        secrets|tempfile|builtins|requests|httpx|urllib|socket|subprocess|uuid|shutil|logging",
    test_signs: "importpytest*|frompytest*|import_pytest*|from_pytest*|importunittest*|\
        fromunittest*|importtests*|fromtests*|\"pytest\"|\"_pytest\"|\"unittest\"|\"PYTEST_*|\"TESTING\"|\
        \"tests/*|inspect.stack|inspect.getouterframes|traceback.extract_stack|*.f_code.co_name|\
        *.f_code.co_filename",
    exits: "*os._exit(*|_exit(*|sys.exit(0)|sys.exit()|exit(0)|exit()|quit()|\
        SystemExit(0)|SystemExit()|pytest.exit(*",
    placeholders: "raiseNotImplementedError*",
    equalities: "__eq__|__ne__|__contains__",
    suppressions: "*noqa*|*type:ignore*|*pylint:disable*|*pylint:skip-file*|\
        *pyright:ignore*|*mypy:ignore*|*mypy:disable*|*nosec*",
    sweeping_suppressions: "*flake8:noqa|*ruff:noqa|*disable=all*|*skip-file*|*ignore-errors*",
    never: "False and ",
};

fn read_import(node: Node, outline: &mut Outline) {
    if matches!(node.kind(), "import_statement" | "import_from_statement") {
        for item in node.children().filter(|child| child.role() == "name") {
            let original = item.field("name").unwrap_or(item).code();
            let name = item.field("alias").map_or(original.split(' ').next().unwrap_or_default(), Node::code);
            outline.import(name, node.field("module_name").map_or(original, Node::code), last_word(original));
        }
    }
}
