//! Reading, editing and writing one file.

use std::fs;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::checkout::{Checkout, Tool};
use crate::conversation::{Standing, ToolResult};

pub const FILE_BYTES: u64 = 16 << 20;
const MASK: &str = "[secret]";
const MASK_MEANING: &str = "you are shown `[secret]` in place of the user's secrets, and the file has the real text. \
    Edit around it. If you do mean that word, write it with the shell.";
const DEFAULT_LINES: usize = 2000;

/// Read a text file, with its lines numbered, or list a folder
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    path: String,
    /// The first line, counted from 1
    offset: Option<usize>,
    /// How many lines
    limit: Option<usize>,
}

impl Tool for Read {
    const NAME: &'static str = "read";

    fn run(self, checkout: &Checkout) -> Result<ToolResult, String> {
        let path = checkout.resolve(&self.path)?;
        let text = if path.is_dir() { listing(&path) } else { content(&path) };
        let text = text.map_err(|why| format!("{}: {why}", self.path))?;
        let text = String::from_utf8_lossy(&text);
        let (first, total) = (self.offset.unwrap_or(1).max(1), text.lines().count());
        if first > total.max(1) {
            return Err(format!("{} has only {total} lines", self.path));
        }
        let (mut output, mut next) = (String::new(), first);
        for line in text.lines().skip(first - 1).take(self.limit.unwrap_or(DEFAULT_LINES).max(1)) {
            if !output.is_empty() && output.len() + line.len() > checkout.output_bytes {
                break;
            }
            output += &format!("{next}\t{line}\n");
            next += 1;
        }
        if next <= total {
            output += &format!("(It has {total} lines. Go on with offset {next}.)\n");
        }
        Ok(ToolResult::new(Standing::Done, output))
    }
}

fn listing(folder: &Path) -> Result<Vec<u8>, String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| error.to_string())?.flatten() {
        let mark = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
        names.push(format!("{}{mark}\n", entry.file_name().display()));
    }
    names.sort();
    Ok(names.concat().into_bytes())
}

/// A pipe or a device is refused, since reading it may never end.
pub fn content(path: &Path) -> Result<Vec<u8>, String> {
    let entry = path.metadata().map_err(|error| error.to_string())?;
    if !entry.is_file() {
        return Err("it is no plain file".to_owned());
    }
    if entry.len() > FILE_BYTES {
        return Err(format!("it has {} bytes, and the most is {FILE_BYTES}; use the shell", entry.len()));
    }
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    if bytes.contains(&0) { Err(format!("it is binary, with {} bytes", bytes.len())) } else { Ok(bytes) }
}

/// Replace an exact piece of a file's text
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    path: String,
    /// As the file has it, without line numbers. It must be there once, unless `all` is set.
    old: String,
    new: String,
    /// Replace it wherever it is
    all: Option<bool>,
}

impl Tool for Edit {
    const NAME: &'static str = "edit";

    fn run(self, checkout: &Checkout) -> Result<ToolResult, String> {
        let (path, located) = (checkout.resolve(&self.path)?, |why: String| format!("{}: {why}", self.path));
        let text = String::from_utf8(content(&path).map_err(located)?);
        let text = text.map_err(|_| located("it is not UTF-8; use the shell".to_owned()))?;
        let (edited, count) = replaced(&text, &self.old, &self.new, self.all == Some(true)).map_err(located)?;
        ensure_no_new_mask(&text, &edited).map_err(located)?;
        fs::write(&path, edited).map_err(|error| located(error.to_string()))?;
        Ok(ToolResult::new(Standing::Done, format!("Made {count} replacement(s) in {}", self.path)))
    }
}

/// A model that copies what it has read would otherwise destroy the real text.
fn ensure_no_new_mask(before: &str, after: &str) -> Result<(), String> {
    if after.matches(MASK).count() > before.matches(MASK).count() { Err(MASK_MEANING.to_owned()) } else { Ok(()) }
}

fn replaced(text: &str, old: &str, new: &str, all: bool) -> Result<(String, usize), String> {
    // The model is shown no line ends, so its own take the file's.
    let with_returns = |piece: &str| piece.replace("\r\n", "\n").replace('\n', "\r\n");
    let has_returns = text.contains("\r\n") && text.contains(&with_returns(old));
    let (old, new) = if has_returns { (with_returns(old), with_returns(new)) } else { (old.into(), new.into()) };
    let is_ambiguous = text.find(&old) != text.rfind(&old);
    match text.matches(&old).count() {
        _ if old.is_empty() => Err("`old` is empty; use `write` for a whole file".to_owned()),
        0 if old.contains(MASK) => Err(MASK_MEANING.to_owned()),
        0 => Err("`old` is not in it; read it again, and copy the text exactly".to_owned()),
        _ if is_ambiguous && !all => Err("`old` is in it more than once; give more around it, or set `all`".to_owned()),
        count => Ok((text.replace(&old, &new), count)),
    }
}

/// Write a whole file, and make its folders
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    path: String,
    content: String,
}

impl Tool for Write {
    const NAME: &'static str = "write";

    fn run(self, checkout: &Checkout) -> Result<ToolResult, String> {
        let path = checkout.resolve(&self.path)?;
        if path.exists() && !path.is_file() {
            return Err(format!("{} is no plain file", self.path));
        }
        let before = String::from_utf8_lossy(&content(&path).unwrap_or_default()).into_owned();
        ensure_no_new_mask(&before, &self.content).map_err(|why| format!("{}: {why}", self.path))?;
        let written = fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, &self.content));
        written.map_err(|error| format!("{}: {error}", self.path))?;
        Ok(ToolResult::new(Standing::Done, format!("Wrote {} bytes to {}", self.content.len(), self.path)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_has_the_mask_may_keep_it_and_gains_no_other() {
        let before = "# logs show [secret]\nKEY=real\n";
        assert!(ensure_no_new_mask(before, "# logs show [secret]\nKEY=real\nMORE=1\n").is_ok());
        assert!(ensure_no_new_mask(before, "# logs show [secret]\nKEY=[secret]\n").is_err());
    }

    #[test]
    fn an_edit_is_exact_and_keeps_the_files_line_ends() {
        assert_eq!(replaced("a\r\nb\r\nc\r\n", "a\nb", "x\ny", false).unwrap().0, "x\r\ny\r\nc\r\n");
        assert_eq!(replaced("a\r\nb\r\n", "b", "x\ny", false).unwrap().0, "a\r\nx\r\ny\r\n");
        assert_eq!(replaced("a a", "a", "b", true).unwrap(), ("b b".to_owned(), 2));
        for (text, old) in [("a a", "a"), ("aaa", "aa"), ("a", "b"), ("a", "")] {
            assert!(replaced(text, old, "x", false).is_err(), "{old} in {text}");
        }
    }
}
