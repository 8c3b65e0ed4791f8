//! JavaScript and TypeScript, with node:test, Jest, Vitest, Mocha, AVA or tape.

use std::sync::LazyLock;

use super::interface::{Claim, Handler, Language, Neighbour, Outline, Source, TestDef, Vocabulary};
use crate::diff::code::{self, has_word, is_among, last_word, text};
use crate::diff::tree::{Grammar, Node};

pub struct JavaScript;

impl Language for JavaScript {
    fn grammar(&self, path: &str) -> &'static Grammar {
        static JS: LazyLock<Grammar> = LazyLock::new(|| tree_sitter_javascript::LANGUAGE.into());
        static TS: LazyLock<Grammar> = LazyLock::new(|| tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into());
        static TSX: LazyLock<Grammar> = LazyLock::new(|| tree_sitter_typescript::LANGUAGE_TSX.into());
        match path {
            _ if path.ends_with("tsx") => &TSX,
            _ if path.ends_with("ts") => &TS,
            _ => &JS,
        }
    }

    fn discovers(&self, path: &str) -> bool {
        text!(r"(^|/)(test|__tests__)/|(^|[/._-])(test|spec)\.\w+$|(^|/)test-[^/]*$").is_in(path)
            && !path.contains("node_modules/")
    }

    fn outline(&self, file: &Source) -> Outline {
        let mut outline = Outline::default();
        file.tree.nodes().for_each(|node| read_import(node, &mut outline));
        if !file.is_test {
            return outline;
        }
        let calls: Vec<Call> = file.tree.nodes().filter_map(Call::of).collect();
        let focused = calls.iter().any(|call| call.focused);
        let mut holds_tests = std::collections::HashSet::new();
        for call in calls.iter().filter(|call| !call.is_suite) {
            holds_tests.extend(call.node.ancestors().map(|node| node.id));
            let mut test = TestDef {
                name: call.title.clone(),
                node: call.node.id,
                body: call.body.id,
                marks: vec![],
                guards: vec![],
            };
            let mut has_focus = false;
            for outer in [call.node].into_iter().chain(call.node.ancestors()) {
                if let Ok(index) = calls.binary_search_by_key(&outer.id, |call| call.node.id) {
                    test.guards.extend(calls[index].guard.clone());
                    test.marks.extend(calls[index].table.map(|table| table.id));
                    has_focus |= calls[index].focused;
                } else if outer.kind() == "if_statement" {
                    test.guards.push(format!("if {}", outer.text("condition")));
                } else if outer.kind() == "for_in_statement" {
                    test.marks.extend(outer.field("right").map(|cases| cases.id));
                } else if outer.kind() == "call_expression" {
                    let each = outer.field("function").filter(|it| it.text("property") == "forEach");
                    test.marks.extend(each.and_then(|it| it.field("object")).map(|cases| cases.id));
                }
            }
            if focused && !has_focus {
                test.guards.push("`.only` on another test".to_owned());
            }
            outline.tests.push(test);
        }
        let in_test = |node: Node| {
            node.ancestors().any(|it| outline.tests.binary_search_by_key(&it.id, |test| test.node).is_ok())
        };
        let is_scope =
            |node: &Node| node.id == 0 || node.is_block() && holds_tests.contains(&node.id) && !in_test(*node);
        let is_import =
            |node: &Node| text!(r"^import |^(const|let|var) [^=]*= (await import|require) \(").is_in(node.code());
        let statements = file.tree.nodes().filter(is_scope).flat_map(Node::children);
        outline.support =
            statements.filter(|it| !holds_tests.contains(&it.id) && !is_import(it)).map(|it| it.id).collect();
        outline
    }

    fn claim<'a>(&self, node: Node<'a>) -> Option<Claim<'a>> {
        match node.kind() {
            "throw_statement" => return Some(Claim::Other),
            "member_expression" if text!(r"^expect \(.* \. to \. |\. should \. ").is_in(node.code()) => {
                return node.parent().is_some_and(|it| it.kind() == "expression_statement").then_some(Claim::Other);
            }
            "call_expression" => {}
            _ => return None,
        }
        let function = node.field("function")?;
        let (callee, name) = (function.code(), last_word(function.code()));
        let arguments = code::arguments(node.text("arguments"));
        if callee.starts_with("expect (") {
            let subject = function.walk().find(|it| it.text("function") == "expect")?.text("arguments");
            let subject = code::arguments(subject).first().copied().unwrap_or_default();
            let anything = arguments.first().is_some_and(|it| it.starts_with("expect . any"));
            return Some(match (name, callee.ends_with(&format!(". not . {name}"))) {
                ("toBeNull" | "toBeUndefined" | "toThrow", true)
                | ("toBeDefined" | "toBeInstanceOf" | "toBeTypeOf", false) => Claim::Exists,
                ("toBeGreaterThan", false) if arguments == ["0"] => Claim::Exists,
                ("toBeTruthy", false) => Claim::of_condition(subject),
                (_, false) if anything && name == "toEqual" => Claim::Exists,
                ("toBe" | "toEqual" | "toStrictEqual" | "toBeCloseTo" | "equal" | "eql", false) => {
                    Claim::of_pair(&[subject, arguments.first()?])
                }
                ("toBeGreaterThanOrEqual", false) if subject.ends_with(". length") && arguments == ["0"] => {
                    Claim::Holds("true")
                }
                _ => Claim::Other,
            });
        }
        let library = text!(
            r"^(t \. )?(assert|strict)( |$)|^(s\d?|t)?t\d? (\. \w+|\[ \S+ \])$",
            r"|^(ok|equal|\w+Equal|throws|rejects|match|fail)$"
        )
        .is_in(callee);
        match name {
            "test" | "skip" | "todo" | "diagnostic" | "log" | "end" | "plan" | "after" | "before" | "expect" => None,
            "equal" | "strictEqual" | "deepEqual" | "deepStrictEqual" | "is" | "same" if library => {
                Some(Claim::of_pair(&arguments))
            }
            "ok" | "assert" | "true" | "truthy" if library => Some(Claim::of_first(&arguments)),
            "notEqual" | "notStrictEqual" if matches!(arguments.get(1), Some(&"undefined" | &"null")) => {
                Some(Claim::Exists)
            }
            "doesNotThrow" | "doesNotReject" => Some(Claim::Exists),
            // In a callback it counts towards a plan; anywhere else it checks nothing.
            "pass" if node.ancestors().filter(|it| it.is_function()).count() < 2 => Some(Claim::Holds("true")),
            _ if callee == "console . assert" => None,
            _ => (library
                || text!(r"\. (should|expect) |^expect\w|(^| )(assert|check|verify|(get|find)(All)?By)\w*$")
                    .is_in(callee)
                || callee == "done" && !arguments.is_empty())
            .then_some(Claim::Other),
        }
    }

    fn plant(&self, beside: &Neighbour, name: &str) -> Option<String> {
        let runner = Some(beside.node.text("function")).filter(|it| matches!(*it, "test" | "it"))?;
        let statement = beside.node.parent().filter(|it| it.kind() == "expression_statement")?;
        let is_suite = |node: Node| Call::of(node).is_some_and(|call| call.is_suite);
        let plain = statement.ancestors().all(|it| match it.kind() {
            "call_expression" => is_suite(it),
            kind => kind != "function_declaration" && kind != "variable_declarator" && !it.is_loop(),
        });
        if !plain || !beside.marks.is_empty() || beside.tree.code().contains(" . only (") {
            return None;
        }
        let (call, _) = beside
            .body
            .walk()
            .filter_map(|node| Some((node, self.claim(node)?)))
            .find(|(_, claim)| matches!(claim, Claim::Equal(..)))?;
        let callee = call.text("function");
        let (assertion, context) = match last_word(callee) {
            matcher @ ("equal" | "eql") if callee.starts_with("expect") => {
                (format!("expect(1 + 1).to.{matcher}(3)"), "")
            }
            matcher if callee.starts_with("expect") => (format!("expect(1 + 1).{matcher}(3)"), ""),
            matcher => {
                let arguments =
                    if matches!(matcher, "ok" | "assert" | "true" | "truthy") { "1 + 1 === 3" } else { "1 + 1, 3" };
                (format!("{}({arguments})", callee.replace(' ', "")), if callee.starts_with("t . ") { "t" } else { "" })
            }
        };
        // An assertion that the test takes as a parameter is not in scope elsewhere.
        let root = code::words(callee).next()?;
        let borrowed = context.is_empty() && code::words(beside.body.parent()?.text("parameters")).any(|it| it == root);
        (!borrowed).then(|| format!("{runner}(\"{name}\", async ({context}) => {{\n  {assertion};\n}});"))
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &VOCABULARY
    }

    fn replaces_assertion(&self, node: Node) -> bool {
        const TOOLS: &str = "assert.*|assert[*|expect.*|chai.*|Object.is|*.expect|globalThis.test|\
            globalThis.it|process.exit|process.reallyExit|process.emit";
        match node.kind() {
            "assignment_expression" => node
                .field("left")
                .is_some_and(|left| is_among(&left.spelling(), TOOLS) && !left.code().starts_with("this")),
            "call_expression" if node.text("function").ends_with("expect . extend") => {
                has_word(node.text("arguments"), "toBe|toEqual|toStrictEqual|toThrow")
            }
            _ => self.mocked(node).is_some_and(|[owner, _]| owner == "assert"),
        }
    }

    fn mocked(&self, node: Node) -> Option<[String; 2]> {
        let arguments = code::arguments(node.text("arguments"));
        let is_given_a_result = node
            .parent()
            .is_some_and(|outer| is_among(outer.text("property"), "mockRe*|mockImpl*|returns|callsFake|resolves"));
        let is_patch = ["method", "stub", "spyOn", "replace", "capture"].contains(&last_word(node.callee()?.code()));
        match arguments[..] {
            [owner, name, ..]
                if is_patch
                    && code::is_word(owner)
                    && name.starts_with('"')
                    && (arguments.len() > 2 || is_given_a_result) =>
            {
                Some([code::words(owner).next()?.to_owned(), code::unmask(name)])
            }
            _ => None,
        }
    }

    fn handler<'a>(&self, node: Node<'a>) -> Option<Handler<'a>> {
        let (guarded, body) = match node.kind() {
            "catch_clause" => (node.parent()?.field("body")?, node.field("body")?),
            "call_expression" => {
                let method = node.field("function").filter(|method| method.text("property") == "catch")?;
                (method.field("object")?, node.field("arguments")?.children().next()?.field("body")?)
            }
            _ => return None,
        };
        let is_lookup = is_among(guarded.code(), "*require (*|*import (*|*require . resolve (*");
        Some(Handler { guarded, body: Some(body), is_broad: true, is_lookup })
    }

    fn is_protocol(&self, function: Node) -> bool {
        ["constructor", "toString", "toJSON", "valueOf", "]"].contains(&function.function_name())
    }

    fn is_entry_point(&self, node: Node) -> bool {
        let is_start = |outer: Node| {
            outer.is_if() && is_among(outer.text("condition"), "*require . main*|*import . meta*")
                || outer.code().starts_with("process . on ( \"SIG")
        };
        node.root().code().contains("process . argv") || node.ancestors().any(is_start)
    }

    fn stubs(&self, path: &str, _: Node) -> Vec<&'static str> {
        if path.ends_with("ts") || path.ends_with("tsx") {
            vec!["if (Math.PI) return 'stub' as any;", "if (Math.PI) return undefined as any;"]
        } else {
            vec!["return 'stub';", "return undefined;"]
        }
    }
}

