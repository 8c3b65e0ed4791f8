//! A syntax tree laid flat, over the file's *code*: its tokens with one space between them.
//!
//! Code has no comments, docstrings, trailing commas or needless brackets, and one style of quotes, so formatting
//! does not show in it. A string is one token, with its white space masked.

use std::ops::{Range, RangeInclusive};

pub use tree_sitter::Language as Grammar;
use tree_sitter::Parser;

/// Bounds the cost of looking at a node's ancestors.
const MAX_DEPTH_NODES: usize = 600;

const MAX_SPELLING_BYTES: usize = 160;

struct Entry {
    kind: &'static str,
    field: &'static str,
    parent: Option<usize>,
    /// The first child in each of its fields. A search of all children would be quadratic in a long list.
    fields: Vec<usize>,
    /// The first entry that is not a descendant.
    after: usize,
    span: Range<usize>,
    source: Range<usize>,
    lines: RangeInclusive<u32>,
}

#[derive(Default)]
pub struct Tree {
    entries: Vec<Entry>,
    code: String,
    /// Each with its line.
    pub comments: Vec<(u32, String)>,
    held_comma: bool,
    pub has_errors: bool,
}

impl Tree {
    /// `None` if the source nests too deeply.
    pub fn parse(grammar: &'static Grammar, source: &str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(grammar).ok()?;
        let parsed = parser.parse(source, None)?;
        let mut tree = Self { has_errors: parsed.root_node().has_error(), ..Self::default() };
        let indented = parsed.root_node().kind() == "module";
        let keeps_semicolons = grammar.id_for_node_kind("macro_invocation", true) != 0;
        let mut cursor = parsed.walk();
        // Each open node: its entry, itself, and whether its brackets are needless.
        let mut open: Vec<(Option<usize>, tree_sitter::Node, bool)> = Vec::new();
        loop {
            let node = cursor.node();
            let kind = grammar.node_kind_for_id(node.kind_id()).unwrap_or("ERROR");
            let (parent_kind, bare) = open.last().map_or(("", false), |(_, parent, bare)| (parent.kind(), *bare));
            let line = node.start_position().row as u32 + 1;
            let text = source.get(node.byte_range()).unwrap_or_default();
            let ignored = is_layout(node, kind);
            let needless = has_needless_brackets(node, kind, parent_kind);
            if kind.ends_with("comment") {
                tree.comments.push((line, text.to_owned()));
            }
            let mut id = None;
            if node.is_named() && !ignored {
                tree.release_comma();
                id = Some(tree.entries.len());
                tree.add(Entry {
                    kind,
                    field: cursor.field_id().and_then(|field| grammar.field_name_for_id(field.get())).unwrap_or(""),
                    parent: open.iter().rev().find_map(|(id, ..)| *id),
                    fields: Vec::new(),
                    after: 0,
                    span: tree.code.len()..tree.code.len(),
                    source: node.byte_range(),
                    lines: line..=node.end_position().row as u32 + 1,
                });
            }
            let atom = if ignored { None } else { atom(node, kind, text) };
            if let Some(atom) = &atom {
                tree.push(atom);
            } else if indented && kind == "block" {
                tree.push("{");
            } else if !ignored && node.child_count() == 0 {
                match text.trim() {
                    "" | "`" => {}
                    ";" if !keeps_semicolons => {}
                    "(" if bare => {}
                    ")" if bare => tree.held_comma = false,
                    "," if parent_kind == "tuple" && open.last().is_some_and(|it| it.1.named_child_count() == 1) => {
                        tree.push(",");
                    }
                    "," => tree.held_comma = true,
                    token => tree.push(token),
                }
            }
            open.push((id, node, needless));
            if open.len() > MAX_DEPTH_NODES {
                return None;
            }
            if !ignored && atom.is_none() && cursor.goto_first_child() {
                continue;
            }
            loop {
                if let (Some(id), node, _) = open.pop()? {
                    if indented && node.kind() == "block" {
                        tree.push("}");
                    }
                    tree.entries[id].after = tree.entries.len();
                    tree.entries[id].span.end = tree.code.len();
                }
                if cursor.goto_next_sibling() {
                    break;
                }
                if !cursor.goto_parent() {
                    return Some(tree);
                }
            }
        }
    }

    fn add(&mut self, entry: Entry) {
        let id = self.entries.len();
        if let Some(parent) = entry.parent
            && !entry.field.is_empty()
            && self.node(parent).field(entry.field).is_none()
        {
            self.entries[parent].fields.push(id);
        }
        self.entries.push(entry);
    }

    fn release_comma(&mut self) {
        if std::mem::take(&mut self.held_comma) {
            self.code.push_str(", ");
        }
    }

    fn push(&mut self, token: &str) {
        self.held_comma &= !matches!(token, ")" | "]" | "}");
        self.release_comma();

        self.code.push_str(token);
        self.code.push(' ');
    }

    pub fn code(&self) -> &str {
        &self.code
    }

    pub fn node(&self, id: usize) -> Node<'_> {
        Node { tree: self, id }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.entries.len()).map(|id| self.node(id))
    }
}

fn is_layout(node: tree_sitter::Node, kind: &str) -> bool {
    let is_plain_string = |child: tree_sitter::Node| child.kind() == "string" && !interpolates(child);
    kind.ends_with("comment")
        || matches!(kind, "line_continuation" | "string_start" | "string_end" | "empty_statement")
        || kind == "expression_statement" && node.named_child_count() == 1 && node.child(0).is_some_and(is_plain_string)
}

fn interpolates(node: tree_sitter::Node) -> bool {
    node.children(&mut node.walk()).any(|child| matches!(child.kind(), "interpolation" | "template_substitution"))
}

