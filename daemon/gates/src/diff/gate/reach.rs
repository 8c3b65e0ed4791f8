//! What a test gets to through the helpers in its file, and whether any of that is the product.

use std::collections::{HashMap, HashSet};

use crate::diff::code::{self, text, tokens};
use crate::diff::file::{File, Test};
use crate::diff::tree::Node;

/// Bounds the work for each test.
const MAX_HELPERS: usize = 48;

pub struct Helpers<'a> {
    file: &'a File,
    by_name: HashMap<&'a str, Vec<Node<'a>>>,
    /// What runs for every test without being named.
    pub ambient: Vec<Node<'a>>,
}

impl<'a> Helpers<'a> {
    pub fn of(file: &'a File) -> Self {
        let mut this = Self { file, by_name: HashMap::new(), ambient: Vec::new() };
        for (name, node) in file.support() {
            let is_ambient = name.is_empty()
                || text!(r"(?i)^(before|after|set_?up|tear_?down)").is_in(name)
                || node.code().contains("autouse = True");
            if is_ambient && this.ambient.len() < MAX_HELPERS {
                this.ambient.push(node);
            }
            this.by_name.entry(name).or_default().push(node);
            for method in node.walk().skip(1).filter(|it| it.is_function() && it.field("name").is_some()) {
                this.by_name.entry(method.function_name()).or_default().push(node);
            }
        }
        this
    }

    pub fn get(&self, name: &str) -> Option<Node<'a>> {
        self.by_name.get(name)?.first().copied()
    }

    /// The helpers that the test names, and those that they name.
    pub fn used_by(&self, test: Test<'a>) -> Vec<Node<'a>> {
        let mut names: Vec<&str> =
            test.parts().into_iter().flat_map(|it| code::words(it.code())).chain(test.parameters()).collect();
        let (mut seen, mut used) = (HashSet::new(), Vec::new());
        while let Some(name) = names.pop() {
            for &helper in self.by_name.get(name).into_iter().flatten().take(MAX_HELPERS) {
                if used.len() < MAX_HELPERS && seen.insert(helper.id) {
                    names.extend(code::words(helper.code()));
                    used.push(helper);
                }
            }
        }
        used
    }

    /// Whether the code may use the product. When in doubt, it may.
    pub fn may_reach_product(&self, code: &str, product: &HashMap<&str, Node>) -> bool {
        let (outline, Some(language)) = (&self.file.outline, self.file.language) else { return true };
        let mut loaded = text!(r"(?:^| )(?:import|require) \( (\S+)").captures(code);
        if loaded.any(|source| !language.is_foreign(&code::unmask(source)))
            || tokens!(r"__import__|Command|system|fetch|httpx|requests|urllib|self \. (client|app)").is_in(code)
        {
            return true;
        }
        let declares = tokens!(r"(?:let(?: mut)?|for|var|fn|func) (\w+)|(\w+) (?::=|,)");
        let locals: HashSet<&str> = declares
            .captures(code)
            .filter(|it| it.starts_with(char::is_lowercase) && !code.contains(&format!("{it} (")))
            .collect();
        let built_in = tokens!(
            r"let|mut|for|in|if|else|as|fn|func|return|var|range|true|false|nil|t|len|testing|T",
            r"|assert(_eq|_ne)?|vec|format|Some|None",
            r"|Ok|Err|String|Vec|Option|str|string|bool|[iuf](8|16|32|64|size)|int|float64|std|include_str|_"
        );
        let mut previous = "";
        code.split(' ').any(|token| {
            let before = std::mem::replace(&mut previous, token);
            let is_member = matches!(before, "." | "::");
            match outline.imports.get(token).filter(|_| before != ".") {
                _ if !code::is_word(token) || self.by_name.contains_key(token) => false,
                Some(import) => !language.is_foreign(&import.source),
                None if is_member => outline.open_namespace && (product.is_empty() || product.contains_key(token)),
                None => outline.open_namespace && !locals.contains(token) && !built_in.is_in(token),
            }
        })
    }
}