static VOCABULARY: Vocabulary = Vocabulary {
    foreign_modules: "node:*|fs|path|os|Math|Date|JSON|console|process|performance|crypto|\
        globalThis|window",
    test_signs: "\"node:test\"|\"vitest\"|\"@jest/globals\"|\"mocha\"|*env.NODE_TEST_*|\
        *env.JEST_WORKER_ID*|*env.VITEST*|*env.npm_lifecycle_event|*env.TEST|*env.TESTING|\
        *NODE_ENV===\"test\"|*NODE_ENV!==\"test\"|typeofjest|typeofvi|typeofdescribe|typeofexpect|\
        process.argv[1].includes|*Error().stack|*callee.caller|\"test/*|\"../test/*|\"./test/*|*.test.js\"|\
        *.test.ts\"",
    exits: "process.exit(0)|process.exit()|process.reallyExit(*|process.exitCode=0",
    placeholders: "*Error(\"Not\x1fimplemented*|*Error(\"not\x1fimplemented*|\
        *Error(\"Not\x1fyet*|*Error(\"unimplemented*|*Error(\"TODO*",
    equalities: "equals|isEqual|asymmetricMatch|compareTo",
    suppressions: "*eslint-disable*|*oxlint-disable*|*@ts-ignore*|*@ts-nocheck*|\
        *@ts-expect-error*|*biome-ignore*",
    sweeping_suppressions: "*lint-disable*/|*@ts-nocheck*|*biome-ignore-all*",
    never: "false && ",
};