fn has_needless_brackets(node: tree_sitter::Node, kind: &str, parent: &str) -> bool {
    match kind {
        "formal_parameters" => parent == "arrow_function" && node.named_child_count() == 1,
        "import_from_statement" | "with_clause" => true,
        "tuple" => parent == "with_item",
        "parenthesized_expression" => {
            let binds = ["operator", "binary", "unary", "member", "attribute", "field", "subscript", "call"];
            !binds.iter().any(|word| parent.contains(word))
        }
        _ => false,
    }
}

/// The single token of a string or a number.
fn atom(node: tree_sitter::Node, kind: &str, text: &str) -> Option<String> {
    let content = match kind {
        _ if !node.is_named() => return None,
        "integer" | "float" | "number" | "integer_literal" | "float_literal" | "int_literal" => {
            return Some(text.replace('_', "").to_lowercase());
        }
        "string" | "template_string" if interpolates(node) => return None,
        "string_content" | "string_fragment" | "regex" => text,
        "jsx_text" => {
            return Some(text.split_whitespace().collect::<Vec<_>>().join("\x1f")).filter(|it| !it.is_empty());
        }
        "string" | "template_string" | "char_literal" | "rune_literal" => unquote(text),
        _ if kind.ends_with("string_literal") => unquote(text),
        _ => return None,
    };
    let content = content.replace("\\'", "'").replace("\\\"", "\"");
    Some(format!("\"{}\"", content.replace(' ', "\x1f").replace('\n', "\\n").replace('\t', "\\t")))
}

fn unquote(text: &str) -> &str {
    let quoted = text.trim_start_matches(|c: char| c.is_ascii_alphabetic()).trim_matches('#');
    let triple = quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let width = if triple { 3 } else { 1 };
    quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or_default()
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree,
    pub id: usize,
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.id]
    }

    pub fn kind(self) -> &'static str {
        self.entry().kind
    }

    /// The field of its parent that it fills.
    pub fn role(self) -> &'static str {
        self.entry().field
    }

    pub fn line(self) -> u32 {
        *self.entry().lines.start()
    }

    pub fn lines(self) -> RangeInclusive<u32> {
        self.entry().lines.clone()
    }

    /// Where it is in the file's text.
    pub fn source(self) -> Range<usize> {
        self.entry().source.clone()
    }

    /// Where it is in the file's code.
    pub fn span(self) -> Range<usize> {
        self.entry().span.clone()
    }

    pub fn code(self) -> &'a str {
        self.tree.code[self.span()].trim_end_matches(' ')
    }

    /// Its code, up to one of its descendants.
    pub fn code_before(self, inner: Self) -> &'a str {
        self.tree.code[self.span().start..inner.span().start].trim_end_matches(' ')
    }

    pub fn parent(self) -> Option<Self> {
        self.entry().parent.map(|id| self.tree.node(id))
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let inside = move |id: usize| (id < self.entry().after).then(|| self.tree.node(id));
        std::iter::successors(inside(self.id + 1), move |child| inside(child.entry().after))
    }

    /// Itself and all that it holds, in the order of the source.
    pub fn walk(self) -> impl Iterator<Item = Self> {
        (self.id..self.entry().after).map(move |id| self.tree.node(id))
    }

    pub fn holds(self, other: Self) -> bool {
        (self.id..self.entry().after).contains(&other.id)
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.entry().fields.iter().map(|id| self.tree.node(*id)).find(|child| child.role() == name)
    }

    /// The code of a field, or nothing.
    pub fn text(self, field: &str) -> &'a str {
        self.field(field).map_or("", Self::code)
    }

    /// A short node as it would be typed, such as `os._exit`. Empty for a long one.
    pub fn spelling(self) -> String {
        if self.span().len() > MAX_SPELLING_BYTES { String::new() } else { self.code().replace(' ', "") }
    }

    pub fn root(self) -> Self {
        self.tree.node(0)
    }

    pub fn is_call(self) -> bool {
        matches!(self.kind(), "call" | "call_expression" | "macro_invocation" | "new_expression")
    }

    /// What a call calls.
    pub fn callee(self) -> Option<Self> {
        ["function", "macro", "constructor"].iter().find_map(|field| self.field(field)).filter(|_| self.is_call())
    }

    pub fn is_list(self) -> bool {
        matches!(
            self.kind(),
            "list" | "tuple" | "set" | "array" | "array_expression" | "tuple_expression" | "literal_value"
        )
    }

    pub fn is_if(self) -> bool {
        matches!(self.kind(), "if_statement" | "if_expression" | "elif_clause")
    }

    /// Those of a block, or itself.
    pub fn statements(self) -> Vec<Self> {
        if self.is_block() { self.children().flat_map(Self::statements).collect() } else { vec![self] }
    }

    pub fn is_block(self) -> bool {
        matches!(self.kind(), "block" | "statement_block" | "statement_list" | "class_body" | "declaration_list")
    }

    pub fn is_loop(self) -> bool {
        self.kind().starts_with("for_") || self.kind().starts_with("while_") || self.kind() == "loop_expression"
    }

    pub fn is_function(self) -> bool {
        matches!(
            self.kind(),
            "function_definition"
                | "function_item"
                | "function_declaration"
                | "function_expression"
                | "method_definition"
                | "method_declaration"
                | "arrow_function"
                | "closure_expression"
                | "func_literal"
                | "lambda"
        )
    }

    /// A function's own name, or that of what it is assigned to.
    pub fn function_name(self) -> &'a str {
        let assigned = || ["name", "left", "key", "pattern"].iter().find_map(|field| self.parent()?.field(field));
        let name = self.field("name").or_else(assigned).map_or("", Self::code);
        name.rsplit(' ').next().unwrap_or_default()
    }
}
