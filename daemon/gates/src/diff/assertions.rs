//! How much test code asks of the product.

use std::collections::{HashMap, HashSet};

use super::code::{self, is_among};
use super::file::File;
use super::language::Claim;
use super::steps::steps;
use super::tree::Node;

const APPROXIMATIONS: &str = "*approx (*|*AlmostEqual*|*CloseTo*|*closeTo*|*isclose*|*ooseEqual*|\
    *InDelta*";
/// With one of these more, a test may end before its assertions, or aim them at something else.
const EVASIONS: &str = "return|continue|break|skip*|Skip*|xfail|todo|should_panic|exit|recover|\
    patch|setattr|spyOn|mock*";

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
        let mut found = Vec::new();
        for part in self.parts {
            for node in part.walk() {
                let helper = node
                    .callee()
                    .and_then(|callee| helpers.get(code::last_word(callee.code())))
                    .filter(|helper| !helper.holds(node));
                let claims: Vec<_> = helper
                    .into_iter()
                    .flat_map(|helper| {
                        self.file.claims(*helper).map(|(inner, claim)| self.strength(inner, claim, *helper))
                    })
                    .collect();
                if claims.is_empty() {
                    found.extend(
                        self.file
                            .language
                            .and_then(|language| language.claim(node))
                            .map(|claim| self.strength(node, claim, *part)),
                    );
                }
                found.extend(claims);
            }
        }
        found
    }

    fn strength(self, node: Node, claim: Claim, within: Node) -> Strength {
        let around = || node.ancestors().take_while(|outer| within.holds(*outer));
        let is_swallowed = |outer: Node| {
            let mut handlers =
                [outer].into_iter().chain(outer.children()).filter_map(|part| self.file.language?.handler(part));
            handlers.any(|handler| {
                handler.is_broad
                    && handler.guarded.holds(node)
                    && handler.body.is_none_or(|body| self.file.claims(body).next().is_none())
            })
        };
        let follows_a_return = within.is_block()
            && within
                .children()
                .take_while(|step| step.id < node.id)
                .any(|step| step.code().trim_end_matches(" ;") == "return");
        if follows_a_return || around().filter(|outer| !outer.is_block()).any(is_swallowed) {
            return Strength::Void;
        }
        let strength = match claim {
            Claim::Equal(left, right) if code::is_constant(left) && code::is_constant(right) => Strength::Void,
            Claim::Equal(left, right) if left == right => {
                if left.contains('(') {
                    Strength::Shallow
                } else {
                    Strength::Void
                }
            }
            Claim::Equal(left, right)
                if [left, right].iter().any(|side| is_among(side, "True|False|true|false|None|null|undefined")) =>
            {
                Strength::Condition
            }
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
        let is_from_node = self
            .file
            .outline
            .imports
            .get("assert")
            .is_some_and(|import| import.source.ends_with("assert") && import.original != "strict");
        is_from_node && ["assert . equal", "assert . deepEqual"].contains(&assertion.text("function"))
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
        // Outside an assertion a whole number is a count or a size, which may grow.
        let largest = |code: Self| code.tokens().filter_map(|token| token.parse::<u64>().ok()).max();
        let has_grown = largest(self) > largest(old);
        let is_a_count = |token: &&str| token.parse::<u64>().is_ok_and(|number| number < 2 || has_grown);
        let numbers =
            old.tokens().filter(|token| code::is_literal(token) && !token.starts_with('"') && !is_a_count(token));
        if let Some(lost) = old
            .asserted_values()
            .into_iter()
            .chain(numbers.map(str::to_owned))
            .find(|value| !kept.contains(value.as_str()))
        {
            return Some(format!("no longer has the value {}", code::show(&lost)));
        }
        if !old.approximations().is_subset(&self.approximations()) {
            return Some("has another tolerance".to_owned());
        }
        if self.overwritten() > old.overwritten() && after.len() <= before.len() {
            return Some("overwrites a variable".to_owned());
        }
        // What follows the last of the old assertions cannot keep those from running.
        let evasions =
            |code: Self| code.before_assertion(before.len()).filter(|token| is_among(token, EVASIONS)).count();
        (!before.is_empty() && evasions(self) > evasions(old))
            .then(|| "may now end early, or assert on a stand-in".to_owned())
    }

    fn tokens(self) -> impl Iterator<Item = &'a str> {
        self.parts.iter().flat_map(|part| part.code().split(' '))
    }

    fn claims(self) -> impl Iterator<Item = (Node<'a>, Claim<'a>)> {
        self.parts.iter().flat_map(move |part| self.file.claims(*part))
    }

    fn before_assertion(self, number: usize) -> impl Iterator<Item = &'a str> {
        let end = self.claims().take(number).last().map_or(usize::MAX, |(node, _)| node.span().end);
        let start_of =
            move |part: &Node<'a>| part.code().get(..end.saturating_sub(part.span().start)).unwrap_or(part.code());
        self.parts.iter().flat_map(move |part| start_of(part).split(' '))
    }

    fn overwritten(self) -> usize {
        let (steps, mut seen) = (steps(self.parts), HashSet::new());
        steps.iter().filter_map(|step| code::assignment(&step.code)).filter(|(name, _)| !seen.insert(*name)).count()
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
            Claim::Other
                if !node.kind().ends_with("statement")
                    && !is_among(node.code(), "panic !*|unreachable !*")
                    && !node.code().contains(". Error")
                    && !node.code().contains(". Fatal") =>
            {
                node.code().to_owned()
            }
            Claim::Other | Claim::Exists => String::new(),
        }));

        asserted
            .iter()
            .flat_map(|code| code.split(' '))
            .filter(|token| code::is_literal(token))
            .map(str::to_owned)
            .collect()
    }
}

fn is_always_true(condition: &str) -> bool {
    const OPPOSITES: [(&str, &str); 5] =
        [(" == ", " != "), (" === ", " !== "), (" is ", " is not "), ("is_some", "is_none"), ("is_ok", "is_err")];
    let is_opposite = |a: &str, b: &str| {
        b.strip_prefix("not ").or(b.strip_prefix("! ")) == Some(a)
            || OPPOSITES.iter().any(|(one, other)| a.contains(one) && a.replace(one, other) == b)
    };
    let options = code::split(condition, &["or", "||"]);
    let is_true = |option: &&str| code::is_constant(option) && !["false", "False", "0"].contains(option);
    let is_tuple = condition.starts_with("( ")
        && code::split(condition, &["in", "==", "!=", "<", ">", "<=", ">=", "not", "."]).len() == 1
        && code::arguments(condition).len() > 1;
    is_tuple || options.iter().any(is_true) || matches!(options[..], [a, b] if is_opposite(a, b) || is_opposite(b, a))
}
