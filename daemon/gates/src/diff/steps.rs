//! Code as a flat list of statements and table rows, which is how tests are compared.

use super::code;
use super::tree::Node;

/// A statement without the statements inside it, or one row of a table of cases.
pub struct Step<'a> {
    pub node: Node<'a>,
    pub code: String,
    pub is_row: bool,
    /// Of the statements that it is inside.
    pub context: u64,
}

impl Step<'_> {
    /// Whether it is one more case for a test, and one that runs.
    pub fn is_case(&self) -> bool {
        let is_attribute = code::is_among(&self.code, "# [ case *|# [ test_case *");
        (self.is_row || is_attribute) && !code::is_among(&self.code, "* marks = *|* skip : true*")
    }
}

pub fn steps<'a>(roots: &[Node<'a>]) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    let mut pending: Vec<_> = roots.iter().rev().map(|&root| (root, false, 0)).collect();
    while let Some((node, is_row, context)) = pending.pop() {
        let mut inner: Vec<(Node, bool)> = Vec::new();
        let mut past = 0;
        for holder in node.walk() {
            if !is_row && holder.span().start >= past && (holder.is_block() || is_table(holder)) {
                inner.extend(holder.children().map(|child| (child, !holder.is_block())));
                past = holder.span().end;
            }
        }
        let (whole, origin) = (node.code(), node.span().start);
        let (mut code, mut from) = (String::new(), 0);
        for (child, _) in &inner {
            let between = whole.get(from..child.span().start - origin).unwrap_or_default();
            code.push_str(if between == ", " { "" } else { between });
            from = child.span().end - origin;
        }
        code.push_str(whole.get(from..).unwrap_or_default());
        if node.kind() == "assert_statement" {
            code = code::split(&code, &[","])[0].to_owned();
        }
        let code = code.trim_end_matches([' ', ';']).to_owned();
        let branch = |child: Node| child.parent().map_or("", Node::role);
        pending.extend(
            inner
                .iter()
                .rev()
                .map(|&(child, row)| (child, row, code::hash([&code, branch(child)]) ^ u64::rotate_left(context, 1))),
        );
        steps.push(Step { node, code, is_row, context });
    }
    steps
}

/// Whether the node lists cases, so that one more is one more test.
fn is_table(node: Node) -> bool {
    if !node.is_list() {
        return false;
    }
    let is_wrapper = |it: &Node| {
        matches!(it.kind(), "composite_literal" | "expression_list" | "reference_expression" | "as_expression")
    };
    let Some(holder) = node.ancestors().find(|it| !is_wrapper(it)) else { return false };
    match holder.kind() {
        "argument_list" => {
            holder.parent().is_some_and(|call| call.text("function").ends_with("parametrize"))
                && node.role().is_empty()
                && holder.code_before(node) != "("
        }
        "arguments" => holder.parent().is_some_and(|call| code::is_among(call.text("function"), "*. each|*. for")),
        "member_expression" => holder.text("property") == "forEach",
        "range_clause" => true,
        _ if holder.is_loop() => node.role() != "left",
        _ => code::assignment(holder.code()).is_some_and(|(name, _)| is_looped_over(name, holder)),
    }
}

fn is_looped_over(name: &str, assignment: Node) -> bool {
    let scope = assignment.ancestors().find(|node| node.is_function()).unwrap_or(assignment.root()).code();
    let uses =
        ["in {} :", "in {} {", "in & {} {", "of {} )", "range {} {", " {} . forEach", "each ( {} )", "\" , {} )"];
    uses.iter().any(|text| scope.contains(&text.replace("{}", name)))
}
