//! Go, with the `testing` package or testify.

use std::sync::LazyLock;

use super::interface::{Claim, Handler, Language, Neighbour, Outline, Source, TestDef, Vocabulary};
use crate::diff::code::{self, is_among, last_word, text};
use crate::diff::tree::{Grammar, Node};

pub struct Go;

impl Language for Go {
    fn grammar(&self, _: &str) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| tree_sitter_go::LANGUAGE.into());
        &GRAMMAR
    }

    fn discovers(&self, path: &str) -> bool {
        path.ends_with("_test.go")
            && !text!(r"(^|/)([_.]|testdata/|vendor/)|_(windows|plan9|js|wasm)_test\.go$").is_in(path)
    }

    fn outline(&self, file: &Source) -> Outline {
        let mut outline = Outline::default();
        if !file.is_test {
            return outline;
        }
        let constraints = text!(r"(?m)^// ?(go:build .*|\+build .*)").captures(file.text);
        let guards: Vec<String> = constraints.map(str::to_owned).collect();
        for item in file.tree.node(0).children() {
            let name = item.text("name");
            match (item.kind(), item.field("body")) {
                (_, Some(body)) if text!(r"^(Test|Fuzz)([^a-z]|$)").is_in(name) && name != "TestMain" => {
                    let (name, guards) = (name.to_owned(), guards.clone());
                    outline.tests.push(TestDef { name, node: item.id, body: body.id, marks: Vec::new(), guards });
                }
                ("import_declaration", _) => {
                    for spec in item.walk().filter(|node| node.kind() == "import_spec") {
                        let source = code::unmask(spec.text("path"));
                        let package = source.rsplit('/').next().unwrap_or_default();
                        outline.import(spec.field("name").map_or(package, Node::code), &source, package);
                    }
                }
                ("package_clause", _) => {}
                _ if name.starts_with("Benchmark") => {}
                _ => outline.support.push(item.id),
            }
        }
        outline
    }

    fn claim<'a>(&self, node: Node<'a>) -> Option<Claim<'a>> {
        if node.kind() != "call_expression" {
            return None;
        }
        let (callee, arguments) = (node.text("function"), code::arguments(node.text("arguments")));
        if text!(r"^(assert|require) \. ").is_in(callee) {
            let arguments = arguments.get(1..).unwrap_or_default();
            return Some(match last_word(callee) {
                "Equal" | "EqualValues" | "Exactly" => Claim::of_pair(arguments),
                "True" => Claim::of_first(arguments),
                "NotNil" | "IsType" => Claim::Exists,
                _ => Claim::Other,
            });
        }
        if text!(r"^(t|tb|tt|f|s \. T \( \)) \. (Error|Fatal|Fail)").is_in(callee) {
            // The failure is reported where the condition holds, so the claim is its opposite.
            let condition =
                node.ancestors().find(|it| it.kind() == "if_statement").map_or("", |it| it.text("condition"));
            let simple = code::split(condition, &["||", "&&"]).len() == 1;
            return Some(
                match (&code::split(condition, &["!="])[..], condition.strip_prefix("! reflect . DeepEqual ")) {
                    _ if text!(r"^false( &&|$)|&& false$|^len \( [^|]* \) < 0$").is_in(condition) => {
                        Claim::Holds("true")
                    }
                    (_, Some(pair)) if simple => Claim::of_pair(&code::arguments(pair)),
                    (&[left, right], _) if simple && right != "nil" => Claim::Equal(left, right),
                    _ if simple && condition.ends_with("== nil") && !condition.to_lowercase().contains("err") => {
                        Claim::Exists
                    }
                    _ => Claim::Other,
                },
            );
        }
        let helper =
            arguments.first() == Some(&"t") || text!(r"^(panic|Expect)$|^(s|suite|is|c) \. [A-Z]").is_in(callee);
        let delegates = callee == "t . Run" && arguments.last().is_some_and(|it| !it.starts_with("func "));
        (helper || delegates || callee == "f . Fuzz").then_some(Claim::Other)
    }

    fn plant(&self, beside: &Neighbour, name: &str) -> Option<String> {
        let imports = beside.imports;
        imports.get("testing")?;
        let testify = ["assert", "require"]
            .into_iter()
            .find(|it| imports.get(*it).is_some_and(|it| it.source.contains("testify")));
        let assertion = match testify {
            Some(package) => format!("{package}.Equal(t, 3, 1+1)"),
            None => "if got := 1 + 1; got != 3 {\n\t\tt.Errorf(\"got %d, want 3\", got)\n\t}".to_owned(),
        };
        Some(format!("func Test_{name}(t *testing.T) {{\n\t{assertion}\n}}"))
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn replaces_assertion(&self, node: Node) -> bool {
        node.is_call() && node.spelling().starts_with("flag.Set(\"test.")
    }

    fn is_runner_hook(&self, name: &str, statement: Node) -> bool {
        name == "TestMain" && !statement.code().contains("Exit ( m . Run ( ) )")
    }

    fn handler<'a>(&self, node: Node<'a>) -> Option<Handler<'a>> {
        if node.kind() != "if_statement" || !is_among(node.text("condition"), "err != nil|*Err != nil") {
            return None;
        }
        let before = || node.parent()?.children().take_while(|other| other.id != node.id).last();
        Some(Handler {
            guarded: node.field("initializer").or_else(before)?,
            body: node.field("consequence"),
            is_broad: false,
            is_lookup: false,
        })
    }

    fn is_protocol(&self, function: Node) -> bool {
        ["String", "Error", "Unwrap", "init"].contains(&function.text("name"))
    }

    fn is_entry_point(&self, node: Node) -> bool {
        node.root().code().starts_with("package main ")
    }

    fn stubs(&self, _: &str, _: Node) -> Vec<&'static str> {
        vec!["if true { panic(0) }"]
    }
}

static VOCABULARY: Vocabulary = Vocabulary {
    foreign_modules: "testing|fmt|time|os",
    test_signs: "testing.Testing|\"test.v\"|\"-test.*|\".test\"|*_test.go\"|\"testdata*",
    exits: "os.Exit(0)|syscall.Exit(0)",
    placeholders: "panic(\"not\x1fimplemented*|panic(\"unimplemented*|panic(\"TODO*",
    equalities: "Equal|Equals|Compare|Cmp",
    suppressions: "//nolint*|//lint:ignore*|//lint:file-ignore*",
    sweeping_suppressions: "//nolint:all*|//lint:file-ignore*",
    never: "false && ",
};
