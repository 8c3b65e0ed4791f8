//! One file, parsed, and its tests.

use super::code::{self, text};
use super::language::{self, Claim, Language, Neighbour, Outline, Source, TestDef};
use super::paths;
use super::tree::{Node, Tree};

const MAX_SOURCE_BYTES: usize = 2 << 20;

pub struct File {
    pub path: String,
    /// Without BOM or carriage returns.
    pub text: String,
    /// Of the content, with no regard to BOM or carriage returns in text.
    pub digest: u64,
    /// Set if the file was parsed.
    pub language: Option<&'static dyn Language>,
    /// Why code could not be parsed.
    pub unreadable: Option<&'static str>,
    pub tree: Tree,
    pub outline: Outline,
    pub is_test: bool,
    pub is_source: bool,
}

impl File {
    pub fn new(path: &str, bytes: &[u8]) -> Self {
        Self::with_role(path, bytes, paths::is_test_file(path))
    }

    pub(super) fn with_role(path: &str, bytes: &[u8], is_test: bool) -> Self {
        let text = String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let digest = match str::from_utf8(bytes) {
            Ok(_) => code::hash([text.as_str()]),
            Err(_) => code::hash([bytes.iter().copied().map(char::from).collect::<String>().as_str()]),
        };
        let mut file = Self {
            path: path.to_owned(),
            text,
            digest,
            language: None,
            unreadable: None,
            tree: Tree::default(),
            outline: Outline::default(),
            is_test,
            is_source: !is_test && paths::is_source_file(path),
        };
        // Code under these folders is input to a test.
        let is_data = text!(r"(^|/)(testdata|goldens?|__snapshots__)/").is_in(path);
        if let Some(language) = language::of(path).filter(|_| !is_data) {
            file.unreadable = file.parse(language).err();
        }
        file
    }

    fn parse(&mut self, language: &'static dyn Language) -> Result<(), &'static str> {
        if self.text.len() > MAX_SOURCE_BYTES {
            return Err("is larger than 2 MiB");
        }
        let recoded =
            text!(r"(?i)\A(.*\n)?[ \t]*#.*coding[:=][ \t]*(utf.?(7|16|32)|u7|\w*unicode.escape|rot|cp037|cp500)");
        if self.text.bytes().take(64).any(|byte| byte == 0) || recoded.is_in(&self.text) {
            return Err("is not in UTF-8");
        }
        // Python ends a line, and so a comment, at a lone carriage return.
        self.text = self.text.replace('\r', "\n");
        self.tree = Tree::parse(language.grammar(&self.path), &self.text).ok_or("nests too deeply")?;
        self.outline =
            language.outline(&Source { path: &self.path, text: &self.text, tree: &self.tree, is_test: self.is_test });
        self.language = Some(language);
        Ok(())
    }

    pub fn tests(&self) -> impl Iterator<Item = Test<'_>> {
        self.outline.tests.iter().map(|def| Test { file: self, def })
    }

    /// Helpers, fixtures and the other statements around the tests, each with the name that it defines.
    pub fn support(&self) -> impl Iterator<Item = (&str, Node<'_>)> {
        self.outline.support.iter().map(|&id| (defined_name(self.tree.node(id)), self.tree.node(id)))
    }

    /// Whether a position in the code belongs to the product.
    pub fn is_production(&self, position: usize) -> bool {
        let regions = &self.outline.test_regions;
        self.is_source
            && !regions.get(regions.partition_point(|it| it.end <= position)).is_some_and(|it| it.contains(&position))
    }

    pub fn production(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.nodes().filter(|node| self.is_production(node.span().start))
    }

    pub fn functions(&self) -> impl Iterator<Item = Node<'_>> {
        self.production().filter(|node| node.is_function() && !node.function_name().is_empty())
    }

    /// Its tokens, less those of its inline tests.
    pub fn production_code(&self) -> String {
        let (code, mut from, mut parts) = (self.tree.code(), 0, String::new());
        for region in &self.outline.test_regions {
            parts.extend(code.get(from..region.start));
            from = region.end;
        }
        parts + code.get(from..).unwrap_or_default()
    }

    /// Whether it has the same product as `other`, comments and layout aside.
    pub fn same_product(&self, other: &Self) -> bool {
        if self.language.is_some() {
            self.production_code() == other.production_code()
        } else {
            self.digest == other.digest
        }
    }

    /// A digest of its test code, including the tests' imports and macros. `None` if it has no test code.
    pub fn test_code_digest(&self) -> Option<u64> {
        if self.is_test {
            return Some(if self.language.is_some() { code::hash([self.tree.code()]) } else { self.digest });
        }
        let regions = &self.outline.test_regions;
        (!regions.is_empty())
            .then(|| code::hash(regions.iter().filter_map(|region| self.tree.code().get(region.clone()))))
    }

    pub fn claims<'a>(&'a self, within: Node<'a>) -> impl Iterator<Item = (Node<'a>, Claim<'a>)> {
        within.walk().filter_map(|node| Some((node, self.language?.claim(node)?)))
    }

    pub fn is_discovered(&self) -> bool {
        self.language.is_some_and(|language| language.discovers(&self.path))
    }

    pub fn is_test_data(&self) -> bool {
        self.is_test && self.language.is_none() && !paths::is_prose(&self.path)
    }

    /// Whether it holds the same data, however that is laid out.
    pub fn same_data(&self, other: &Self) -> bool {
        let json = |file: &Self| serde_json::from_str::<serde_json::Value>(&file.text).ok();
        self.digest == other.digest
            || self.path.ends_with(".json") && json(self).is_some_and(|it| Some(it) == json(other))
    }
}

