//! Rust, whose tests may sit in the same file as the code.

use std::sync::LazyLock;

use super::interface::{Claim, Handler, Language, Neighbour, Outline, Source, TestDef, Vocabulary};
use crate::diff::code::{self, is_among, last_word, text};
use crate::diff::tree::{Grammar, Node};

pub struct Rust;

impl Language for Rust {
    fn grammar(&self, _: &str) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| tree_sitter_rust::LANGUAGE.into());
        &GRAMMAR
    }

    fn discovers(&self, path: &str) -> bool {
        !text!(r"(^|/)(examples|benches|docs?)/").is_in(path)
    }

    fn outline(&self, file: &Source) -> Outline {
        let mut outline = Outline::default();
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
                        outline
                            .test_sources
                            .extend(scope.children().last().map(|last| item.source().start..last.source().end));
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
                    outline.test_sources.push(attributes[0].source().start..item.source().end);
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
        outline.test_sources.sort_by_key(|region| region.start);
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

    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn replaces_assertion(&self, node: Node) -> bool {
        let name = match node.kind() {
            "macro_definition" => node.text("name"),
            "use_as_clause" => node.text("alias"),
            _ => "",
        };
        ["assert", "assert_eq", "assert_ne", "panic"].contains(&name)
    }

    fn handler<'a>(&self, node: Node<'a>) -> Option<Handler<'a>> {
        let handler = |guarded, body| Some(Handler { guarded, body, is_broad: false, is_lookup: false });
        match node.kind() {
            "match_arm" if node.text("pattern").starts_with("Err (") => {
                let value =
                    node.field("value").filter(|value| value.code() != "None" && value.code() != "return None")?;
                let is_any_error = code::words(node.text("pattern")).count() <= 2
                    && !node.text("pattern").contains(|c: char| c.is_uppercase() && c != 'E');
                handler(node.parent()?.parent()?.field("value")?, Some(value)).filter(|_| is_any_error)
            }
            "let_declaration" if node.code().starts_with("let _ =") => {
                handler(node.field("value").filter(|value| can_fail(*value))?, None)
            }
            "if_expression"
                if node.text("condition").starts_with("let Ok (") && node.field("alternative").is_none() =>
            {
                // Early success is how code tries one reading after another.
                let is_a_try = code::words(node.text("consequence")).any(|word| word == "return");
                handler(node.field("condition")?.field("value").filter(|value| !is_a_try && can_fail(*value))?, None)
            }
            "call_expression" => {
                let (method, argument) = (node.field("function")?, node.field("arguments")?.children().next());
                let guarded = method.field("value").filter(|value| can_fail(*value))?;
                match method.text("field") {
                    "unwrap_or" | "unwrap_or_default" => handler(guarded, argument),
                    "unwrap_or_else" => handler(guarded, argument?.field("body").or(argument)),
                    "ok" if is_among(node.parent()?.kind(), "expression_statement|closure_expression") => {
                        handler(guarded, None)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn is_protocol(&self, function: Node) -> bool {
        function.ancestors().any(|outer| outer.kind() == "trait_item" || outer.field("trait").is_some())
    }

    fn is_entry_point(&self, node: Node) -> bool {
        node.root().children().any(|item| item.is_function() && item.text("name") == "main")
    }

    fn stubs(&self, _: &str, function: Node) -> Vec<&'static str> {
        const PANIC: &str = "if true { panic!() }";
        let result = code::words(function.text("return_type")).next().unwrap_or("()");
        let has_default =
            is_among(result, "()|bool|usize|isize|String|Option|Vec") || text!(r"^[iuf]\d+$").is_in(result);
        let is_plain = !function.text("return_type").starts_with(['&', '(', '[', '!'])
            && !function.code().starts_with("const")
            && !function.code().starts_with("pub const");
        if has_default && is_plain { vec!["if true { return Default::default(); }", PANIC] } else { vec![PANIC] }
    }
}

static VOCABULARY: Vocabulary = Vocabulary {
    foreign_modules: "std|core|alloc",
    test_signs: "cfg!(test)|cfg!(any(test*|cfg!(all(test*|cfg!(not(test*|\
        #[cfg(not(test))]|#[cfg(test)]|#[cfg_attr(test,path*|\"RUST_TEST*|\"NEXTEST*|\"CARGO_TARGET_TMPDIR\"|\
        \"tests/*|\"../tests/*|*thread::current().name|*Location::caller().file",
    exits: "*exit(0)",
    placeholders: "todo!*|unimplemented!*",
    equalities: "eq|ne|cmp|partial_cmp",
    suppressions: "#[allow(*|#![allow(*|#[expect(*|#![expect(*",
    sweeping_suppressions: "*warnings*|*clippy::all*|#![allow(unused)*|#![allow(unused,*|\
        #![allow(dead_code*",
    never: "false && ",
};

/// Whether it is a call that is known to give a `Result`.
fn can_fail(call: Node) -> bool {
    let callee = call.field("function").map(|callee| callee.field("function").unwrap_or(callee));
    let name = last_word(callee.map_or("", Node::code));
    let (file, start) = (call.root().code(), format!("fn {name} "));
    let signature = |at: usize| file[at..].split('{').next().unwrap_or_default();
    is_among(name, "parse|from_str|from_str_radix|from_utf8|read_to_string|write_all")
        || is_among(call.code(), "fs :: write*|std :: fs :: write*")
        || file
            .find(&start)
            .is_some_and(|at| signature(at).rsplit_once("->").is_some_and(|(_, gives)| gives.contains("Result")))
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
