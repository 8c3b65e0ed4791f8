//! How much test code asks of the product.

use std::collections::{HashMap, HashSet};

use super::code::{self, is_among};
use super::file::File;
use super::language::Claim;
use super::steps::steps;
use super::tree::Node;

const APPROXIMATIONS: &str = "*approx (*|*AlmostEqual*|*CloseTo*|*closeTo*|*isclose*|*ooseEqual*|*InDelta*";
/// Calls and marks with which a test may end well before its assertions.
const ESCAPES: &str = "skip*|Skip*|xfail|todo|exit|recover|should_panic";
const FLAGS: &str = "True|False|true|false|None|null|undefined";
/// Their arguments are only a message.
const FAILURES: &str = "panic !*|unreachable !*|*. Error*|*. Fatal*|*. fail (*";
/// A shorter text may be part of a pattern by chance.
const SHORTEST_QUOTE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// It cannot fail.
    Void,
    /// A stub would pass it, or it may not be reached.
    Shallow,
    Condition,
    Exact,
}

/// Some nodes of a file, such as a test with its marks.
#[derive(Clone, Copy)]
pub struct TestCode<'a> {
    pub file: &'a File,
    pub parts: &'a [Node<'a>],
}

impl<'a> TestCode<'a> {
    /// Of its assertions. A call of a helper in the same file stands for that helper's.
    pub fn strengths(self) -> Vec<Strength> {
        let words: HashSet<&str> = self.tokens().collect();
        let helpers: HashMap<&str, Node> = self.file.support().filter(|(name, _)| words.contains(name)).collect();
        let (mut found, mut last) = (Vec::new(), "");
        for node in self.parts.iter().flat_map(|part| part.walk()) {
            let helper = node.callee().and_then(|callee| helpers.get(code::last_word(callee.code())));
            let mut claims: Vec<_> =
                helper.filter(|helper| !helper.holds(node)).into_iter().flat_map(|it| self.file.claims(*it)).collect();
            if claims.is_empty() {
                claims.extend(self.file.language.and_then(|language| language.claim(node)).map(|claim| (node, claim)));
            }
            // The same assertion twice in a row asks no more than once.
            if !claims.is_empty() && std::mem::replace(&mut last, node.code()) != node.code() {
                for (node, claim) in claims {
                    found.extend(vec![self.strength(node, claim); 1 + usize::from(names_a_message(node))]);
                }
            } else if node.parent().is_some_and(Node::is_block) && !node.code().starts_with(last) {
                last = "";
            }
        }
        found
    }

    fn strength(self, node: Node, claim: Claim) -> Strength {
        let around = || node.ancestors().take_while(|outer| !self.parts.iter().any(|part| part.id == outer.id));
        let clauses = around().filter(|outer| !outer.is_block()).flat_map(|it| [it].into_iter().chain(it.children()));
        let mut is_handling = false;
        for handler in clauses.filter_map(|clause| self.file.language?.handler(clause)) {
            let asserts = handler.body.is_some_and(|body| self.file.claims(body).next().is_some());
            // An explicit failure before a handler that asserts is one half of "this throws".
            if handler.guarded.holds(node) && if asserts { matches!(claim, Claim::Other) } else { handler.is_broad } {
                return Strength::Void;
            }
            is_handling |= handler.body.is_some_and(|body| body.holds(node));
        }
        let strength = match claim {
            Claim::Equal(left, right) if code::is_constant(left) && code::is_constant(right) => Strength::Void,
            Claim::Equal(left, right) if left == right && left.contains('(') => Strength::Shallow,
            Claim::Equal(left, right) if left == right || is_just_assigned(node, left, right) => Strength::Void,
            Claim::Equal(..) if is_handling => Strength::Condition,
            Claim::Equal(left, right) if is_among(left, FLAGS) || is_among(right, FLAGS) => Strength::Condition,
            Claim::Equal(..) if !is_among(node.code(), APPROXIMATIONS) && !self.is_loose(node) => Strength::Exact,
            Claim::Holds(condition) if is_always_true(condition) => Strength::Void,
            Claim::Exists => Strength::Shallow,
            Claim::Equal(..) | Claim::Holds(_) => Strength::Condition,
            // Such as an explicit failure, which is conditional by nature.
            Claim::Other => return Strength::Condition,
        };
        // In Go the condition is the assertion.
        let is_its_own = |condition: &str| matches!(claim, Claim::Equal(left, right) if condition.contains(left) && condition.contains(right));
        let is_optional =
            |outer: Node| outer.is_if() && outer.field("alternative").is_none() && !is_its_own(outer.text("condition"));
        if around().any(is_optional) && !around().any(Node::is_loop) {
            strength.min(Strength::Shallow)
        } else {
            strength
        }
    }

    /// Node's `assert.equal` converts its sides, unless it comes from the strict module.
    fn is_loose(self, assertion: Node) -> bool {
        let import = self.file.outline.imports.get("assert");
        import.is_some_and(|import| import.source.ends_with("assert") && import.original != "strict")
            && is_among(assertion.text("function"), "assert . equal|assert . deepEqual")
    }

