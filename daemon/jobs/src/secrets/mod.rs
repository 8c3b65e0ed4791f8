//! The user's secrets, as far as devrag has come across them. They are kept in memory alone.

mod encodings;
pub(crate) mod values;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, fs, io};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use devrag_git::{History, TreeId};
use devrag_proto::Env;
use parking_lot::RwLock;
use serde_json::Value;
use sha2::{Digest, Sha256};

const MASK: &[u8] = b"[secret]";
/// Test runners shorten long values, so a piece of this length is masked too.
const PIECE: usize = 12;
const MAX_PIECES: usize = 200_000;
/// A larger file is known only as a whole.
const SETTINGS_FILE_BYTES: usize = 256 << 10;
/// A longer line of a log is written in parts, each of which waits with its end for what follows.
const LINE_BYTES: usize = 64 << 10;
const HELD_BACK_BYTES: usize = 4 << 10;

/// Its clones share what is learnt.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    /// None has a line break.
    values: BTreeSet<String>,
    /// The length and digest of each included file.
    files: HashSet<(usize, [u8; 32])>,
    /// Finds the values, plain or encoded.
    whole: Option<AhoCorasick>,
    /// Finds their pieces and their escaped forms too.
    pieces: Option<AhoCorasick>,
    /// For the digest of a value or a file: the tree that was last searched for it, and whether that has it.
    searches: HashMap<[u8; 32], (TreeId, bool)>,
}

impl Secrets {
    pub fn learn_environment(&self, env: &Env) {
        self.learn(values::in_environment(env));
    }

    pub(crate) fn learn_files(&self, paths: impl Iterator<Item = PathBuf>) -> io::Result<()> {
        let mut found = Vec::new();
        for path in paths {
            let content = fs::read(path)?;
            if content.trim_ascii().is_empty() {
                continue;
            }
            self.0.write().files.insert((content.len(), Sha256::digest(&content).into()));
            if content.len() <= SETTINGS_FILE_BYTES && !content.contains(&0) {
                found.extend(values::in_file(&String::from_utf8_lossy(&content)));
            }
        }
        self.learn(found);
        Ok(())
    }

    pub(crate) fn learn(&self, values: Vec<String>) {
        if values.iter().all(|value| self.0.read().values.contains(value)) {
            return;
        }
        let mut known = self.0.write();
        known.values.extend(values);
        let encoded: Vec<String> = known.values.iter().flat_map(|value| encodings::of(value)).collect();
        let whole = || known.values.iter().chain(&encoded);
        let escaped: Vec<String> = known.values.iter().map(|value| value.escape_debug().to_string()).collect();
        let pieces = known
            .values
            .iter()
            .filter(|value| !value.contains("://"))
            .flat_map(|value| value.as_bytes().windows(PIECE));
        // Each copy of a piece would match wherever the others do.
        let pieces: BTreeSet<&[u8]> =
            pieces.filter(|piece| piece.is_ascii() && !is_prose(piece)).take(MAX_PIECES).collect();
        let patterns = whole().chain(&escaped).map(String::as_bytes).chain(pieces);
        // With few patterns it would choose a DFA, which is large for a long value.
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::ContiguousNFA));
        let build = "the patterns are far fewer than it can hold";
        let (pieces, whole) = (builder.build(patterns).expect(build), builder.build(whole()).expect(build));
        (known.pieces, known.whole) = (Some(pieces), Some(whole));
    }

    pub fn is_empty(&self) -> bool {
        let known = self.0.read();
        known.values.is_empty() && known.files.is_empty()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_part(text.as_bytes(), 0..text.len()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(masked) => Cow::Owned(String::from_utf8_lossy(&masked).into_owned()),
        }
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.mask_json(member)),
            _ => {}
        }
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// The rest of `text` is context. A secret that reaches over an end of `part` has its mask where it starts.
    fn mask_part<'a>(&self, text: &'a [u8], part: Range<usize>) -> Cow<'a, [u8]> {
        let mut found = matches(self.0.read().pieces.as_ref(), text);
        found.retain(|range| range.start < part.end);
        if found.is_empty() {
            return Cow::Borrowed(&text[part]);
        }
        found.sort_unstable_by_key(|range| range.start);
        let (mut masked, mut done) = (Vec::new(), part.start);
        for range in found {
            if range.start >= done {
                masked.extend(&text[done..range.start]);
                masked.extend(MASK);
            }
            done = done.max(range.end);
        }
        masked.extend(&text[done.min(part.end)..part.end]);
        Cow::Owned(masked)
    }

    /// The line in which `content` has a secret that `public` lacks.
    pub(crate) fn find(&self, git: &dyn History, content: &[u8], public: &TreeId) -> devrag_git::Result<Option<u32>> {
        for (secret, offset) in self.found_in(content) {
            if !self.is_public(["text", &secret].concat().as_bytes(), public, || git.tree_has_text(public, &secret))? {
                return Ok(Some(content[..offset].split(|byte| *byte == b'\n').count() as u32));
            }
        }
        let is_a_copy = self.is_an_included_file(content)
            && !self.is_public(&[b"file", content].concat(), public, || git.tree_has_content(public, content))?;
        Ok(is_a_copy.then_some(1))
    }

    /// A search takes a `git` process, and thousands of changed files may hold the same value.
    fn is_public(
        &self,
        key: &[u8],
        tree: &TreeId,
        search: impl Fn() -> devrag_git::Result<bool>,
    ) -> devrag_git::Result<bool> {
        let digest: [u8; 32] = Sha256::digest(key).into();
        if let Some((searched, has_it)) = self.0.read().searches.get(&digest)
            && searched == tree
        {
            return Ok(*has_it);
        }
        let has_it = search()?;
        self.0.write().searches.insert(digest, (tree.clone(), has_it));
        Ok(has_it)
    }

    /// The secrets that `content` holds, each with where it first stands.
    pub fn found_in(&self, content: &[u8]) -> BTreeMap<String, usize> {
        let found = matches(self.0.read().whole.as_ref(), content).into_iter().rev();
        found.map(|range| (String::from_utf8_lossy(&content[range.clone()]).into_owned(), range.start)).collect()
    }

    pub fn is_an_included_file(&self, content: &[u8]) -> bool {
        let files = &self.0.read().files;
        files.iter().any(|(length, _)| *length == content.len())
            && files.contains(&(content.len(), Sha256::digest(content).into()))
    }
}

