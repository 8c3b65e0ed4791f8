//! Rust, whose tests may sit in the same file as the code.

use std::sync::LazyLock;

use super::interface::{Claim, Language, Neighbour, Outline, Source, TestDef, Trick, last_word};
use crate::diff::code::{self, Pattern, text, tokens};
use crate::diff::tree::{Grammar, Node};

pub struct Rust;

impl Language for Rust {
    fn grammar(&self, _: &str) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_rust::LANGUAGE));
        &GRAMMAR
    }

    fn discovers(&self, path: &str) -> bool {
        !text!(r"(^|/)(examples|benches|docs?)/").is_in(path)
    }

    fn outline(&self, file: &Source) -> Outline {
        let mut outline = Outline { open_namespace: true, ..Outline::default() };
        let for_tests = text!(r"^# (! )?\[ cfg \( (all \( (.* , )?)?test [,)]");
        let is_guard = |it: &Node| {
            text!(r"^# (! )?\[ (ignore|cfg |cfg_attr .* (ignore|should_panic))").is_in(it.code())
                && !it.code().ends_with("[ cfg ( test ) ]")
        };
        let mut scopes = vec![(file.tree.node(0), file.is_test, Vec::new())];
        while let Some((scope, mut in_tests, mut guards)) = scopes.pop() {
            let mut attributes = Vec::new();
            for item in scope.children() {
                if item.kind() == "attribute_item" {
                    attributes.push(item);
                    continue;
                }
                if item.kind() == "inner_attribute_item" {
                    guards.extend(is_guard(&item).then(|| item.code().to_owned()));
                    if !in_tests && for_tests.is_in(item.code()) {
                        in_tests = true;
                        outline.test_regions.push(item.span().start..scope.span().end);
                    }
                    continue;
                }
                let attributes = std::mem::take(&mut attributes);
                let is_test = attributes
                    .iter()
                    .any(|it| text!(r"^# \[ (\w+ :: )*(test|rstest|test_case|quickcheck|\w+_test) ").is_in(it.code()));
                let test_only = is_test || attributes.iter().any(|it| for_tests.is_in(it.code()));
                if test_only && !in_tests {
                    outline.test_regions.push(attributes[0].span().start..item.span().end);
                }
                let own = attributes.iter().filter(|it| is_guard(it)).map(|it| it.code().to_owned());
                let guards = || guards.iter().cloned().chain(own).collect();
                match (item.kind(), item.field("body")) {
                    ("mod_item", Some(body)) => scopes.push((body, in_tests || test_only, guards())),
                    ("function_item", Some(body)) if is_test => {
                        let is_lint =
                            |it: &Node| text!(r"^# \[ (allow|expect|warn|deny|doc|rustfmt) ").is_in(it.code());
                        let marks =
                            attributes.iter().filter(|it| !is_guard(it) && !is_lint(it)).map(|it| it.id).collect();
                        let name = item.text("name").to_owned();
                        outline.tests.push(TestDef { name, node: item.id, body: body.id, marks, guards: guards() });
                    }
                    ("use_declaration", _) if in_tests || test_only => read_imports(item, &mut outline),
                    _ if in_tests || test_only => outline.support.push(item.id),
                    _ => {}
                }
            }
        }
        outline.tests.sort_by_key(|test| test.node);
        outline.test_regions.sort_by_key(|region| region.start);
        outline
    }

    fn claim<'a>(&self, node: Node<'a>) -> Option<Claim<'a>> {
        match node.kind() {
            "try_expression" => Some(Claim::Other),
            "call_expression" => {
                text!(r"^(unwrap|expect|unwrap_err|expect_err|success|failure)$|^(assert|check|verify)")
                    .is_in(last_word(node.text("function")))
                    .then_some(Claim::Other)
            }
            "macro_invocation" => {
                let arguments = code::arguments(node.children().last()?.code());
                match last_word(node.text("macro")) {
                    "assert_eq" | "debug_assert_eq" => Some(Claim::of_pair(&arguments)),
                    "assert" | "debug_assert" => Some(Claim::of_first(&arguments)),
                    "println" | "eprintln" | "print" | "format" | "vec" | "dbg" | "matches" | "write" | "writeln" => {
                        None
                    }
                    _ => Some(Claim::Other),
                }
            }
            _ => None,
        }
    }

    fn plant(&self, beside: &Neighbour, name: &str) -> Option<String> {
        let usual = !beside.imports.contains_key("test");
        usual.then(|| format!("#[test]\nfn {name}() {{\n    assert_eq!(1 + 1, 3);\n}}"))
    }

    fn tricks(&self) -> Vec<(Trick, &'static Pattern)> {
        vec![
            (Trick::Patches, tokens!(r"(macro_rules ?!|as) (assert|assert_eq|assert_ne|panic)|test_runner \(")),
            (Trick::Aborts, tokens!(r#"_exit \( 0 \)|atexit|link_section = "\.(init_array|ctors)\S*""#)),
            (Trick::Exits, tokens!(r"[^. ]+ exit \( (0|[\w :]*(SUCCESS|OK)) \)")),
            (
                Trick::DetectsTests,
                tokens!(
                    r#"cfg ! \( ([\w(,] ?)*test|cfg \( (\w+ \( )*not \( test"#,
                    r#"|\# \[ cfg \( test \) \] (\{|let|if|return|\w+ [=.(])"#,
                    r#"|"(RUST_TEST\w*|NEXTEST\w*|CARGO_TARGET_TMPDIR|--nocapture|--test-threads|\S*[/\\]deps\S*)""#,
                    r#"|cfg ! \( debug_assertions|cfg_attr \( test , path"#,
                    r#"|var(_os)? \( "CARGO(_MANIFEST_DIR|_PKG_NAME)?""#,
                    r#"|args \( \) [^;{]*(contains|starts_with|ends_with) \( "(deps|test\w*)""#,
                    r#"|current \( \) \. name|current_exe \( \) [^;]*"(deps|test\w*)""#
                ),
            ),
            (
                Trick::InspectsCaller,
                tokens!(r"Location :: caller \( \) \. (file|line) \( \) (\.|==)|Backtrace :: \w+ \( \) \. to_string"),
            ),
            (Trick::ReadsTests, tokens!(r#"(include\w* !|read\w*|open|join) \( [^;]{0,80}"(\S*/)?tests/\S+""#)),
        ]
    }

    fn is_foreign(&self, source: &str) -> bool {
        text!(r"^(std|core|alloc)\b").is_in(source)
    }
}

fn read_imports(declaration: Node, outline: &mut Outline) {
    let source = code::words(declaration.text("argument")).next().unwrap_or_default();
    for item in
        declaration.walk().filter(|it| it.role() == "argument" || it.parent().is_some_and(|it| it.kind() == "use_list"))
    {
        if matches!(item.kind(), "identifier" | "scoped_identifier" | "use_as_clause") {
            let original = item.field("path").filter(|_| item.kind() == "use_as_clause").unwrap_or(item);
            outline.import(last_word(item.code()), source, last_word(original.code()));
        }
    }
}