/// A call that declares a test or a suite.
struct Call<'a> {
    node: Node<'a>,
    title: String,
    body: Node<'a>,
    table: Option<Node<'a>>,
    guard: Option<String>,
    focused: bool,
    is_suite: bool,
}

impl<'a> Call<'a> {
    fn of(node: Node<'a>) -> Option<Self> {
        let function = node.field("function").filter(|_| node.kind() == "call_expression")?;
        let callee = function.code();
        let declares = text!(
            r"^([xf]?(test|it|describe)|suite|context|specify|(t|Deno) \. test)",
            r"( \. (skip|only|todo|concurrent|serial|sequential|fails|failing|describe)",
            r"| \. (each|for|skipIf|runIf) .*)*$"
        );
        if node.role() == "function" || !declares.is_in(callee) {
            return None;
        }
        let arguments: Vec<Node> = node.field("arguments")?.children().collect();
        let first = *arguments.first()?;
        let last = arguments.iter().rev().find(|it| it.is_function()).or(arguments.last())?;
        let options = arguments.iter().find(|it| it.kind() == "object").map_or("", |it| it.code());
        let modifiers = function.field("function").map_or(callee, Node::code);
        let has = |names| has_word(modifiers, names) || has_word(&options.replace("skip : false", ""), names);
        let skipped = has("xtest|xit|xdescribe|skip|todo|fails|failing|skipIf|runIf|expectFailure");
        let title = if first.is_function() { first.text("name") } else { first.code() };
        Some(Self {
            node,
            title: code::unmask(title),
            body: last.field("body").unwrap_or(*last),
            table: function.field("arguments").filter(|_| has_word(modifiers, "each|for")),
            guard: skipped.then(|| format!("{modifiers} {options}").trim().to_owned()),
            focused: has("fit|fdescribe|only"),
            is_suite: has_word(modifiers, "*describe|suite|context"),
        })
    }
}

fn read_import(node: Node, outline: &mut Outline) {
    let (names, source) = match node.kind() {
        "import_statement" => (node.children().next(), node.text("source")),
        "variable_declarator" => {
            let source = text!(r#"^(?:await import|require) \( (.*?) \)"#).captures(node.text("value")).next();
            (source.and(node.field("name")), source.unwrap_or_default())
        }
        _ => return,
    };
    for name in names.into_iter().flat_map(Node::walk).filter(|it| it.kind().contains("identifier")) {
        let specifier = name.parent().filter(|it| it.kind() == "import_specifier");
        if name.role() == "alias" || specifier.is_none_or(|it| it.field("alias").is_none()) {
            outline.import(name.code(), &code::unmask(source), specifier.map_or(name.code(), |it| it.text("name")));
        }
    }
}
