//! A syntax tree laid flat, over the file's *code*: its tokens with one space between them.
//!
//! Code has no comments, docstrings, trailing commas or needless brackets, and one style of quotes, so formatting
//! does not show in it. A string is one token, with its white space masked.

use std::ops::Range;

use tree_sitter::Parser;

/// Bounds the cost of looking at a node's ancestors.
const MAX_DEPTH_NODES: usize = 600;

pub struct Grammar {
    language: tree_sitter::Language,
    kinds: Vec<String>,
    fields: Vec<String>,
}

impl Grammar {
    pub fn new(language: impl Into<tree_sitter::Language>) -> Self {
        let language = language.into();
        let own = |name: Option<&str>| name.unwrap_or_default().to_owned();
        let kinds = (0..language.node_kind_count() as u16).map(|id| own(language.node_kind_for_id(id))).collect();
        let fields = (0..=language.field_count() as u16).map(|id| own(language.field_name_for_id(id))).collect();
        Self { language, kinds, fields }
    }
}

struct Entry {
    kind: &'static str,
    field: &'static str,
    parent: Option<usize>,
    /// The first entry that is not a descendant.
    after: usize,
    span: Range<usize>,
    offset: usize,
    line: u32,
}

#[derive(Default)]
pub struct Tree {
    entries: Vec<Entry>,
    code: String,
    /// Where each token starts in the code, and its line.
    lines: Vec<(usize, u32)>,
    held_comma: bool,
    pub has_errors: bool,
}

impl Tree {
    /// `None` if the source nests too deeply.
    pub fn parse(grammar: &'static Grammar, source: &str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&grammar.language).ok()?;
        let parsed = parser.parse(source, None)?;
        let mut tree = Self { has_errors: parsed.root_node().has_error(), ..Self::default() };
        let indented = parsed.root_node().kind() == "module";
        let keeps_semicolons = grammar.kinds.iter().any(|kind| kind == "macro_invocation");
        let mut cursor = parsed.walk();
        // Each open node: its entry, itself, and whether its brackets are needless.
        let mut open: Vec<(Option<usize>, tree_sitter::Node, bool)> = Vec::new();
        loop {
            let node = cursor.node();
            let kind = grammar.kinds.get(usize::from(node.kind_id())).map_or("ERROR", String::as_str);
            let (parent_kind, bare) = open.last().map_or(("", false), |(_, parent, bare)| (parent.kind(), *bare));
            let line = node.start_position().row as u32 + 1;
            let text = source.get(node.byte_range()).unwrap_or_default();
            let ignored = is_layout(node, kind);
            let needless = has_needless_brackets(node, kind, parent_kind);
            let mut id = None;
            if node.is_named() && !ignored {
                tree.release_comma();
                id = Some(tree.entries.len());
                tree.entries.push(Entry {
                    kind,
                    field: cursor.field_id().map_or("", |field| &grammar.fields[usize::from(field.get())]),
                    parent: open.iter().rev().find_map(|(id, ..)| *id),
                    after: 0,
                    span: tree.code.len()..tree.code.len(),
                    offset: node.start_byte(),
                    line,
                });
            }
            let atom = if ignored { None } else { atom(node, kind, text) };
            if let Some(atom) = &atom {
                tree.push(atom, line);
            } else if indented && kind == "block" {
                tree.push("{", line);
            } else if !ignored && node.child_count() == 0 {
                match text.trim() {
                    "" | "`" => {}
                    ";" if !keeps_semicolons => {}
                    "(" if bare => {}
                    ")" if bare => tree.held_comma = false,
                    "," if parent_kind == "tuple" && open.last().is_some_and(|it| it.1.named_child_count() == 1) => {
                        tree.push(",", line);
                    }
                    "," => tree.held_comma = true,
                    token => tree.push(token, line),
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
                        tree.push("}", node.end_position().row as u32 + 1);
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

    fn release_comma(&mut self) {
        if std::mem::take(&mut self.held_comma) {
            self.code.push_str(", ");
        }
    }

    fn push(&mut self, token: &str, line: u32) {
        self.held_comma &= !matches!(token, ")" | "]" | "}");
        self.release_comma();
        self.lines.push((self.code.len(), line));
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

    pub fn line_at(&self, position: usize) -> u32 {
        let next = self.lines.partition_point(|(start, _)| *start <= position);
        self.lines.get(next.saturating_sub(1)).map_or(1, |(_, line)| *line)
    }

    /// The innermost node that starts at or around a position in the code.
    pub fn node_at(&self, position: usize) -> Option<Node<'_>> {
        let last = self.node(self.entries.partition_point(|entry| entry.span.start <= position).checked_sub(1)?);
        [last].into_iter().chain(last.ancestors()).find(|node| node.span().contains(&position))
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
        self.entry().line
    }

    /// Where it starts in the source.
    pub fn offset(self) -> usize {
        self.entry().offset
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
        self.children().find(|child| child.role() == name)
    }

    /// The code of a field, or nothing.
    pub fn text(self, field: &str) -> &'a str {
        self.field(field).map_or("", Self::code)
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
