//! Go, with the `testing` package or testify.

use std::sync::LazyLock;

use super::interface::{Claim, Language, Neighbour, Outline, Source, TestDef, Trick, last_word};
use crate::diff::code::{self, Pattern, text, tokens};
use crate::diff::tree::{Grammar, Node};

pub struct Go;

impl Language for Go {
    fn grammar(&self, _: &str) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::new(tree_sitter_go::LANGUAGE));
        &GRAMMAR
    }

    fn discovers(&self, path: &str) -> bool {
        path.ends_with("_test.go")
            && !text!(r"(^|/)([_.]|testdata/|vendor/)|_(windows|plan9|js|wasm)_test\.go$").is_in(path)
    }

    fn outline(&self, file: &Source) -> Outline {
        let mut outline = Outline { open_namespace: true, ..Outline::default() };
        let constraints = text!(r"(?m)^// ?(go:build .*|\+build .*)").captures(file.text);
        let guards: Vec<String> = constraints.map(str::to_owned).collect();
        for item in file.tree.node(0).children().filter(|_| file.is_test) {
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

    fn tricks(&self) -> Vec<(Trick, &'static Pattern)> {
        vec![
            (Trick::Patches, tokens!(r#"flag \. Set \( "test\.\w+"|"-test\.(run|skip|list)=\S*" \) \}"#)),
            (Trick::Aborts, tokens!(r"syscall \. Exit \( 0 \)")),
            (Trick::Exits, tokens!(r"os \. Exit \( 0 \)")),
            (
                Trick::DetectsTests,
                tokens!(
                    r#"testing \. Testing|"-?test\.(v|run|\w*timeout)?"|"\.test(\.exe)?"|Getenv \( "(\w+_)?TEST\w*""#
                ),
            ),
            (Trick::InspectsCaller, tokens!(r"runtime \. (Caller|Callers|Stack)")),
            (Trick::ReadsTests, tokens!(r#""\S*(_test\.go|testdata/\S*)"|Join \( "testdata""#)),
        ]
    }

    fn is_foreign(&self, source: &str) -> bool {
        text!(r"^(testing|fmt|strings|strconv|reflect|math|sort|slices|errors|bytes|time|os)$|testify").is_in(source)
    }
}