fn defined_name(node: Node<'_>) -> &str {
    let inner = node.field("definition").or(node.field("declaration")).unwrap_or(node);
    match (inner.field("name"), inner.field("body")) {
        (Some(name), _) => name.code(),
        (None, Some(body)) if inner.kind() == "impl_item" => inner.code_before(body),
        _ => {
            let other = text!(r"^(?:type (\w+)|(?:module \. )?exports \. (\w+) =|((?:before|after)\w*) \()");
            code::assignment(inner.code()).map(|it| it.0).or_else(|| other.captures(inner.code()).next()).unwrap_or("")
        }
    }
}

#[derive(Clone, Copy)]
pub struct Test<'a> {
    pub file: &'a File,
    pub def: &'a TestDef,
}

impl<'a> Test<'a> {
    pub fn name(self) -> &'a str {
        &self.def.name
    }

    pub fn node(self) -> Node<'a> {
        self.file.tree.node(self.def.node)
    }

    pub fn body(self) -> Node<'a> {
        self.file.tree.node(self.def.body)
    }

    pub fn line(self) -> u32 {
        self.node().line()
    }

    /// Whether its title is an expression, or a pattern that the runner fills in.
    pub fn is_computed(self) -> bool {
        let title = self.node().field("arguments").and_then(|it| it.children().next());
        self.name().is_empty()
            || self.name().contains(['$', '%', '\\', '{'])
            || title.is_some_and(|it| !it.kind().ends_with("string") && !it.is_function())
    }

    pub fn accepts_any_error(self) -> bool {
        let is_broad = |node: Node| {
            let arguments = code::arguments(node.text("arguments"));
            let broad = |error: &&str| matches!(*error, "Error" | "TypeError" | "Exception" | "AttributeError");
            match node.text("function") {
                callee if callee.contains(" . not . ") => false,
                callee if text!(r"(^| )(throws|rejects)$").is_in(callee) => arguments.get(1).is_none_or(broad),
                callee => {
                    text!(r" (toThrow\w*|raises|assertRaises)$").is_in(callee) && arguments.first().is_none_or(broad)
                }
            }
        };
        let mut claims = self.file.claims(self.body()).peekable();
        claims.peek().is_some() && claims.all(|(node, _)| is_broad(node))
    }

    pub fn marks(self) -> impl Iterator<Item = Node<'a>> {
        self.def.marks.iter().map(move |&id| self.file.tree.node(id))
    }

    pub fn parameters(self) -> impl Iterator<Item = &'a str> {
        let list = self.body().parent().and_then(|function| function.field("parameters"));
        list.into_iter()
            .flat_map(Node::children)
            .filter_map(|it| code::words(it.code()).next())
            .filter(|it| *it != "self")
    }

    /// Its marks and its body.
    pub fn parts(self) -> Vec<Node<'a>> {
        self.marks().chain([self.body()]).collect()
    }

    pub fn as_neighbour(self) -> Neighbour<'a> {
        let (tree, imports) = (&self.file.tree, &self.file.outline.imports);
        Neighbour { node: self.node(), body: self.body(), marks: self.marks().collect(), tree, imports }
    }

    /// Where its first mark, or else the test itself, begins in the file's text.
    pub fn start(self) -> usize {
        self.marks().map(|mark| mark.source().start).fold(self.node().source().start, usize::min)
    }

    /// With its marks, as it is written.
    pub fn source(self) -> &'a str {
        &self.file.text[self.start()..self.node().source().end]
    }

    pub fn fingerprint(self) -> u64 {
        code::hash(self.parts().into_iter().map(Node::code).chain(self.parameters()))
    }
}