/// A short secret counts only as a word of its own.
fn matches(patterns: Option<&AhoCorasick>, text: &[u8]) -> Vec<Range<usize>> {
    let is_word = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    let stands_alone = |range: &Range<usize>| !is_word(range.start.checked_sub(1)) && !is_word(Some(range.end));
    let found =
        patterns.into_iter().flat_map(|patterns| patterns.find_overlapping_iter(text)).map(|found| found.range());
    found.filter(|range| range.len() >= PIECE || stands_alone(range)).collect()
}

/// Such a piece may be found in harmless text, as `-production-` from a made-up key would be.
fn is_prose(piece: &[u8]) -> bool {
    let has_mixed_case = piece.iter().any(u8::is_ascii_lowercase) && piece.iter().any(u8::is_ascii_uppercase);
    !has_mixed_case && !piece.iter().any(u8::is_ascii_digit)
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({} values)", self.0.read().values.len())
    }
}

/// Masks output that comes in chunks, which may cut a secret in two.
pub struct MaskedStream {
    secrets: Secrets,
    /// Not masked, since what follows decides where a secret ends.
    unfinished_line: Vec<u8>,
    /// How much of that has been passed on, and is kept only as context.
    passed: usize,
}

impl MaskedStream {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, unfinished_line: Vec::new(), passed: 0 }
    }

    /// Returns what is safe to pass on by now.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.unfinished_line.extend(bytes);
        let mut masked = Vec::new();
        if let Some(unfinished) = bytes.iter().rev().position(|byte| *byte == b'\n') {
            masked = self.pass_on(self.unfinished_line.len() - unfinished, 0);
        }
        if self.unfinished_line.len() > LINE_BYTES {
            masked.extend(self.pass_on(self.unfinished_line.len() - HELD_BACK_BYTES, HELD_BACK_BYTES));
        }
        masked
    }

    /// Returns the rest.
    pub fn finish(&mut self) -> Vec<u8> {
        self.pass_on(self.unfinished_line.len(), 0)
    }

    /// Masks up to `end`, and keeps `context` bytes before that.
    fn pass_on(&mut self, end: usize, context: usize) -> Vec<u8> {
        let masked = self.secrets.mask_part(&self.unfinished_line, self.passed..end).into_owned();
        self.unfinished_line.drain(..end - context);
        self.passed = context;
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "mk_4fQ9zT1xLw7Rb2Nc8Vd5Hj3K";

    fn secrets() -> Secrets {
        let secrets = Secrets::default();
        secrets.learn_environment(&Env::default().with("API_TOKEN", TOKEN).with("PASSWORD", "sword\"fish"));
        secrets
    }

    #[test]
    fn a_secret_is_masked_whole_shortened_and_escaped() {
        for (text, expected) in [
            (format!("é {TOKEN}, {TOKEN}"), "é [secret], [secret]"),
            (format!("'{}...{}'", &TOKEN[..14], &TOKEN[14..]), "'[secret]...[secret]'"),
            (r#"{"text":"sword\"fish"}"#.to_owned(), r#"{"text":"[secret]"}"#),
            ("crossword\"fishing".to_owned(), "crossword\"fishing"),
        ] {
            assert_eq!(secrets().mask(&text), expected);
        }
    }

    #[test]
    fn a_value_that_repeats_itself_is_masked_once() {
        let (secrets, value) = (Secrets::default(), "Server=db;".repeat(300));
        secrets.learn(vec![value.clone()]);
        assert_eq!(secrets.mask(&value), "[secret]");
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_cut() {
        let long = format!("one\n{} {TOKEN} {} two", "x".repeat(LINE_BYTES - 20), TOKEN.repeat(LINE_BYTES / 20));
        let short = format!("one\n{TOKEN}\nsword\"fishing");
        for (text, sizes) in [(long, vec![1, 7, LINE_BYTES, LINE_BYTES + 1]), (short, Vec::from_iter(1..50))] {
            for size in sizes {
                let mut stream = MaskedStream::new(secrets());
                let mut output: Vec<u8> = text.as_bytes().chunks(size).flat_map(|chunk| stream.push(chunk)).collect();
                output.extend(stream.finish());
                assert!(output == secrets().mask(&text).as_bytes(), "{size}");
            }
        }
    }
}