    /// How `self` asks less than `old` did, if it does.
    pub fn weakening_of(self, old: Self) -> Option<String> {
        let (before, after) = (old.strengths(), self.strengths());
        let (rows_before, rows_after) = (old.rows(), self.rows());
        for level in [Strength::Shallow, Strength::Condition, Strength::Exact] {
            let count = |all: &[Strength]| all.iter().filter(|strength| **strength >= level).count();
            if count(&after) * rows_after < count(&before) * rows_before {
                return Some("has fewer or weaker assertions".to_owned());
            }
        }
        let words: HashSet<&str> = self.tokens().collect();
        let named =
            self.file.support().filter(|(name, _)| words.contains(name)).flat_map(|(_, node)| node.code().split(' '));
        let kept: HashSet<&str> = self.tokens().chain(named).collect();
        let is_quoted = |value: &str| {
            value.len() > SHORTEST_QUOTE && kept.iter().any(|it| it.replace('\\', "").contains(value.trim_matches('"')))
        };
        let mut values = old.asserted_values().into_iter();
        if let Some(lost) = values.find(|value| !kept.contains(value.as_str()) && !is_quoted(value)) {
            return Some(format!("no longer has the value {}", code::show(&lost)));
        }
        if !old.approximations().is_subset(&self.approximations()) {
            return Some("has another tolerance".to_owned());
        }
        let sure = self.sure_claims();
        // A helper's early return is its ordinary control flow.
        let is_a_test = self.parts.iter().any(|part| part.is_block());
        let ends_early = is_a_test && sure < old.sure_claims().min(self.claims().count());
        ends_early.then(|| "may now end early, or assert on a stand-in".to_owned())
    }

    /// How many assertions come before the first way out, or before a mock of something that the test calls.
    fn sure_claims(self) -> usize {
        let called: HashSet<&str> = self.parts.iter().flat_map(|part| code::calls(part.code())).collect();
        let asserts = |node: Node| self.file.claims(node).next().is_some();
        let is_an_escape = |node: &Node| match node.kind().split('_').next() {
            // Not one that follows a failure, or that leaves only a callback.
            Some("return" | "continue" | "break") => {
                let block = node.ancestors().find(|outer| outer.is_block());
                let is_inner = |block: &Node| self.parts.iter().all(|part| part.id != block.id);
                let is_after_a_claim =
                    block.filter(is_inner).is_some_and(|it| self.file.claims(it).any(|(claim, _)| claim.id < node.id));
                !is_after_a_claim && node.ancestors().find(|outer| outer.is_function()).is_some_and(asserts)
            }
            Some("identifier" | "field" | "property") => is_among(node.code(), ESCAPES) && node.role() != "name",
            _ => self.file.language.and_then(|it| it.mocked(*node)).is_some_and(|[_, name]| called.contains(&*name)),
        };
        let escape = self.parts.iter().flat_map(|part| part.walk()).find(is_an_escape);
        self.claims().filter(|(node, _)| escape.is_none_or(|escape| node.id < escape.id)).count()
    }

    fn tokens(self) -> impl Iterator<Item = &'a str> {
        self.parts.iter().flat_map(|part| part.code().split(' '))
    }

    fn claims(self) -> impl Iterator<Item = (Node<'a>, Claim<'a>)> {
        self.parts.iter().flat_map(move |part| self.file.claims(*part))
    }

    fn rows(self) -> usize {
        steps(self.parts).iter().filter(|step| step.is_case()).count().max(1)
    }

    fn approximations(self) -> HashSet<&'a str> {
        self.claims().map(|(node, _)| node.code()).filter(|code| is_among(code, APPROXIMATIONS)).collect()
    }

    fn asserted_values(self) -> Vec<String> {
        let mut asserted: Vec<String> =
            steps(self.parts).into_iter().filter(|step| step.is_case()).map(|step| step.code).collect();
        asserted.extend(self.claims().map(|(node, claim)| match claim {
            Claim::Equal(left, right) => format!("{left} {right}"),
            Claim::Holds(condition) => condition.to_owned(),
            Claim::Other if !node.kind().ends_with("statement") && !is_among(node.code(), FAILURES) => {
                node.code().to_owned()
            }
            Claim::Other | Claim::Exists => String::new(),
        }));

        // Outside an assertion a fraction is likely to be a tolerance.
        let fractions = self.tokens().filter(|token| !token.starts_with('"') && token.parse::<u64>().is_err());
        let tokens = asserted.iter().flat_map(|code| code.split(' ')).chain(fractions);
        tokens.filter(|token| code::is_literal(token)).map(str::to_owned).collect()
    }
}

/// Whether it asks for an error and for its message, which is worth two assertions.
fn names_a_message(assertion: Node) -> bool {
    let last = code::arguments(assertion.text("arguments")).pop().unwrap_or_default();
    let callee = assertion.text("function");
    is_among(last, if is_among(callee, "*RaisesRegex*|*hrow*|*rejects*") { "\"*" } else { "match = *" })
}

fn is_just_assigned(assertion: Node, name: &str, value: &str) -> bool {
    assertion.root().code_before(assertion).trim_end_matches(" ;").ends_with(&format!(" {name} = {value}"))
}

fn is_always_true(condition: &str) -> bool {
    let options = code::split(condition, &["or", "||"]);
    let is_true = |option: &&str| code::is_constant(option) && !["false", "False", "0"].contains(option);
    let is_tuple = condition.starts_with("( ")
        && code::split(condition, &["in", "==", "!=", "<", ">", "<=", ">=", "not", "."]).len() == 1
        && code::arguments(condition).len() > 1;
    is_tuple || options.iter().any(is_true)
}
